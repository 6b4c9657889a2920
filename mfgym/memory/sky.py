"""The sky over a land. It has no parallax, so each direction is kept as it was first drawn."""

from collections.abc import Callable

import numpy as np
from numba import njit

from mfgym.geometry import camera
from mfgym.geometry.camera import turned
from mfgym.geometry.view import SKY, SKY_DEPTH, View, stack, take
from mfgym.memory.guide import Guide, put_colour

CAMERAS = np.array([*((0, 0, 0, -28.0, 72.0 * i) for i in range(5)), (0, 0, 0, -90.0, 0)])
"""Poses that between them see all that is above the horizon."""
_BLEED = 2  # pixels from land within which a picture's sky, once resampled, has some of its colour
_NEARNESS = 128  # in the guide's quality: as from a camera one block away


class Sky:
    """Pictures of it, of which the first that shows a direction counts."""

    def __init__(self, views: list[View]) -> None:
        both = stack(views)
        self._rotations, self._pictures = camera.rotation(both.pose), both.rgb
        self._open = np.stack([_open(surface) for surface in both.surface])

    def complete(self, invent: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> None:
        """Add pictures for the CAMERAS, which `invent` makes from their colours so far and a mask
        of the pixels that have one."""
        size = self._open.shape[1:]
        guides = stack([Guide.empty(*size) for _ in CAMERAS])
        everywhere = np.ones(guides.depth.shape, bool)
        for i, pose in enumerate(CAMERAS):
            self.show(pose, everywhere[i], take(guides, i))
        self._pictures = np.concatenate([self._pictures, invent(guides.rgb, guides.depth > 0)])
        self._rotations = np.concatenate([self._rotations, camera.rotation(CAMERAS)])
        self._open = np.concatenate([self._open, everywhere])

    def show(self, pose: np.ndarray, wanted: np.ndarray, guide: Guide) -> None:
        """Make `guide` show sky at the `wanted` pixels alone, as far as it is known."""
        turns = self._rotations.mT @ camera.rotation(pose)
        rays, focal = camera.pixel_rays(*wanted.shape), camera.focal_length(len(wanted))
        _show(self._pictures, self._open, turns, rays, focal, wanted, *guide)


@njit(cache=True, nogil=True)
def _open(surface: np.ndarray) -> np.ndarray:
    mask = np.ones(surface.shape, np.bool_)
    for r, c in np.ndindex(surface.shape):
        if surface[r, c] != SKY:
            mask[max(r - _BLEED, 0) : r + _BLEED + 1, max(c - _BLEED, 0) : c + _BLEED + 1] = False
    return mask


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _show(
    pictures: np.ndarray,
    is_open: np.ndarray,
    turns: np.ndarray,
    rays: np.ndarray,
    focal: float,
    wanted: np.ndarray,
    rgb: np.ndarray,
    depth: np.ndarray,
    surface: np.ndarray,
    face: np.ndarray,
    quality: np.ndarray,
) -> None:
    height, width = wanted.shape
    for i in range(height):
        for j in range(width):
            if depth[i, j] and (wanted[i, j] or surface[i, j] == SKY):
                depth[i, j] = surface[i, j] = face[i, j] = 0
                rgb[i, j], quality[i, j] = 0, 0
            for s in range(len(turns) * wanted[i, j]):
                x, y, z = turned(turns[s], rays[i, j, 0], rays[i, j, 1], 1.0)
                u, v = focal * x / z + width / 2, focal * y / z + height / 2
                if z > 0 and 0 <= u < width and 0 <= v < height and is_open[s, int(v), int(u)]:
                    put_colour(pictures[s], u - 0.5, v - 0.5, rgb, i, j)
                    depth[i, j], quality[i, j, 0] = SKY_DEPTH, 255
                    quality[i, j, 1], quality[i, j, 2] = 128, _NEARNESS
                    break
