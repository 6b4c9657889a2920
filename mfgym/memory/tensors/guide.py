"""`draw_guide` for a batch. Its rules are explained in `mfgym.memory.guide`.

A loop can give each source pixel a patch of any size. Here each target pixel instead tries the
source pixels that land near it, and those that their planes lead back to.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from mfgym.geometry import camera
from mfgym.geometry.view import SKY, SKY_DEPTH
from mfgym.memory.guide import (
    CHANGED,
    GAP,
    HALO,
    NEARER,
    NEAREST,
    REACH,
    SHARPER,
    SILHOUETTE,
    SLANT,
    cubic,
)
from mfgym.memory.tensors.bank import Shots

NOTHING = 0x7FFFFFFF << 32  # a key after every depth
_RIM = 1e4  # added to the depth of a patch's rim, which loses to any patch's middle
_MISSED = 1e9


class Guides(NamedTuple):
    """The fields of n `Guide`s."""

    rgb: Tensor
    depth: Tensor
    surface: Tensor
    face: Tensor
    quality: Tensor


class _Hits(NamedTuple):
    """Where target pixels meet a source. Pixels are numbered along the rows."""

    rank: Tensor  # the lower wins
    depth: Tensor
    u: Tensor  # the column, row and depth in the source
    v: Tensor
    seen: Tensor
    pixel: Tensor


def by_depth(depth: Tensor, valid: Tensor) -> Tensor:
    """Keys that sort by positive `depth`, and whose low 32 bits are the place on its last axis."""
    places = torch.arange(depth.shape[-1], device=depth.device)
    return (depth.contiguous().view(torch.int32).long() << 32 | places).where(valid, NOTHING)


def chosen(where: Tensor, these: Guides | None, others: Guides) -> Guides:
    """`these` at the pixels `where`, or holes if there are none; `others` at the rest."""
    masks = (where if part.ndim == 3 else where[..., None] for part in others)
    return Guides(*map(torch.where, masks, these or [0] * len(others), others, strict=True))


def brought_up_to_date(guides: Guides, newer: Guides) -> Guides:
    change = (guides.rgb.float() - newer.rgb).abs().mean(3)[:, None]
    change = F.avg_pool2d(F.pad(change, (1, 1, 1, 1), mode="replicate"), 3, 1)[:, 0]
    guides = chosen((change > CHANGED) & (newer.depth > 0), newer, guides)
    guides.quality[..., 3] = newer.quality[..., 3]
    return guides


def redraw(sources: Shots, pose: Tensor, rotation: Tensor, exact: Tensor) -> Guides:
    """Reproject `sources` (n, count, ...), in order of preference, to each row's camera."""
    n, _, height, width = sources.depth.shape
    lens = _Lens(height, width, pose.device)
    turns = (sources.rotation.mT @ rotation[:, None]).float()
    offsets = (sources.rotation.mT @ (pose[:, None] - sources.pose)[..., :3, None]).float()
    hits = _splat(sources, turns, offsets, lens)
    owner, zoom = _owners(hits, sources.depth.flatten(1), turns, offsets, lens)
    found, owner = owner >= 0, owner.clamp(min=0)
    best = _Hits(*(part.gather(1, owner[:, None])[:, 0] for part in hits))
    first = owner * (height * width)
    surface, face = (part.flatten(1).gather(1, first + best.pixel) for part in sources[3:5])
    nearness = (255 / (1 + offsets[..., 0].norm(dim=2)) + 0.49).gather(1, owner)
    levels = [torch.full_like(zoom, 255), 128.5 + 128 * zoom.log(), nearness, 0 * nearness]
    flat = (
        _colours(sources.rgb.reshape(n, -1, 3), first, best, lens),
        best.depth.where(surface != SKY, SKY_DEPTH),
        surface,
        face,
        torch.stack(levels, 2).clamp(0, 255).byte(),
    )
    guides = Guides(*(part.unflatten(1, (height, width)) for part in flat))
    guides = _without_gaps(chosen(~found.view(n, height, width), None, guides))
    guides.quality[..., 3] = 255 * exact[:, None, None]
    return guides


