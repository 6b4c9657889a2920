"""Batches of windows cut from clips: Hybrid Training's two contexts, and CFT's chains."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mfgym.geometry.view import SKY, View, stack, take
from mfgym.memory.guide import Guide
from mfgym.model import diffusion, inputs
from mfgym.model.config import ModelConfig
from mfgym.model.inputs import Geometry
from mfgym.train.clips import Clip

# Short windows show more worlds for the same work; full ones match the context of a running dream.
_LENGTHS, _LENGTH_SHARES = (1 / 16, 1 / 4, 1), (0.4, 0.45, 0.15)
_SPATIAL_SHARE = 0.4
_SKETCHED_SHARE = 0.7
_RECOLOURED_SHARE = 0.15


class Retrieved(NamedTuple):
    rgb: Tensor  # each retrieved frame once
    depth: Tensor
    slots: Tensor  # (n, window / 2) rows of those
    rays: Tensor


class Batch(NamedTuple):
    """n frames, in windows of `length`."""

    length: int
    known: inputs.Conditions
    rgb: Tensor  # or latents, as in `Clip`
    geometry: Geometry
    levels: Tensor  # (n, 2)
    scored: Tensor  # (n,): 0 for predicted frames, which are context only
    retrieved: Retrieved | None  # spatial memory for confined walks; else the window is longer


def draw_batch(
    clips: list[Clip],
    rng: np.random.Generator,
    config: ModelConfig,
    size: int,
    device: torch.device,
) -> Batch:
    share = 1 if config.latent else rng.choice(_LENGTHS, p=_LENGTH_SHARES)
    length = max(1, int(config.window * share))
    spatial = length > 1 and rng.random() < _SPATIAL_SHARE
    suited = [clip for clip in clips if length == 1 or clip.spatial == spatial]
    if not suited:  # an ablation, with walks of one kind
        suited, spatial = clips, not spatial
    sketched = clips[0].tint is not None and rng.random() < _SKETCHED_SHARE
    views, guides, actions, before, scored, sketches = [], [], [], [], [], []
    sources: list[View] = []
    index, lasts = [], []
    for _ in range(size // length):
        clip = suited[rng.integers(len(suited))]
        steps = rng.integers(clip.first + 1, len(clip.actions) - length + 1) + np.arange(length)
        # Algorithm 1: by a chain's j-th window, the j frames before the newest are predictions.
        chain = int(rng.integers(length // 2 + 1)) if clip.chained else 0
        recolour = _Recolouring(rng, 0 if config.latent else _RECOLOURED_SHARE)
        for t in steps:
            predicted = steps[-1] - chain <= t < steps[-1]
            view, guide = take(clip.shown if predicted else clip.truth, t), take(clip.guides, t)
            # Where nothing moves, the right answer for a camera seen before is what it showed then.
            if guide.exact and not config.game:
                view = View(view.pose, *guide[:4])
            views.append(recolour(view))
            guides.append(recolour(guide))
            scored.append(not predicted)
            if config.game and not config.faithful:
                lasts.append(recolour(take(clip.shown, t - 1)).rgb)
            if sketched and clip.tint is not None:
                sketches.append(recolour(view._replace(rgb=clip.tint[t])))
        actions.append(clip.actions[steps])
        before.append(clip.truth.pose[steps - 1])
        if spatial:
            used, slots = np.unique(clip.retrieved[steps], return_inverse=True)
            index.append(slots + len(sources))
            sources += [recolour(take(clip.shown, t)) for t in used]

    target, guide, action = stack(views), stack(guides), np.concatenate(actions)
    previous, posed = np.concatenate(before), np.ones(size, bool)
    levels, last = _levels(rng, size, config), np.stack(lasts) if lasts else None
    for i in range(0 if config.faithful else size):  # a faithful network reads no guide
        if length == 1 and not sketched and rng.random() < 0.15:  # a screenshot: colour alone
            _erase(guide, i)
            action[i], previous[i], levels[i, 0] = 0, target.pose[i], 0
            posed[i] = rng.random() < 0.6
            if last is not None:
                last[i] = 0
        elif not take(guide, i).exact:
            _cut_hole(guide, i, rng, 0.75 if length == 1 and not sketched else 0.3)
            if sketched and rng.random() < 0.6:  # or it learns to copy textures, not to paint them
                _erase(guide, (i, target.surface[i] != SKY))
        if sketched and rng.random() < 0.7:  # a dream paints in one pass, from pure noise
            levels[i] = 1

    def tensor(array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(device)

    retrieved = None
    if spatial:
        stored, rows = stack(sources), np.concatenate(index)
        retrieved = Retrieved(
            tensor(stored.rgb),
            tensor(stored.depth),
            tensor(rows),
            inputs.memory_rays(config, stored.pose[rows], target.pose),
        )
    sketch = stack(sketches) if sketches else None
    known = inputs.conditions(guide, action, previous, target.pose, device, posed, sketch, last)
    return Batch(
        length,
        known,
        tensor(target.rgb),
        known.sketch.geometry if known.sketch else Geometry(*map(tensor, target[2:])),
        tensor(levels),
        tensor(np.array(scored, np.float32)),
        retrieved,
    )


def _levels(rng: np.random.Generator, count: int, config: ModelConfig) -> np.ndarray:
    """Noise levels for colour and depth: mostly equal, and often 1, where sampling starts."""
    if config.faithful:
        return rng.uniform(0, diffusion.top_level(config), (count, 1)).repeat(2, 1).astype("f4")
    levels = rng.uniform(0.05, 1.4, (count, 2)).clip(max=1).astype(np.float32)
    together = rng.random(count) < 0.9
    levels[together, 1] = levels[together, 0]
    levels[rng.random(count) < 0.01] = 0
    return levels


def _cut_hole(guides: Guide, i: int, rng: np.random.Generator, chance: float) -> None:
    """Real guides leave few pixels to invent, too few to learn inventing from."""
    if rng.random() >= chance:
        return
    height, width = guides.depth.shape[1:]
    across, down = int(width * rng.uniform(0.2, 0.7)), int(height * rng.uniform(0.3, 0.8))
    left, top = rng.integers(width - across), rng.integers(height - down)
    holes = (
        np.s_[i, :, :across],
        np.s_[i, :, -across:],
        np.s_[i, top : top + down, left : left + across],
        np.s_[i],
    )
    _erase(guides, holes[rng.choice(4, p=(0.38, 0.38, 0.08, 0.16))])


def _erase(guides: Guide, where: int | tuple) -> None:
    for array in guides:
        array[where] = 0


class _Recolouring:
    """Sometimes a random change of palette, so that unfamiliar pictures keep their colours."""

    def __init__(self, rng: np.random.Generator, chance: float) -> None:
        self._matrix = None
        if rng.random() < chance:
            mixing = np.eye(3) + rng.normal(0, 0.08, (3, 3))
            self._matrix = (mixing * rng.uniform(0.6, 1.1)).astype(np.float32)

    def __call__[T: (View, Guide)](self, picture: T) -> T:
        if self._matrix is None:
            return picture
        return picture._replace(rgb=(picture.rgb @ self._matrix).clip(0, 255).astype(np.uint8))
