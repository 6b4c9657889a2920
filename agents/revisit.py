"""Walk laps of a square, and score how the world looks the second time round.

    python agents/revisit.py --memory temporal --video forgetful.mp4

It uses only `gym.make`, `step` and `info["pose"]`, so it runs in either env.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Literal, NamedTuple

import gymnasium as gym
import numpy as np
from PIL import Image, ImageDraw

from mfgym.command import run_command
from mfgym.data.video import write_video
from mfgym.psnr import psnr

FORWARD, TURN_RIGHT = 1, 6
STRIDE = 0.216  # blocks in one step
CAP = 58.9  # dB; the error of rounding to 8 bits


@dataclass(frozen=True)
class Settings:
    """Walk laps of a square, print a revisit score, and write a side-by-side video."""

    env: Literal["MemoryForcingMinecraft-v0", "VoxelMinecraft-v0"] = "MemoryForcingMinecraft-v0"
    seed: int = 0
    biome: str | None = None
    side: int = 16
    """Steps along one side of the square."""
    laps: int = 2
    model: str | None = None
    """For the dream, as are --memory and --cache. By default the env's own."""
    memory: str | None = None
    cache: str | None = None
    video: Path | None = None
    """By default the first free name of revisit-1.mp4, revisit-2.mp4 and so on."""


class Visit(NamedTuple):
    frame: np.ndarray
    pose: np.ndarray


def laps(env: gym.Env, settings: Settings) -> Iterator[list[Visit]]:
    """Each side ends level with its corner, so a lap that met an obstacle still closes."""
    frame, info = env.reset(seed=settings.seed, options={"biome": settings.biome})
    yaws = np.radians(info["pose"][4] + 90 * np.arange(4))
    headings = np.stack([-np.sin(yaws), np.cos(yaws)], 1)
    corners = info["pose"][[0, 2]] + settings.side * STRIDE * headings.cumsum(0)
    visits = [Visit(frame, info["pose"])]

    def act(action: int) -> None:
        frame, *_, info = env.step(action)
        visits.append(Visit(frame, info["pose"]))

    for _ in range(settings.laps):
        for heading, corner in zip(headings, corners, strict=True):
            for _ in range(2 * settings.side):
                if (corner - visits[-1].pose[[0, 2]]) @ heading < STRIDE / 2:
                    break
                act(FORWARD)
            for _ in range(6):
                act(TURN_RIGHT)
        yield visits.copy()
        visits[:] = visits[-1:]


def first_visit(lap: list[Visit], pose: np.ndarray) -> Visit | None:
    """The visit that faced the same way from the nearest place, if that is within a stride."""
    poses = np.stack([visit.pose for visit in lap])
    away = np.linalg.norm(poses[:, :3] - pose[:3], axis=1).round(6)
    away[np.cos(np.radians(poses[:, 4] - pose[4])) < 0.999] = np.inf
    return lap[away.argmin()] if away.min() < STRIDE else None


def side_by_side(before: np.ndarray, now: np.ndarray) -> np.ndarray:
    scale = max(384 // now.shape[1], 1)
    picture = Image.fromarray(np.hstack([before, now]).repeat(scale, 0).repeat(scale, 1))
    for x, text in (
        (8, "first lap"),
        (picture.width // 2 + 8, f"again: {psnr(before, now):.1f} dB"),
    ):
        ImageDraw.Draw(picture).text(
            (x, 6), text, font_size=16, stroke_width=2, stroke_fill="black"
        )
    return np.asarray(picture)


def main(settings: Settings) -> None:
    if settings.laps < 2 or settings.side < 1 or settings.seed < 0:
        raise ValueError("a revisit needs --laps 2 or more, a positive --side and a seed from 0")
    video = settings.video or next(
        p for n in count(1) if not (p := Path(f"revisit-{n}.mp4")).exists()
    )
    if video.exists() or video.suffix != ".mp4" or not video.parent.is_dir():
        raise ValueError(f"--video must be a new .mp4 file in a folder that exists, not {video}")
    given = {k: v for k in ("model", "memory", "cache") if (v := getattr(settings, k)) is not None}
    if given and settings.env == "VoxelMinecraft-v0":
        raise ValueError(f"the voxel world takes no --{' or --'.join(given)}")

    with gym.make(settings.env, **given) as env:
        first, *later = laps(env, settings)
    visits = [visit for lap in later for visit in lap[1:]]
    pairs = [(seen.frame, v.frame) for v in visits if (seen := first_visit(first, v.pose))]
    if not pairs:
        raise ValueError("obstacles kept the laps from meeting; try another --seed or --side")
    scores = [psnr(*pair) for pair in pairs]
    frozen = np.mean([psnr(first[0].frame, before) for before, _ in pairs])
    print(f"revisit PSNR: mean {np.mean(scores):.1f} dB, worst {min(scores):.1f} (cap {CAP})")
    print(f"over {len(pairs)} of the {len(visits)} frames after the first lap")
    print(f"control, the start against the same frames: {frozen:.1f} dB (a frozen world: {CAP})")
    write_video(video, (side_by_side(*pair) for pair in pairs))
    print(f"video: {video}")


if __name__ == "__main__":
    run_command(Settings, main)
