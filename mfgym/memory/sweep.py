"""Refining estimated depth by reprojection into other frames, whose cameras are known."""

import math

import numpy as np
from numba import njit

from mfgym.geometry import camera
from mfgym.geometry.camera import turned
from mfgym.geometry.view import SKY, View

_STEP, _STEPS = 0.11, 10  # the depths tried: factors of e ** (_STEP * i), out to 3 each way
_PARTNERS, _LEAST_BASELINE, _BEST_BASELINE = 4, 0.15, 1.0
_PATCH = 9  # pixels along the side of the square that votes on each factor
_PRIOR = 0.4  # the cost of a factor of e, as a share of the picture's usual error
_OUTLIER = 60.0  # colour levels, summed over channels: such a pixel is hidden or has changed


def refine(views: View, index: int) -> np.ndarray:
    """Frame `index` of stacked views gets, pixel by pixel, the multiple of its depth at which the
    others agree with it best. Without parallax or texture, that is the depth that it had."""
    depth, pose = views.depth[index], views.pose[index]
    land, partners = (views.surface[index] != SKY) & (depth > 0), _partners(views.pose, index)
    if not len(partners) or not land.any():
        return depth
    logs = _STEP * np.arange(-_STEPS, _STEPS + 1)
    errors = _errors(
        views.rgb[index], depth * land, np.exp(logs), views.rgb[partners], views.depth[partners],
        *camera.relative(pose, views.pose[partners]), camera.focal_length(len(depth)),
    )  # fmt: skip
    totals, counts = _averaging(depth.shape[0]) @ errors @ _averaging(depth.shape[1])
    usual = totals.sum() / (counts.sum() + 1e-6) + 1e-3
    # What no partner sees costs about the usual error, so leaving their pictures gains nothing.
    costs = (totals / usual + 0.3) / (counts + 0.3) + _PRIOR * np.abs(logs)[:, None, None]
    return np.where(land, depth * np.exp(logs[costs.argmin(0)]), depth).astype(np.float32)


def _averaging(size: int) -> np.ndarray:
    return (np.abs(np.c_[:size] - np.r_[:size]) <= _PATCH // 2) / np.float32(_PATCH)


def _partners(poses: np.ndarray, index: int) -> np.ndarray:
    """Frames that look the same way from a block or so aside."""
    turns, offsets = camera.relative(poses[index], poses)
    baseline = np.linalg.norm(offsets, axis=1).clip(min=1e-6)
    worth = (turns[:, 2, 2] - 0.6) * np.exp(-np.abs(np.log(baseline / _BEST_BASELINE)))
    best = np.argsort(-worth, kind="stable")[:_PARTNERS]
    return best[(worth[best] > 0) & (baseline[best] > _LEAST_BASELINE)]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _errors(
    rgb: np.ndarray,
    depth: np.ndarray,
    factors: np.ndarray,
    others: np.ndarray,
    depths: np.ndarray,
    turns: np.ndarray,
    offsets: np.ndarray,
    focal: float,
) -> np.ndarray:
    """(2, factors, height, width): each pixel's summed error, and the partners that saw it."""
    height, width = depth.shape
    errors = np.zeros((2, len(factors), height, width), np.float32)
    left, above = 0.5 - width / 2, 0.5 - height / 2
    for s, r, c in np.ndindex((len(others), height, width)):
        if depth[r, c] == 0:
            continue
        x, y, z = turned(turns[s], (c + left) / focal, (r + above) / focal, 1.0)
        for k, factor in enumerate(factors):
            d = factor * depth[r, c]
            ahead = d * z + offsets[s, 2]
            u = focal * (d * x + offsets[s, 0]) / max(ahead, 0.05) - left
            v = focal * (d * y + offsets[s, 1]) / max(ahead, 0.05) - above
            if ahead < 0.05 or not (0 <= u < width - 1 and 0 <= v < height - 1):
                continue
            j, i = math.floor(u), math.floor(v)
            if depths[s, i, j] == 0:
                continue
            a, b, error = u - j, v - i, 0.0
            for n in range(3):
                upper = (1 - a) * others[s, i, j, n] + a * others[s, i, j + 1, n]
                lower = (1 - a) * others[s, i + 1, j, n] + a * others[s, i + 1, j + 1, n]
                error += abs((1 - b) * upper + b * lower - rgb[r, c, n])
            errors[0, k, r, c] += min(error, _OUTLIER)
            errors[1, k, r, c] += 1
    return errors
