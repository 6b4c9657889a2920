"""Training clips: walks, with what the memory offered at each step."""

from typing import NamedTuple

import numpy as np

from mfgym.dream.core import Dream
from mfgym.geometry.view import View, stack
from mfgym.land.tint import tints
from mfgym.memory.guide import Guide
from mfgym.memory.spatial import Memory, MemoryMode, Recall
from mfgym.model.inputs import no_guide
from mfgym.train.walks import Source, voxel_walks
from mfgym.voxel.walkers import Style

_CHAIN_LEVELS = (0.15, 0.6)
_SKETCHED_CHAINS = 0.6
_TEMPORAL_SHARE = 0.12  # of roaming walks, whose guide comes from the previous frame alone


class Clip(NamedTuple):
    """Arrays over time. Row 0 is the start, which has no action, guide or retrieval.

    For a model with a VAE, each view's `rgb` holds its latents, and its maps are dropped.
    """

    spatial: bool  # whether it trains with retrieved frames, or else with the extended window
    chained: bool  # whether `shown` is the model's work
    truth: View
    shown: View  # what entered the context and the memory
    actions: np.ndarray  # row i leads into frame i
    guides: Guide
    retrieved: np.ndarray  # (frames, window / 2) rows of `shown`
    tint: np.ndarray | None  # the colours of each frame's sketch, for a model that reads one
    first: int  # as in `Walk`


def make_clips(
    dream: Dream,
    rng: np.random.Generator,
    style: Style,
    count: int,
    frames: int,
    chained: bool,
    memory: MemoryMode = "geometry",
    source: Source | None = None,
) -> list[Clip]:
    """With `chained`, the model redraws every frame, and its own frames fill the memory (CFT).

    By default the walks are in new voxel worlds, and only those get sketches.
    """
    config = dream.config
    walks = [(source or voxel_walks(config.size))(rng, style, frames) for _ in range(count)]
    modes: list[MemoryMode] = [
        memory if walk.posed and (walk.returns or rng.random() >= _TEMPORAL_SHARE) else "temporal"
        for walk in walks
    ]
    episodes = [
        dream.start(walk.views[0], int(rng.integers(2**63)), mode)
        for walk, mode in zip(walks, modes, strict=True)
    ]
    shown = [[walk.views[0]] for walk in walks]
    recalls: list[list[Recall]] = [[] for _ in walks]
    levels = rng.uniform(*_CHAIN_LEVELS, count)
    tinted = config.sketched and source is None
    colours = [tints(stack(walk.views), rng) for walk in walks] if tinted else []
    sketched = tinted and rng.random() < _SKETCHED_CHAINS
    for t in range(1, max(len(walk.views) for walk in walks)):
        going = [i for i, walk in enumerate(walks) if t < len(walk.views)]
        if chained:
            now = [walks[i].views[t] for i in going]
            sketches = [walks[i].views[t]._replace(rgb=colours[i][t]) for i in going if sketched]
            actions = np.stack([walks[i].actions[t] for i in going])
            dream.follow([episodes[i] for i in going], actions, now, levels[going], sketches)
        for i in going:
            episode = episodes[i]
            recall = episode.recall if chained else _observe(episode.memory, walks[i].views[t])
            assert recall is not None
            recalls[i].append(recall)
            shown[i].append(episode.view)

    clips, half = [], config.window // 2
    for i, walk in enumerate(walks):
        truth = _stacked(dream, walk.views, walk.latents)
        clip = Clip(
            walk.returns and memory != "temporal",
            chained,
            truth,
            _stacked(dream, shown[i]) if chained else truth,
            walk.actions,
            stack([no_guide(config), *(r.guide for r in recalls[i])]),
            np.array([[0] * half, *(r.slots(half) or [0] * half for r in recalls[i])]),
            colours[i] if colours else None,
            walk.first,
        )
        clips.append(clip)
    return clips


def _observe(memory: Memory, view: View) -> Recall:
    recall = memory.recall(view.pose)
    memory.remember(view, recall.projection)
    return recall


def _stacked(dream: Dream, views: list[View], latents: np.ndarray | None = None) -> View:
    if not dream.config.latent:
        return stack(views)
    if latents is None:
        latents = dream.network.frames(views).half().cpu().numpy()
    nothing = np.zeros((len(views), 0, 0), np.uint8)
    return View(np.stack([view.pose for view in views]), latents, nothing, nothing, nothing)
