"""What the shipped weights promise. `docs/results.md` has the figures over more seeds."""

import hashlib
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest

from mfgym.evaluate import routes
from mfgym.evaluate.revisit import revisit, tracking
from mfgym.evaluate.routes import rollout
from mfgym.model.files import load_model, save_model
from mfgym.psnr import psnr

DREAM = "MemoryForcingMinecraft-v0"
SEEDS = range(2000, 2002)


@pytest.fixture(scope="module")
def dream():
    return gym.make(DREAM)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_full_turn_comes_back_only_with_memory(dream, seed):
    frames = rollout(dream, seed, routes.FULL_TURN)
    forgetful = revisit(gym.make(DREAM, memory="temporal"), seed, routes.FULL_TURN)
    assert psnr(frames[0], frames[-1]) >= max(27, forgetful + 6)
    assert psnr(frames[0], frames[12]) < 22
    assert frames[12].std((0, 1)).mean() > 0.5 * frames[0].std((0, 1)).mean()


def test_a_turn_that_misses_the_first_camera_still_comes_back():
    assert tracking(gym.make(DREAM, actions="vpt"), SEEDS[0], routes.NEAR_MISS)[0][-1] >= 25


@pytest.mark.parametrize("seed", SEEDS)
def test_walking_out_and_back(dream, seed):
    assert revisit(dream, seed, routes.OUT_AND_BACK) >= 25


def test_standing_still(dream):
    lead = [1] * 7 + [6]
    frames = rollout(dream, SEEDS[0], lead + routes.IDLE[:64])
    assert psnr(frames[len(lead)], frames[-1]) >= 35


def test_even_an_idle_frame_comes_from_the_network(tmp_path):
    network = load_model("small").requires_grad_(False)
    network.head.outputs.weight.neg_()
    save_model(tmp_path / "broken", network, {})
    assert revisit(gym.make(DREAM, model=tmp_path / "broken"), 0, [routes.NOOP]) < 25


@pytest.mark.parametrize("seed", SEEDS)
def test_the_first_steps_track_the_voxel_world(dream, seed):
    tracked, frozen = np.mean(tracking(dream, seed, routes.FIRST_STEPS), 1)
    assert tracked >= frozen + 3


def test_a_real_screenshot_comes_back(dream, screenshot):
    assert revisit(dream, 0, routes.FULL_TURN, {"image": screenshot}) >= 22


def test_a_walk_repeats_in_another_process(dream):
    route = np.random.default_rng(0).integers(9, size=48).tolist()
    script = (
        "import hashlib, gymnasium as gym; from mfgym.evaluate.routes import rollout;"
        f"print(hashlib.sha256(rollout(gym.make('mfgym:{DREAM}'), 5, {route})).hexdigest())"
    )
    elsewhere = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert elsewhere.strip() == hashlib.sha256(rollout(dream, 5, route)).hexdigest()
