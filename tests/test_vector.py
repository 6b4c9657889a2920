from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers.vector import RecordEpisodeStatistics
from stable_baselines3 import DQN
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

from mfgym.env import Task
from mfgym.psnr import psnr
from mfgym.sb3 import make_vec_env

DREAM, VOXEL = "mfgym:MemoryForcingMinecraft-v0", "mfgym:VoxelMinecraft-v0"
ACTIONS = np.random.default_rng(0).choice([1, 1, 5, 6], (8, 3))


class Brief(Task):
    """Turning right ends it."""

    length = 3

    def score(self, seen, states):
        return seen.pose[:, 4], seen.action[:, 16] > 0


@pytest.mark.parametrize("mode", list(AutoresetMode))
def test_a_batch_resets_as_gymnasiums_own_does(mode):
    ours = gym.make_vec(VOXEL, 3, task=Brief, autoreset_mode=mode)
    theirs = gym.make_vec(VOXEL, 3, "sync", {"autoreset_mode": mode}, task=Brief)
    assert ours.metadata["autoreset_mode"] is mode
    np.testing.assert_equal(ours.reset(seed=7), theirs.reset(seed=7))
    for actions in ACTIONS:
        outcome, wanted = ours.step(actions), theirs.step(actions)
        finals = [list(each[4].pop("final_obs", [])) for each in (outcome, wanted)]
        np.testing.assert_equal((outcome, finals[0]), (wanted, finals[1]))
        if mode is AutoresetMode.DISABLED and (ended := outcome[2] | outcome[3]).any():
            with pytest.raises(gym.error.ResetNeeded, match="reset_mask"):
                ours.step(actions)
            np.testing.assert_equal(
                *(e.reset(options={"reset_mask": ended}) for e in (ours, theirs))
            )


def test_the_sb3_adapter_steps_as_sb3s_own_does():
    ours = make_vec_env(VOXEL, 3, task=Brief)
    theirs = DummyVecEnv([partial(gym.make, VOXEL, task=Brief)] * 3)
    for envs in (ours, theirs):
        envs.seed(7)
        envs.set_options({"biome": "taiga"})
    np.testing.assert_equal(ours.reset(), theirs.reset())
    lengths = []
    for actions in ACTIONS:
        outcome = ours.step(actions)
        lengths += [info.pop("episode")["l"] for info in outcome[3] if "episode" in info]
        np.testing.assert_equal(outcome, theirs.step(actions))
    assert {1, 3} <= set(lengths)


def test_a_dream_in_a_batch_is_the_same_dream_alone():
    torch.set_num_threads(2)  # so that the batch is shared out, as it is for users
    try:
        envs = gym.make_vec(DREAM, 3)
        envs.reset(seed=4)
        together = [envs.step(actions)[0] for actions in ACTIONS]
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(1)
    env = gym.make(DREAM)
    env.reset(seed=5)
    assert min(psnr(env.step(a[1])[0], f[1]) for a, f in zip(ACTIONS, together, strict=True)) > 35


def test_a_bad_action_leaves_the_whole_batch_unharmed():
    envs = RecordEpisodeStatistics(gym.make_vec(VOXEL, 2))
    start = envs.reset(seed=0)[1]["pose"]
    for actions, message in [([1, 9], "range"), ([1], "each of the 2"), (1, "each of the 2")]:
        with pytest.raises(ValueError, match=message):
            envs.step(actions)
    np.testing.assert_array_equal(envs.step([0, 0])[4]["pose"], start)


def test_envs_in_other_processes_dream_the_same(tiny_file):
    make = partial(gym.make, DREAM, model=tiny_file)
    here, far, sb3 = make(), gym.vector.AsyncVectorEnv([make]), SubprocVecEnv([make])
    sb3.seed(3)
    here.reset(seed=3), far.reset(seed=3), sb3.reset()
    for action in (1, 6):
        frame = here.step(action)[0]
        np.testing.assert_array_equal(
            [far.step([action])[0][0], sb3.step([action])[0][0]], [frame] * 2
        )
    far.close(), sb3.close()


def test_dqn_trains_on_the_default_env():
    model = DQN("CnnPolicy", gym.make(DREAM), buffer_size=16, learning_starts=4, batch_size=4)
    before = torch.nn.utils.parameters_to_vector(model.q_net.parameters())
    model.learn(12)
    assert not torch.equal(before, torch.nn.utils.parameters_to_vector(model.q_net.parameters()))


def test_a_batch_takes_gymnasiums_step_limit_and_seed():
    envs = gym.make_vec("mfgym:VoxelMinecraft-v0", 2, max_episode_steps=2)
    envs.reset(seed=3)
    assert [envs.step([0, 0])[3].all() for _ in range(3)] == [False, True, False]
    assert envs.np_random_seed == 3
