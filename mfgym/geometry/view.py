"""One picture of a world, true or dreamed, with the geometry behind each pixel."""

from typing import NamedTuple

import numpy as np

SKY, SOLID, WATER, TRUNK, LEAVES = range(5)
SURFACES = 5
SKY_DEPTH = 1e5
"""Depth of sky pixels: far enough that walking never moves them."""


class View(NamedTuple):
    """Views are shared between the memory, the context and the env, so nothing edits one."""

    pose: np.ndarray  # float64 (5,); see `camera`
    rgb: np.ndarray  # uint8 (height, width, 3)
    depth: np.ndarray  # float32 (height, width), in blocks; 0 under the HUD
    surface: np.ndarray  # uint8 (height, width): SKY, SOLID, WATER, TRUNK or LEAVES
    face: np.ndarray  # uint8 (height, width): the world axis that the block face is normal to


def stack[T: tuple](items: list[T]) -> T:
    """Named tuples of arrays as one whose arrays have a new first axis."""
    return type(items[0])(*map(np.stack, zip(*items, strict=True)))


def take[T: tuple](stacked: T, index: int | np.ndarray | tuple) -> T:
    """Index every array of a named tuple."""
    return type(stacked)(*(array[index] for array in stacked))
