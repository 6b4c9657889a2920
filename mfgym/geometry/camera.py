"""Pinhole cameras.

A pose is float64 (x, y, z, pitch, yaw): the feet in blocks, then degrees. Y is up, yaw 0 faces +Z,
yaw 90 faces -X and pitch 90 looks down. Camera axes are right, down, forward. Depth is measured
along the forward axis, and pixel (row, column) has its centre at (row + 0.5, column + 0.5).
"""

import math
from functools import cache
from typing import Any

import numpy as np
from numba import njit

EYE_HEIGHT = 1.62
VERTICAL_FOV = 70.0
SAMPLES = ((-0.125, -0.375), (0.375, -0.125), (0.125, 0.375), (-0.375, 0.125))
"""The usual four-sample pattern for antialiasing: pixels right of and below a centre."""


def focal_length(height: int) -> float:
    """In pixels, for a picture of this height."""
    return height / 2 / math.tan(math.radians(VERTICAL_FOV / 2))


def eye(pose: np.ndarray) -> np.ndarray:
    """Camera centres (..., 3) of poses (..., 5)."""
    return pose[..., :3] + np.array([0.0, EYE_HEIGHT, 0.0])


def rotation(pose: np.ndarray) -> np.ndarray:
    """Camera-to-world rotations (..., 3, 3) of poses (..., 5)."""
    pitch, yaw = np.radians(pose[..., 3]), np.radians(pose[..., 4])
    sp, cp, sy, cy = np.sin(pitch), np.cos(pitch), np.sin(yaw), np.cos(yaw)
    rows = [-cy, sy * sp, -sy * cp, 0 * sp, -cp, -sp, -sy, -cy * sp, cy * cp]
    return np.stack(rows, -1).reshape(*pose.shape[:-1], 3, 3)


@cache
def pixel_rays(height: int, width: int, rows: int = 0, columns: int = 0) -> np.ndarray:
    """Camera-frame rays of depth 1 through each pixel, or each cell of a rows x columns grid."""
    rows, columns = rows or height, columns or width
    down = ((np.arange(rows) + 0.5) / rows - 0.5) * height / focal_length(height)
    right = ((np.arange(columns) + 0.5) / columns - 0.5) * width / focal_length(height)
    rays = np.stack(np.broadcast_arrays(right[None], down[:, None], 1.0), -1)
    rays.flags.writeable = False
    return rays


def relative(source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rotations and offsets that take source-camera coordinates to target-camera coordinates."""
    to_target = rotation(target).swapaxes(-1, -2)
    offset = to_target @ (eye(source) - eye(target))[..., None]
    return to_target @ rotation(source), offset[..., 0]


def plucker(source: np.ndarray, target: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """Plücker coordinates (..., n, 6) of the source cameras' rays (n, 3), in the target's frame."""
    turn, offset = relative(source, target)
    direction = (rays / np.linalg.norm(rays, axis=-1, keepdims=True)) @ turn.swapaxes(-1, -2)
    return np.concatenate([direction, np.cross(offset[..., None, :], direction)], -1)


def same_camera(a: Any, b: Any) -> Any:
    """Whether poses (..., 5), as arrays or tensors, differ by rounding error alone."""
    difference = a - b
    difference[..., 4] = wrap_degrees(difference[..., 4])
    return (abs(difference) < 1e-4).all(-1)


def wrap_degrees[T: (float, np.ndarray)](angle: T) -> T:
    """The same angle in [-180, 180)."""
    return (angle + 180.0) % 360.0 - 180.0


@njit(cache=True, fastmath=True, error_model="numpy", forceinline=True)
def turned(matrix: np.ndarray, x: float, y: float, z: float) -> tuple[float, float, float]:
    """`matrix @ (x, y, z)`, for compiled loops."""
    return (
        matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z,
        matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z,
        matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z,
    )
