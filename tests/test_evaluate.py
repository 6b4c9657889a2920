"""The whole evaluation, with random projections in place of the pretrained metric networks."""

import json
import re
import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from mfgym.dream.core import Dream
from mfgym.evaluate import i3d, routes, trunks, workshop
from mfgym.evaluate.clips import film_clip
from mfgym.evaluate.config import EvaluateConfig
from mfgym.evaluate.run import evaluate
from mfgym.geometry.view import stack
from mfgym.model.files import load_model
from mfgym.train.config import TrainConfig
from mfgym.voxel.biomes import TRAINING

SMALL = dict(
    quick=True, seeds=2, history=8, horizon=16, episode_steps=40, walk_steps=32, device="cpu"
)
CONTROLS = {"frozen video", "blurred truth", "noisy truth", "guide alone"}


class RandomJudge:
    def __init__(self, device):
        pass

    def lpips(self, a, b):
        return float(np.abs(a / 255 - b / 255).mean())

    def features(self, video):
        rows = video.reshape(len(video), -1) / 255 - 0.5
        return torch.tensor(rows @ np.random.default_rng(0).normal(size=(rows.shape[1], 6)))


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setattr(workshop, "Judge", RandomJudge)


def run(out, **settings):
    evaluate(EvaluateConfig(out=out, **SMALL | settings))
    sections = json.loads((out / "results.json").read_text())["sections"]
    return {name: [table["rows"] for table in found["tables"]] for name, found in sections.items()}


def test_the_trunk_head_is_scored_in_both_worlds(tmp_path, tiny_file, monkeypatch):
    monkeypatch.setattr(trunks, "_STARE", [0, 0])
    monkeypatch.setattr(trunks.FindTree, "biomes", ("savanna",))
    judged, stared = run(tmp_path, sections=("trunks",))["trunks"]
    assert all(row["At a tree"] > 0 and row["Recall, %"]["value"] > 70 for row in judged)
    assert [row["Trees found"] for row in stared] == [0, 0]
    with pytest.raises(ValueError, match="has no head"):
        run(tmp_path / "none", model=str(tiny_file), sections=("trunks",))


def save_clips(folder, size, history, frames, fields):
    folder.mkdir()
    for seed in (1, 2):
        clip = film_clip(seed, TRAINING, "confined", history, frames, size)
        arrays = {name: getattr(stack(clip.views), name) for name in fields}
        np.savez(folder / f"{seed}", actions=clip.actions[1:], **arrays)
    return folder


def test_the_report_has_every_row_and_stands_alone(tiny_file, tmp_path):
    model = shutil.copy(tiny_file, tmp_path / "<b>&.safetensors")
    found = run(tmp_path, model=str(model), sections=("efficiency", "loops", "walks"))
    totals = [row for row in found["efficiency"][0] if row["Steps"] == "0–39"]
    assert [row["Most stored"] == 40 for row in totals] == [False, True] * 2
    loops = {row["Video"]: row for row in found["loops"][0]}
    assert loops.keys() > CONTROLS | {"temporal, field", "geometry, landmark", "truth"}
    assert loops["frozen video"]["PAC ↑"]["value"] == pytest.approx(1)
    assert loops["frozen video"]["Motion ÷ truth"]["value"] == 0
    *by_step, land = found["walks"]
    distance, detail, travelled = ({r["Video"]: r["Step 32"] for r in t} for t in by_step)
    inside = {row["Video"]: row["Inside a block, %"]["value"] for row in land}
    assert inside["dream, window"] > inside["voxel world"] == 0  # the weights are random
    assert distance.keys() == detail.keys() > CONTROLS
    assert detail["voxel world"]["value"] == pytest.approx(1, abs=0.05)
    assert 0 < travelled["dream, field"]["value"] <= 32 * 0.217

    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;&amp;" in page
    assert "<b>" not in page
    assert {link[:5] for link in re.findall(r'src="([^"]*)', page)} == {"data:"}
    with pytest.raises(FileExistsError, match="--overwrite"):
        run(tmp_path, model=str(model))


