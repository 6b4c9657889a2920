"""The cases that step a dream. Each yields its rows as it measures them."""

import cProfile
import inspect
import math
import os
import pkgutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from mfgym.bench.config import BenchConfig
from mfgym.bench.timing import Timing, in_turns, timed
from mfgym.dream.core import Dream
from mfgym.dream.resident import Resident
from mfgym.env.dream import DreamEnv
from mfgym.env.vector import dreams
from mfgym.land.land import Land
from mfgym.memory.spatial import Memory
from mfgym.model.network import Denoiser
from mfgym.voxel.walkers import Style, Walker

_WARM_UP, _REPEATS, _LEAST_BATCH_STEPS, _TURN = 16, 5, 50, 10
_WALKS: dict[str, tuple[Style, bool]] = {  # the style, and whether it starts from an image
    "env, confined walk": ("confined", False),
    "env, onward walk": ("onward", False),
    "env, onward from an image": ("onward", True),
}
_STAGES: dict[str, Callable] = {
    "move, with new land": Dream._move,
    "sketch": Land.sketch,
    "retrieve and guide": Memory.recall,
    "lay out the window": Dream._context,
    "read the guide and sketch": Denoiser.prepare,
    "denoise": Denoiser.forward,
    "remember": Memory.remember,
    "the graph, on a GPU": Resident.draw,
}


def _walking(
    envs: list[Any], step: Callable[[np.ndarray], object], style: Style, warm_up: int
) -> Callable[[], object]:
    """Takes one step of walks that have begun, with their context full and their land drawn."""
    walkers = [Walker(style, env.np_random.spawn(1)[0], mouse=False) for env in envs]

    def walk() -> None:
        step(np.stack([w.act(env.latest().pose) for w, env in zip(walkers, envs, strict=True)]))

    timed(walk, min(warm_up, _WARM_UP))
    return walk


def _alone(
    config: BenchConfig, style: Style, from_image: bool = False
) -> tuple[DreamEnv, Callable[[], object]]:
    env = DreamEnv(**config.arguments)
    first, _ = env.reset(seed=config.seed)
    if from_image:
        env.reset(options={"image": first})
    return env, _walking([env], lambda actions: env.step(actions[0]), style, config.steps)


def env(config: BenchConfig) -> Iterator[Timing]:
    for name, how in _WALKS.items():
        yield Timing(name, timed(_alone(config, *how)[1], config.steps))


def peers(config: BenchConfig) -> Iterator[Timing]:
    """The peers take turns with the walks of `env`, whose notes say how much faster they are."""
    if not config.peer:
        return
    others = {name: pkgutil.resolve_name(name)() for name in config.peer}
    in_turns(list(others.values()), 2)
    calls = others | {name: _alone(config, *how)[1] for name, how in _WALKS.items()}
    turns = in_turns(list(calls.values()), math.ceil(config.steps / _TURN), _TURN)
    for name, seconds in zip(calls, turns, strict=True):
        gains = [f"{theirs.mean() / seconds.mean():.1f}x" for theirs in turns[: len(others)]]
        yield Timing(f"in turns: {name}", seconds, note="" if name in others else ", ".join(gains))


def stages(config: BenchConfig) -> Iterator[Timing]:
    walk = _alone(config, "onward")[1]
    with cProfile.Profile() as profile:
        timed(walk, config.steps)
    spent = {entry.code: entry.totaltime for entry in profile.getstats()}
    for name, stage in _STAGES.items():
        if seconds := spent.get(inspect.unwrap(stage).__code__):
            yield Timing(f"stage: {name}", np.array([seconds / config.steps]))


def batch(config: BenchConfig) -> Iterator[Timing]:
    for count in config.batches:
        envs = dreams(count, **config.arguments)
        envs.reset(seed=config.seed)
        yield _together(config, f"batch of {count}", envs.envs, envs.step)


def sb3(config: BenchConfig) -> Iterator[Timing]:
    from mfgym.sb3 import make_vec_env

    envs = make_vec_env("MemoryForcingMinecraft-v0", config.sb3_batch, **config.arguments)
    envs.seed(config.seed)
    envs.reset()
    yield _together(config, f"SB3, batch of {envs.num_envs}", envs.get_attr("unwrapped"), envs.step)


def _together(config: BenchConfig, name: str, envs: list[Any], step: Callable) -> Timing:
    """Enough steps for every walk to need new land."""
    count = max(2 * config.steps // len(envs), min(config.steps, _LEAST_BATCH_STEPS))
    return Timing(name, timed(_walking(envs, step, "onward", config.steps), count), len(envs))


def viewer(config: BenchConfig) -> Iterator[Timing]:
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    from mfgym.play.viewer import PlayConfig, Viewer

    viewer = Viewer(PlayConfig(config.seed, model=config.model, device=config.device))
    walk = _walking([viewer.dream], lambda actions: viewer.play(actions[0]), "onward", config.steps)
    yield Timing("viewer, without its wait for the tick", timed(walk, config.steps))


def moments(config: BenchConfig) -> Iterator[Timing]:
    env, walk = _alone(config, "onward")
    timed(walk, config.steps)
    yield Timing(f"snapshot after {config.steps} steps", timed(env.snapshot, _REPEATS))
    yield Timing("restore", timed(partial(env.restore, snapshot := env.snapshot()), _REPEATS))
    with TemporaryDirectory() as folder:
        seconds = timed(partial(snapshot.save, path := Path(folder, "world.npz")), 1)
        yield Timing("save", seconds, note=f"{path.stat().st_size / 1e6:.1f} MB")
        yield Timing("restore from the file", timed(partial(env.restore, path), 1))
    still = np.zeros(env.action_space.shape or ())
    both = in_turns([env.reset, partial(env.step, still)], _REPEATS)
    yield from map(Timing, ("reset", "first step"), both, strict=True)


def long(config: BenchConfig) -> Iterator[Timing]:
    """The end of the walk takes turns with a new start of it."""
    (env, old), count = _alone(config, "onward"), config.steps
    yield Timing(f"long walk, {config.long_steps:,} steps", timed(old, config.long_steps))
    size, new = f"its state takes {env.snapshot().nbytes / 1e6:.0f} MB", _alone(config, "onward")[1]
    early, late = in_turns([new, old], count)
    yield Timing(f"long walk, first {count} steps", early)
    yield Timing(f"long walk, next {count} steps", late, note=size)
