"""Metrics that need no pretrained network. Videos are uint8 (frames, height, width, 3)."""

import numpy as np
import torch
from torch import Tensor, nn
from torchmetrics.functional.image import (
    structural_similarity_index_measure,
)
from torchmetrics.image.fid import FrechetInceptionDistance

from mfgym.evaluate.results import Estimate, jackknifed

_LEAST_CLIPS, _JACKKNIFE_GROUPS = 4, 16


def ssim(a: np.ndarray, b: np.ndarray) -> float:
    """The mean over frames."""
    x, y = (_floats(video).permute(0, 3, 1, 2) for video in (a, b))
    return float(structural_similarity_index_measure(x, y, data_range=255.0))  # type: ignore[arg-type]


def temporal_ssim(video: np.ndarray) -> float:
    """WorldTrace's TempSSIM. A frozen video maximises it, so read it beside `motion`."""
    return ssim(video[:-1], video[1:])


def motion(video: np.ndarray) -> float:
    """The mean change of a pixel from one frame to the next, in levels."""
    return float(np.abs(np.diff(video.astype(np.int16), axis=0)).mean())


def edge_detail(video: np.ndarray) -> np.ndarray:
    """Each frame's mean difference between neighbouring pixels. Noise raises it as blocks do."""
    levels = video.astype(np.int16)
    down, across = (np.abs(np.diff(levels, axis=axis)).mean((1, 2, 3)) for axis in (1, 2))
    return (down + across) / 2


def frechet(drawn: list[Tensor], true: list[Tensor], least: int) -> Estimate | str:
    """The Fréchet distance between two sets of features, given as (n, size) for each clip.

    With few clips, or fewer than `least` features in a set, a message takes the score's place.
    """
    if len(drawn) < _LEAST_CLIPS:
        return f"needs {_LEAST_CLIPS} clips, has {len(drawn)}"
    if (count := min(sum(map(len, drawn)), sum(map(len, true)))) < least:
        return f"needs {least} samples, has {count}"
    groups = min(len(drawn), _JACKKNIFE_GROUPS)

    def distance(without: int) -> float:
        metric = FrechetInceptionDistance(_Given(drawn[0].shape[1]))
        for real, clips in ((False, drawn), (True, true)):
            kept = [clip for i, clip in enumerate(clips) if i % groups != without]
            metric.update(torch.cat(kept).double(), real)
        return max(float(metric.compute()), 0.0)

    return jackknifed(distance(-1), [distance(group) for group in range(groups)])


class _Given(nn.Identity):
    """Tells torchmetrics that its input is features already."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.num_features = size


def _floats(array: np.ndarray) -> Tensor:
    return torch.from_numpy(array.astype(np.float32))