class _Lens:
    def __init__(self, height: int, width: int, device: torch.device) -> None:
        self.height, self.width, self.focal = height, width, camera.focal_length(height)
        pixels = torch.arange(height * width, device=device)
        x, y = self.slopes(pixels % width, pixels // width)
        self.rays = torch.stack([x, y, torch.ones_like(x)])

    def slopes(self, u: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        return (u + (1 - self.width) / 2) / self.focal, (v + (1 - self.height) / 2) / self.focal

    def place(self, x: Tensor, y: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
        scale = self.focal / z.clamp(min=1e-3)
        return x * scale + (self.width - 1) / 2, y * scale + (self.height - 1) / 2

    def pixel(self, u: Tensor, v: Tensor) -> Tensor:
        """The nearest within the picture."""
        row, column = v.round().clamp(0, self.height - 1), u.round().clamp(0, self.width - 1)
        return (row * self.width + column).long()

    def holds(self, u: Tensor, v: Tensor, margin: float = 0.5) -> Tensor:
        right, bottom = self.width - 1 + margin, self.height - 1 + margin
        return (u >= -margin) & (u <= right) & (v >= -margin) & (v <= bottom)


def _splat(sources: Shots, turns: Tensor, offsets: Tensor, lens: _Lens) -> _Hits:
    """Each source's best hit (n, count, pixels)."""
    depth = sources.depth.flatten(2)
    points = lens.rays * depth[:, :, None] - offsets
    x, y, z = (turns.mT @ points).unbind(2)
    front = _around(F.pad(sources.depth, (1, 1, 1, 1), mode="replicate")).amin(2)
    parallax = HALO * lens.focal * offsets.norm(dim=2)
    halo = (front < SILHOUETTE * depth) & (parallax * (depth - front) > front * depth)
    valid, (u, v) = (depth > 0) & (z >= NEAREST) & ~halo, lens.place(x, y, z)
    keys = by_depth(z, valid & lens.holds(u, v, 3))
    landed = torch.full_like(keys, NOTHING).scatter_reduce(2, lens.pixel(u, v), keys, "amin")
    for _ in range(3):  # into the cracks of a magnified surface
        near = _around(F.pad(landed.view_as(sources.depth), (1, 1, 1, 1), value=NOTHING))
        landed = landed.where(landed < NOTHING, near.amin(2))
    rays, axes, face = turns @ lens.rays, sources.rotation.float(), sources.face.flatten(2).long()
    planes, slopes = (axes @ points).gather(2, face[:, :, None])[:, :, 0], axes @ rays
    z = z.where(valid, 0)

    def meet(pixel: Tensor) -> _Hits:
        plane, axis, own = (a.gather(2, pixel.flatten(2)).view_as(pixel) for a in (planes, face, z))
        t = plane / (slopes.gather(2, axis) + 1e-12)
        t = t.where((SLANT[0] * own < t) & (t < SLANT[1] * own), own)
        x, y, seen = (rays[:, :, i, None] * t + offsets[:, :, i, None] for i in range(3))
        u, v = lens.place(x, y, seen)
        miss = (u - pixel % lens.width).abs().maximum((v - pixel // lens.width).abs())
        met = (own > 0) & (seen >= 0.01) & (miss < REACH) & lens.holds(u, v)
        return _Hits((t + _RIM * (miss > 0.5)).where(met, _MISSED), t, u, v, seen, pixel)

    tried = meet(near & 0xFFFFFFFF)
    led_to = meet(lens.pixel(tried.u, tried.v))
    both = _Hits(*(torch.cat(pair, 2) for pair in zip(tried, led_to, strict=True)))
    best = both.rank.argmin(2, keepdim=True)
    return _Hits(*(part.gather(2, best)[:, :, 0] for part in both))


def _around(padded: Tensor) -> Tensor:
    """Each pixel and its four neighbours, (n, count, 5, pixels)."""
    inner, before, after = slice(1, -1), slice(-2), slice(2, None)
    shifts = (inner, inner), (before, inner), (after, inner), (inner, before), (inner, after)
    return torch.stack([padded[..., rows, columns] for rows, columns in shifts], 2).flatten(3)


def _owners(
    hits: _Hits, depths: Tensor, turns: Tensor, offsets: Tensor, lens: _Lens
) -> tuple[Tensor, Tensor]:
    """The source that shows each pixel, or -1, and how much it is magnified."""
    (x, y), (_, count, pixels) = lens.slopes(hits.u, hits.v), hits.depth.shape
    zooms = hits.seen / hits.depth * ((1 + x * x + y * y) / lens.rays.square().sum(0)).sqrt()
    rays, found = turns @ lens.rays, hits.rank < _MISSED
    owner, depth, zoom = found[:, 0].long() - 1, hits.depth[:, 0], zooms[:, 0]
    for s in range(1, count):
        z, sharp = hits.depth[:, s], zoom < SHARPER * zooms[:, s].clamp(min=1)
        held = owner.clamp(min=0)
        point = (rays * z[:, None, None] + offsets).take_along_dim(held[:, None, None], 1)[:, 0]
        u, v = lens.place(*point.unbind(1))
        behind = NEARER * depths.gather(1, held * pixels + lens.pixel(u, v)) > point[:, 2]
        refuted = sharp & (point[:, 2] > NEAREST) & lens.holds(u, v) & behind
        sharper = ~sharp & (NEARER * z <= depth) & (s < count - 1)
        takes = found[:, s] & ((owner < 0) | torch.where(z < NEARER * depth, ~refuted, sharper))
        owner, depth = owner.masked_fill(takes, s), z.where(takes, depth)
        zoom = zooms[:, s].where(takes, zoom)
    return owner, zoom.where(owner >= 0, 1)


def _colours(pictures: Tensor, first: Tensor, hits: _Hits, lens: _Lens) -> Tensor:
    column, row = hits.u.floor(), hits.v.floor()
    weigh: Callable = cubic.py_func
    across, down = (torch.stack(weigh(t), 2) for t in (hits.u - column, hits.v - row))
    taps = torch.arange(-1, 3, device=first.device)
    pixels = lens.pixel(column[..., None, None] + taps, row[..., None, None] + taps[:, None])
    pixels = (first[..., None, None] + pixels).flatten(1)
    colours = pictures.take_along_dim(pixels[..., None], 1).unflatten(1, (-1, 16))
    weights = (down[..., None] * across[:, :, None]).flatten(2)
    return ((weights[..., None] * colours).sum(2) + 0.5).clamp(0, 255).byte()


def _without_gaps(guides: Guides) -> Guides:
    depth, width = guides.depth, guides.depth.shape[2]
    columns, far = torch.arange(width, device=depth.device).expand_as(depth), 2 * width + GAP
    left = columns.where(depth > 0, -far).cummax(2).values
    right = columns.where(depth > 0, far).flip(2).cummin(2).values.flip(2)
    gap = (depth == 0) & (right - left <= GAP + 1)
    left, right = left.clamp(min=0), right.clamp(max=width - 1)
    deeper = right.where(depth.gather(2, right) > depth.gather(2, left), left)
    quality = torch.zeros_like(guides.quality)
    quality[..., :2].fill_(255)
    rgb = guides.rgb.take_along_dim(deeper[..., None], 2)
    depth, surface, face = (part.gather(2, deeper) for part in guides[1:4])
    return chosen(gap, Guides(rgb, depth, surface, face, quality), guides)
