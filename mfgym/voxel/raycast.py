"""An antialiased ray caster over a square of blocks."""

import math

import numpy as np
from numba import njit

from mfgym.geometry.camera import SAMPLES, turned
from mfgym.geometry.trace import Vector, trace
from mfgym.voxel.blocks import TEXELS
from mfgym.voxel.terrain import noise

VIEW_DISTANCE = 44.0
_FOG_START = 18.0
_HAZE, _ZENITH = (190.0, 214.0, 252.0), (118.0, 164.0, 250.0)


@njit(cache=True, fastmath=True, error_model="numpy", forceinline=True)
def _mix(a: Vector, b: Vector, t: float) -> Vector:
    return a[0] + (b[0] - a[0]) * t, a[1] + (b[1] - a[1]) * t, a[2] + (b[2] - a[2]) * t


@njit(cache=True, fastmath=True, error_model="numpy", forceinline=True)
def _sky(seed: int, ray: Vector, length: float) -> Vector:
    """A function of direction alone, so the sky stays put while walking."""
    up = ray[1] / length
    colour = _mix(_HAZE, _ZENITH, min(max(2.2 * up, 0.0), 1.0))
    if up > 0.1:
        i, k = math.floor(3.5 * ray[0] / ray[1]), math.floor(3.5 * ray[2] / ray[1])
        if noise(seed + 9, i / 1.7, k / 2.6) > 0.38:
            colour = _mix(colour, (250.0, 252.0, 255.0), min(3 * (up - 0.1), 0.75))
    return colour


@njit(cache=True, fastmath=True, error_model="numpy", forceinline=True)
def _texel(
    atlas: np.ndarray, means: np.ndarray, block: int, axis: int, point: Vector, footprint: float
) -> Vector:
    """A block's colour at a point, fading to its mean as texels shrink below the sample spacing."""
    top = int(axis == 1)
    u = int(point[2 if axis == 0 else 0] * TEXELS) % TEXELS
    v = int(point[2 if top else 1] * TEXELS) % TEXELS
    return _mix(
        (atlas[block, top, v, u, 0], atlas[block, top, v, u, 1], atlas[block, top, v, u, 2]),
        (means[block, top, 0], means[block, top, 1], means[block, top, 2]),
        min(max((footprint * TEXELS - 1.5) / (3 if top else 5), 0.0), 1.0),
    )


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def cast(
    blocks: np.ndarray,
    tops: np.ndarray,
    atlas: np.ndarray,
    means: np.ndarray,
    seed: int,
    eye: Vector,
    rotation: np.ndarray,
    height: int,
    width: int,
    focal: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Colour, and the depth, block and face axis at each pixel's centre.

    `eye` is relative to the square's corner and more than VIEW_DISTANCE from its sides. Colour
    averages four samples, which are traced only where a neighbouring pixel shows another plane.
    """
    rgb = np.empty((height, width, 3), np.uint8)
    depths = np.empty((height, width), np.float32)
    kinds = np.empty((height, width), np.uint8)
    faces = np.empty((height, width), np.uint8)
    planes = np.zeros((height, width), np.int32)
    peak = int(tops.max())
    left, above = 0.5 - width / 2, 0.5 - height / 2
    for r in range(height):
        for c in range(width):
            ray = turned(rotation, (c + left) / focal, (r + above) / focal, 1.0)
            block, axis, depth = trace(blocks, peak, eye, ray, VIEW_DISTANCE)
            depths[r, c], kinds[r, c], faces[r, c] = depth, block, axis
            if block:
                planes[r, c] = (round(eye[axis] + depth * ray[axis]) * 3 + axis) * 256 + block
    for r in range(height):
        for c in range(width):
            plane = planes[r, c]
            edge = (
                planes[max(r - 1, 0), c] != plane
                or planes[min(r + 1, height - 1), c] != plane
                or planes[r, max(c - 1, 0)] != plane
                or planes[r, min(c + 1, width - 1)] != plane
            )
            red = green = blue = 0.0
            for du, dv in SAMPLES:
                ray = turned(rotation, (c + left + du) / focal, (r + above + dv) / focal, 1.0)
                length = math.sqrt(ray[0] ** 2 + ray[1] ** 2 + ray[2] ** 2)
                block, axis, depth = int(kinds[r, c]), int(faces[r, c]), 0.0
                if block:
                    depth = (plane // 768 - eye[axis]) / ray[axis]
                if edge or not 0 <= depth < VIEW_DISTANCE / length:
                    block, axis, depth = trace(blocks, peak, eye, ray, VIEW_DISTANCE)
                fog = max(depth * length - _FOG_START, 0.0) / (VIEW_DISTANCE - _FOG_START)
                colour = _sky(seed, ray, length) if fog > 0 or not block else _HAZE
                if block:
                    t = depth - 1e-3
                    point = (eye[0] + t * ray[0], eye[1] + t * ray[1], eye[2] + t * ray[2])
                    footprint = depth / focal / math.sqrt(abs(ray[axis]) + 1e-3)
                    lit = _texel(atlas, means, block, axis, point, footprint)
                    light = (
                        0.66 if axis == 0 else 0.82 if axis == 2 else 0.55 if ray[1] > 0 else 1.0
                    )
                    if axis == 1 and ray[1] < 0 and tops[int(point[0]), int(point[2])] > point[1]:
                        light = 0.8
                    colour = _mix(_mix((0.0, 0.0, 0.0), lit, light), colour, fog * math.sqrt(fog))
                red, green, blue = red + colour[0], green + colour[1], blue + colour[2]
            rgb[r, c, 0], rgb[r, c, 1], rgb[r, c, 2] = (
                red / 4 + 0.5,
                green / 4 + 0.5,
                blue / 4 + 0.5,
            )
    return rgb, depths, kinds, faces
