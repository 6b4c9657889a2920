"""WorldTrace's LoopMem: routes that come back, for each cache, with and without spatial memory."""

from functools import partial
from itertools import accumulate, product
from typing import NamedTuple

import numpy as np
import torch.nn.functional as F

from mfgym.evaluate import controls, metrics
from mfgym.evaluate.clips import TrueClip, world_for
from mfgym.evaluate.pictures import contact_sheet, spaced
from mfgym.evaluate.results import Row, Section, Table, mean_of
from mfgym.evaluate.workshop import Workshop, in_batches
from mfgym.geometry import controls as c
from mfgym.geometry.body import Body, Solid, move
from mfgym.geometry.camera import same_camera
from mfgym.memory.spatial import MemoryMode
from mfgym.model.cache import CACHES
from mfgym.psnr import frame_psnr
from mfgym.voxel.film import film, scripted

_LEG = 12
_LEAST_GAP, _PAIRS = 8, 4  # steps between two visits to a pose, and pairs of them scored
_MEMORIES: tuple[MemoryMode, ...] = ("temporal", "geometry")
_ATTEMPTS = 500


def _walk(steps: int) -> np.ndarray:
    return np.tile(np.eye(c.ACTION_SIZE, dtype=np.float32)[c.FORWARD], (steps, 1))


