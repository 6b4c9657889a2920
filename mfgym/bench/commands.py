"""The cases that are whole programs. Each is timed from the start of Python."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from mfgym.bench.config import BenchConfig
from mfgym.bench.timing import Timing, timed
from mfgym.data.video import write_video
from mfgym.geometry import controls
from mfgym.geometry.view import stack
from mfgym.train.config import TrainConfig
from mfgym.voxel.film import film
from mfgym.voxel.walkers import Walker
from mfgym.voxel.world import World

_FIRST_FRAME = """
import gymnasium as gym, os, sys
env = gym.make("mfgym:MemoryForcingMinecraft-v0", model=sys.argv[1], device=sys.argv[2] or None)
env.reset()
for _ in range(int(sys.argv[3])):
    env.step(1)
os._exit(0)
"""
_VIDEO_REPEATS, _VIDEO_SCALE = 10, 4
_STEP_FRAMES = TrainConfig.batches * TrainConfig.batch_frames


def _python(*arguments: object, **variables: str) -> np.ndarray:
    command, environment = [sys.executable, *map(str, arguments)], os.environ | variables
    run = partial(subprocess.check_call, command, env=environment, stdout=subprocess.DEVNULL)
    return timed(run, 1)


def _device(config: BenchConfig) -> list[str]:
    return ["--device", config.device] if config.device else []


def startup(config: BenchConfig) -> Iterator[Timing]:
    """On the very first run, numba has yet to compile anything."""
    script = "-c", _FIRST_FRAME, config.model, config.device or ""
    for name, steps in (("frame", 0), ("step", 1)):
        with TemporaryDirectory() as cache:
            for which in ("very first run", "later run"):
                yield Timing(
                    f"first {name}, {which}", _python(*script, steps, NUMBA_CACHE_DIR=cache)
                )


def importing(config: BenchConfig) -> Iterator[Timing]:
    """Of one H.264 video of VPT's size, which repeats a voxel walk."""
    rng = np.random.default_rng(config.seed)
    views, actions = film(
        World.draw(rng), Walker("onward", rng, False).act, config.steps, (90, 160)
    )
    walk, rows = stack(views), np.tile(np.arange(len(actions)), _VIDEO_REPEATS)
    choices = np.array([controls.to_minedojo(action, controls.TURN) for action in actions])
    with TemporaryDirectory() as folder:
        frames = (walk.rgb[row].repeat(_VIDEO_SCALE, 0).repeat(_VIDEO_SCALE, 1) for row in rows)
        write_video(Path(folder, "walk.mp4"), frames)
        np.savez(Path(folder, "walk.npz"), actions=choices[rows], poses=walk.pose[rows])
        seconds = _python("-m", "mfgym.data", "import", folder, "--out", Path(folder, "store"))
    yield Timing(f"import, {len(rows):,} frames", seconds, len(rows))


def training(config: BenchConfig) -> Iterator[Timing]:
    """A new `small` model, with the walks that it makes for itself."""
    steps = max(config.steps // 10, 1)
    with TemporaryDirectory() as folder:
        flags = "--recipe", "full", "--steps", steps, "--walks", 4, "--no-previews", "--out", folder
        seconds = _python("-m", "mfgym.train", *flags, *_device(config))
    yield Timing(f"training, {steps * _STEP_FRAMES:,} frames", seconds, steps * _STEP_FRAMES)


def evaluation(config: BenchConfig) -> Iterator[Timing]:
    """The `efficiency` section, which needs no downloads."""
    steps = max(config.steps, 40)
    with TemporaryDirectory() as folder:
        flags = "--sections", "efficiency", "--seeds", 2, "--episode-steps", steps, "--out", folder
        seconds = _python("-m", "mfgym.evaluate", "--model", config.model, *flags, *_device(config))
    yield Timing(f"evaluation, {2 * steps:,} dreamed frames", seconds, 2 * steps)
