"""Decoding users' videos, and writing MP4s."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.filter import Graph

from mfgym.atomic import replacing
from mfgym.geometry.controls import TICKS_A_SECOND

MAX_PIXELS = 7680 * 4320
_SMALL = 112  # rows
_CONTAINERS = "mov,matroska,avi,gif"  # not playlists, which would open other files and addresses


def measure(path: Path) -> tuple[int, int]:
    """The number of frames that the container claims, which may be 0, and their height."""
    with _opened(path) as (_, stream):
        return stream.frames, stream.cctx.height


def read_frames(path: Path, height: int, width: int) -> Iterator[np.ndarray]:
    """uint8 RGB, upright, cropped about the centre and scaled, which keeps the vertical field of
    view of any video at least as wide."""
    with _opened(path) as (container, stream):
        if (first := next(frames := container.decode(stream), None)) is None:
            raise ValueError(f"{path} is damaged or cut off: it has no frames")
        turns = round(first.rotation / 90)  # as a phone notes how it was held
        height, width = (width, height) if turns % 2 else (height, width)
        sides = np.array([stream.cctx.width, stream.cctx.height])
        spare = sides - (sides / (width, height)).min() * np.array([width, height])
        margins = 2 * np.round(spare / 4).astype(int)  # even, since chroma has half the samples
        graph = Graph()
        graph.threads = 1
        graph.link_nodes(
            graph.add_buffer(stream),
            graph.add("crop", ":".join(map(str, (*(sides - 2 * margins).clip(min=1), *margins)))),
            graph.add("scale", f"{width}:{height}:flags=area"),
            # Scaling straight to RGB takes four times as long. Small frames need all their chroma.
            graph.add("format", "yuv420p" if height > _SMALL else "yuv444p"),
            graph.add("format", "rgb24"),
            graph.add("buffersink"),
        ).configure()
        for frame in chain([first], frames):
            graph.vpush(frame)
            yield np.rot90(graph.vpull().to_ndarray(), turns)


class VideoWriter:
    """An MP4 at the game's pace. Each second is a fragment of its own, so a kill or a full disk
    leaves a file that plays up to there."""

    def __init__(self, path: Path) -> None:
        options = {"movflags": "frag_keyframe+delay_moov", "flush_packets": "1"}
        self._file = av.open(path, "w", "mp4", options=options)
        settings = {"g": str(TICKS_A_SECOND), "tune": "zerolatency"}
        self._stream = self._file.add_stream("libx264", TICKS_A_SECOND, settings)

    def write(self, rgb: np.ndarray) -> None:
        if not self._stream.cctx.is_open:
            self._stream.cctx.height, self._stream.cctx.width = rgb.shape[:2]
        self._file.mux(self._stream.encode(av.VideoFrame.from_ndarray(rgb, "rgb24")))

    def close(self) -> None:
        with self._file:
            self._file.mux(self._stream.encode())


def write_video(path: Path, frames: Iterable[np.ndarray]) -> None:
    with replacing(path) as partial, closing(VideoWriter(partial)) as writer:
        for rgb in frames:
            writer.write(rgb)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    with path.open("rb") as file:
        if not path.stat().st_size:
            raise ValueError(f"{path} is empty")
        options = {"format_whitelist": _CONTAINERS}
        try:
            with av.open(file, "r", options=options) as container:
                if not container.streams.video or not container.streams.video[0].cctx:
                    raise ValueError(f"{path} holds no video that FFmpeg can decode")
                stream = container.streams.video[0]
                if not 0 < stream.cctx.height * stream.cctx.width <= MAX_PIXELS:
                    raise ValueError(
                        f"{path} is {stream.cctx.width}x{stream.cctx.height}; the limit is 8K"
                    )
                stream.cctx.thread_count = 1  # recordings are decoded side by side
                yield container, stream
        except av.FFmpegError as error:
            raise ValueError(f"{path} is damaged, cut off or no video: {error.strerror}") from error
