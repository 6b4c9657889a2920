"""The head that judges `find_tree`, against the geometry behind the frames that it is shown."""

from collections.abc import Callable
from functools import partial

import numpy as np

from mfgym.env.base import MinecraftEnv
from mfgym.env.dream import DreamEnv
from mfgym.env.tasks import FindTree, at_tree
from mfgym.env.voxel import VoxelEnv
from mfgym.evaluate.results import Estimate, Row, Section, Table, jackknifed, mean_of
from mfgym.evaluate.routes import FORWARD, NOOP, TURN_RIGHT
from mfgym.evaluate.workshop import Workshop, each
from mfgym.geometry.view import stack
from mfgym.model.trunks import GRID, true_trunks

_TURN_LEFT = 5
_ERRATIC, _LINGER = 0.2, 8  # the seeker's share of random actions, and its steps after arriving
_STARE = ([NOOP] * 3 + [TURN_RIGHT]) * 24


def section(shop: Workshop) -> Section:
    config = shop.config
    judged: list[Row] = []
    stared: list[Row] = []
    worlds: dict[str, Callable[[], MinecraftEnv]] = {
        "voxel world": partial(VoxelEnv, "find_tree"),
        "dream": partial(DreamEnv, "find_tree", model=config.model, device=config.device),
    }
    for name, make in worlds.items():
        found = each(f"Trees, {name}", partial(_run, shop, make), config.seed_range)
        frames, said, true, both, earned, paid = np.array(found).T
        row: Row = {"Frames of": name, "Frames": int(frames.sum()), "At a tree": int(true.sum())}
        judged.append(row | {"Precision, %": _share(both, said), "Recall, %": _share(both, true)})
        stared.append({"Env": name, "Return": mean_of(earned), "Trees found": int(paid.sum())})
    seeking = (
        f"For each seed, a walker seeks a trunk in each of {len(FindTree.biomes)} biomes, and "
        f"stops {_LINGER} steps after reaching one. A dream's truth is its own depth and labels."
    )
    staring = f"A full turn on the spot, with pauses: {len(_STARE)} steps that should earn nothing."
    tables = [Table("Is it at a tree?", seeking, judged), Table("Staring", staring, stared)]
    return Section("The trunk head", tables, [])


def _run(shop: Workshop, make: Callable[[], MinecraftEnv], seed: int) -> list[float]:
    head, rng, views = shop.dream.network.trunks, np.random.default_rng(seed), []
    assert head is not None
    env = make()
    env.reset(seed=seed)
    _, rewards, paid, *_ = zip(*map(env.step, _STARE), strict=True)
    for biome in FindTree.biomes:
        env.reset(options={"biome": biome})
        steps, left = 0, FindTree.length
        while steps < left:
            trunks = true_trunks(stack([env.latest()]))[0]
            left = min(left, steps + _LINGER) if at_tree(trunks) else left
            env.step(rng.integers(9) if rng.random() < _ERRATIC else _towards(trunks))
            views.append(env.latest())
            steps += 1
    said, true = (at_tree(judge(stack(views))) for judge in (head.judge, true_trunks))
    return [len(views), said.sum(), true.sum(), (said & true).sum(), sum(rewards), any(paid)]


def _towards(trunks: np.ndarray) -> int:
    off = trunks.max(0).argmax() - (GRID[1] - 1) / 2
    return FORWARD if abs(off) < 1 or not trunks.any() else TURN_RIGHT if off > 0 else _TURN_LEFT


def _share(part: np.ndarray, whole: np.ndarray) -> Estimate:
    others = 100 * (part.sum() - part) / (whole.sum() - whole).clip(min=1)
    return jackknifed(100 * part.sum() / max(whole.sum(), 1), others.tolist())
