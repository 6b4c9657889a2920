"""Recording frames as an MP4 or a GIF."""

from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any, Literal

import imageio.v3 as iio
import numpy as np

from mfgym.data.video import VideoWriter
from mfgym.geometry.controls import TICKS_A_SECOND

Format = Literal["mp4", "gif"]

GIF_SECONDS = 60  # a GIF is built in memory
_WIDTH = 384


def new_path(folder: Path, suffix: str) -> Path:
    """A name in `folder` that no file has."""
    stem = f"mfgym-{datetime.now():%Y%m%d-%H%M%S}"
    paths = (folder / f"{stem}{f'-{n}' if n else ''}.{suffix}" for n in count())
    return next(path for path in paths if not path.exists())


class Recorder:
    """Writes to a new file in `folder`, never over an old one."""

    def __init__(self, folder: Path, kind: Format, first: np.ndarray) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.path = new_path(folder, kind)
        self.path.touch(exist_ok=False)
        self._kind, self._frames = kind, 0
        self._writer: Any = (
            VideoWriter(self.path) if kind == "mp4" else iio.imopen(self.path, "w", plugin="pillow")
        )
        self.add(first)

    @property
    def full(self) -> bool:
        return self._kind == "gif" and self._frames >= GIF_SECONDS * TICKS_A_SECOND

    def add(self, rgb: np.ndarray) -> None:
        scale = max(1, _WIDTH // rgb.shape[1])
        rgb = rgb.repeat(scale, 0).repeat(scale, 1)
        if self._kind == "mp4":
            self._writer.write(rgb)
        else:
            self._writer.write(rgb, duration=1000 // TICKS_A_SECOND, loop=0)
        self._frames += 1

    def close(self) -> None:
        self._writer.close()
