"""True clips to score against: filmed in voxel worlds, or read from the user's files."""

from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mfgym.data.arrays import read_npz
from mfgym.data.episode import Episode, fit_map
from mfgym.data.log import stretches
from mfgym.data.store import Store
from mfgym.dream.depth import DepthEstimator
from mfgym.env.images import read_image
from mfgym.geometry.controls import ACTION_SIZE
from mfgym.geometry.view import SKY, SKY_DEPTH, SURFACES, View
from mfgym.voxel.biomes import TRAINING, Biome
from mfgym.voxel.film import film
from mfgym.voxel.walkers import Style, Walker
from mfgym.voxel.world import World

MAX_CLIP_BYTES = 4 * 2**30
"""Of one file's arrays, unpacked: 6,000 frames of 640 x 360."""
_ALWAYS, _GEOMETRY = ("rgb", "pose", "actions"), ("depth", "surface", "face")


class TrueClip(NamedTuple):
    views: list[View]
    actions: np.ndarray  # row i leads into frame i
    true_depth: bool = True

    @property
    def rgb(self) -> np.ndarray:
        return np.stack([view.rgb for view in self.views])

    @property
    def poses(self) -> np.ndarray:
        return np.stack([view.pose for view in self.views])

    def estimated(self, estimate: DepthEstimator, frames: int) -> TrueClip:
        """With the geometry of the first `frames` replaced by an estimate."""
        parts = np.array_split(np.arange(frames), -(-frames // 16))
        rgb, poses = self.rgb, self.poses
        views = [view for part in parts for view in estimate(rgb[part], poses[part])]
        return TrueClip(views + self.views[frames:], self.actions, False)


type Source = Callable[[], TrueClip]
"""A clip that is made when its turn comes, so that RAM does not grow with the dataset."""


def world_for(seed: int, biomes: dict[str, Biome] = TRAINING, attempt: int = 0) -> World:
    """Seeds take the biomes in turn. Later attempts give other worlds of the same biome."""
    return World.draw(np.random.default_rng([seed, attempt]), list(biomes)[seed % len(biomes)])


def walker_for(seed: int, style: Style) -> Walker:
    """It takes the paper's eight actions, and sometimes rests."""
    return Walker(style, np.random.default_rng(seed), mouse=False)


def film_clip(
    seed: int,
    biomes: dict[str, Biome],
    then: Style,
    history: int,
    frames: int,
    size: tuple[int, int],
) -> TrueClip:
    """A confined walk for `history` frames, and `then` one of the given style (appendix A.3)."""
    first, steps = walker_for(seed, "confined"), count(1)
    second = first if then == "confined" else walker_for(seed, then)

    def act(pose: np.ndarray) -> np.ndarray:
        return (first if next(steps) < history else second).act(pose)

    return TrueClip(*film(world_for(seed, biomes), act, frames, size))


def held_out_clips(
    store: Store, wanted: int | None, frames: int, size: tuple[int, int]
) -> list[Source]:
    """The first `frames` in a row of each validation recording, up to `wanted` of them."""

    def read(episode: Episode, steps: range) -> TrueClip:
        log, _ = episode.log()
        return TrueClip(
            episode.views(steps, log.poses, size), log.actions[np.array(steps) - 1], False
        )

    if store.lacking("depth"):
        raise ValueError(f"{store.folder} lacks depth; run `python -m mfgym.data depth` on it")
    found: list[Source] = [
        partial(read, part.episode, stretch[:frames])
        for part in store.split()[1]
        if part.episode.about.posed
        for stretch in stretches(part.log()[0].usable, frames)[:1]
    ]
    if len(found) < (needed := wanted or 2):
        raise ValueError(
            f"{store.folder} holds out {len(found)} recordings with poses and {frames} usable "
            f"frames in a row; scoring needs {needed}"
        )
    return found[:wanted]


def find_clips(folder: Path, wanted: int | None, frames: int) -> list[Path]:
    """The first `wanted` clips by name, or all. Each is checked now, before hours are spent."""
    if not folder.is_dir():
        raise FileNotFoundError(f"there is no folder of clips at {folder}")
    paths = sorted(
        path
        for path in folder.iterdir()
        if path.suffix.lower() == ".npz" and not path.name.startswith(".")
    )
    if len(paths) < (needed := wanted or 2):
        raise ValueError(f"{folder} has {len(paths)} .npz clips; scoring needs {needed}")
    by_depth = {"depth" in _read_arrays(path, frames): path for path in paths[:wanted]}
    if len(by_depth) > 1:
        raise ValueError(f"{by_depth[True]} has depth and {by_depth[False]} has none; do not mix")
    return paths[:wanted]


def read_npz_clip(
    path: Path, frames: int, size: tuple[int, int], estimate: DepthEstimator
) -> TrueClip:
    """The first `frames` of a file, cropped about their centre and scaled to `size`."""
    arrays = _read_arrays(path, frames)
    rgb = [read_image(frame, *size) for frame in arrays["rgb"]]
    actions = np.vstack([np.zeros(ACTION_SIZE), arrays["actions"]]).astype(np.float32)
    blank = np.zeros((frames, *size))
    depth, surface, face = (
        _fit(arrays[name], size) if name in arrays else blank for name in _GEOMETRY
    )
    depth = np.where(surface == SKY, SKY_DEPTH, depth).astype(np.float32)
    fields = arrays["pose"].astype(np.float64), rgb, depth, surface.astype("u1"), face.astype("u1")
    clip = TrueClip([View(*frame) for frame in zip(*fields, strict=True)], actions)
    return clip if "depth" in arrays else clip.estimated(estimate, frames)


def _fit(maps: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return np.array([fit_map(frame.astype(np.float32), size) for frame in maps])


def _read_arrays(path: Path, frames: int) -> dict[str, np.ndarray]:
    try:
        arrays = read_npz(path, (*_ALWAYS, *_GEOMETRY), MAX_CLIP_BYTES)
        names = [*_ALWAYS, *(_GEOMETRY if "depth" in arrays else ())]
        if missing := [name for name in names if name not in arrays]:
            raise ValueError(f"it has no array named {' or '.join(missing)}")
        return _checked({name: arrays[name] for name in names}, frames)
    except ValueError as error:
        raise ValueError(f"cannot score {path}: {error}") from error


def _checked(arrays: dict[str, np.ndarray], frames: int) -> dict[str, np.ndarray]:
    rgb = arrays["rgb"]
    if rgb.dtype != np.uint8 or rgb.shape[3:] != (3,) or 0 in rgb.shape[1:]:
        raise ValueError(
            f"rgb must be uint8 (frames, height, width, 3), not {rgb.dtype} {rgb.shape}"
        )
    shapes = {"rgb": rgb.shape[1:], "pose": (5,), "actions": (ACTION_SIZE,)}
    for name, array in arrays.items():
        shape, rows = shapes.get(name, rgb.shape[1:3]), frames - (name == "actions")
        if array.shape[1:] != shape or array.dtype.kind not in "biuf":
            raise ValueError(
                f"{name} needs numeric rows of {shape}, not {array.dtype} {array.shape}"
            )
        if len(array) < rows:
            raise ValueError(
                f"it is too short: {name} has {len(array)} rows, and {rows} are needed"
            )
        arrays[name] = array[:rows]
    for name in ("pose", "actions"):
        if not (np.abs(arrays[name]) < np.float64(1e8)).all():
            raise ValueError(f"{name} holds NaN, or a value beyond 1e8")
    if "depth" in arrays:
        for name, classes in (("surface", SURFACES), ("face", 3)):
            if not np.isin(arrays[name], range(classes)).all():
                raise ValueError(f"{name} must hold whole numbers from 0 to {classes - 1}")
        land = arrays["depth"][arrays["surface"] != SKY]
        if not ((land > 0) & (land < np.float64(SKY_DEPTH))).all():
            raise ValueError(
                f"depth must be between 0 and {SKY_DEPTH:g} wherever surface is not sky"
            )
    return arrays
