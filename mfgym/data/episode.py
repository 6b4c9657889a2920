"""One recording in a store: its frames and log, and what later stages worked out from them."""

import io
import json
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import safetensors.numpy
from PIL import Image, ImageOps

from mfgym.data import shelf
from mfgym.data.log import Log, stretches
from mfgym.data.revisits import find_revisits
from mfgym.geometry.hud import without_hud
from mfgym.geometry.view import SKY, SKY_DEPTH, View

SIZES = ((224, 384), (112, 192), (56, 96))
"""Frames are stored at the largest of these that their source fills: `paper`, `base`, `small`."""
_JPEG_QUALITY = 90


@dataclass(frozen=True)
class About:
    source: str
    format: str  # vpt, minedojo, oasis or voxel
    group: str  # recordings of one group are never split between training and validation
    held_out: bool | None  # as its folder said, if it did
    confined: bool  # whether it was made to keep returning, as MineDojo's are
    hud: bool
    size: Sequence[int]
    posed: bool = True
    frames: int = 0
    usable: int = 0
    longest: int = 0  # of the stretches of usable frames
    revisits: int = 0
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Episode:
    path: Path
    about: About

    @classmethod
    def open(cls, path: Path) -> Episode:
        with shelf.reading(path) as file:
            return cls(path, About(**json.loads(file.part("about"))))

    def stage(self, name: str) -> Path:
        """Where a later stage keeps its file for this episode."""
        return self.path.parent.parent / name / self.path.name

    def log(self) -> tuple[Log, np.ndarray]:
        """The log, and what `find_revisits` made of it."""
        with shelf.reading(self.path) as file:
            table = safetensors.numpy.load(zlib.decompress(file.part("log")))
            log = Log(table["actions"], table["poses"], table["usable"], self.about.posed)
            return log, table["earlier"]

    def pictures(self, frames: Iterable[int], size: tuple[int, int]) -> np.ndarray:
        with shelf.reading(self.path) as file:
            return np.stack([_unpack_picture(data, size) for data in file.frames(frames)])

    def views(self, frames: Sequence[int], poses: np.ndarray, size: tuple[int, int]) -> list[View]:
        """Needs the depth stage. `poses` are the whole log's."""
        with shelf.reading(self.stage("depth")) as file:
            stored = json.loads(file.part("about"))["size"]
            maps = [_unpack_geometry(data, stored, size) for data in file.frames(frames)]
        rows = zip(frames, self.pictures(frames, size), maps, strict=True)
        views = [View(poses[frame], rgb, *geometry) for frame, rgb, geometry in rows]
        return list(map(without_hud, views)) if self.about.hud else views


def finish_episode(file: shelf.Shelf, about: About, log: Log) -> About:
    """Store the log of the frames that are in `file`."""
    earlier = find_revisits(log.poses, log.usable & log.posed)
    table = {"actions": log.actions, "poses": log.poses, "usable": log.usable, "earlier": earlier}
    about = replace(
        about, posed=log.posed, frames=len(log.usable), usable=int(log.usable.sum()),
        longest=max(map(len, stretches(log.usable)), default=0),
        revisits=int((earlier >= 0).sum()), notes=log.notes,
    )  # fmt: skip
    file.put_part("log", zlib.compress(safetensors.numpy.save(table)))
    file.put_part("about", json.dumps(asdict(about)).encode())
    return about


def write_geometry(
    episode: Episode, views: Iterable[tuple[int, View]], size: tuple[int, int], source: str
) -> None:
    with shelf.writing(episode.stage("depth")) as file:
        file.put((frame, _pack_geometry(view)) for frame, view in views)
        file.put_part("about", json.dumps({"size": size, "source": source}).encode())


def pack_picture(rgb: np.ndarray) -> bytes:
    """Small frames are PNG: a model of their size would learn JPEG's ringing."""
    data, picture = io.BytesIO(), Image.fromarray(rgb)
    if len(rgb) < SIZES[0][0]:
        picture.save(data, "PNG", compress_level=1)
    else:
        picture.save(data, "JPEG", quality=_JPEG_QUALITY)
    return data.getvalue()


def _unpack_picture(data: bytes, size: tuple[int, int]) -> np.ndarray:
    picture = Image.open(io.BytesIO(data), formats=("JPEG", "PNG"))
    picture.draft("RGB", size[::-1])
    return fit_picture(np.asarray(picture), size)


def _pack_geometry(view: View) -> bytes:
    depth = np.where(view.surface == SKY, 0, view.depth).astype("<f2")
    low, high = depth.view(np.uint8).reshape(-1, 2).T
    return zlib.compress(np.concatenate([low, high, (view.surface * 3 + view.face).ravel()]))


def _unpack_geometry(
    data: bytes, stored: Sequence[int], size: tuple[int, int]
) -> tuple[np.ndarray, ...]:
    planes = np.frombuffer(zlib.decompress(data), np.uint8).reshape(3, *stored)
    low, high, labels = (fit_map(plane, size) for plane in planes)
    depth, (surface, face) = np.stack([low, high], -1).view("<f2")[..., 0], np.divmod(labels, 3)
    return np.where(surface == SKY, SKY_DEPTH, depth.astype(np.float32)), surface, face


def fit_picture(rgb: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return np.array(ImageOps.fit(Image.fromarray(rgb), size[::-1], Image.Resampling.HAMMING))


def fit_map(values: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """A uint8 or float32 map, cropped and scaled as its picture is, without mixing its values."""
    return np.array(ImageOps.fit(Image.fromarray(values), size[::-1], Image.Resampling.NEAREST))
