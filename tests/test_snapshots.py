import copy
import json
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from mfgym.env import Snapshot
from mfgym.land.network import LandModel
from mfgym.model.files import load_model, save_model
from mfgym.psnr import psnr

DREAM, VOXEL = "mfgym:MemoryForcingMinecraft-v0", "mfgym:VoxelMinecraft-v0"
STORED = Path(__file__).parent / "stored"
CPU = torch.device("cpu")

keys = st.integers() | st.text(max_size=3) | st.tuples(st.integers(), st.booleans())
plain = st.recursive(
    st.none() | keys | st.floats() | st.sets(keys) | arrays.arrays(arrays.floating_dtypes(), 2),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=8,
)


@pytest.fixture(scope="module")
def landed(tiny, tmp_path_factory):
    """Weights of the tiny size with a land, as made the stored snapshot."""
    network, path = copy.deepcopy(tiny), tmp_path_factory.mktemp("landed") / "model.safetensors"
    network.add_sketch()
    network.set_land(LandModel(8))
    network.land.reach.fill_(6)
    save_model(path, network, {})
    return path


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    env, path = gym.make(VOXEL).unwrapped, tmp_path_factory.mktemp("saved") / "world.npz"
    env.reset(seed=0)
    env.snapshot().save(path)
    return path


def play(env, actions):
    return [*map(env.step, actions), env.reset()]


@given(plain)
def test_a_task_state_comes_back_as_it_was(tmp_path_factory, state):
    path = tmp_path_factory.getbasetemp() / "state.npz"
    rest = Snapshot.load(STORED / "snapshot-1-voxel.npz").state(CPU)
    Snapshot.of({}, rest | {"task": state}).save(path)
    np.testing.assert_equal(Snapshot.load(path).state(CPU)["task"], state)


@pytest.mark.parametrize(
    "arguments",
    [
        {"task": "return_home"},
        {"cache": "field", "memory": "pose"},
        {"cache": "landmark", "memory": "temporal"},
        None,
    ],
)
def test_a_branch_replays_exactly_however_often(arguments, landed, tmp_path):
    env = (gym.make(DREAM, model=landed, **arguments) if arguments else gym.make(VOXEL)).unwrapped
    env.reset(seed=1)
    *_, (frame, *_, info) = map(env.step, [1, 6] * 9)
    snapshot, actions = env.snapshot(), [1, 5, 5, 1, 7, 0]
    future = play(env, actions)
    snapshot.save(tmp_path / "world.npz")
    for source in (snapshot, tmp_path / "world.npz", snapshot):
        np.testing.assert_equal(env.restore(source), (frame, info))
        np.testing.assert_equal(play(env, actions), future)


def test_another_process_replays_the_shipped_dream_exactly(tmp_path):
    env = gym.make(DREAM, task="find_tree").unwrapped
    env.reset(seed=2)
    env.step(1)
    env.snapshot().save(tmp_path / "world.npz")
    script = f"""
import gymnasium as gym, numpy as np
env = gym.make({DREAM!r}, task="find_tree").unwrapped
env.restore("world.npz")
np.savez("replay.npz", *zip(*(env.step(action)[:2] for action in (6, 6, 6, 1))))
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    frames, rewards = zip(*(env.step(action)[:2] for action in (6, 6, 6, 1)), strict=True)
    np.testing.assert_equal(list(np.load(tmp_path / "replay.npz").values()), [frames, rewards])


def test_a_batch_branches_from_one_snapshot(saved):
    envs = gym.make_vec(VOXEL, 3)
    envs.restore(saved)
    poses = envs.step([1, 1, 6])[4]["pose"]
    assert (poses[0] == poses[1]).all()
    assert (poses[0] != poses[2]).any()
    np.testing.assert_array_equal(envs.restore(envs.snapshot()[::-1])[1]["pose"], poses[::-1])


def test_other_weights_carry_on_in_the_same_world(tmp_path):
    network = load_model("small")
    order = torch.arange(24).view(6, 4).flip(1).flatten()  # as retraining would shuffle the palette
    network.land.palette.copy_(network.land.palette[order])
    network.mix.weight.data *= 1.01
    save_model(tmp_path / "other.safetensors", network, {})
    env, other = (
        gym.make(DREAM, model=m).unwrapped for m in ("small", tmp_path / "other.safetensors")
    )
    env.reset(seed=3)
    env.step(6)
    other.restore(env.snapshot())
    assert min(psnr(env.step(6)[0], other.step(6)[0]) for _ in range(4)) > 27
    for each in (env, other):  # which lays the land out again, from its columns
        each.episode.land.approach(each.network.land, each.episode.view.pose + 7)
    mine, theirs = (e.episode.land.sketch(e.episode.view.pose, 56, 96).rgb for e in (env, other))
    assert psnr(mine, theirs) > 35


@pytest.mark.parametrize(("version", "name"), [(1, "dream"), (1, "voxel"), (2, "dream")])
def test_released_files_still_open(version, name, landed):
    env = (gym.make(DREAM, model=landed) if name == "dream" else gym.make(VOXEL)).unwrapped
    _, info = env.restore(STORED / f"snapshot-{version}-{name}.npz")
    assert info["keyframes"] >= 2 if name == "dream" else not info["keyframes"]
    assert env.step(5)[4]["pose"][4] == info["pose"][4] - 15


def test_the_wrong_env_refuses_and_plays_on(saved, tiny_file):
    for env, message in [
        (gym.make(DREAM, model=tiny_file), "world.npz is for env='VoxelEnv'"),
        (gym.make(VOXEL, task="find_tree"), "task='Explore', and this env has 'FindTree'"),
    ]:
        pose = env.reset(seed=5)[1]["pose"]
        with pytest.raises(ValueError, match=message):
            env.unwrapped.restore(saved)
        np.testing.assert_array_equal(env.step(0)[4]["pose"], pose)


@given(st.data())
def test_damage_is_named_or_harmless(saved, data):
    whole, path = bytearray(saved.read_bytes()), saved.with_name("damaged.npz")
    at = data.draw(st.integers(0, len(whole) - 1))
    whole[at:] = data.draw(st.sampled_from([b"", bytes([whole[at] ^ 16]) + whole[at + 1 :]]))
    path.write_bytes(whole)
    try:
        view = Snapshot.load(path).state(CPU)["view"]
    except ValueError as error:
        assert "damaged.npz" in str(error)
    else:
        np.testing.assert_equal(view, Snapshot.load(saved).state(CPU)["view"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 9}, "upgrade mfgym"),
        ({"state": ["Popen", {"args": "ls"}]}, "unknown kind"),
        ({"state": ["dict", [["world", 1]]]}, "a whole episode"),
    ],
)
def test_a_file_cannot_build_what_it_likes(saved, tmp_path, change, message):
    named = dict(np.load(saved))
    header = json.loads(named["mfgym-snapshot"].tobytes()) | change
    named["mfgym-snapshot"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    np.savez(tmp_path / "other.npz", **named)
    with pytest.raises(ValueError, match=message):
        Snapshot.load(tmp_path / "other.npz")
    np.savez(tmp_path / "pickled.npz", state=np.array([{}]))
    with pytest.raises(ValueError, match="allow_pickle"):
        Snapshot.load(tmp_path / "pickled.npz")
