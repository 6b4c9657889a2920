"""A folder of episodes, its split, and the stages that add a file for each episode."""

import hashlib
from collections.abc import Callable
from concurrent.futures import Executor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rich.progress import track

from mfgym.data import shelf
from mfgym.data.episode import Episode
from mfgym.data.log import Log

EPISODES = "episodes"
_VALIDATION_SHARE = 0.05  # of the recordings
_SLICES = 7


class Part(NamedTuple):
    """An episode, or some of the _SLICES equal runs of its usable frames."""

    episode: Episode
    slices: tuple[int, ...] = tuple(range(_SLICES))

    @property
    def frames(self) -> float:
        return self.episode.about.usable * len(self.slices) / _SLICES

    def log(self) -> tuple[Log, np.ndarray]:
        """As `Episode.log`, with the frames of other parts unusable."""
        log, earlier = self.episode.log()
        usable = log.usable & np.isin(_slice_of(log), self.slices)
        return log._replace(usable=usable), np.where(usable & usable[earlier], earlier, -1)


class Store:
    def __init__(self, folder: Path) -> None:
        paths = sorted((folder / EPISODES).glob(f"[!.]*{shelf.SUFFIX}"))
        if not paths:
            raise FileNotFoundError(
                f"there is no store at {folder}; make one with `python -m mfgym.data import`"
            )
        self.folder, self.episodes = folder, [Episode.open(path) for path in paths]

    def split(self) -> tuple[list[Part], list[Part]]:
        """Training and validation, by recording. A lone recording gives up a slice."""
        episodes = [episode for episode in self.episodes if episode.about.usable]
        if any(e.about.held_out for e in episodes) and not all(e.about.held_out for e in episodes):
            held = {e.about.group for e in episodes if e.about.held_out}
        else:
            groups = sorted({e.about.group for e in episodes}, key=_lot)
            if len(groups) < 2:
                parts = list(map(_sliced, episodes))
                return [rest for rest, _ in parts], [held for _, held in parts]
            held = {groups[0], *(g for g in groups[:-1] if _lot(g) < _VALIDATION_SHARE)}
        training = [Part(e) for e in episodes if e.about.group not in held]
        return training, [Part(e) for e in episodes if e.about.group in held]

    def lacking(self, stage: str, shard: tuple[int, int] = (0, 1)) -> list[Episode]:
        """The episodes of shard i of n that have no file yet in `stage`."""
        index, count = shard
        return [e for e in self.episodes[index::count] if not e.stage(stage).exists()]


def share_out(parts: list[Part], count: int, rng: np.random.Generator) -> list[tuple[Part, int]]:
    """The parts that `count` random frames fall in, each with its number of them."""
    weights = np.array([part.frames for part in parts])
    shares = rng.multinomial(count, weights / weights.sum())
    return [(part, share) for part, share in zip(parts, shares.tolist(), strict=True) if share]


def run_stage(
    title: str, episodes: list[Episode], work: Callable[[Episode], None], pool: Executor
) -> None:
    for _ in track(pool.map(work, episodes), title, len(episodes), disable=not episodes):
        pass


def episode_path(store: Path, stem: str, identity: bytes) -> Path:
    """Equal content gets an equal name, so nothing is stored twice."""
    digest = hashlib.sha256(identity).hexdigest()[:12]
    return store / EPISODES / f"{stem[:60]}-{digest}{shelf.SUFFIX}"


def _slice_of(log: Log) -> np.ndarray:
    return (log.usable.cumsum() - 1) * _SLICES // max(log.usable.sum(), 1)


def _sliced(episode: Episode) -> tuple[Part, Part]:
    """Holds out the slice in which the camera moves most often: a still one tests little."""
    log, _ = episode.log()
    moved = np.diff(log.poses, axis=0, prepend=log.poses[:1]).any(1)
    held = int(np.bincount(_slice_of(log)[log.usable], moved[log.usable]).argmax())
    return Part(episode, tuple(i for i in range(_SLICES) if i != held)), Part(episode, (held,))


def _lot(group: str) -> float:
    """From 0 to 1, and the same whatever else the store holds."""
    digest = hashlib.sha256(group.encode(errors="surrogateescape")).digest()
    return int.from_bytes(digest[:8], "big") / 2**64
