"""Checking our physics against a recording of the game."""

import numpy as np

from mfgym.data.log import Log, stretches
from mfgym.geometry.body import Body, Momentum, move
from mfgym.geometry.controls import FORWARD, RIGHT

TICKS = 20
_HIGHEST_JUMP = 1.26


def position_errors(log: Log, momentum: bool, every: int = 1) -> np.ndarray:
    """Replays, from rest, every TICKS that the player spent on one level and tried to move in.

    A row for each: the blocks between where we and the game ended, and how far the game went.
    Walls are not in a log, so replays go through them.
    """
    rows = []
    for stretch in stretches(log.usable):
        for start in stretch[:-TICKS:every]:
            poses, actions = (
                log.poses[start : start + TICKS + 1],
                log.actions[start : start + TICKS],
            )
            if _is_level(poses[:, 1]) and actions[:, FORWARD : RIGHT + 1].any():
                ends = _replay(poses[0], actions, momentum), poses[0]
                rows.append([np.hypot(*(end - poses[-1])[[0, 2]]) for end in ends])
    return np.reshape(rows, (-1, 2))


def is_game(logs: list[Log]) -> bool:
    """Whether these move as the game does, and not as the voxel world does. In doubt, they do."""
    with_momentum, without = (
        sum(position_errors(log, momentum, TICKS)[:, 0].sum() for log in logs if log.posed)
        for momentum in (True, False)
    )
    return bool(with_momentum <= without)


def _is_level(heights: np.ndarray) -> bool:
    """Whether it starts on a block, and leaves that height only to jump."""
    above = heights - heights[0]
    rested = above[1:][np.diff(above) == 0]
    return not (heights[0] % 1 or rested.any() or above.min() < 0 or above.max() > _HIGHEST_JUMP)


def _replay(start: np.ndarray, actions: np.ndarray, momentum: bool) -> np.ndarray:
    body = Body.standing(start)._replace(momentum=Momentum() if momentum else None)
    for action in actions:
        body = move(body, action, lambda x, y, z: y < start[1])
    return body.pose
