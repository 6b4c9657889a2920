"""The land as a map of columns, the order they are drawn in, and what each is drawn from."""

from functools import cache

import numpy as np
from numba import njit

from mfgym.land.survey import HIGH, HOME, LAYERS, LEAFY, LOW, TRUNK_TOP, WET

# Fields of a column, each -1 until known: the height of its ground; what caps that (BARE, WATERY,
# or 1 + a trunk's height); its colour in the palette; a bit for each leaf block above the ground.
GROUND, CAP, COLOUR, FOLIAGE = range(4)
BARE, WATERY, CAPS = 0, 1, 12
CROWN = 14  # cells above the ground that can hold leaves
PLOT = 8  # land is drawn in squares of this side
KNOWN, NEVER = -1, 1000  # phases of columns that are already drawn, and not about to be

_NEAR, _POOL, _POOLS, _BESIDE = 4, 4, 9, 3
_FAR = _POOL * _POOLS // 2
_NEAR_SIZE, _FAR_SIZE = (2 * _NEAR + 1) ** 2 * 10, _POOLS**2 * 5
RELIEF_SIZE = _NEAR_SIZE + _FAR_SIZE + 6
COVER_SIZE = (2 * _BESIDE + 1) ** 2 * 19 + 2


@cache
def phases(size: int) -> tuple[np.ndarray, np.ndarray]:
    """When each column of a square gets its relief, and its cover. Those of a phase lie apart.

    Coarse to fine, so hills are settled before their slopes, and errors do not pile up along rows.
    """
    ranks = np.zeros((1, 1), np.int16)
    while len(ranks) < 32:  # a Bayer matrix
        ranks = np.block([[4 * ranks, 4 * ranks + 2], [4 * ranks + 3, 4 * ranks + 1]])
    ranks = ranks[np.ix_(np.arange(size) % 32, np.arange(size) % 32)]
    starts = np.r_[1:16, 16:64:4, 64:256:16, 256:1024:64]
    return np.searchsorted(starts, ranks, "right").astype(np.int16), ranks // 64


def plots_within(size: int, centre: np.ndarray, radius: float) -> np.ndarray:
    """A mask of the plots in a square that come within `radius` of `centre`."""
    middles = np.arange(size) // PLOT * PLOT + PLOT / 2
    x, z = ((np.abs(middles - at) - PLOT / 2).clip(min=0) for at in centre)
    return np.hypot(x[:, None], z) < radius


