"""Free walks: the dream goes onward on its own poses, and is compared with other true worlds."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from torch import Tensor

from mfgym.evaluate import controls, metrics, scenery
from mfgym.evaluate.clips import TrueClip, walker_for, world_for
from mfgym.evaluate.judge import FEATURE_DISTANCE, LEAST_FRAMES
from mfgym.evaluate.pictures import Curves, contact_sheet, plots, spaced
from mfgym.evaluate.results import Estimate, Row, Section, Table, mean_of
from mfgym.evaluate.workshop import Workshop, in_batches
from mfgym.geometry.view import View, stack
from mfgym.model.cache import CACHES
from mfgym.voxel.film import film

_CHECKPOINTS = (100, 200, 500, 1000)
_SPAN, _JUDGED = 100, 16  # steps before a checkpoint that count for it, and frames judged in them
_TRUTH, _REFERENCE = "voxel world", "reference"
_LAND_NOTE = (
    f"From the depth and labels of every {scenery.EVERY}th frame. New trees and hills are those "
    "that a walk first shows after its first fifth. A hill is the highest ground within "
    f"{scenery.HILL_REACH} blocks, if it is {scenery.HILL_RISE} above the lowest. The shares are "
    "of the steps that the body ends at a whole height."
)


class _Walk(NamedTuple):
    features: list[Tensor]  # for each checkpoint
    detail: np.ndarray  # by step
    travelled: np.ndarray | None  # by step; controls have no body
    shown: np.ndarray  # the first frame, and that at each checkpoint
    scenery: scenery.Scenery | None


def section(shop: Workshop) -> Section:
    steps, seeds = shop.sizes.walk_steps, shop.config.seed_range
    marks = [*(step for step in _CHECKPOINTS if step < steps), steps]
    by_seed = in_batches("Free walks", partial(_run, shop, marks), seeds)
    walks = {name: [seed[name] for seed in by_seed] for name in by_seed[0]}
    reference = [walk.features[0] for walk in walks.pop(_REFERENCE)]
    true_detail = np.mean([walk.detail for walk in walks[_TRUTH]])

    distances: list[Row] = []
    details: list[Row] = []
    travels: list[Row] = []
    lands: list[Row] = []
    curves: dict[str, Curves] = {FEATURE_DISTANCE: {}, "edge detail ÷ truth": {}, "blocks": {}}
    for name, found in walks.items():
        detail = np.array([walk.detail for walk in found]) / true_detail
        distance = [
            metrics.frechet([walk.features[i] for walk in found], reference, LEAST_FRAMES)
            for i in range(len(marks))
        ]
        distances.append(_row(name, marks, distance))
        details.append(_row(name, marks, [mean_of(detail[:, _span(m)].mean(1)) for m in marks]))
        values = [d.value if isinstance(d, Estimate) else np.nan for d in distance]
        curves[FEATURE_DISTANCE][name] = np.array(marks), np.array(values)
        curves["edge detail ÷ truth"][name] = np.arange(steps + 1), detail.mean(0)
        if paths := [walk.travelled for walk in found if walk.travelled is not None]:
            travels.append(_row(name, marks, [mean_of(path[m] for path in paths) for m in marks]))
            curves["blocks"][name] = np.arange(steps + 1), np.mean(paths, 0)
            trees, hills, inside, afloat = np.array([walk.scenery for walk in found]).T
            lands.append(
                {
                    "Video": name,
                    "New trees": mean_of(trees),
                    "New hills": mean_of(hills),
                    "Inside a block, %": mean_of(100 * inside),
                    "On air, %": mean_of(100 * afloat),
                }
            )

    note = (
        f"{len(seeds)} walks by forward steps and turns. Dreams get one true frame with its depth, "
        f"and no true poses. A column takes {_JUDGED} frames of each walk from the {_SPAN} steps "
        "before it, and compares them with walks through other voxel worlds of the same biomes, so "
        f"the voxel world's row is the floor. {controls.NOTE}"
    )
    tables = [
        Table(f"Feature distance ({FEATURE_DISTANCE}) ↓", note, distances),
        Table("Edge detail ÷ truth", "The mean difference between neighbouring pixels.", details),
        Table("Blocks travelled", "The length of the path, seen from above.", travels),
        Table("The land", _LAND_NOTE, lands),
    ]
    columns = [f"step {step}" for step in (0, *marks)]
    sheets = [
        contact_sheet(
            f"{name}: every walk, unselected.",
            columns,
            {f"seed {seed}": walk.shown for seed, walk in zip(seeds, walks[name], strict=True)},
        )
        for name in (f"dream, {shop.config.cache}", _TRUTH)
    ]
    return Section("Free walks", tables, [plots("Means over the walks.", "step", curves), *sheets])


def _row(name: str, marks: list[int], cells: Sequence[Estimate | str]) -> Row:
    return {"Video": name, **{f"Step {m}": cell for m, cell in zip(marks, cells, strict=True)}}


def _span(mark: int) -> np.ndarray:
    return np.arange(max(mark - _SPAN, 0), mark) + 1


def _run(shop: Workshop, marks: list[int], seeds: list[int]) -> list[dict[str, _Walk]]:
    dream, steps = shop.dream, marks[-1]

    def measured(video: np.ndarray, views: list[View] | None = None) -> _Walk:
        spans = [span[spaced(len(span), _JUDGED)] for span in map(_span, marks)]
        features = [shop.judge.features(video[span]) for span in spans]
        travelled = land = None
        if views is not None:
            poses, land = np.stack([view.pose for view in views]), scenery.scenery(views)
            travelled = np.hypot(*np.diff(poses[:, [0, 2]], axis=0, prepend=poses[:1, [0, 2]]).T)
            travelled = travelled.cumsum()
        return _Walk(features, metrics.edge_detail(video), travelled, video[[0, *marks]], land)

    def filmed(seed: int, attempt: int, frames: int) -> TrueClip:
        world, walker = world_for(seed, attempt=attempt), walker_for(seed, "onward")
        return TrueClip(*film(world, walker.act, frames, shop.size))

    results: list[dict[str, _Walk]] = [{} for _ in seeds]
    for cache in CACHES:
        episodes = [dream.start(filmed(s, 0, 1).views[0], s, cache=cache) for s in seeds]
        walkers = [walker_for(seed, "onward") for seed in seeds]
        frames = []
        for step in range(steps + 1):
            if step:
                actions = [w.act(e.view.pose) for w, e in zip(walkers, episodes, strict=True)]
                dream.step(episodes, np.stack(actions))
            frames.append([episode.view for episode in episodes])
        for own, views in zip(results, map(list, zip(*frames, strict=True)), strict=True):
            own[f"dream, {cache}"] = measured(stack(views).rgb, views)
    for own, seed in zip(results, seeds, strict=True):
        clip = filmed(seed, 0, steps + 1)
        own[_TRUTH] = measured(clip.rgb, clip.views)
        for name, video in controls.control_videos(clip, 1, dream.config.window).items():
            own[name] = measured(np.concatenate([clip.views[0].rgb[None], video]))
        other = filmed(seed, 1, steps + 1).rgb
        features = shop.judge.features(other[spaced(len(other), _JUDGED * len(marks))])
        own[_REFERENCE] = own[_TRUTH]._replace(features=[features])
    return results
