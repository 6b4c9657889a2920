"""Peak signal-to-noise ratio of uint8 pictures, in dB."""

import math

import numpy as np

_ROUNDING = 1 / 12  # the squared error of 8 bits


def psnr(a: np.ndarray, b: np.ndarray) -> float:
    """At most 58.9, the error of rounding. Identical pictures would otherwise score infinity."""
    return 10 * math.log10(255**2 / max(np.square(a - b.astype(float)).mean(), _ROUNDING))


def frame_psnr(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.array([psnr(x, y) for x, y in zip(a, b, strict=True)])