def settled(facts: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """Columns (x, z, fields) that hold what `facts` leave no doubt of, and palette `colours`."""
    ground = np.where(facts[..., LOW] == facts[..., HIGH], facts[..., LOW], -1)
    trunk = (facts[..., TRUNK_TOP] - ground).clip(0, CAPS - 2)
    cap = np.where(ground < 0, -1, np.where(trunk > 0, 1 + trunk, facts[..., WET]))
    return np.stack([ground, cap, colours, np.full_like(ground, -1)], -1).astype(np.int16)


def sea_level(columns: np.ndarray) -> int:
    """The commonest height of water, or 0 if there is none."""
    return int(np.bincount(columns[columns[..., CAP] == WATERY][:, GROUND], minlength=1).argmax())


@njit(cache=True, nogil=True, fastmath=True)
def relief_inputs(
    columns: np.ndarray, facts: np.ndarray, when: np.ndarray, places: np.ndarray, seas: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each place, what earlier phases and the survey tell of its surroundings, and the height
    that this is relative to."""
    inputs = np.zeros((len(places), RELIEF_SIZE), np.float32)
    bases, size = np.empty(len(places), np.int64), len(columns)
    for n, (x, z) in enumerate(places):
        row, now = inputs[n], when[x, z]
        pools = row[_NEAR_SIZE : _NEAR_SIZE + _FAR_SIZE].reshape(-1, 5)
        total, weights = 1e-9 * HOME, 1e-9
        for i in range(max(x - _FAR, 0), min(x + _FAR, size)):
            for k in range(max(z - _FAR, 0), min(z + _FAR, size)):
                p = (i - x + _FAR) // _POOL * _POOLS + (k - z + _FAR) // _POOL
                if when[i, k] < now:
                    weight = 1 / ((i - x) ** 2 + (k - z) ** 2) ** 2
                    total, weights = total + weight * columns[i, k, GROUND], weights + weight
                    pools[p, 0] += 1
                    pools[p, 1] += columns[i, k, GROUND]
                    pools[p, 2] += columns[i, k, CAP] == WATERY
                    pools[p, 3] += columns[i, k, CAP] > WATERY
                elif facts[i, k, HIGH] < LAYERS:
                    pools[p, 4] = max(pools[p, 4], LAYERS - facts[i, k, HIGH])
        base = bases[n] = min(max(round(total / weights), facts[x, z, LOW]), facts[x, z, HIGH])
        for pool in pools:
            if pool[0]:
                pool[1], pool[2] = (pool[1] / pool[0] - base) / 3, pool[2] / pool[0]
                pool[0] = 0.5 + pool[0] / 32
            if pool[4]:
                pool[4] = min(max(base + 4 - (LAYERS - pool[4]), 0), 8) / 4
        for i in range(max(x - _NEAR, 0), min(x + _NEAR + 1, size)):
            for k in range(max(z - _NEAR, 0), min(z + _NEAR + 1, size)):
                at = 10 * ((i - x + _NEAR) * (2 * _NEAR + 1) + k - z + _NEAR)
                if when[i, k] < now:
                    rise, cap = columns[i, k, GROUND] - base, columns[i, k, CAP]
                    row[at], row[at + 1], row[at + 2] = 1, rise / 2, np.sign(rise)
                    row[at + 3], row[at + 4] = cap == WATERY, 2 * (cap > WATERY)
                else:
                    row[at + 5] = min(max(base + 4 - facts[i, k, HIGH], 0), 8) / 4
                    row[at + 6] = min(max(facts[i, k, LOW] + 4 - base, 0), 8) / 4
                    row[at + 7], row[at + 8] = facts[i, k, TRUNK_TOP] > 0, facts[i, k, WET]
                row[at + 9] = facts[i, k, LEAFY]
        row[-1], row[-2] = (base - HOME) / 4, min(max(total / weights - base, -2), 2)
        if seas[n]:
            above = base - seas[n]
            row[-3], row[-4], row[-5], row[-6] = 1, above / 4, above == 0, above == 1
    return inputs, bases


@njit(cache=True, nogil=True, fastmath=True)
def cover_inputs(
    columns: np.ndarray,
    palette: np.ndarray,
    when: np.ndarray,
    places: np.ndarray,
    phase: np.ndarray,
    sea: int,
) -> np.ndarray:
    """For each place, the ground and trunks beside it, and their colours from earlier phases."""
    inputs, size = np.zeros((len(places), COVER_SIZE), np.float32), len(columns)
    for n, (x, z) in enumerate(places):
        row, base = inputs[n], columns[x, z, GROUND]
        for i in range(max(x - _BESIDE, 0), min(x + _BESIDE + 1, size)):
            for k in range(max(z - _BESIDE, 0), min(z + _BESIDE + 1, size)):
                at = 19 * ((i - x + _BESIDE) * (2 * _BESIDE + 1) + k - z + _BESIDE)
                rise, cap = columns[i, k, GROUND] - base, columns[i, k, CAP]
                if cap >= 0:
                    row[at], row[at + 1] = min(max(rise, -4), 4) / 2, cap == WATERY
                if cap > WATERY:
                    row[at + 2], row[at + 7 + min(max(rise + cap, 0), 11)] = 2, 3
                if when[i, k] < phase[x, z] and columns[i, k, COLOUR] >= 0 and (i != x or k != z):
                    row[at + 3] = 0.5
                    for channel in range(3):
                        row[at + 4 + channel] = palette[columns[i, k, COLOUR], channel] / 128 - 1
        if sea:
            row[-1], row[-2] = base == sea, base > sea
    return inputs


@njit(cache=True, nogil=True)
def surrounded(columns: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Of the mask `among`, the columns that lack cover and have all the relief that it needs."""
    mask = np.zeros(columns.shape[:2], np.bool_)
    for x in range(_BESIDE, len(columns) - _BESIDE):
        for z in range(_BESIDE, len(columns) - _BESIDE):
            if among[x, z] and columns[x, z, FOLIAGE] < 0 <= columns[x, z, GROUND]:
                near = columns[x - _BESIDE : x + _BESIDE + 1, z - _BESIDE : z + _BESIDE + 1, GROUND]
                mask[x, z] = near.min() >= 0
    return mask
