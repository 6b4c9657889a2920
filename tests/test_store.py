import shutil
import sqlite3
import subprocess
import sys
import types
from contextlib import closing
from dataclasses import replace

import imageio.v3 as iio
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from recordings import vpt_row, write_log, write_video, write_walk

from mfgym.data import importing
from mfgym.data.config import DepthConfig, GenerateConfig, ImportConfig, InspectConfig
from mfgym.data.depth import OVERLAP, WINDOW, Estimate, depth_source, estimate_geometry
from mfgym.data.episode import fit_picture
from mfgym.data.forecast import forecast
from mfgym.data.generate import generate
from mfgym.data.importing import import_recordings
from mfgym.data.inspection import inspect
from mfgym.data.stages import run_depth
from mfgym.data.store import Store
from mfgym.evaluate.clips import held_out_clips
from mfgym.geometry import camera
from mfgym.geometry.hud import hud_mask, without_hud
from mfgym.geometry.view import SKY, stack, take
from mfgym.memory.scale import window_scale
from mfgym.memory.spatial import Memory
from mfgym.memory.sweep import refine
from mfgym.psnr import psnr
from mfgym.voxel.film import film
from mfgym.voxel.walkers import Walker
from mfgym.voxel.world import World

SIZE = (56, 96)


@pytest.fixture(scope="module")
def truth():
    rng = np.random.default_rng(3)
    return stack(film(World(3, "savanna"), Walker("onward", rng).act, 24, SIZE)[0])


def grey(stem, level, frames=8, rows=8):
    write_video(
        stem.with_suffix(".mp4"), [np.full((*SIZE, 3), level + i, "u1") for i in range(frames)]
    )
    write_log(stem.with_suffix(".jsonl"), [vpt_row(dx=level)] * rows)


