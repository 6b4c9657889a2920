"""Views, guides and actions as the network's tensors.

Frames are (n, channels, height, width): arithmetic on whole planes vectorises on a CPU.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mfgym.geometry import camera, controls
from mfgym.geometry.view import View, stack
from mfgym.memory.guide import Guide
from mfgym.model.config import ModelConfig

NEAR, FAR = 0.25, 48.0
MOTION_SIZE = controls.ACTION_SIZE + 6


def encode_depth(depth: Tensor) -> Tensor:
    """Log depth, from 1 at NEAR to -1 at FAR and beyond."""
    return 1 - (depth.clamp(NEAR, FAR) / NEAR).log() * (2 / math.log(FAR / NEAR))


def decode_depth(code: Tensor) -> Tensor:
    return NEAR * ((1 - code.clamp(-1, 1)) * (math.log(FAR / NEAR) / 2)).exp()


def planes(pictures: Tensor) -> Tensor:
    """(n, height, width, channels) as contiguous planes."""
    return pictures.permute(0, 3, 1, 2).contiguous()


def encode_colour(rgb: Tensor) -> Tensor:
    return planes(rgb) / 127.5 - 1


def encode_frame(rgb: Tensor, depth: Tensor) -> Tensor:
    """The four channels that are denoised, each within ±1."""
    return torch.cat([encode_colour(rgb), encode_depth(depth)[:, None]], 1)


def decode_colour(frame: Tensor) -> Tensor:
    """uint8 (n, height, width, 3)."""
    return ((frame[:, :3] + 1) * 127.5).round().clamp(0, 255).byte().permute(0, 2, 3, 1)


class Geometry(NamedTuple):
    """The last three fields of n views."""

    depth: Tensor
    surface: Tensor
    face: Tensor


class Sketch(NamedTuple):
    """The land's blocks as n cameras see them, each in the flat colour of its column's ground."""

    tint: Tensor
    geometry: Geometry


class Conditions(NamedTuple):
    """All that is known of n frames before they are drawn. The first five fields are the guide."""

    rgb: Tensor
    depth: Tensor
    surface: Tensor
    face: Tensor
    quality: Tensor
    rotation: Tensor  # (n, 3, 3), camera to world; zero when the pose is unknown
    origin: Tensor  # (n, 3), the camera's place within its block
    motion: Tensor  # (n, MOTION_SIZE): the action, the move that it made, and the pitch
    sketch: Sketch | None = None
    previous: Tensor | None = None  # uint8 pictures, for a model of the game; zero where unknown


def conditions(
    guides: Guide,
    actions: np.ndarray,
    before: np.ndarray,
    poses: np.ndarray,
    device: torch.device,
    posed: np.ndarray | bool = True,
    sketches: View | None = None,
    previous: np.ndarray | None = None,
) -> Conditions:
    """For stacked guides, and `actions` that led from the poses `before` to `poses`."""
    known = np.broadcast_to(posed, len(poses))[:, None]
    actions = actions.copy()
    actions[:, [controls.PITCH, controls.YAW]] /= controls.TURN
    pitch = np.radians(poses[:, 3:4])
    moved = np.hstack([4 * camera.relative(before, poses)[1], np.sin(pitch), np.cos(pitch), known])
    floats = (
        camera.rotation(poses) * known[..., None],
        camera.eye(poses) % 1 * known,
        np.hstack([actions, moved * known]).clip(-4, 4),
    )
    arrays = (*guides, *(array.astype(np.float32) for array in floats))
    last = None if previous is None else torch.from_numpy(previous).to(device)
    result = Conditions._make([*(torch.from_numpy(a).to(device) for a in arrays), None, last])
    if sketches is None:
        return result
    tint, *geometry = (torch.from_numpy(array).to(device) for array in sketches[1:])
    return result._replace(sketch=Sketch(tint, Geometry(*geometry)))


def stood_still(known: Conditions) -> Tensor:
    """Whether each camera is where it was a frame ago."""
    sizes = known.motion.abs()
    return sizes[:, controls.PITCH] + sizes[:, controls.YAW] + sizes[:, -6:-3].sum(1) < 1e-3


def no_guide(config: ModelConfig) -> Guide:
    return Guide.empty(1, 1) if config.faithful else Guide.empty(*config.size)


def unguided(
    config: ModelConfig, poses: np.ndarray, device: torch.device, posed: bool = True
) -> Conditions:
    """For frames with no guide and no action."""
    guides = stack([no_guide(config)] * len(poses))
    actions = np.zeros((len(poses), controls.ACTION_SIZE))
    return conditions(guides, actions, poses, poses, device, posed)


def memory_rays(config: ModelConfig, sources: np.ndarray, poses: np.ndarray) -> Tensor:
    """Plücker coordinates (n, k, tokens, 6) for cameras `sources` (n, k, 5) seen from `poses`.

    They are relative to the current camera: world coordinates would leave the trained range.
    """
    rays = camera.pixel_rays(config.height, config.width, *config.memory_grid).reshape(-1, 3)
    lines = camera.plucker(sources, poses[:, None], rays)
    lines[..., 3:] = np.arcsinh(lines[..., 3:] / 4)
    return torch.from_numpy(lines).float()
