import json
import re
import runpy
from pathlib import Path

import imageio.v3 as iio
import pytest
import torch
from rich.progress import Progress

from mfgym.env.tasks import Explore
from mfgym.play.viewer import PlayConfig, Viewer
from mfgym.sb3 import Agent

revisit = runpy.run_path(Path(__file__).parents[1] / "agents/revisit.py")
ppo = runpy.run_path(Path(__file__).parents[1] / "agents/ppo.py")


def test_the_revisit_agent_tells_memory_from_forgetting(tmp_path, capsys):
    def score(name, **settings):
        revisit["main"](revisit["Settings"](side=3, video=tmp_path / f"{name}.mp4", **settings))
        return float(re.search(r"mean ([\d.]+) dB", capsys.readouterr().out)[1])

    assert score("voxel", env="VoxelMinecraft-v0") > 55
    assert score("geometry") > score("temporal", memory="temporal") + 8
    assert iio.imread(tmp_path / "voxel.mp4", plugin="pyav").shape == (36, 224, 768, 3)
    with pytest.raises(ValueError, match="must be a new"):
        score("voxel")


def test_ppo_leaves_a_policy_that_the_viewer_can_watch(tmp_path, tiny_file, monkeypatch, capsys):
    monkeypatch.setattr(Explore, "length", 5)
    quick = {"task": "explore", "steps": 64, "envs": 2, "episodes": 3, "model": str(tiny_file)}
    with pytest.raises(ValueError, match="frames of another size"):
        ppo["main"](ppo["Settings"](tmp_path, **quick))
    ppo["main"](ppo["Settings"](tmp_path, eval_env=ppo["DREAM"], **quick))
    assert re.search(r"agent in Memory.*: return [\d.]+ ±", capsys.readouterr().out)
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert len(scores["training"]) == 12
    assert len(scores[f"random in {ppo['DREAM']}"]["returns"]) == 3
    assert iio.imread(tmp_path / "video.mp4", plugin="pyav").shape == (45, 160, 192, 3)
    assert iio.imread(tmp_path / "curve.png").std() > 10
    with pytest.raises(ValueError, match="not empty"):
        ppo["Settings"](tmp_path)

    viewer = Viewer(PlayConfig(agent=tmp_path, model=str(tiny_file)))
    poses = {tuple(viewer.tick() or viewer.dream.episode.view.pose) for _ in range(6)}
    assert len(poses) > 2
    assert viewer.seed == 1
    with pytest.raises(ValueError, match="frames of another size"):
        Viewer(PlayConfig(agent=tmp_path))


def test_a_blind_agent_stays_blind(tmp_path):
    settings = ppo["Settings"](tmp_path, ppo["VOXEL"], steps=32, envs=1, blind=True)
    ppo["train"](settings, Progress())
    frames = torch.randint(256, (2, 3, 56, 96), dtype=torch.uint8)
    first, second = Agent.load(tmp_path).policy.get_distribution(frames).distribution.probs
    assert torch.equal(first, second)
    assert first.std() > 0