def test_shipped_geometry_memory_beats_temporal_on_a_users_clips(tmp_path):
    fields = ("rgb", "pose", "depth", "surface", "face")
    data = save_clips(tmp_path / "clips", (56, 96), 44, 60, fields)
    [rows] = run(tmp_path, data=data, history=44)["prediction"]
    psnr = {(r["Video"], r["Poses"], r["Depth"]): r["PSNR ↑"]["value"] for r in rows}
    assert len(psnr) == 7 + len(CONTROLS)
    assert psnr["geometry", "recorded", "true"] > psnr["temporal", "recorded", "true"] + 5
    assert psnr["geometry", "recorded", "true"] > psnr["geometry", "recorded", "estimated"]
    assert {row["FD-DINOv2 ↓"] for row in rows} == {"needs 4 clips, has 2"}
    assert "FVD ↓" not in rows[0]


def test_fvd_is_added_with_i3d_weights_and_enough_clips(tiny_file, i3d_file, tmp_path, monkeypatch):
    data = save_clips(tmp_path / "clips", (20, 30), 2, 34, ("rgb", "pose"))
    settings = dict(model=str(tiny_file), data=data, i3d=i3d_file, history=2, horizon=32)
    with pytest.raises(ValueError, match=r"FVD needs 256 runs .* give 4"):
        run(tmp_path, **settings)
    monkeypatch.setattr(i3d, "LEAST_CLIPS", 4)
    monkeypatch.setattr("mfgym.evaluate.metrics._LEAST_CLIPS", 2)
    monkeypatch.setattr(i3d, "_SIDE", 32)
    [rows] = run(tmp_path, **settings)["prediction"]
    assert {row["Depth"] for row in rows} == {"estimated", ""}
    assert all(row["FVD ↓"]["value"] > 0 for row in rows)


def test_the_ablations_train_for_equal_budgets_and_are_scored(tiny_file, tmp_path, monkeypatch):
    monkeypatch.setattr("mfgym.evaluate.ablations._ROUNDS", 2)
    monkeypatch.setattr(
        "mfgym.evaluate.ablations.TrainConfig",
        lambda *args, **settings: TrainConfig(*args, **settings | {"walk_frames": 17}),
    )
    settings = dict(model=str(tiny_file), train_steps=4, runs=tmp_path, history=1)
    budgets, memory, scenes = run(tmp_path, sections=("ablations",), **settings)["ablations"]
    assert [(row["Steps"], row["Frames"]) for row in budgets] == [(4, 128)] * 6
    assert {row["Video"] for row in memory} == {row["Recipe"] for row in budgets} | CONTROLS
    assert len({row["PSNR ↑"]["value"] for row in scenes}) == 10
    weights = [load_model(path).mix.weight for path in tmp_path.glob("tiny-4/*")]
    assert len({weight.sum().item() for weight in weights}) == 6


def test_observing_leaves_true_frames_in_the_memory_and_a_full_cache(tiny):
    clip, dream = film_clip(1, TRAINING, "confined", 30, 30, (40, 48)), Dream(tiny)
    episode = dream.start(clip.views[0], 0)
    dream.observe([episode], clip.actions[None, 1:], [clip.views[1:]])
    assert all(view is clip.views[step] for step, view in episode.memory.keyframes.items())
    assert episode.view is clip.views[-1]
    assert len(episode.cache.read(15)) == 15


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"seeds": 1}, "--seeds 1 is too few"), ({"horizon": 3}, "--horizon 3 is too few")],
)
def test_too_little_to_score_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        EvaluateConfig(**settings)


def test_the_command_prints_its_table_and_names_its_files(tiny_file, tmp_path, monkeypatch, capsys):
    for name in ("FULL_TURN", "OUT_AND_BACK", "IDLE", "NEAR_MISS"):
        monkeypatch.setattr(routes, name, getattr(routes, name)[:3])
    monkeypatch.setattr(routes, "round_trip", lambda *a, whole=routes.round_trip: whole(*a[:2], 4))
    monkeypatch.setattr(sys, "argv", ["", "--seeds=2", "--sections=routes", f"--model={tiny_file}"])
    monkeypatch.chdir(tmp_path)
    runpy.run_module("mfgym.evaluate", run_name="__main__")
    printed = capsys.readouterr().out
    [results] = tmp_path.glob("evaluations/*/results.json")
    row = json.loads(results.read_text())["sections"]["routes"]["tables"][0]["rows"][0]
    assert re.search(rf"full turn +{row['PSNR ↑']['value']:.1f}", printed)
    assert str(Path(*results.parts[-3:])) in printed
