import re
import runpy
from pathlib import Path

import imageio.v3 as iio
import pytest


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def output(name):
        monkeypatch.chdir(tmp_path)
        runpy.run_path(Path(__file__).parents[1] / "examples" / name, run_name="__main__")
        return capsys.readouterr().out

    return output


def test_the_first_rollout(run):
    assert "(4, 56, 96, 3)" in run("first_rollout.py")


def test_the_custom_task_pays_in_both_envs(run):
    assert [float(n) > 0 for n in re.findall(r"climbed (\S+)", run("custom_task.py"))] == [True] * 2


def test_the_planner_foresees_its_rewards_and_finds_a_tree(run):
    said = run("plan_with_snapshots.py")
    assert "found a tree" in said
    for foreseen, earned in re.findall(r"foresaw (\S+), earned (\S+)", said):
        assert float(foreseen) == pytest.approx(float(earned), abs=0.05)


def test_the_recording(run):
    assert "in 20 steps" in run("record.py")
    assert iio.imread("walk.mp4", plugin="pyav").shape == (21, 56, 96, 3)
