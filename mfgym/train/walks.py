"""Where walks come from: new voxel worlds, or a store of recordings."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mfgym.data.latents import Latents
from mfgym.data.log import Log, stretches
from mfgym.data.store import Part
from mfgym.geometry.view import View
from mfgym.model.config import ModelConfig
from mfgym.voxel.film import film
from mfgym.voxel.walkers import Style, Walker
from mfgym.voxel.world import World

_HISTORY, _AROUND = 16, (-8, 0, 8)  # frames from earlier visits, and their spread about a match
_ATTEMPTS = 200


class Walk(NamedTuple):
    views: list[View]
    actions: np.ndarray  # row i leads into frame i
    returns: bool  # whether it is one for the spatial memory
    first: int = 0  # the frames before this are from earlier visits, to fill the memory
    posed: bool = True
    latents: np.ndarray | None = None


type Source = Callable[[np.random.Generator, Style, int], Walk]
"""Gives a walk of a style, with at most so many consecutive frames."""


def voxel_walks(size: tuple[int, int]) -> Source:
    def walk(rng: np.random.Generator, style: Style, frames: int) -> Walk:
        world, walker = World.draw(rng), Walker(style, rng)
        return Walk(*film(world, walker.act, frames, size), style == "confined")

    return walk


class RecordedWalks:
    """A `Source`. Confined walks come from confined recordings, such as MineDojo's; failing those,
    from wherever others return to a view. A walk lies within one stretch of one recording."""

    def __init__(self, parts: list[Part], config: ModelConfig, latents: Latents | None) -> None:
        self._size, self._least, self._latents = config.size, config.window + 1, latents
        parts = [p for p in parts if min(p.episode.about.longest, p.frames) >= self._least]
        confined = [p for p in parts if p.episode.about.confined and p.episode.about.posed]
        self._roaming = [p for p in parts if not p.episode.about.confined] or parts
        self._mined = not confined
        self._confined = confined or [p for p in parts if p.episode.about.revisits]
        probe = np.random.default_rng(0)
        self.returns = self._find(probe, self._confined, self._mined) is not None
        self.empty = self._find(probe, self._roaming, False) is None

    def __call__(self, rng: np.random.Generator, style: Style, frames: int) -> Walk:
        returns = style == "confined" and self.returns
        mined, found = returns and self._mined, None
        while found is None:  # the probes have shown that there is one
            found = self._find(rng, self._confined if returns else self._roaming, mined)
        part, log, earlier, stretch, middle = found
        length = min(max(frames // 2, self._least) if mined else frames, len(stretch))
        start = min(max(middle - length // 2, stretch.start), stretch.stop - length)
        steps = np.arange(start, start + length)
        history = _history(earlier[steps], log.usable[:start]) if returns else steps[:0]
        numbers, episode = np.concatenate([history, steps]).tolist(), part.episode
        actions = log.actions[np.array(numbers) - 1]
        actions[: len(history) + 1] = 0
        return Walk(
            episode.views(numbers, log.poses, self._size), actions, returns, len(history),
            log.posed, self._latents.read(episode, numbers) if self._latents else None,
        )  # fmt: skip

    def _find(
        self, rng: np.random.Generator, parts: list[Part], revisit: bool
    ) -> tuple[Part, Log, np.ndarray, range, int] | None:
        """A random frame with room for a window around it, and the stretch that it lies in."""
        weights = np.array([p.episode.about.revisits if revisit else p.frames for p in parts])
        for _ in range(_ATTEMPTS if parts else 0):
            part = parts[rng.choice(len(parts), p=weights / weights.sum())]
            log, earlier = part.log()
            roomy = stretches(log.usable, self._least)
            frames = np.array([frame for stretch in roomy for frame in stretch], int)
            if len(frames := frames[earlier[frames] >= 0] if revisit else frames):
                frame = int(rng.choice(frames))
                return part, log, earlier, next(s for s in roomy if frame in s), frame
        return None


def _history(earlier: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """A few of the `usable` frames that came before a walk, from the visits that it repeats."""
    frames = np.intersect1d(np.add.outer(earlier[earlier >= 0], _AROUND), np.flatnonzero(usable))
    return frames[:: max(-(-len(frames) // _HISTORY), 1)]