def _turn(degrees: int) -> np.ndarray:
    return np.tile(np.eye(c.ACTION_SIZE, dtype=np.float32)[c.YAW] * c.TURN, (degrees // 15, 1))


def _undone(actions: np.ndarray) -> np.ndarray:
    back = actions[::-1].copy()
    back[:, [c.FORWARD, c.BACK]], back[:, c.YAW] = back[:, [c.BACK, c.FORWARD]], -back[:, c.YAW]
    return back


def _and_back(*parts: np.ndarray) -> np.ndarray:
    return np.vstack([*parts, _undone(np.vstack(parts))])


def _polygon(corners: int) -> np.ndarray:
    return np.vstack([_walk(_LEG), _turn(360 // corners)] * corners)


ROUTES = {
    **{f"ABA {steps}": _and_back(_walk(steps)) for steps in (8, 16, 32)},
    "ABCA": _polygon(3),
    "ABCDA": _polygon(4),
    "pan 90°": _and_back(_turn(90)),
    "pan 180°": _and_back(_turn(180)),
    "pan 360°": _turn(360),
    "ABABA": np.vstack([_and_back(_walk(_LEG))] * 2),
    "ABCBA": _and_back(_walk(_LEG), _turn(90), _walk(_LEG)),
    "ABCDBA": np.vstack([_walk(_LEG), _polygon(3), _undone(_walk(_LEG))]),
}
_QUICK_ROUTES = ("ABA 16", "pan 360°")
_SHOWN_ROUTE = "pan 360°"


class _Score(NamedTuple):
    temporal_ssim: float
    pac: float
    psnr: float
    motion: float  # as a share of the truth's


_TITLES = ("TempSSIM ↑", "PAC ↑", "Revisit PSNR ↑", "Motion ÷ truth")


def section(shop: Workshop) -> Section:
    routes, seeds = _QUICK_ROUTES if shop.config.quick else tuple(ROUTES), shop.config.seed_range
    found = {route: in_batches(route, partial(_run, shop, route), seeds) for route in routes}
    names = list(found[routes[0]][0][0])
    # For each video: (route, seed, metric).
    scores = {n: np.array([[seed[0][n] for seed in found[r]] for r in routes]) for n in names}
    rows: list[Row] = []
    for name, values in scores.items():
        mine = values.mean(0).T
        row: Row = {"Video": name, **dict(zip(_TITLES, map(mean_of, mine), strict=True))}
        memory, _, cache = name.partition(", ")
        if cache and cache != "window":
            base = scores[f"{memory}, window"].mean(0).T
            gains = 100 * (mine - base) / base.mean(1, keepdims=True)
            row["TempSSIM over window, %"], row["PAC over window, %"] = map(mean_of, gains[:2])
        rows.append(row)
    note = (
        f"{len(seeds)} worlds on each of {len(routes)} routes. Dreams get one true frame with its "
        "depth, and then the true poses; temporal means geometry memory off. PAC (the cosine of "
        "DINOv2 features) and revisit PSNR compare two visits to one pose. A frozen video "
        f"maximises all three scores, so read them beside motion. {controls.NOTE}"
    )
    tables = [Table("All routes", note, rows)]
    for m, title in enumerate(_TITLES[:3]):
        by_route: list[Row] = [
            {"Route": route} | {name: mean_of(scores[name][r, :, m]) for name in names}
            for r, route in enumerate(routes)
        ]
        tables.append(Table(f"{title} by route", "", by_route, detail=True))
    columns = [f"step {step}" for step in spaced(len(ROUTES[_SHOWN_ROUTE]) + 1, 7)]
    sheet = contact_sheet(f"{_SHOWN_ROUTE}, first world.", columns, found[_SHOWN_ROUTE][0][1])
    return Section("Loops (WorldTrace, LoopMem)", tables, [sheet])


def revisits(poses: np.ndarray) -> np.ndarray:
    """Rows of (first visit, return), for returns at least _LEAST_GAP steps later."""
    firsts = [int(same_camera(poses, pose).argmax()) for pose in poses]
    return np.array([(i, j) for j, i in enumerate(firsts) if j - i >= _LEAST_GAP])


def film_route(route: str, seed: int, size: tuple[int, int]) -> TrueClip:
    """The route in the seed's first world where nothing stops it from coming back."""
    actions = ROUTES[route]
    planned = revisits(_poses(Body.standing(np.zeros(5)), actions, lambda x, y, z: y < 0))
    for attempt in range(_ATTEMPTS):
        world = world_for(seed, attempt=attempt)
        if np.array_equal(revisits(_poses(world.spawn(), actions, world.solid)), planned):
            return TrueClip(*film(world, scripted(actions), len(actions) + 1, size))
    raise ValueError(f"seed {seed} has no world with room for the route {route}")


def _poses(body: Body, actions: np.ndarray, solid: Solid) -> np.ndarray:
    bodies = accumulate(actions, lambda body, action: move(body, action, solid), initial=body)
    return np.stack([body.pose for body in bodies])


def _run(
    shop: Workshop, route: str, seeds: list[int]
) -> list[tuple[dict[str, _Score], dict[str, np.ndarray]]]:
    """For each seed, every video's score and a few of its frames."""
    dream, clips = shop.dream, [film_route(route, seed, shop.size) for seed in seeds]
    videos: list[dict[str, np.ndarray]] = [{} for _ in clips]
    poses = np.stack([clip.poses for clip in clips], 1)
    for memory, cache in product(_MEMORIES, CACHES):
        episodes = [
            dream.start(clip.views[0], seed, memory, cache)
            for clip, seed in zip(clips, seeds, strict=True)
        ]
        frames = [[episode.view.rgb for episode in episodes]]
        for action, pose in zip(ROUTES[route], poses[1:], strict=True):
            dream.step(episodes, np.tile(action, (len(clips), 1)), pose)
            frames.append([episode.view.rgb for episode in episodes])
        for own, video in zip(videos, np.stack(frames, 1), strict=True):
            own[f"{memory}, {cache}"] = video
    results = []
    for own, clip in zip(videos, clips, strict=True):
        own["truth"] = truth = clip.rgb
        for name, video in controls.control_videos(clip, 1, dream.config.window).items():
            own[name] = np.concatenate([truth[:1], video])
        pairs = revisits(clip.poses)[::-1]
        pairs, moving = pairs[spaced(len(pairs), _PAIRS)], metrics.motion(truth)
        scores = {name: _score(shop, video, pairs, moving) for name, video in own.items()}
        results.append(
            (scores, {name: video[spaced(len(video), 7)] for name, video in own.items()})
        )
    return results


def _score(shop: Workshop, video: np.ndarray, pairs: np.ndarray, true_motion: float) -> _Score:
    first, again = video[pairs.T]
    before, after = shop.judge.features(np.concatenate([first, again])).chunk(2)
    return _Score(
        metrics.temporal_ssim(video),
        float(F.cosine_similarity(before, after).mean()),
        float(frame_psnr(first, again).mean()),
        metrics.motion(video) / true_motion,
    )
