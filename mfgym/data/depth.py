"""Geometry for recordings: estimated a window at a time, with one scale throughout."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np
import torch

from mfgym.data.episode import Episode, write_geometry
from mfgym.data.log import stretches
from mfgym.data.store import Store, run_stage
from mfgym.dream.depth import DepthEstimator
from mfgym.geometry.hud import hud_mask
from mfgym.geometry.view import SKY, SKY_DEPTH, View, stack, take
from mfgym.memory.scale import window_scale
from mfgym.memory.sweep import refine
from mfgym.model.files import shared_model

WINDOW, OVERLAP = 32, 4
_STEPS = 2
_RANGE = 0.1, 500.0  # blocks
_DAYLIGHT = 0.4  # the upper quartile that dim pictures are brightened to; the model knows no night
_MODEL_DOUBT = 1.5


class Estimate(NamedTuple):
    views: View  # stacked
    confidence: np.ndarray  # 0 where there is no depth
    doubt: float  # the factor by which its scale may be out, and alignment may change it


class ModelDepth:
    """The shipped model's estimate. It is also the interface of every source of depth."""

    def __init__(self, device: torch.device) -> None:
        network = shared_model("small", device)
        self._estimate = DepthEstimator(network, _STEPS)
        self.size = self.reads = network.config.size

    def __call__(self, rgb: np.ndarray, poses: np.ndarray, posed: bool) -> Estimate:
        """For a window of pictures of size `reads`, views of size `size`."""
        gamma = min(1.0, math.log(_DAYLIGHT) / math.log((np.quantile(rgb, 0.75) + 1) / 257))
        brightened = (255 * np.linspace(0, 1, 256) ** gamma).round().astype(np.uint8)[rgb]
        views = stack(self._estimate(brightened, poses, posed))._replace(rgb=rgb)
        return Estimate(views, (views.surface != SKY) / views.depth, _MODEL_DOUBT)


def depth_source(name: str, device: torch.device) -> ModelDepth:
    if name == "model":
        return ModelDepth(device)
    from mfgym.data.vggt import VggtDepth

    return VggtDepth(device)


def estimate_geometry(
    source: Callable[[np.ndarray, np.ndarray, bool], Estimate],
    pictures: Callable[[range], np.ndarray],
    poses: np.ndarray,
    frames: range,
    *,
    posed: bool,
    hud: bool,
    refined: bool = True,
) -> Iterator[View]:
    """Views for consecutive `frames`, given a way to read their pictures and all the poses."""
    before: tuple[np.ndarray, np.ndarray] | None = None  # the overlap's depth and confidence
    for start in range(0, max(len(frames) - OVERLAP, 1), WINDOW - OVERLAP):
        window = frames[start : start + WINDOW]
        views, confidence, doubt = source(pictures(window), poses[window], posed)
        world = ~hud_mask(*views.depth.shape[1:]) if hud else True
        land, scale = (views.surface != SKY) & world, 1.0
        confidence = confidence * land
        if before is not None:
            # Outliers on one side alone would push the scale the same way at every window.
            trust = np.minimum(confidence[:OVERLAP], before[1])
            scale = window_scale(views.depth[:OVERLAP], trust, before[0])
            scale = min(max(scale, 1 / doubt), doubt)
        depth = np.where(land, (scale * views.depth).clip(*_RANGE), SKY_DEPTH * world)
        depth = depth.astype(np.float32)
        views = views._replace(depth=depth)
        fresh = range(0 if before is None else OVERLAP, len(window))
        if refined and posed:
            depth[fresh] = [refine(views, i) for i in fresh]
        before = depth[-OVERLAP:], confidence[-OVERLAP:]
        yield from (take(views, i) for i in fresh)


def add_depth(
    store: Store, name: str, device: torch.device, shard: tuple[int, int], pool: Executor
) -> None:
    """The depth stage, for the episodes of one shard that lack it."""
    if not (episodes := store.lacking("depth", shard)):
        return
    source = depth_source(name, device)

    def work(episode: Episode) -> None:
        log, _ = episode.log()
        views = (
            pair
            for frames in stretches(log.usable)
            for pair in zip(frames, estimate_geometry(
                source, lambda window: episode.pictures(window, source.reads), log.poses, frames,
                posed=log.posed, hud=episode.about.hud, refined=name == "model",
            ), strict=True)
        )  # fmt: skip
        write_geometry(episode, views, source.size, name)

    run_stage("depth", episodes, work, pool)
