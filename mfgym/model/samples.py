"""Antialiasing from the geometry at pixel centres: where four samples in each pixel would land."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from mfgym.geometry.camera import SAMPLES
from mfgym.geometry.view import SKY
from mfgym.model.inputs import Geometry

_INSIDE = 1e-3  # depth past a face, which puts a point in the block behind it
_DEEPEST = 64.0
# A neighbour's share of a pixel: if a sample falls on its face, and for any other plane at all.
_COVERED, _BESIDE = 0.2, 0.025


class Samples(NamedTuple):
    points: Tensor  # (n, 4, 3, height, width): where each meets the plane of its pixel's face
    shares: Tensor  # (n, 4, 1, height, width): of the pixel above, to the right, below and left


def sample(geometry: Geometry, origin: Tensor, rays: Tensor) -> Samples:
    """Each sample lies towards one neighbour. It shows that neighbour's block if it misses its
    own, or meets the other first. `origin` and `rays` are as in `Scene`."""
    depth, surface, face = (part[:, None] for part in geometry)
    corner = rays[..., :1, :1]
    right, down = rays[..., :1, 1:2] - corner, rays[..., 1:2, :1] - corner
    spread = rays[:, None] + torch.stack([u * right + v * down for u, v in SAMPLES], 1)

    # A pixel's face: its plane from the eye, its axis (3 for the sky), and its block.
    plane = depth * rays.gather(1, face.long())
    block = torch.addcmul(origin, depth + _INSIDE, rays).floor()
    own = torch.cat([plane, torch.where(surface == SKY, 3, face), block], 1)
    own, others = own[:, None], neighbours(own)

    def meet(faces: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        plane, axis, block = faces.split((1, 1, 3), 2)
        slope = spread.gather(2, axis.clamp(max=2).long().expand(-1, len(SAMPLES), -1, -1, -1))
        depth = (plane / slope).nan_to_num().clamp(0, _DEEPEST)
        points = torch.addcmul(origin[:, None], depth + _INSIDE, spread)
        return depth, points, (points.floor() - block).abs().sum(2, keepdim=True) == 0

    (near, points, stays), (other, _, enters) = meet(own), meet(others)
    sky, other_sky = own[:, :, 1:2] == 3, others[:, :, 1:2] == 3
    apart = ((own[:, :, :2] - others[:, :, :2]).abs().sum(2, True) > 0.1) & ~(sky & other_sky)
    covered = ~(stays | sky) | (enters & ~other_sky & ((other < near) | sky))
    return Samples(points, apart * (_BESIDE + _COVERED * covered))


def neighbours(planes: Tensor) -> Tensor:
    """For (n, c, height, width), each pixel's four (n, 4, c, height, width), as SAMPLES lie."""
    p = F.pad(planes, (1, 1, 1, 1), mode="replicate")
    around = p[..., :-2, 1:-1], p[..., 1:-1, 2:], p[..., 2:, 1:-1], p[..., 1:-1, :-2]
    return torch.stack(around, 1)
