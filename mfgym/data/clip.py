"""The end of a recording, for a dream to carry on from."""

import os
from collections import deque
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from mfgym.data.depth import ModelDepth, estimate_geometry
from mfgym.data.episode import SIZES, fit_map, fit_picture
from mfgym.data.log import MAX_FRAMES, stretches
from mfgym.data.recording import log_beside, read_log
from mfgym.data.video import measure, read_frames
from mfgym.geometry.view import View

FRAMES = 300
"""The most that a dream takes in: 15 seconds."""


class Clip(NamedTuple):
    pictures: list[np.ndarray]
    views: list[View]  # none without a log
    actions: np.ndarray  # row i leads into view i


def read_clip(clip: object, size: tuple[int, int], hud: bool, device: torch.device) -> Clip:
    """From the path of a video, whose log may lie beside it, or from the paths of both."""
    paths = tuple(clip) if isinstance(clip, tuple | list) else (clip,)
    if len(paths) not in (1, 2) or not all(isinstance(p, str | os.PathLike) for p in paths):
        raise ValueError("clip must be the path of a video, or the paths of a video and its log")
    video, *given = (Path(path).expanduser() for path in paths)
    if measure(video)[0] > MAX_FRAMES:
        raise ValueError(f"{video} has more than the limit of {MAX_FRAMES:,} frames")
    log = read_log(path) if (path := given[0] if given else log_beside(video)) else None
    usable = np.ones(MAX_FRAMES, bool) if log is None else log.usable
    decoded = read_frames(video, *min(stored for stored in SIZES if stored >= min(size, SIZES[0])))
    frames = enumerate(islice(decoded, len(usable)))
    kept = dict(deque((pair for pair in frames if usable[pair[0]]), FRAMES))
    if not kept:
        raise ValueError(f"{video} has no frame that shows the world")
    pictures = [fit_picture(rgb, size) for rgb in kept.values()]
    if log is None:
        return Clip(pictures, [], np.empty(0))

    source = ModelDepth(device)

    def read(window: range) -> np.ndarray:
        return np.stack([fit_picture(kept[frame], source.reads) for frame in window])

    estimates = [
        view
        for stretch in stretches(np.isin(np.arange(len(usable)), list(kept)))
        for view in estimate_geometry(source, read, log.poses, stretch, posed=log.posed, hud=hud)
    ]
    views = [
        View(view.pose, rgb, *(fit_map(values, size) for values in view[2:]))
        for view, rgb in zip(estimates, pictures, strict=True)
    ]
    return Clip(pictures, views, log.actions[np.array(list(kept)) - 1])
