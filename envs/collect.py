"""Record Memory Forcing's MineDojo datasets (its appendix A.3), for `python -m mfgym.data import`.

Run it again to resume. It runs in MineDojo's own Python 3.9.
"""

from __future__ import annotations

import argparse
import math
import sys
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
from game import Game, check_install

TRAINING = ("plains", "sunflower_plains", "savanna", "desert", "ice_plains")
HELD_OUT = (
    "extreme_hills", "taiga", "stone_beach", "swampland", "river", "beach", "mesa", "frozen_ocean",
    "forest_hills",
)  # fmt: skip

# Columns of MineDojo's action, and their values.
_IDLE = (0, 0, 0, 12, 12, 0, 0, 0)
_FORWARD, _BACK, _LEFT, _RIGHT = (0, 1), (0, 2), (1, 1), (1, 2)
_UP, _DOWN, _TURN_LEFT, _TURN_RIGHT = (3, 11), (3, 13), (4, 11), (4, 13)
_ALL = {
    _FORWARD: 0.2, _BACK: 0.14, _LEFT: 0.08, _RIGHT: 0.08, _TURN_LEFT: 0.15, _TURN_RIGHT: 0.15,
    _UP: 0.1, _DOWN: 0.1,
}  # fmt: skip
_ONWARD = {_FORWARD: 0.7, _TURN_LEFT: 0.15, _TURN_RIGHT: 0.15}
_REPEAT, _RADIUS, _STEEPEST = 5, 6.0, 45.0
_SETTLING = 100  # idle steps, not recorded, while the player lands and the chunks load


class Dataset(NamedTuple):
    videos: int
    frames: int
    confined_frames: int  # after which it walks onward
    biomes: tuple[str, ...]


DATASETS = {
    "memory": Dataset(150, 1500, 1500, TRAINING),
    "efficiency": Dataset(20, 4000, 4000, TRAINING),
    "generation": Dataset(300, 800, 600, TRAINING),
    "generalization": Dataset(150, 800, 600, HELD_OUT),
}


class Policy:
    """The paper's eight actions within a few blocks of the start, or its three for going onward."""

    def __init__(self, rng: np.random.Generator, start: np.ndarray) -> None:
        self._rng, self._start, self._confined = rng, start, True
        self._plan: list[tuple[int, int]] = []

    def act(self, pose: np.ndarray, confined: bool) -> list[int]:
        if not self._plan or confined != self._confined:
            self._plan, self._confined = self._choose(pose, confined), confined
        column, value = self._plan.pop(0)
        return [value if i == column else idle for i, idle in enumerate(_IDLE)]

    def _choose(self, pose: np.ndarray, confined: bool) -> list[tuple[int, int]]:
        dx, _, dz = self._start[:3] - pose[:3]
        if confined and math.hypot(dx, dz) > _RADIUS:
            turns = round(((math.degrees(math.atan2(-dx, dz)) - pose[4] + 180) % 360 - 180) / 15)
            return [_TURN_RIGHT if turns > 0 else _TURN_LEFT] * abs(turns) + [_FORWARD] * _REPEAT
        odds = _ALL if confined else _ONWARD
        choice = list(odds)[self._rng.choice(len(odds), p=list(odds.values()))]
        if choice not in (_UP, _DOWN):
            return [choice] * _REPEAT
        return [choice if abs(pose[3]) < _STEEPEST else _UP if pose[3] > 0 else _DOWN]


def record(video: Path, seed: int, biome: str, frames: int, confined_frames: int) -> int:
    """Writes WorldMem's layout, in which action i produced frame i. Returns the frames written."""
    import imageio.v3 as iio

    partial_video, partial_log = (video.with_name(f".{video.stem}{s}") for s in (".mp4", ".npz"))
    with closing(Game(seed, biome)) as game, iio.imopen(partial_video, "w", plugin="pyav") as file:
        file.init_video_stream("libx264", fps=20, pixel_format="yuv420p")
        game.reset()
        for _ in range(_SETTLING):
            rgb, pose, done = game.step(_IDLE)
        file.write_frame(rgb)
        policy, actions, poses = Policy(np.random.default_rng(seed), pose), [list(_IDLE)], [pose]
        while len(poses) < frames and not done:
            action = policy.act(pose, len(poses) < confined_frames)
            rgb, pose, done = game.step(action)
            if not done:
                file.write_frame(rgb)
                actions.append(action)
                poses.append(pose)
    np.savez_compressed(partial_log, actions=np.array(actions, np.int32), poses=np.array(poses))
    partial_video.replace(video)
    partial_log.replace(video.with_suffix(".npz"))
    return len(poses)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", choices=DATASETS)
    parser.add_argument("--out", type=Path, default=Path("recordings"))
    parser.add_argument("--videos", type=int, help="by default, as many as the paper has")
    parser.add_argument("--frames", type=int, help="in each; by default, as in the paper")
    parser.add_argument("--first", type=int, default=0, help="number of the first, to share work")
    args = parser.parse_args()
    if min(args.first, args.videos or 0, args.frames or 0) < 0:
        parser.error("--videos, --frames and --first must not be negative")
    dataset, folder = DATASETS[args.dataset], args.out / args.dataset
    frames = args.frames or dataset.frames
    confined = frames * dataset.confined_frames // dataset.frames
    check_install()
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(args.first, args.first + (args.videos or dataset.videos)):
        biome = dataset.biomes[number % len(dataset.biomes)]
        video = folder / f"{number:06}-{biome}.mp4"
        if not video.with_suffix(".npz").exists():
            seed = number * len(DATASETS) + list(DATASETS).index(args.dataset)
            print(f"{video}: {record(video, seed, biome, frames, confined)} frames", flush=True)


if __name__ == "__main__":
    try:
        main()
    except (OSError, ImportError) as error:
        sys.exit(f"error: {error}")