def test_each_kind_of_damage_is_named_and_the_rest_is_imported(tmp_path):
    for level, name in enumerate(["good", "lone-log", "lone-video", "empty", "cut", "text"]):
        grey(tmp_path / "in" / name, level)
    grey(tmp_path / "elsewhere/long ü #1", 50, frames=9, rows=5)
    (tmp_path / "in/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "in/loop").symlink_to(tmp_path / "in")
    for name in ("lone-log.mp4", "lone-video.jsonl"):
        (tmp_path / "in" / name).unlink()
    (tmp_path / "in/empty.jsonl").write_bytes(b"")
    (tmp_path / "in/text.jsonl").write_text("hello\n")
    (tmp_path / "in/cut.mp4").write_bytes((tmp_path / "in/cut.mp4").read_bytes()[:700])
    command = [sys.executable, "-m", "mfgym.data", "import", "in", "--workers=2"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    for complaint in (
        "lone-log.jsonl has no .mp4", "lone-video.mp4 has no log", "empty.jsonl is empty",
        "cut.mp4 is damaged", "text.jsonl is not a VPT log", "5 rows for 9 frames",
        "2 added (13 frames), 0 already there, 5 skipped",
    ):  # fmt: skip
        assert complaint in said
    assert [e.about.frames for e in Store(tmp_path / "store").episodes] == [8, 5]
    assert len(list((tmp_path / "store/episodes").iterdir())) == 2


def test_a_failed_write_leaves_no_episode_and_a_second_import_adds_the_rest(
    tmp_path, monkeypatch, capsys
):
    config = ImportConfig(tmp_path / "in", tmp_path / "store", workers=1)
    grey(tmp_path / "in/a", 10)
    import_recordings(config)
    grey(tmp_path / "in/b", 20)

    def full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    with monkeypatch.context() as patched:
        patched.setattr(importing, "finish_episode", full)
        with pytest.raises(OSError, match="disk is full"):
            import_recordings(config)
    assert len(list((config.out / "episodes").iterdir())) == 1
    import_recordings(config)
    assert "1 added (8 frames), 1 already there" in capsys.readouterr().out
    with pytest.raises(ValueError, match="no readable recording"):
        import_recordings(replace(config, hud=False))
    assert "is stored with --hud" in capsys.readouterr().out


def test_a_real_recording_is_stored_compressed_and_reads_at_any_size(samples, tmp_path):
    import_recordings(ImportConfig(samples / "vpt_pair", tmp_path))
    [episode] = Store(tmp_path).episodes
    assert (episode.about.frames, episode.about.usable) == (445, 290)
    assert episode.path.stat().st_size < 445 * 384 * 224 * 3 / 10
    true = iio.imread(next(samples.glob("vpt_pair/*.mp4")), plugin="pyav", index=40)
    for size in ((224, 384), SIZE):
        scores = [psnr(x, fit_picture(true, size)) for x in episode.pictures([39, 40, 41], size)]
        assert scores[1] > max(30, scores[0], scores[2])


def test_the_split_is_by_recording(tmp_path):
    names = ["a.chunk_001.x", "a.chunk_002.x", "b", "c"]
    for level, name in enumerate(names):
        grey(tmp_path / "in" / name, level)
    import_recordings(ImportConfig(tmp_path / "in", tmp_path / "s", workers=1))
    training, validation = (
        {part.episode.about.source[0] for part in parts} for parts in Store(tmp_path / "s").split()
    )
    assert (len(training), len(validation), len(training | validation)) == (2, 1, 3)

    for level, folder in enumerate(["training", "validation", "test"]):
        grey(tmp_path / "own" / folder / folder, level)
    import_recordings(ImportConfig(tmp_path / "own", tmp_path / "t", workers=1))
    assert [p.episode.about.group for p in Store(tmp_path / "t").split()[0]] == ["training"]

    import_recordings(ImportConfig(tmp_path / "own/test", tmp_path / "u", workers=1))
    first, last = (parts[0].log()[0].usable for parts in Store(tmp_path / "u").split())
    assert (np.flatnonzero(first).tolist(), np.flatnonzero(last).tolist()) == (
        [2, 3, 4, 5, 6, 7],
        [1],
    )


def test_generated_episodes_keep_their_truth_and_can_be_inspected_and_scored(tmp_path, capsys):
    generate(GenerateConfig(tmp_path, episodes=2, frames=12))
    episode = Store(tmp_path).episodes[0]
    log, _ = episode.log()
    rng = np.random.default_rng([0, 0])
    views, actions = film(World.draw(rng), Walker("confined", rng).act, 12, SIZE)
    np.testing.assert_array_equal(log.actions[:-1], actions[1:])
    for stored, true in zip(episode.views([7], log.poses, SIZE)[0], views[7], strict=True):
        np.testing.assert_allclose(stored, true, rtol=1e-3)
    inspect(InspectConfig(tmp_path))
    assert "2 voxel" in capsys.readouterr().out
    assert len(iio.imread(tmp_path / "preview.mp4", plugin="pyav")) == 24
    with pytest.raises(FileExistsError):
        inspect(InspectConfig(tmp_path, tmp_path / "preview.mp4"))
    assert len(held_out_clips(Store(tmp_path), 1, 10, SIZE)[0]().views) == 10

    with closing(sqlite3.connect(episode.path)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(ValueError, match="version 2; upgrade"):
        Store(tmp_path)
    episode.path.write_bytes(b"junk" * 99)
    with pytest.raises(ValueError, match=f"{episode.path.name}: file is not a database"):
        Store(tmp_path)


def test_a_dry_run_foresees_the_size_and_stores_nothing(tmp_path, capsys):
    write_walk(tmp_path / "in/a", 0, "roaming", 6)
    forecast(ImportConfig(tmp_path / "in", tmp_path / "store"))
    assert not (tmp_path / "store").exists()
    import_recordings(ImportConfig(tmp_path / "in", tmp_path / "store"))
    size = Store(tmp_path / "store").episodes[0].path.stat().st_size
    assert f"episodes  about {size / 1000:.1f} kB" in capsys.readouterr().out


def test_the_depth_stage_runs_by_shard_and_masks_the_hud(tmp_path):
    true, _ = write_walk(tmp_path / "in/a", 1, "onward", 12, gui=[5])
    grey(tmp_path / "in/b", 0, 3, 3)
    import_recordings(ImportConfig(tmp_path / "in", tmp_path / "s", workers=1))
    shutil.rmtree(tmp_path / "in")
    store = Store(tmp_path / "s")
    run_depth(DepthConfig(store=store.folder, shard=(0, 2)))
    assert store.lacking("depth") == store.episodes[1:]
    found = stack(store.episodes[0].views([3, 9], true.pose, SIZE))
    assert ((found.depth == 0) == hud_mask(*SIZE)).all()
    land = (found.depth > 0) & (true.surface[[3, 9]] != SKY)
    assert np.median(np.abs(found.depth / true.depth[[3, 9]] - 1)[land]) < 0.15


def test_the_hud_stays_out_of_the_guide_and_the_points(truth):
    mask, views = hud_mask(*SIZE), [take(truth, i) for i in range(len(truth.pose))]
    for i, view in enumerate(views):
        views[i] = view._replace(rgb=np.where(mask[..., None], np.uint8([255, 0, 255]), view.rgb))
    memory = Memory(without_hud(views[0]), "geometry", 16, hud=True)
    for view in views[1:]:
        guide = memory.recall(view.pose).guide
        memory.remember(view)
        assert not (guide.rgb == (255, 0, 255)).all(-1).any()
    assert len(memory.keyframes) > 1
    assert not (memory.cloud.near["rgb"] == (255, 0, 255)).all(1).any()


def test_in_a_changing_world_the_latest_frame_overrules_keyframes_where_it_differs(truth):
    first = take(truth, 0)
    mined = first.rgb // 2 * 2  # a drift of up to one level
    mined[20:30, 40:50] = 0
    for changing in (False, True):
        memory = Memory(first, "geometry", 16, changing=changing)
        memory.remember(first._replace(rgb=mined))
        guide = memory.recall(first.pose).guide
        assert guide.rgb[20:30, 40:50].any() != changing
        np.testing.assert_array_equal(guide.rgb[:, :30], first.rgb[:, :30])


@pytest.mark.parametrize("factor", [0.65, 1.5])
def test_reprojection_corrects_a_wrong_depth(truth, factor):
    near = truth.depth[4] < 10
    refined = refine(truth._replace(depth=truth.depth * factor), 4)
    assert np.median(np.abs(refined / truth.depth[4] - 1)[near]) < 0.08


@given(st.floats(0.01, 100), st.floats(1e-6, 1e6))
def test_a_constant_confidence_still_finds_the_scale(scale, confidence):
    depth = np.arange(1.0, 13).reshape(3, 4)
    assert window_scale(depth, np.full((3, 4), confidence), scale * depth) == pytest.approx(scale)


@pytest.mark.parametrize("seed", range(4))
def test_scale_drifts_under_two_percent_over_fifty_windows(truth, seed):
    rng, count = np.random.default_rng(seed), 50 * (WINDOW - OVERLAP) + OVERLAP
    small = truth._replace(
        **{name: getattr(truth, name)[:, ::3, ::3] for name in truth._fields[1:]}
    )
    scales = iter([1.0, *np.exp(rng.uniform(-2, 2, 49))])

    def source(numbers, poses, posed):
        views = take(small, numbers % len(small.pose))
        noise, wrong = (
            rng.lognormal(0, 0.03, views.depth.shape),
            rng.random(views.depth.shape) < 0.05,
        )
        depth = views.depth * next(scales) * np.where(wrong, 3, noise)
        return Estimate(views._replace(depth=depth), np.where(wrong, 1.0, 2.0), np.inf)

    poses, frames = np.zeros((count, 5)), range(count)
    found = list(estimate_geometry(source, np.array, poses, frames, posed=False, hud=False))
    true = take(small, (count - 1) % len(small.pose))
    assert len(found) == count
    assert next(scales, None) is None
    assert np.median((found[-1].depth / true.depth)[true.surface != SKY]) == pytest.approx(1, 0.02)


def test_vggt_is_put_in_blocks_by_the_recorded_poses(truth, monkeypatch):
    cpu, window = torch.device("cpu"), take(truth, np.arange(0, 24, 6))
    with pytest.raises(ModuleNotFoundError, match="pip install --no-deps"):
        depth_source("vggt", cpu)

    class Network(torch.nn.Module):
        """VGGT's inputs and outputs, with true geometry at a twentieth of its size."""

        @classmethod
        def from_pretrained(cls, name, enable_point, enable_track):
            return cls()

        def forward(self, images):
            assert images.shape == (4, 3, 308, 518)
            assert 0 <= images.min() < images.max() <= 1
            depth = torch.tensor(window.depth[None] / 20)
            depth = torch.nn.functional.interpolate(depth, (308, 518), mode="nearest-exact")
            turn, offset = camera.relative(window.pose[0], window.pose)
            cameras = torch.tensor(np.concatenate([turn, offset[..., None] / 20], -1))[None]
            return {"depth": depth[..., None], "depth_conf": 1 + 1 / depth, "pose_enc": cameras}

    members = {"VGGT": Network, "pose_encoding_to_extri_intri": lambda given, size: (given, None)}
    for name in ("vggt.models.vggt", "vggt.utils.pose_enc"):
        monkeypatch.setitem(sys.modules, name, types.SimpleNamespace(**members))
    found = depth_source("vggt", cpu)(window.rgb.repeat(4, 1).repeat(4, 2), window.pose, True)
    np.testing.assert_allclose(found.views.depth, window.depth, rtol=1e-3)
