"""Files that earlier releases wrote. Their large tensors are zeros, to keep them small."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from mfgym.data.store import Store
from mfgym.model.files import load_model, read_tensors
from mfgym.sb3 import Agent
from mfgym.train.config import TrainConfig
from mfgym.train.loop import train
from mfgym.train.vae import VaeConfig, train_vae


@pytest.fixture
def stored(tmp_path):
    def unpacked(name):
        shutil.unpack_archive(Path(__file__).parent / "stored" / f"{name}.zip", tmp_path)
        return tmp_path

    return unpacked


def test_a_run_of_version_3_opens_and_resumes(stored):
    out = stored("run-3")
    assert load_model(out).mix.bias.sum().item() == pytest.approx(0.41767, abs=1e-4)
    sizes = {"batches": 1, "walks": 4, "walk_frames": 17, "previews": False}
    train(TrainConfig(out, "tiny", "full", steps=2, **sizes))
    tensors, header = read_tensors(out / "checkpoint.safetensors", "checkpoint")
    assert header["progress"]["frames"] == 32
    assert tensors["mix.bias/step"] == 2


def test_a_vae_of_version_3_resumes(stored):
    out = stored("vae-3")
    train_vae(VaeConfig(stored("store-1"), out, "base", width=8, latent=4, steps=2, batch_frames=1))
    tensors, header = read_tensors(out / "checkpoint.safetensors", "VAE checkpoint")
    assert header["step"] == tensors["quant_conv.bias/step"] == 2


def test_a_store_of_version_1_opens(stored):
    (episode,) = Store(stored("store-1")).episodes
    log, _ = episode.log()
    np.testing.assert_allclose(log.poses[5], [6.5, 14, -0.5, 0, 81.127882])
    (view,) = episode.views([5], log.poses, (56, 96))
    assert (view.rgb.mean(), np.median(view.depth)) == pytest.approx((129.24, 12.164), abs=0.01)


def test_a_policy_of_version_3_opens(stored):
    agent = Agent.load(stored("policy-3"))
    assert (agent.task, agent.size) == ("find_tree", (56, 96))
    assert agent.act(np.zeros((56, 96, 3), np.uint8)) in range(9)
