import os
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from mfgym.data.config import ImportConfig
from mfgym.data.importing import import_recordings
from mfgym.data.store import Store
from mfgym.geometry import controls
from mfgym.geometry.camera import wrap_degrees

ROOT = Path(__file__).parents[1]
GAME = "envs.adapter:MineDojoMinecraft-v0"


@pytest.fixture
def installed(tmp_path, monkeypatch):
    java = tmp_path / "java"
    java.write_text("#!/bin/sh\necho 'openjdk version \"1.8.0_412\"' >&2\n")
    java.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests/stand_ins"))
    monkeypatch.setenv("MINEDOJO_HEADLESS", "1")
    monkeypatch.syspath_prepend(ROOT)


def collect(*arguments):
    command = [sys.executable, ROOT / "envs/collect.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_collected_videos_import_with_actions_that_lead_to_the_next_frame(installed, tmp_path):
    arguments = "generalization", f"--out={tmp_path}/r", "--videos=1", "--frames=120"
    assert "120 frames" in collect(*arguments).stdout
    assert not collect(*arguments).stdout
    import_recordings(ImportConfig(tmp_path / "r", tmp_path / "store"))
    [episode] = Store(tmp_path / "store").episodes
    log, _ = episode.log()
    turns = wrap_degrees(np.diff(log.poses[:, 4]))
    assert turns.any()
    np.testing.assert_allclose(turns, log.actions[:-1, controls.YAW], atol=1e-3)
    assert set(np.flatnonzero(log.actions[90:].any(0))) <= {controls.FORWARD, controls.YAW}
    assert np.linalg.norm(log.poses[:90, :3] - log.poses[0, :3], axis=1).max() < 8
    pictures = episode.pictures(range(120), (56, 96)).astype(int)
    assert np.abs(pictures[:, -1, 0, 0] - log.poses[:, 4] % 360 // 2).max() < 7
    assert (pictures[:, 0, :, 2] > 200).all()


def test_the_adapter_is_an_env_with_our_spaces(installed):
    with gym.make(GAME) as env, gym.make("VoxelMinecraft-v0") as ours:
        assert (env.action_space, env.observation_space) == (
            ours.action_space,
            ours.observation_space,
        )
        check_env(env.unwrapped, skip_render_check=True)
        env.reset(seed=0, options={"biome": "taiga"})
        assert sum(env.step(1)[1] for _ in range(10)) == 2
        assert [env.step(6)[4]["pose"][4] for _ in range(13)][-1] == -165
    with gym.make(GAME, actions="vpt") as env:
        env.reset(seed=0)
        action = np.zeros(25, np.float32)
        action[[controls.YAW, controls.DROP]] = 1.5, 1
        _, _, died, _, info = env.step(action)
        assert (died, info["pose"][4]) == (True, 1.5)


def test_what_is_missing_is_named(installed, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH")
    monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
    said = collect("memory", f"--out={tmp_path}/r").stderr
    assert "missing: MineDojo" in said
    assert "Java 8" in said
    with gym.make(GAME) as env, pytest.raises(OSError, match=r"MineDojo in.*Java 8"):
        env.reset()
