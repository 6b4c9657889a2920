"""From the decoder's features to a frame: geometry first, then colour painted onto it.

A small network that regresses colour directly hedges, and its blocks melt. This head decides what
each pixel is (surface, face and a depth on the block grid), and then looks that point of that
face up in learned tables. Training paints onto the true geometry, so the tables stay sharp.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mfgym.geometry.view import SKY, SKY_DEPTH, SURFACES
from mfgym.model.inputs import Geometry, decode_depth
from mfgym.model.samples import neighbours, sample
from mfgym.neural import zeroed

_TEXELS, _MIPS, _SIDES, _TABLES = 16, 4, 4, 3
_GUIDE_LOGIT = 6.0
_SILHOUETTE = 0.1  # in encoded depth: one side is 1.3 times as deep as the other


class Scene(NamedTuple):
    """Conditions, worked out once a frame and shared by its denoising passes."""

    features: Tensor  # the guide's share of the stem
    embedding: Tensor  # the action's share of the conditioning
    guide: Tensor  # (n, 4, height, width), as `encode_frame` gives
    seen: Tensor  # (n, 1, height, width)
    exact: Tensor  # likewise
    labels: Tensor  # (n, SURFACES + 3, height, width): the guide's surface and face, one-hot
    rays: Tensor  # (n, 3, height, width), in the world; zero when the pose is unknown
    origin: Tensor  # (n, 3, 1, 1)
    tint: Tensor | None = None  # (n, 3, height, width), from 0 to 1: the sketch's colours
    geometry: Geometry | None = None  # the sketch's, which leaves the head none to decide
    previous: Tensor | None = None  # as `Previous.read` gives


class Prediction(NamedTuple):
    frame: Tensor  # the clean frame, as `encode_frame` gives; depth means nothing under sky
    labels: Tensor | None = None  # logits: SURFACES for the surface, then 3 for the face
    geometry: Geometry | None = None  # what the colour was painted onto
    noise: Tensor | None = None  # a faithful network gives this in place of those two


class NoiseHead(nn.Linear):
    """The paper's output: the noise in the colour or latents, from which the clean ones follow."""

    def __init__(self, features: int, latent: int) -> None:
        super().__init__(features, latent or 4 * 3)
        self._patch = 1 if latent else 2
        zeroed(self)

    def predict(self, x: Tensor, noisy: Tensor, levels: Tensor) -> Prediction:
        noise = F.pixel_shuffle(self(x).permute(0, 3, 1, 2), self._patch).float()
        level, channels = levels[:, :1, None, None], noise.shape[1]
        clean = (noisy[:, :channels] - level * noise) / (1 - level)
        return Prediction(torch.cat([clean, noisy[:, channels:]], 1), noise=noise)


