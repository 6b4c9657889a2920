"""What is timed. Each case yields its rows as it measures them."""

import cProfile
import os
import pkgutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from mfgym.bench.config import BenchConfig, CaseName
from mfgym.dream.core import Dream
from mfgym.env.dream import DreamEnv
from mfgym.env.vector import dreams
from mfgym.land.land import Land
from mfgym.memory.spatial import Memory
from mfgym.model.network import Denoiser
from mfgym.voxel.walkers import Style, Walker

_WARM_UP, _REPEATS, _LEAST_BATCH_STEPS = 16, 5, 50
_STAGES = {
    "move, with new land": Dream._move,
    "sketch": Land.sketch,
    "retrieve and guide": Memory.recall,
    "read the guide and sketch": Denoiser.prepare,
    "denoise": Denoiser.forward,
    "remember": Memory.remember,
}


class Timing(NamedTuple):
    name: str
    seconds: np.ndarray  # of each call
    steps: int = 1  # in a call
    note: str = ""


def timed(call: Callable[[], object], count: int) -> np.ndarray:
    seconds = np.empty(count)
    for i in range(count):
        began = time.perf_counter()
        call()
        seconds[i] = time.perf_counter() - began
    return seconds


def _walking(
    envs: list[Any], step: Callable[[np.ndarray], object], style: Style, warm_up: int
) -> Callable[[], object]:
    """Takes one step of walks that have begun, with their context full and their land drawn."""
    walkers = [Walker(style, env.np_random.spawn(1)[0], mouse=False) for env in envs]

    def walk() -> None:
        step(np.stack([w.act(env.latest().pose) for w, env in zip(walkers, envs, strict=True)]))

    timed(walk, min(warm_up, _WARM_UP))
    return walk


def _alone(config: BenchConfig, style: Style) -> tuple[DreamEnv, Callable[[], object]]:
    env = DreamEnv(**config.arguments)
    env.reset(seed=config.seed)
    return env, _walking([env], lambda actions: env.step(actions[0]), style, config.steps)


def _env(config: BenchConfig) -> Iterator[Timing]:
    for style in ("confined", "onward"):
        yield Timing(f"env, {style} walk", timed(_alone(config, style)[1], config.steps))


def _peer(config: BenchConfig) -> Iterator[Timing]:
    if config.peer is not None:
        step = pkgutil.resolve_name(config.peer)()
        yield Timing(config.peer, timed(step, 2 + max(config.steps // 10, 1))[2:])


def _stages(config: BenchConfig) -> Iterator[Timing]:
    walk = _alone(config, "onward")[1]
    with cProfile.Profile() as profile:
        timed(walk, config.steps)
    spent = {entry.code: entry.totaltime for entry in profile.getstats()}
    for name, stage in _STAGES.items():
        if stage.__code__ in spent:
            yield Timing(f"stage: {name}", np.array([spent[stage.__code__] / config.steps]))


def _batch(config: BenchConfig) -> Iterator[Timing]:
    for count in config.batches:
        envs = dreams(count, **config.arguments)
        envs.reset(seed=config.seed)
        yield _together(config, f"batch of {count}", envs.envs, envs.step)


def _sb3(config: BenchConfig) -> Iterator[Timing]:
    from mfgym.sb3 import make_vec_env

    envs = make_vec_env("MemoryForcingMinecraft-v0", config.batches[0], **config.arguments)
    envs.seed(config.seed)
    envs.reset()
    yield _together(config, f"SB3, batch of {envs.num_envs}", envs.get_attr("unwrapped"), envs.step)


def _together(config: BenchConfig, name: str, envs: list[Any], step: Callable) -> Timing:
    """Enough steps for every walk to need new land."""
    count = max(2 * config.steps // len(envs), min(config.steps, _LEAST_BATCH_STEPS))
    return Timing(name, timed(_walking(envs, step, "onward", config.steps), count), len(envs))


def _viewer(config: BenchConfig) -> Iterator[Timing]:
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    from mfgym.play.viewer import PlayConfig, Viewer

    viewer = Viewer(PlayConfig(config.seed, model=config.model, device=config.device))
    walk = _walking([viewer.dream], lambda actions: viewer.play(actions[0]), "onward", config.steps)
    yield Timing("viewer, without its wait for the tick", timed(walk, config.steps))


def _moments(config: BenchConfig) -> Iterator[Timing]:
    env, walk = _alone(config, "onward")
    timed(walk, config.steps)
    yield Timing(f"snapshot after {config.steps} steps", timed(env.snapshot, _REPEATS))
    yield Timing("restore", timed(partial(env.restore, snapshot := env.snapshot()), _REPEATS))
    with TemporaryDirectory() as folder:
        seconds = timed(partial(snapshot.save, path := Path(folder, "world.npz")), 1)
        yield Timing("save", seconds, note=f"{path.stat().st_size / 1e6:.1f} MB")
        yield Timing("restore from the file", timed(partial(env.restore, path), 1))
    still = np.zeros(env.action_space.shape or ())
    both = [(timed(env.reset, 1), timed(partial(env.step, still), 1)) for _ in range(_REPEATS)]
    yield from map(Timing, ("reset", "first step"), np.concatenate(both, 1), strict=True)


def _startup(config: BenchConfig) -> Iterator[Timing]:
    script = (
        "import gymnasium as gym, sys; gym.make('mfgym:MemoryForcingMinecraft-v0', "
        "model=sys.argv[1], device=sys.argv[2] or None).reset(); import os; os._exit(0)"
    )
    command = [sys.executable, "-c", script, config.model, config.device or ""]
    yield Timing("Python to first frame", timed(partial(subprocess.check_call, command), 1))


def _long(config: BenchConfig) -> Iterator[Timing]:
    (env, walk), count = _alone(config, "onward"), config.steps
    seconds = timed(walk, config.long_steps)
    yield Timing(f"long walk, first {count} steps", seconds[:count])
    size = f"its state takes {env.snapshot().nbytes / 1e6:.0f} MB"
    yield Timing(f"long walk, last {count} of {len(seconds):,}", seconds[-count:], note=size)


CASES: dict[CaseName, Callable[[BenchConfig], Iterator[Timing]]] = {
    "env": _env, "peer": _peer, "stages": _stages, "batch": _batch, "sb3": _sb3,
    "viewer": _viewer, "moments": _moments, "startup": _startup, "long": _long,
}  # fmt: skip
