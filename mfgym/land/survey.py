"""What views prove about the land: which cells hold what, and what follows for each column."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from mfgym.geometry.body import footprint
from mfgym.geometry.camera import turned
from mfgym.geometry.trace import trace
from mfgym.geometry.view import LEAVES, SKY, SOLID, SURFACES, TRUNK, WATER, View
from mfgym.land.tint import cameras, column_colours

UNSEEN = SURFACES  # a cell is this, or a surface; SKY is air
LAYERS, HOME = 64, 28  # cells in a column, and the one that the first view's feet are in
FARTHEST = 48.0
_CLEARING = 3  # blocks
# Fields of a column's facts: the least and most that its ground's height can be, its lowest air,
# the top of its trunk (0 for none), and whether it shows water or leaves.
LOW, HIGH, AIR, TRUNK_TOP, WET, LEAFY = range(6)
NO_FACTS = np.array([0, LAYERS, LAYERS, 0, 0, 0], np.int16)


class Survey(NamedTuple):
    corner: np.ndarray  # the world's (x, y, z) of cell (0, 0, 0)
    cells: np.ndarray  # uint8 (x, z, y)
    colours: np.ndarray  # float32 (x, z, 3) of the ground; NaN where not seen clearly
    reach: float  # the distance of the farthest thing seen


def survey(views: View, level: int) -> Survey:
    """Fuse stacked views, with the world's height `level` at HOME."""
    eyes, turns, rays = cameras(views)
    corner = np.floor(eyes.min(0) - FARTHEST - 2).astype(int)
    corner[1] = level - HOME
    size = np.ceil(eyes.max(0) + FARTHEST + 2).astype(int)[[0, 2]] - corner[[0, 2]]
    cells = np.full((*size, LAYERS), UNSEEN, np.uint8)
    distance = views.depth * np.linalg.norm(rays, axis=-1).astype(np.float32)
    reach = min(float(distance.max(initial=0, where=views.surface != SKY)), FARTHEST)
    _fuse(distance, views.surface, eyes - corner, turns, rays, reach, cells)
    return Survey(corner, cells, column_colours(views, corner[[0, 2]], size), reach)


def stand(found: Survey, pose: np.ndarray) -> None:
    """Add what a body at `pose` proves: it is inside no block, and if at rest it is on one."""
    x, y, z = pose[:3] - found.corner
    feet = min(max(math.ceil(y), 1), LAYERS - 2)
    columns = [found.cells[place] for place in footprint(x, z)]
    for column in columns:
        body = column[feet : feet + 2]
        body[body != WATER] = SKY
    if y == feet and not any(SKY < column[feet - 1] < UNSEEN for column in columns):
        found.cells[math.floor(x), math.floor(z), feet - 1] = SOLID


def clear(facts: np.ndarray, place: np.ndarray) -> None:
    """Forbid invented trunks round the start, where an agent could find one just by turning."""
    x, _, z = place.astype(int) - _CLEARING
    near = facts[x : x + 2 * _CLEARING + 1, z : z + 2 * _CLEARING + 1]
    near[near[..., TRUNK_TOP] == 0, AIR] = 0


def crop(array: np.ndarray, start: np.ndarray, size: int, fill: np.ndarray | float) -> np.ndarray:
    """The square of a map (x, z, ...) from `start`, with `fill` wherever it overhangs."""
    square = np.full((size, size, *array.shape[2:]), fill, array.dtype)
    (a, b), (c, d) = np.clip([start, start + size], 0, array.shape[:2])
    if a < c and b < d:
        square[a - start[0] : c - start[0], b - start[1] : d - start[1]] = array[a:c, b:d]
    return square


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _fuse(
    distance: np.ndarray,
    surface: np.ndarray,
    eyes: np.ndarray,
    turns: np.ndarray,
    rays: np.ndarray,
    reach: float,
    cells: np.ndarray,
) -> None:
    """Carve along every ray, then mark where each ended, so that no ray erases another's block."""
    for marking in (False, True):
        for n, r, c in np.ndindex(surface.shape):
            eye = eyes[n, 0], eyes[n, 1], eyes[n, 2]
            ray = turned(turns[n], rays[r, c, 0], rays[r, c, 1], 1.0)
            if not marking:
                trace(cells, LAYERS, eye, ray, min(float(distance[n, r, c]), reach) - 1e-2, True)
            elif surface[n, r, c] != SKY and distance[n, r, c] <= reach:
                t = (distance[n, r, c] + 2e-4) / math.sqrt(ray[0] ** 2 + ray[1] ** 2 + ray[2] ** 2)
                x, y, z = eye[0] + t * ray[0], eye[1] + t * ray[1], eye[2] + t * ray[2]
                # A ray that grazes an edge may have crossed its block and come out again.
                edges = 0
                for at in (x, y, z):
                    edges += abs(at - round(at)) < 1e-3
                if 0 <= y < LAYERS and edges < 2:
                    cells[int(x), int(z), int(y)] = surface[n, r, c]


@njit(cache=True, nogil=True)
def facts(cells: np.ndarray) -> np.ndarray:
    """int16 (x, z, fields). Ground is the highest solid or water cell, so caves count as filled."""
    found = np.empty((*cells.shape[:2], len(NO_FACTS)), np.int16)
    for i, k in np.ndindex(cells.shape[:2]):
        own = found[i, k]
        own[:] = NO_FACTS
        for y in range(LAYERS - 1, -1, -1):
            cell = cells[i, k, y]
            if cell in (SOLID, WATER):
                own[LOW], own[WET] = y + 1, cell == WATER
                break
            if cell != UNSEEN:
                own[HIGH] = y
            if cell == SKY:
                own[AIR] = y
            elif cell == LEAVES:
                own[LEAFY] = 1
            elif cell == TRUNK:
                own[TRUNK_TOP] = max(own[TRUNK_TOP], y + 1)
    return found
