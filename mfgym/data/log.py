"""What every reader makes of its format: one action vector, one timing rule, one kind of pose."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from mfgym.geometry.body import Body, Momentum, move
from mfgym.geometry.camera import wrap_degrees
from mfgym.geometry.controls import TICKS_A_SECOND

MAX_FRAMES = 2 * 3600 * TICKS_A_SECOND
"""In one recording: two hours."""
MAX_LOG_BYTES = 2**30
_WORLD_EDGE = 3e7
_TELEPORT = 4.0  # blocks in a tick; more than a fall
_LEVEL = 64


class Log(NamedTuple):
    """Row i belongs to frame i, and its action leads to frame i + 1."""

    actions: np.ndarray  # float32 (rows, 25); see `controls`
    poses: np.ndarray  # float64 (rows, 5); see `camera`
    usable: np.ndarray  # bool (rows,): the frame shows the world, and follows from the one before
    posed: bool  # whether the poses were recorded, or else reckoned from the actions
    notes: tuple[str, ...] = ()  # damage that was worked around

    def first(self, rows: int) -> Log:
        return Log(self.actions[:rows], self.poses[:rows], self.usable[:rows], *self[3:])


def make_log(
    actions: np.ndarray, poses: np.ndarray | None, usable: np.ndarray, notes: list[str]
) -> Log:
    """Frames with no sane pose, or that follow a teleport, are left out."""
    if poses is None:
        return Log(actions.astype(np.float32), _reckoned(actions), usable, False, tuple(notes))
    sane = (np.abs(poses) < _WORLD_EDGE).all(1) & (np.abs(poses[:, 3]) <= 90.001)
    if (bad := np.flatnonzero(usable & ~sane)).size:
        notes = [*notes, f"no valid pose in {listed('row', bad + 1)}"]
    poses = np.where(sane[:, None], poses, 0).astype(np.float64)
    poses[:, 4] = wrap_degrees(poses[:, 4])
    leaps = np.linalg.norm(np.diff(poses[:, :3], axis=0, prepend=poses[:1, :3]), axis=1)
    usable = usable & sane & (leaps < _TELEPORT)
    return Log(actions.astype(np.float32), poses, usable, True, tuple(notes))


def stretches(usable: np.ndarray, least: int = 1) -> list[range]:
    """The runs of at least `least` usable frames."""
    edges = np.flatnonzero(np.diff(usable, prepend=False, append=False)).reshape(-1, 2)
    return [range(start, stop) for start, stop in edges.tolist() if stop - start >= least]


def check_size(path: Path) -> None:
    if not (size := path.stat().st_size):
        raise ValueError(f"{path} is empty")
    if size > MAX_LOG_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_LOG_BYTES // 2**30} GiB")


def check_rows(path: Path, rows: int) -> None:
    if not 0 < rows <= MAX_FRAMES:
        amount = "too many" if rows else "no"
        raise ValueError(f"{path} has {amount} rows; a recording may have 1 to {MAX_FRAMES:,}")


def listed(noun: str, numbers: np.ndarray) -> str:
    more = f" and {len(numbers) - 3} more" if len(numbers) > 3 else ""
    return f"{noun}{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:3]))}{more}"


def _reckoned(actions: np.ndarray) -> np.ndarray:
    """Where the actions lead on level ground, from looking at the horizon."""
    body = Body.standing(np.array([0.5, _LEVEL, 0.5, 0, 0]))._replace(momentum=Momentum())
    poses = []
    for action in actions:
        poses.append(body.pose)
        body = move(body, action, lambda x, y, z: y < _LEVEL)
    return np.array(poses)
