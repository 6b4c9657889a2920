"""Short checks of the memory through the public env, with no true poses."""

from functools import partial

import gymnasium as gym
import numpy as np

from mfgym.env.actions import to_vector
from mfgym.evaluate import routes
from mfgym.evaluate.results import Row, Section, Table, mean_of
from mfgym.evaluate.routes import rollout
from mfgym.evaluate.workshop import Workshop, each
from mfgym.psnr import frame_psnr, psnr
from mfgym.voxel.film import film, scripted
from mfgym.voxel.world import World


def section(shop: Workshop) -> Section:
    seeds = shop.config.seed_range
    by_seed = each("Routes", partial(_run, shop), seeds)
    rows: list[Row] = []
    for name in by_seed[0]:
        scores = np.array([found[name] for found in by_seed])
        rows.append(
            {
                "Route": name,
                "PSNR ↑": mean_of(scores),
                "Median": round(float(np.median(scores)), 1),
                "Worst": round(float(scores.min()), 1),
                "Worst seed": seeds[scores.argmin()],
            }
        )
    note = (
        f"{len(seeds)} seeds of the env. Unless a row says otherwise, it compares the last frame "
        "with the first, which a frozen video would match exactly."
    )
    return Section("Routes", [Table("Coming back", note, rows)], [])


def revisit(env: gym.Env, seed: int, route: list, options: dict | None = None) -> float:
    """PSNR of a route's last frame against its first."""
    frames = rollout(env, seed, route, options)
    return psnr(frames[0], frames[-1])


def tracking(env: gym.Env, seed: int, route: list) -> tuple[np.ndarray, np.ndarray]:
    """PSNR against the voxel world after each action: of the dream, and of a frozen frame."""
    dreamed = rollout(env, seed, route)
    space = "discrete" if isinstance(env.action_space, gym.spaces.Discrete) else "vpt"
    actions = scripted(np.stack([to_vector(space, action) for action in route]))  # type: ignore[arg-type]
    world = World.draw(np.random.default_rng(seed))
    true = np.stack(
        [view.rgb for view in film(world, actions, len(dreamed), dreamed.shape[1:3])[0]]
    )
    return frame_psnr(dreamed[1:], true[1:]), frame_psnr(true[[0] * len(route)], true[1:])


def homecoming(env: gym.Env, seed: int, steps: int) -> float:
    """PSNR after a round trip, which ends near the first camera but not at it.

    So the truth is taken from where it ended; from the start, if that is over a block away.
    """
    frame, start, end = routes.round_trip(env, seed, steps)
    pose = end if np.linalg.norm(end[:3] - start[:3]) < 1 else start
    return psnr(World.draw(np.random.default_rng(seed)).view(pose, *frame.shape[:2]).rgb, frame)


def _run(shop: Workshop, seed: int) -> dict[str, float]:
    config = shop.config
    settings = {"model": config.model, "cache": config.cache, "device": config.device}
    make = partial(gym.make, "MemoryForcingMinecraft-v0", **settings)  # type: ignore[arg-type]
    dream, temporal, row = make(), make(memory="temporal"), {}
    if config.image:
        options = {"image": config.image}
        row["full turn from the image"] = revisit(dream, seed, routes.FULL_TURN, options)
    row["full turn"] = revisit(dream, seed, routes.FULL_TURN)
    row["full turn, temporal memory"] = revisit(temporal, seed, routes.FULL_TURN)
    row["30 forward, 30 back"] = revisit(dream, seed, routes.OUT_AND_BACK)
    row["30 forward, 30 back, temporal memory"] = revisit(temporal, seed, routes.OUT_AND_BACK)
    row["250 idle"] = revisit(dream, seed, routes.IDLE)
    if shop.dream.network.starts is not None:  # so it does not start in the voxel world
        return row
    near_miss = tracking(make(actions="vpt"), seed, routes.NEAR_MISS)[0][-1]
    row["357.6° turn, against the voxel world"] = near_miss
    row["200 out and back, against the voxel world"] = homecoming(make(actions="vpt"), seed, 200)
    tracked, frozen = np.mean(tracking(dream, seed, routes.FIRST_STEPS), 1)
    row["8 forward, against the voxel world"] = tracked
    row["8 forward, frozen frame"] = frozen
    row["8 forward, gain over frozen"] = tracked - frozen
    return row
