"""Oasis's `.one_hot_actions.pt`: one float32 tensor (rows, 25), saved by torch."""

import pickletools
import zipfile
from itertools import islice
from pathlib import Path

import numpy as np

from mfgym.data.arrays import UNREADABLE_ZIP, check_zip
from mfgym.data.log import MAX_LOG_BYTES, Log, check_rows, check_size, make_log
from mfgym.geometry import controls as c

# Oasis does not publish its camera's scale. This mu-law fits the histogram of its samples.
_MU, _MOST_DEGREES = 2.7, 20.0
_MOST_OPCODES = 100


def read_oasis(path: Path) -> Log:
    check_size(path)
    try:
        with zipfile.ZipFile(path) as archive:
            check_zip(archive, MAX_LOG_BYTES)
            values = _tensor(archive)
    except (ValueError, KeyError, *UNREADABLE_ZIP) as error:
        raise ValueError(f"{path} is not a tensor of Oasis actions: {error}") from error
    check_rows(path, len(values))
    if not (np.abs(values) <= 1).all():
        raise ValueError(f"{path} holds NaN, or values beyond ±1")
    actions, camera = (values > 0.5).astype(np.float32), values[:, c.PITCH : c.YAW + 1]
    degrees = np.sign(camera) * _MOST_DEGREES * ((1 + _MU) ** np.abs(camera) - 1) / _MU
    actions[:, c.PITCH : c.YAW + 1] = degrees
    return make_log(actions, None, _outside_inventory(actions), [])


def _tensor(archive: zipfile.ZipFile) -> np.ndarray:
    """The pickle is only listed for the tensor's layout; nothing in it is run or built."""
    folder = archive.namelist()[0].partition("/")[0] if archive.namelist() else ""
    opcodes = pickletools.genops(archive.read(f"{folder}/data.pkl"))
    given = [(code.name, argument) for code, argument, _ in islice(opcodes, _MOST_OPCODES)]
    numbers = [argument for name, argument in given if name.startswith("BININT")]
    if len(numbers) != 6 or ("GLOBAL", "torch FloatStorage") not in given:
        raise ValueError("it must hold one float32 matrix and nothing else")
    _, offset, rows, columns, down, across = map(int, numbers)  # type: ignore[arg-type]
    if columns != c.ACTION_SIZE or min(down, across) < 1:
        raise ValueError(f"its shape is ({rows}, {columns}), not (rows, {c.ACTION_SIZE})")
    storage = archive.read(f"{folder}/data/0")
    return np.ndarray((rows, columns), "<f4", storage, 4 * offset, (4 * down, 4 * across))


def _outside_inventory(actions: np.ndarray) -> np.ndarray:
    """These files do not flag screens. The inventory's keys show one kind; the rest go unseen."""
    keys = actions[:, [c.INVENTORY, c.ESCAPE]] > 0
    pressed = keys & ~np.vstack([np.zeros(2, bool), keys[:-1]])
    usable, opened = np.ones(len(actions), bool), False
    for row, (inventory, escape) in enumerate(pressed.tolist()):
        if opened:
            usable[row : row + 2] = False
        opened = not escape and opened != inventory
    return usable
