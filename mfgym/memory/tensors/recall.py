"""`Memory.recall` in its `geometry` mode, and `PointCloud.project`, for a whole bank at once."""

from itertools import product
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from mfgym.geometry import camera
from mfgym.geometry.view import SKY_DEPTH
from mfgym.memory.cloud import CELL, CLOSER, SKY_RADIUS, VOXEL
from mfgym.memory.guide import STRETCHED
from mfgym.memory.tensors.bank import Shots, Stored
from mfgym.memory.tensors.guide import (
    NOTHING,
    Guides,
    brought_up_to_date,
    by_depth,
    chosen,
    redraw,
)


class Query(NamedTuple):
    """For each row of a bank."""

    pose: Tensor
    rotation: Tensor
    recent: Tensor  # the last step before the context window


class Recalled(NamedTuple):
    slots: Tensor  # (n, count): most relevant first, and repeated to fill the row
    steps: Tensor  # likewise
    revisiting: Tensor
    projection: tuple[Tensor, Tensor, Tensor]  # the fields of a `Projection`


def retrieve(stored: Stored, query: Query, count: int) -> Recalled:
    """The keyframes that own the most visible points (equation 5); the oldest among equals."""
    height, width = (side // CELL for side in stored.shots.depth.shape[2:])
    slot, depth, stale = _project(stored.points, query, height, width)
    seen, cells = slot.flatten(1) >= 0, slot.flatten(1).clamp(min=0)
    counts = torch.zeros_like(stored.steps).scatter_add(1, cells, seen.long())
    best = ((counts << 32) - stored.steps).topk(count).indices
    found = (counts > 0).sum(1, keepdim=True).clamp(min=1)
    slots = best.gather(1, torch.arange(count, device=best.device) % found)
    old = (counts * (stored.steps <= query.recent[:, None])).sum(1)
    source = stored.steps.gather(1, cells).view_as(slot).where(slot >= 0, -1).int()
    steps = stored.steps.gather(1, slots).where(seen.any(1, keepdim=True), -1)
    return Recalled(slots, steps, 2 * old > seen.sum(1), (source, depth, stale))


def guide(
    stored: Stored,
    query: Query,
    recalled: Recalled,
    anchor: Shots,
    given: Tensor | None,
    latest: Shots | None,
) -> Guides:
    """`given` is as in `Memory.recall`, and `latest` is for a world that changes."""
    pairs = zip(stored.shots, anchor, strict=True)
    shots = Shots(*(torch.cat([taken(a, recalled.slots), b[:, None]], 1) for a, b in pairs))
    steps = F.pad(recalled.steps, (0, 1), value=2**31)
    used = (steps >= 0) & ~(steps[:, :, None] == steps[:, None]).tril(-1).any(2)
    same = used & camera.same_camera(shots.pose, query.pose[:, None])
    exact = same.any(1)
    if given is not None:
        used &= steps <= given[:, None]
    first = steps == steps.where(same, NOTHING).amin(1, keepdim=True)
    used = used & ~exact[:, None] | same & first
    last = steps == steps.where(used, -1).amax(1, keepdim=True)
    away = (100 * (shots.pose[..., :3] - query.pose[:, None, :3]).norm(dim=2)).round().long()
    order = ((away << 32) + steps).masked_fill(last, NOTHING).argsort(1)
    shots = shots._replace(depth=shots.depth * used[..., None, None])
    drawn = redraw(Shots(*(taken(part, order) for part in shots)), *query[:2], exact)
    if given is not None:
        stretched = (drawn.quality[..., 1] > STRETCHED) & ~exact[:, None, None]
        return chosen(stretched, None, drawn)
    if latest is None:
        return drawn
    still = camera.same_camera(latest.pose, query.pose)
    newer = redraw(Shots(*(part[:, None] for part in latest)), *query[:2], still)
    return brought_up_to_date(drawn, newer)


def taken(values: Tensor, slots: Tensor) -> Tensor:
    """Of each row of `values` (n, slots, ...), its `slots` (n, count)."""
    return values[torch.arange(len(slots), device=slots.device)[:, None], slots]


def _project(
    points: Tensor, query: Query, height: int, width: int
) -> tuple[Tensor, Tensor, Tensor]:
    focal, sky, slot = camera.focal_length(height), points[..., 4] > 0, points[..., 5].long()
    offsets = points[..., :3] - query.pose[:, None, :3]
    offsets[..., 1] -= camera.EYE_HEIGHT
    offsets = offsets.where(~sky[..., None], points[..., :3] * (SKY_DEPTH / SKY_RADIUS))
    x, y, z = (offsets @ query.rotation).float().unbind(2)
    distance, scale = points[..., 3].float(), focal / z.clamp(min=0.1)
    radius = torch.where(
        sky,
        (VOXEL / SKY_RADIUS * focal * (SKY_DEPTH / z) ** 2).clamp(max=4),
        ((0.4 * distance / focal).clamp(min=0.7 * VOXEL) * scale).clamp(min=0.8),
    )
    u, v = x * scale + width / 2 - 0.5, y * scale + height / 2 - 0.5
    within = (u > -1) & (u < width) & (v > -1) & (v < height)
    keys = by_depth(z, (slot >= 0) & (z >= 0.1) & (within | (z >= 2)))
    least = _least_over_squares(keys, (v, u), radius, (height, width))
    found, nearest = least < NOTHING, (least & 0xFFFFFFFF).clamp(max=z.shape[1] - 1)
    stale = distance**2 > CLOSER**2 * (x * x + y * y + z * z)
    slot, z, stale = (
        own.gather(1, nearest).where(found, blank).unflatten(1, (height, width))
        for own, blank in ((slot, -1), (z, 1e9), (stale, False))
    )
    return slot, z, stale


def _least_over_squares(
    keys: Tensor, centres: tuple[Tensor, Tensor], radius: Tensor, size: tuple[int, int]
) -> Tensor:
    """For each cell, the least key of the squares that cover it.

    Any square is four overlapping boxes whose sides are powers of two. Boxes of each shape go in a
    table of their own, by their first corner, and are then halved until they are single cells.
    """
    places, shape = [], [length.bit_length() for length in size]
    for centre, length in zip(centres, size, strict=True):
        low = (centre - radius).ceil().clamp(0, length)
        high = ((centre + radius).floor() + 1).clamp(0, length)
        keys = keys.where(low < high, NOTHING)
        level = ((high - low).clamp(min=1) + 0.5).log2().floor()
        corners = (low, high - 2**level)
        places.append([(level * length + at.clamp(0, length - 1)).long() for at in corners])
    tables = keys.new_full((len(keys), shape[0] * size[0] * shape[1] * size[1]), NOTHING)
    for row, column in product(*places):
        tables.scatter_reduce_(1, row * (shape[1] * size[1]) + column, keys, "amin")
    tables = tables.view(len(keys), shape[0], size[0], shape[1], size[1])
    for axis in (1, 2):
        *smaller, boxes = tables.unbind(axis)
        for power, halves in reversed(list(enumerate(smaller))):
            # No box overhangs, so what rolls round the edge is empty.
            boxes = boxes.minimum(boxes.roll(2**power, axis)).minimum(halves)
        tables = boxes
    return tables.flatten(1)
