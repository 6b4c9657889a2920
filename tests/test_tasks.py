from functools import partial

import gymnasium as gym
import numpy as np
import pytest

from mfgym.env import Task
from mfgym.env.tasks import at_tree
from mfgym.geometry.camera import wrap_degrees
from mfgym.geometry.view import stack
from mfgym.model.files import load_model
from mfgym.model.trunks import true_trunks
from mfgym.train.trunks import views_of_trunks

DREAM, VOXEL = IDS = ("MemoryForcingMinecraft-v0", "VoxelMinecraft-v0")
FORWARD, LEFT, RIGHT = 1, 5, 6
SEED, TREE = 1, (-6.5, 0.5)  # a world of find_tree, and the nearest trunk that it starts facing


class Stopwatch(Task):
    length = 3

    def start(self, seen, rng):
        return {"luck": rng.random(), "shape": seen.rgb.shape}

    def score(self, seen, states):
        assert seen.rgb.shape == (len(states), *states[0]["shape"])
        return seen.steps + [state["luck"] for state in states], seen.action[:, 16] > 0


def towards(pose, place):
    yaw = np.degrees(np.arctan2(pose[0] - place[0], place[1] - pose[2]))
    off = wrap_degrees(yaw - pose[4])
    return FORWARD if abs(off) < 10 else RIGHT if off > 0 else LEFT


def test_explore_pays_once_for_each_column_and_truncates():
    env = gym.make(VOXEL)
    env.reset(seed=0)
    rewards = [env.step(action)[1] for action in [1] * 30 + [2] * 30]
    assert 6 <= sum(rewards[:30]) <= 10
    assert not any(rewards[30:])
    assert env.unwrapped.task.length == 1000


def test_both_worlds_pay_alike_for_finding_a_tree():
    returns = []
    for name in IDS:
        env, total, found = gym.make(name, task="find_tree").unwrapped, 0, False
        seen = env.reset(seed=SEED)[1]
        while not found:
            _, reward, found, truncated, seen = env.step(towards(seen["pose"], TREE))
            total += reward
            assert not truncated
        assert 1.5 < np.linalg.norm(seen["pose"][:3:2] - TREE) < 3
        returns.append(total)
    assert returns[0] == pytest.approx(returns[1], abs=0.1)
    assert 1 < returns[0] < 2


def test_looking_to_and_fro_earns_nothing():
    env = gym.make(DREAM, task="find_tree")
    env.reset(seed=SEED)
    rewards = [env.step(action)[1] for action in [LEFT, LEFT, RIGHT, RIGHT] * 2 + [0] * 4]
    assert max(rewards) > 0.02
    assert abs(sum(rewards)) < 0.02


def test_the_shipped_head_knows_when_a_trunk_is_in_reach():
    views = stack([views_of_trunks(np.random.default_rng(seed), (56, 96)) for seed in range(6)])
    views = type(views)(*(array.reshape(-1, *array.shape[2:]) for array in views))
    said, truth = at_tree(load_model("small").trunks.judge(views)), at_tree(true_trunks(views))
    assert truth.sum() > 30
    assert (said & truth).sum() >= 0.9 * max(said.sum(), truth.sum())


def test_a_model_without_the_head_refuses_to_judge_trees(tiny_file):
    with pytest.raises(ValueError, match="'find_tree' needs a head"):
        gym.make(DREAM, task="find_tree", model=tiny_file)


def test_return_home_leads_away_and_pays_for_the_way_back():
    env, twin = (gym.make(VOXEL, task="return_home") for _ in range(2))
    home = env.reset(seed=2)[1]["pose"][:3:2]
    twin.reset(seed=2)
    for _ in range(60):
        _, reward, ended, _, info = env.step(0)
        assert (reward, ended) == (0, False)
        np.testing.assert_array_equal(twin.step(LEFT)[4]["pose"], info["pose"])
    away, total = np.linalg.norm(info["pose"][:3:2] - home), 0
    assert away >= 5
    while not ended:
        _, reward, ended, truncated, info = env.step(towards(info["pose"], home))
        total += reward
        assert not truncated
    assert total == pytest.approx(2 - 2 / away, abs=0.05)


@pytest.mark.parametrize("task", [Stopwatch(), Stopwatch, f"{__name__}:Stopwatch"])
def test_a_task_of_ones_own(task, tiny_file):
    for make in (partial(gym.make, VOXEL), partial(gym.make, DREAM, model=tiny_file)):
        env = make(task=task)
        env.reset(seed=0)
        _, rewards, terminated, truncated, _ = zip(*map(env.step, (0, RIGHT, 0)), strict=True)
        assert np.diff(rewards) == pytest.approx([1, 1])
        assert (terminated, truncated) == ((False, True, False), (False, False, True))


def test_a_wrong_task_is_named():
    for task, message in [
        ("no_module:Task", "cannot load"),
        ("math:pi", "unknown"),
        (3, "unknown"),
    ]:
        with pytest.raises(ValueError, match=message):
            gym.make(VOXEL, task=task)

    class Lazy(Task):
        def score(self, seen, states):
            return 1.0, False

    env = gym.make(VOXEL, task=Lazy)
    env.reset(seed=0)
    with pytest.raises(ValueError, match=r"Lazy\.score must return 1 finite"):
        env.step(0)
