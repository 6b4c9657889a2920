"""Logs of VPT's contractor recordings and of BASALT: one JSON object for each frame."""

import json
import os
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mfgym.data.log import Log, check_rows, check_size, listed, make_log
from mfgym.geometry import controls as c

_KEYS = {
    f"key.keyboard.{key}": control
    for key, control in {
        "w": c.FORWARD, "s": c.BACK, "a": c.LEFT, "d": c.RIGHT, "space": c.JUMP,
        "left.shift": c.SNEAK, "left.control": c.SPRINT, "e": c.INVENTORY, "q": c.DROP,
        "f": c.SWAP_HANDS, "escape": c.ESCAPE, **{str(n + 1): c.HOTBAR + n for n in range(9)},
    }.items()
}  # fmt: skip
_BUTTONS = {0: c.ATTACK, 1: c.USE, 2: c.PICK_ITEM}
_POSE = ("xpos", "ypos", "zpos", "pitch", "yaw")
_DEGREES_A_PIXEL = 0.15
_REMARKS = ("#", "//", "```")
_MOST_PIXELS = 1e6
_MOST_UNREAD = 100  # lines at the start; a file with more is something else
_MALFORMED = (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError)


class _Row(NamedTuple):
    action: np.ndarray
    pose: np.ndarray  # NaN where absent
    gui: bool = False
    slot: int = -1
    clicked: int = 0  # if attack was newly pressed, the number of buttons that were
    whole: bool = False  # whether the mouse and the keyboard were both logged


_UNREAD = _Row(np.zeros(c.ACTION_SIZE), np.full(len(_POSE), np.nan))


def read_vpt_actions(path: str | os.PathLike[str]) -> np.ndarray:
    """float32 (rows, 25), in which row i leads from frame i to frame i + 1. Damage is warned of."""
    log = read_vpt(Path(path).expanduser())
    for note in log.notes:
        warnings.warn(f"{path}: {note}", stacklevel=2)
    return log.actions


def read_vpt(path: Path) -> Log:
    """A damaged line keeps its row, with no action, so that later rows still match their frames."""
    rows, lines = _read_rows(path)
    notes = []
    if rows[-1] is _UNREAD:
        notes.append(f"the last line, {lines[-1]}, is cut off or damaged")
        rows, lines = rows[:-1], lines[:-1]
    actions, poses, gui, slots, clicked, whole = map(np.array, zip(*rows, strict=True))
    unread = np.array([row is _UNREAD for row in rows])
    for damaged, what in ((unread, "cannot read"), (~whole & ~unread, "null mouse or keyboard in")):
        if damaged.any():
            notes.append(f"{what} {listed('line', lines[damaged])}")

    if clicked[0] == 1:  # the click that began the recording is logged as held until the next
        actions[: np.append(clicked[1:] > 0, True).argmax() + 1, c.ATTACK] = 0
    # The wheel presses no key, and the slot that it chose shows a row later.
    changes = np.flatnonzero((slots[1:] != slots[:-1]) & (np.minimum(slots[1:], slots[:-1]) >= 0))
    actions[changes, c.HOTBAR + slots[changes + 1]] = 1
    actions[gui, c.PITCH : c.YAW + 1] = 0  # there the mouse moves a cursor

    # A screen can outlast its flag by a frame, and frame 0 may be a loading screen.
    usable = ~gui & ~unread & np.append(False, (whole & ~gui)[:-1])
    return make_log(actions, None if np.isnan(poses).any(1).all() else poses, usable, notes)


def _read_rows(path: Path) -> tuple[list[_Row], np.ndarray]:
    """The rows, and the number of the line that each is on."""
    check_size(path)
    rows, numbers, any_read = [], [], False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, 1):
            if line.isspace() or line.startswith(_REMARKS):
                continue
            try:
                rows.append(_parse(json.loads(line)))
                any_read = True
            except _MALFORMED:
                rows.append(_UNREAD)
            numbers.append(number)
            check_rows(path, len(rows))
            if len(rows) > _MOST_UNREAD and not any_read:
                break
    if not any_read:
        raise ValueError(
            f"{path} is not a VPT log: UTF-8 lines of JSON, each with a mouse and a keyboard"
        )
    return rows, np.array(numbers)


def _parse(fields: dict[str, Any]) -> _Row:
    mouse, keyboard, action = fields["mouse"], fields["keyboard"], np.zeros(c.ACTION_SIZE)
    if keyboard:
        action[[_KEYS[key] for key in keyboard["keys"] if key in _KEYS]] = 1
    if mouse:
        action[[_BUTTONS[n] for n in map(int, mouse["buttons"]) if n in _BUTTONS]] = 1
        dy, dx = float(mouse["dy"]), float(mouse["dx"])
        if not abs(dy) + abs(dx) < _MOST_PIXELS:
            raise ValueError("not a mouse movement")
        action[c.PITCH], action[c.YAW] = _DEGREES_A_PIXEL * dy, _DEGREES_A_PIXEL * dx
    pressed = [*map(int, (mouse or {}).get("newButtons") or ())]
    slot = -1 if fields.get("hotbar") is None else int(fields["hotbar"])
    return _Row(
        action,
        np.array([float("nan" if fields.get(name) is None else fields[name]) for name in _POSE]),
        bool(fields.get("isGuiOpen")),
        slot if slot in range(9) else -1,
        len(pressed) * (0 in pressed),
        bool(mouse and keyboard),
    )
