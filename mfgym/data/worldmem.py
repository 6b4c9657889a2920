"""WorldMem's MineDojo logs: an .npz of `actions` (rows, 8) and `poses` (rows, 5)."""

from pathlib import Path

import numpy as np

from mfgym.data.arrays import read_npz
from mfgym.data.log import MAX_LOG_BYTES, Log, check_rows, check_size, make_log
from mfgym.geometry.controls import ACTION_SIZE, MINEDOJO_SIZES, from_minedojo


def read_worldmem(path: Path) -> Log:
    """There action i produced frame i, so each moves up a row."""
    check_size(path)
    try:
        arrays = read_npz(path, ("actions", "poses"), MAX_LOG_BYTES)
        choices = _table(arrays, "actions", len(MINEDOJO_SIZES))
        poses = _table(arrays, "poses", 5) if "poses" in arrays else None
        if not ((choices >= 0) & (choices < MINEDOJO_SIZES) & (choices == choices.round())).all():
            raise ValueError(f"its actions are not all in MineDojo's space {MINEDOJO_SIZES}")
    except ValueError as error:
        raise ValueError(f"{path} is not a MineDojo log: {error}") from error
    check_rows(path, len(choices))
    actions = np.vstack([from_minedojo(choices[1:]), np.zeros(ACTION_SIZE)])
    usable = np.arange(len(actions)) > 0  # the reset frame's height is unreliable
    if poses is not None and len(poses) != len(actions):
        if len(poses) != len(actions) - 1:
            raise ValueError(f"{path} has {len(actions)} actions but {len(poses)} poses")
        poses = np.vstack([poses[:1], poses])  # WorldMem's loader takes row 0 to be absent
    return make_log(actions, poses, usable, [])


def _table(arrays: dict[str, np.ndarray], name: str, columns: int) -> np.ndarray:
    if name not in arrays:
        raise ValueError(f"it has no array named {name}")
    array = arrays[name]
    if array.shape[1:] != (columns,) or array.dtype.kind not in "iuf" or not len(array):
        raise ValueError(f"{name} needs {columns} numbers a row, not {array.dtype} {array.shape}")
    return array.astype(np.float64)
