"""The cases that step a dream. Each yields its rows as it measures them."""

import cProfile
import inspect
import os
import pkgutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from mfgym.bench.config import BenchConfig
from mfgym.bench.timing import Timing, timed
from mfgym.dream.core import Dream
from mfgym.dream.resident import Resident
from mfgym.env.dream import DreamEnv
from mfgym.env.vector import dreams
from mfgym.land.land import Land
from mfgym.memory.spatial import Memory
from mfgym.model.network import Denoiser
from mfgym.voxel.walkers import Style, Walker

_WARM_UP, _REPEATS, _LEAST_BATCH_STEPS = 16, 5, 50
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
    for style in ("confined", "onward"):
        yield Timing(f"env, {style} walk", timed(_alone(config, style)[1], config.steps))
    yield Timing(
        "env, onward from an image", timed(_alone(config, "onward", True)[1], config.steps)
    )


def peers(config: BenchConfig) -> Iterator[Timing]:
    for name in config.peer:
        step = pkgutil.resolve_name(name)()
        yield Timing(name, timed(step, 2 + max(config.steps // 5, 1))[2:])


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
    both = [(timed(env.reset, 1), timed(partial(env.step, still), 1)) for _ in range(_REPEATS)]
    yield from map(Timing, ("reset", "first step"), np.concatenate(both, 1), strict=True)


def long(config: BenchConfig) -> Iterator[Timing]:
    """A machine's speed drifts, so the end of the walk takes turns with a new start of it."""
    (env, old), count = _alone(config, "onward"), config.steps
    yield Timing(f"long walk, {config.long_steps:,} steps", timed(old, config.long_steps))
    size, new = f"its state takes {env.snapshot().nbytes / 1e6:.0f} MB", _alone(config, "onward")[1]
    early, late = np.concatenate([(timed(new, 1), timed(old, 1)) for _ in range(count)], 1)
    yield Timing(f"long walk, first {count} steps", early)
    yield Timing(f"long walk, next {count} steps", late, note=size)
