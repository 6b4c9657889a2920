"""What the shipped weights promise. `docs/results.md` has the figures over more seeds."""

import gymnasium as gym
import numpy as np
import pytest

from mfgym.evaluate import routes
from mfgym.evaluate.revisit import revisit, tracking
from mfgym.evaluate.routes import rollout
from mfgym.model.files import load_model, save_model
from mfgym.psnr import psnr

DREAM = "MemoryForcingMinecraft-v0"
SEED = 2000


@pytest.fixture(scope="module")
def dream():
    return gym.make(DREAM)


def test_a_full_turn_comes_back_only_with_memory(dream):
    frames = rollout(dream, SEED, routes.FULL_TURN)
    forgetful = revisit(gym.make(DREAM, memory="temporal"), SEED, routes.FULL_TURN)
    assert psnr(frames[0], frames[-1]) >= max(27, forgetful + 6)
    assert psnr(frames[0], frames[12]) < 22
    assert frames[12].std((0, 1)).mean() > 0.5 * frames[0].std((0, 1)).mean()


def test_a_turn_that_misses_the_first_camera_still_comes_back():
    assert tracking(gym.make(DREAM, actions="vpt"), SEED, routes.NEAR_MISS)[0][-1] >= 25


def test_walking_out_and_back(dream):
    assert revisit(dream, SEED, routes.OUT_AND_BACK) >= 25


def test_standing_still(dream):
    lead = [1] * 7 + [6]
    frames = rollout(dream, SEED, lead + routes.IDLE[:64])
    assert psnr(frames[len(lead)], frames[-1]) >= 35


def test_even_an_idle_frame_comes_from_the_network(tmp_path):
    network = load_model("small").requires_grad_(False)
    network.head.outputs.weight.neg_()
    save_model(tmp_path / "broken", network, {})
    assert revisit(gym.make(DREAM, model=tmp_path / "broken"), 0, [routes.NOOP]) < 25


def test_the_first_steps_track_the_voxel_world(dream):
    tracked, frozen = np.mean(tracking(dream, SEED, routes.FIRST_STEPS), 1)
    assert tracked >= frozen + 3


def test_a_real_screenshot_comes_back(dream, screenshot):
    assert revisit(dream, 0, routes.FULL_TURN, {"image": screenshot}) >= 22
