import errno
import shutil
import threading
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mfgym.command import run_command
from mfgym.dream.core import Dream
from mfgym.geometry import controls
from mfgym.model.files import load_model
from mfgym.train.batches import draw_batch
from mfgym.train.clips import make_clips
from mfgym.train.config import TrainConfig
from mfgym.train.loop import train

QUICK = {
    "preset": "tiny", "steps": 45, "round_steps": 15, "chain_after": 15, "walks": 4,
    "walk_frames": 18, "batches": 2, "batch_frames": 16, "learning_rate": 0.03, "device": "cpu",
    "maps": 2, "land_steps": 3, "trunk_steps": 2,
}  # fmt: skip


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    config = TrainConfig(out=tmp_path_factory.mktemp("run"), **QUICK)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mfgym.train.preview._COLUMNS", [(controls.FORWARD, 1, 2)])
        patch.setattr("mfgym.train.preview.TRAINING", ["plains"])
        train(config)
    return config


def colour_losses(out):
    return [point.value for point in EventAccumulator(str(out)).Reload().Scalars("loss/colour")]


def test_a_run_learns_and_leaves_curves_previews_and_a_playable_model(run):
    losses = colour_losses(run.out)
    assert len(losses) == 45
    assert np.mean(losses[-10:]) < 0.7 * np.mean(losses[:10])
    assert {"0000015", "0000045"} <= {path.stem for path in run.out.glob("previews/*.png")}
    env = gym.make("MemoryForcingMinecraft-v0", model=run.out, task="find_tree")
    env.reset(seed=0)
    assert env.step(1)[0].shape == (40, 48, 3)
    assert env.unwrapped.episode.land is not None


def test_a_run_that_diverges_stops_and_keeps_its_checkpoint(run, tmp_path):
    out = shutil.copytree(run.out, tmp_path / "run")
    with pytest.raises(ValueError, match="lower --learning-rate"):
        train(replace(run, out=out, steps=50, learning_rate=1e30))
    assert load_model(out).fingerprint() == load_model(run.out).fingerprint()


def test_another_run_is_not_overwritten(run, tmp_path):
    with pytest.raises(ValueError, match="started with --seed 0"):
        train(replace(run, seed=1))
    with pytest.raises(ValueError, match="started with --recipe land"):
        train(replace(run, recipe="pose"))
    (tmp_path / "model.safetensors").write_bytes(b"mine")
    with pytest.raises(ValueError, match="choose another --out"):
        train(replace(run, out=tmp_path))
    assert (tmp_path / "model.safetensors").read_bytes() == b"mine"


def share_of_first_loss(out, **changes):
    train(TrainConfig(out, **QUICK | changes | {"round_steps": 45}, previews=False))
    losses = colour_losses(out)
    return np.mean(losses[-10:]) / losses[0]


def test_workers_feed_a_run(tmp_path):
    assert share_of_first_loss(tmp_path, recipe="full", workers=1) < 0.7


def test_curves_that_fill_the_disk_end_a_command_without_a_traceback(tmp_path, monkeypatch, capsys):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("tensorboard.summary.writer.record_writer.RecordWriter.write", full)
    monkeypatch.setattr("threading.excepthook", threading.__excepthook__)
    monkeypatch.setattr("sys.argv", ["train"])
    others = set(threading.enumerate())
    with pytest.raises(SystemExit, match="No space left"):
        run_command(TrainConfig, train, TrainConfig(tmp_path, **QUICK))
    for thread in set(threading.enumerate()) - others:
        thread.join(5)
    assert "Traceback" not in capsys.readouterr().err


def test_a_faithful_model_learns_to_predict_noise_and_plays(tmp_path):
    assert share_of_first_loss(tmp_path, recipe="faithful") < 0.8
    env = gym.make("MemoryForcingMinecraft-v0", model=tmp_path)
    first, _ = env.reset(seed=0)
    assert (env.step(6)[0] != first).any()
    assert env.unwrapped.episode.view.depth.shape == (40, 48)


@pytest.mark.parametrize("chained", [False, True])
def test_hybrid_windows_and_chains(tiny, chained):
    rng = np.random.default_rng(0)
    confined, roaming = (
        make_clips(Dream(tiny), rng, style, 1, 24, chained)[0] for style in ("confined", "roaming")
    )
    assert np.array_equal(confined.shown.rgb, confined.truth.rgb) != chained
    np.testing.assert_array_equal(confined.shown.pose, confined.truth.pose)
    assert (confined.retrieved[1:] < np.arange(1, 24)[:, None]).all()
    # Mark each style's frames, to see which context they are given.
    confined.actions[:, 0] = 1
    batches = [draw_batch([confined, roaming], rng, tiny.config, 16, "cpu") for _ in range(40)]
    windows = [batch for batch in batches if batch.length > 1]
    assert {(bool(b.known.motion[:, 0].all()), b.retrieved is not None) for b in windows} == {
        (True, True),
        (False, False),
    }
    assert any(not batch.scored.all() for batch in batches) == chained
    assert all(batch.scored.view(-1, batch.length)[:, -1].all() for batch in batches)
