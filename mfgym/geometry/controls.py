"""The 25-value VPT action vector, which every action space becomes. Buttons are 0 or 1."""

import numpy as np

ACTION_SIZE = 25
INVENTORY, ESCAPE, HOTBAR = 0, 1, 2
FORWARD, BACK, LEFT, RIGHT = 11, 12, 13, 14
PITCH, YAW = 15, 16  # degrees; positive looks down and turns right
JUMP, SNEAK, SPRINT, SWAP_HANDS = 17, 18, 19, 20
ATTACK, USE, PICK_ITEM, DROP = 21, 22, 23, 24
NAMES = (
    "inventory", "escape", *(f"hotbar {slot}" for slot in range(1, 10)), "forward", "back", "left",
    "right", "pitch", "yaw", "jump", "sneak", "sprint", "swap hands", "attack", "use", "pick",
    "drop",
)  # fmt: skip

TICKS_A_SECOND = 20
TURN = 15.0
"""Degrees in one discrete turn or look."""

MINEDOJO_SIZES = (3, 3, 4, 25, 25, 8, 244, 36)
# MineDojo column: the button for each value. Crafting, equipping and destroying press none.
_MINEDOJO_BUTTONS = {
    0: {1: FORWARD, 2: BACK},
    1: {1: LEFT, 2: RIGHT},
    2: {1: JUMP, 2: SNEAK, 3: SPRINT},
    5: {1: USE, 2: DROP, 3: ATTACK, 6: USE},
}


def from_minedojo(choices: np.ndarray) -> np.ndarray:
    """The vectors (..., 25) for MineDojo's actions (..., 8)."""
    vectors = np.zeros((*choices.shape[:-1], ACTION_SIZE), np.float32)
    for column, buttons in _MINEDOJO_BUTTONS.items():
        for value, button in buttons.items():
            vectors[..., button] += choices[..., column] == value
    vectors[..., PITCH : YAW + 1] = TURN * choices[..., 3:5] - 180
    return vectors


def to_minedojo(vector: np.ndarray, interval: float) -> np.ndarray:
    """The nearest MineDojo action, for camera bins of `interval` degrees."""
    choices = np.zeros(len(MINEDOJO_SIZES), np.int64)
    for column, buttons in _MINEDOJO_BUTTONS.items():
        pressed = [value for value, button in buttons.items() if vector[button]]
        opposed = column < 2 and len(pressed) == 2
        choices[column] = pressed[0] if pressed and not opposed else 0
    choices[3:5] = np.round((vector[PITCH : YAW + 1] + 180) / interval)
    return choices
