import gc
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_checker import check_env as sb3_check_env

from mfgym.env.actions import to_vector
from mfgym.voxel.world import World

DREAM, VOXEL = IDS = ("MemoryForcingMinecraft-v0", "VoxelMinecraft-v0")
MINEDOJO_NOOP = [0, 0, 0, 12, 12, 0, 0, 0]


@pytest.mark.parametrize("actions", ["discrete", "minedojo", "vpt"])
@pytest.mark.parametrize("name", IDS)
def test_both_checkers_pass(name, actions, tiny_file):
    model = {"model": tiny_file} if name == DREAM and actions != "discrete" else {}
    env = gym.make(name, actions=actions, **model).unwrapped
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        # The vpt camera is in degrees.
        warnings.filterwarnings("ignore", "(?s).*symmetric and normalized")
        check_env(env)
        sb3_check_env(env)


@pytest.mark.parametrize("options", [None, {"biome": "mesa"}])
def test_both_worlds_start_alike(options):
    dream, voxel = map(gym.make, IDS)
    for seed in (4, None):
        (a, info_a), (b, info_b) = (env.reset(seed=seed, options=options) for env in (dream, voxel))
        np.testing.assert_array_equal(a, b)
        np.testing.assert_array_equal(info_a["pose"], info_b["pose"])
        assert info_a.keys() == info_b.keys() == {"pose", "keyframes", "revisiting"}


@pytest.mark.parametrize("memory", ["geometry", "pose", "temporal"])
def test_the_dream_outlives_the_voxel_world(memory):
    def worlds():
        gc.collect()
        return sum(type(thing) is World for thing in gc.get_objects())

    env, before = gym.make(DREAM, memory=memory), worlds()
    first, start = env.reset(seed=0)
    assert worlds() == before
    for action in [1] * 10 + [6] * 10:
        frame, *_, info = env.step(action)
    assert not np.array_equal(frame, first)
    assert np.linalg.norm(info["pose"][:3] - start["pose"][:3]) > 2
    assert (info["keyframes"] == 21) == (memory == "pose")


def test_the_action_spaces_agree():
    def minedojo(column, value):
        return [value if i == column else noop for i, noop in enumerate(MINEDOJO_NOOP)]

    pairs = [(0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (4, 11), (4, 13), (3, 11), (3, 13)]
    expected = [
        (0, 0),
        (11, 1),
        (12, 1),
        (13, 1),
        (14, 1),
        (16, -15),
        (16, 15),
        (15, -15),
        (15, 15),
    ]
    for action, (pair, (index, value)) in enumerate(zip(pairs, expected, strict=True)):
        vector = np.eye(25)[index] * value
        np.testing.assert_array_equal(to_vector("discrete", action), vector)
        np.testing.assert_array_equal(to_vector("minedojo", minedojo(*pair)), vector)
        np.testing.assert_array_equal(to_vector("vpt", vector), vector)


@pytest.mark.parametrize(
    ("actions", "good", "bad"),
    [
        ("discrete", 1, [(9, "range"), (-1, "range"), (1.5, "whole"), (np.nan, "NaN"),
                         ([1, 2], "shape"), ("1", "numeric"), (None, "numeric")]),
        ("minedojo", MINEDOJO_NOOP, [([0] * 7, "shape"), ([3] + [0] * 7, "index 0")]),
        ("vpt", np.ones(25), [(np.ones(24), "shape"), (np.full(25, np.inf), "infinity"),
                              (np.eye(25)[16] * 181, "index 16"), ([[1], 2], "numeric")]),
    ],
)  # fmt: skip
def test_bad_input_leaves_the_episode_unharmed(actions, good, bad, tmp_path):
    env, twin = (gym.make(DREAM, actions=actions) for _ in range(2))
    for each in (env, twin):
        each.reset(seed=3)
        each.step(good)
    for action, message in bad:
        with pytest.raises(ValueError, match=message):
            env.step(action)
    for options, message in [
        ({"biome": "nether"}, "unknown biome 'nether'; choose from plains"),
        ({"image": tmp_path / "absent.png"}, "absent.png"),
        ({"image": np.zeros((4, 4, 3))}, "uint8"),
        ({"image": "a.png", "biome": "plains"}, "one reset option"),
        ({"bioem": "plains"}, "unknown reset option"),
    ]:
        with pytest.raises((ValueError, OSError), match=message):
            env.reset(seed=9, options=options)
    np.testing.assert_array_equal(env.step(good)[0], twin.step(good)[0])
    np.testing.assert_array_equal(env.reset()[0], twin.reset()[0])


@pytest.mark.parametrize("name", ["task", "actions", "memory", "cache", "denoise_steps", "device"])
def test_bad_arguments_are_named(name):
    with pytest.raises(ValueError, match=f"{name}.*'nonsense'"):
        gym.make(DREAM, **{name: "nonsense"})


def test_editing_an_observation_does_not_edit_the_memory():
    env = gym.make(DREAM, render_mode="rgb_array")
    frame, info = env.reset(seed=0)
    kept = frame.copy()
    frame[:], info["pose"][:] = 0, 0
    np.testing.assert_array_equal(env.render(), kept)
    assert np.abs(env.step(0)[0].astype(int) - kept).mean() < 2