class Head(nn.Module):
    def __init__(self, channels: int, focal: float) -> None:
        super().__init__()
        self.focal = focal
        # Ground colour, sky colour, table gains, depth, gates for colour and geometry, and labels.
        self._parts = (3, 3, _TABLES - 1, 1, 2, SURFACES + 3)
        self.outputs = zeroed(nn.Linear(channels, 4 * sum(self._parts)))
        rows = SURFACES * _SIDES * _MIPS * _TEXELS**2
        self.tables = nn.Parameter(0.01 * torch.randn(_TABLES * 3, rows))

    def add_tinted_table(self) -> None:
        """Make room for a sketch's colour, leaving every output as it was."""
        at = 4 * sum(self._parts[:3])
        self._parts = (3, 3, _TABLES, *self._parts[3:])
        for name, old in list(self.outputs.named_parameters()):
            grown = torch.cat([old[:at], torch.zeros_like(old[:4]), old[at:]])
            setattr(self.outputs, name, nn.Parameter(grown))
        self.tables = nn.Parameter(F.pad(self.tables, (0, 0, 0, 3)))

    def forward(
        self, x: Tensor, scene: Scene, truth: Geometry | None, antialiased: bool
    ) -> Prediction:
        n, rows, columns, _ = x.shape
        outputs = torch.baddbmm(
            self.outputs.bias[:, None], self.outputs.weight.expand(n, -1, -1), x.flatten(1, 2).mT
        )
        outputs = F.pixel_shuffle(outputs.view(n, -1, rows, columns), 2).float()
        ground, sky, gains, depth, gates, logits = outputs.split(self._parts, 1)
        keep_colour, keep_geometry = (scene.seen * (gates + 4 * scene.exact).sigmoid()).split(1, 1)
        logits = torch.addcmul(logits, _GUIDE_LOGIT * keep_geometry, scene.labels)
        surface, face = logits.split((SURFACES, 3), 1)
        # Where the guide shows sky it has no depth to offer.
        keep_depth = keep_geometry * (1 - scene.labels[:, SKY, None])
        depth = depth.lerp(scene.guide[:, 3:], keep_depth)

        geometry = truth or scene.geometry or _decide(depth, keep_depth, surface, face, scene)
        if antialiased and scene.geometry:
            points, shares = sample(geometry, scene.origin, scene.rays)
        else:
            points = torch.addcmul(scene.origin, geometry.depth[:, None], scene.rays)[:, None]
            shares = None
        texels = self._texels(points, geometry, scene.rays)
        tables = self.tables.float().gather(1, texels.flatten().expand(len(self.tables), -1))
        plain, *weighted = tables.view(-1, *texels.shape).mean(2).transpose(0, 1).split(3, 1)
        painted = ground + plain
        weighted, tinted = weighted[: _TABLES - 1], weighted[_TABLES - 1 :]
        if scene.tint is not None:
            weighted.append(2 * scene.tint * (1 + tinted[0]))
        for gain, table in zip(gains.split(1, 1), weighted, strict=False):
            painted = torch.addcmul(painted, gain, table)
        colour = painted.lerp(sky, (geometry.surface[:, None] == SKY).float())
        colour = colour.lerp(scene.guide[:, :3], keep_colour)
        if shares is not None:  # where the guide's geometry is kept, its edges are smooth already
            blend = (shares * (neighbours(colour) - colour[:, None])).sum(1)
            colour = torch.addcmul(colour, 1 - keep_geometry, blend)
        return Prediction(torch.cat([colour, depth], 1), logits, geometry)

    def _texels(self, points: Tensor, geometry: Geometry, rays: Tensor) -> Tensor:
        """Each sample's place in the tables: by surface, side, footprint and spot on the face."""
        depth, surface, face = (part[:, None] for part in geometry)
        x, y, z = ((points * _TEXELS).floor().int() & (_TEXELS - 1)).unbind(2)
        flat = face == 1
        u, v = torch.where(face == 0, z, x), torch.where(flat, z, y)
        slope = _along(rays, geometry.face)[:, None]
        side = face.int() + 2 * (flat & (slope > 0)).int()
        footprint = depth * (slope.abs() + 1e-3).rsqrt() * (_TEXELS / self.focal)
        mip = (1.5 * footprint.log2() - 1).clamp(0, _MIPS - 1).int()
        return (
            (((surface.int() * _SIDES + side) * _MIPS + mip) * _TEXELS + v) * _TEXELS + u
        ).long()


def _along(vectors: Tensor, face: Tensor) -> Tensor:
    return vectors.expand(-1, -1, *face.shape[1:]).gather(1, face[:, None].long())[:, 0]


def _decide(depth: Tensor, keep: Tensor, surface: Tensor, face: Tensor, scene: Scene) -> Geometry:
    """The likeliest labels, with depth moved to the nearest block face if one is close.

    Where the guide is trusted its depth is kept whole, since blends drift a little at every step.
    Snapping corrects small errors at every step, so level ground stays level and walkable.
    """
    surface, face = surface.max(1).indices.byte(), face.max(1).indices.byte()
    agrees = scene.labels.gather(1, surface[:, None].long()) * keep > 0.5
    depth = torch.where(agrees, scene.guide[:, 3:], depth)[:, 0]
    depth = decode_depth(_sharpen(torch.where(surface == SKY, -1.0, depth), agrees[:, 0]))
    origin, slope = _along(scene.origin, face), _along(scene.rays, face)
    snapped = ((origin + depth * slope).round() - origin) / slope
    depth = torch.where((snapped - depth).abs() < 0.25 * depth, snapped, depth)
    return Geometry(torch.where(surface == SKY, SKY_DEPTH, depth), surface, face)


def _sharpen(depth: Tensor, settled: Tensor) -> Tensor:
    """Give a pixel that hedges between its left and right neighbours the likelier one's depth.

    Reprojection would stretch such a ramp into a wall behind every trunk.
    """
    padded = F.pad(depth, (1, 1), mode="replicate")
    left, right = padded[..., :-2], padded[..., 2:]
    ramp = ((depth - left) * (right - depth) > 0) & ((right - left).abs() > _SILHOUETTE)
    likelier = torch.where((depth - left).abs() < (depth - right).abs(), left, right)
    return torch.where(ramp & ~settled & (likelier > -1), likelier, depth)
