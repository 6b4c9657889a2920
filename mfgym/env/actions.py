"""The three action spaces, and the one place where each becomes the VPT action vector."""

from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from mfgym.geometry import controls as c

ActionSpace = Literal["discrete", "minedojo", "vpt"]

_DISCRETE: tuple[dict[int, float], ...] = (
    {},
    {c.FORWARD: 1},
    {c.BACK: 1},
    {c.LEFT: 1},
    {c.RIGHT: 1},
    {c.YAW: -c.TURN},
    {c.YAW: c.TURN},
    {c.PITCH: -c.TURN},
    {c.PITCH: c.TURN},
)
_VPT_HIGH = np.ones(c.ACTION_SIZE, np.float32)
_VPT_HIGH[[c.PITCH, c.YAW]] = 180
_VPT_LOW = np.where(_VPT_HIGH > 1, -_VPT_HIGH, 0)


def make_space(name: ActionSpace) -> spaces.Space:
    match name:
        case "discrete":
            return spaces.Discrete(len(_DISCRETE))
        case "minedojo":
            return spaces.MultiDiscrete(np.array(c.MINEDOJO_SIZES))
        case "vpt":
            return spaces.Box(_VPT_LOW, _VPT_HIGH)
    raise ValueError(f"unknown actions {name!r}; choose from discrete, minedojo, vpt")


def to_vector(name: ActionSpace, action: Any) -> np.ndarray:
    """The float32 (25,) vector for an action of the named space, or a ValueError."""
    vector = np.zeros(c.ACTION_SIZE, np.float32)
    match name:
        case "discrete":
            index = _checked(name, action, np.array(0), np.array(len(_DISCRETE) - 1), whole=True)
            for control, value in _DISCRETE[int(index)].items():
                vector[control] = value
        case "minedojo":
            sizes = np.array(c.MINEDOJO_SIZES)
            vector = c.from_minedojo(_checked(name, action, 0 * sizes, sizes - 1, whole=True))
        case "vpt":
            values = _checked(name, action, _VPT_LOW, _VPT_HIGH, whole=False)
            vector[:] = np.where(_VPT_HIGH > 1, values, values > 0.5)
    return vector


def _checked(name: str, action: Any, low: np.ndarray, high: np.ndarray, whole: bool) -> np.ndarray:
    try:
        values = np.asarray(action).astype(np.float64, casting="same_kind")
    except (TypeError, ValueError) as error:
        raise ValueError(f"a {name} action must be numeric, not {action!r}") from error
    if values.shape != low.shape:
        raise ValueError(f"a {name} action must have shape {low.shape}, not {values.shape}")
    if not np.isfinite(values).all():
        raise ValueError(f"a {name} action must not hold NaN or infinity: {action!r}")
    if whole and (values % 1).any():
        raise ValueError(f"a {name} action must hold whole numbers, not {action!r}")
    for i in np.flatnonzero((values < low) | (values > high)):
        where = f" at index {i}" if values.ndim else ""
        raise ValueError(
            f"{name} action {values.flat[i]:g}{where} is outside the range "
            f"{low.flat[i]:g} to {high.flat[i]:g}"
        )
    return values
