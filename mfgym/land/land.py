"""One episode's land: endless, drawn ahead of the body, and never changed once drawn."""

import math
from itertools import product

import numpy as np
from numba import njit

from mfgym.geometry import camera
from mfgym.geometry.camera import turned
from mfgym.geometry.trace import Vector, trace
from mfgym.geometry.view import LEAVES, SKY, SOLID, TRUNK, WATER, View, stack
from mfgym.land import columns as c
from mfgym.land import invent, survey
from mfgym.land.network import COLOURS, WET_COLOURS, LandModel, home_of, nearest_colours
from mfgym.land.survey import LAYERS, UNSEEN, crop

_TILE, _SQUARE = 32, 192  # sides of the stored pieces, and of the part in use
_STRIDE = 10.0  # blocks that the body can go before more land is drawn
_CLEARING = 3  # blocks round the start with no invented trunk, which an agent could turn to find
_ALIKE = 45.0  # colour levels within which palette entries follow one another to the seen colours


class Land:
    """Starts from what `views` show; the last is where the body is. It holds no network."""

    def __init__(self, model: LandModel, views: list[View], seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        self._reach = min(max(float(model.reach), 1.0), survey.FARTHEST)
        found = self._survey = survey.survey(stack(views), math.floor(views[0].pose[1]))
        survey.stand(found, views[-1].pose)
        self._facts = survey.facts(found.cells)
        x, _, z = (views[-1].pose[:3] - found.corner).astype(int) - _CLEARING
        near = self._facts[x : x + 2 * _CLEARING + 1, z : z + 2 * _CLEARING + 1]
        near[near[..., survey.TRUNK_TOP] == 0, survey.AIR] = 0
        self._match_colours(model)
        self._sea = c.sea_level(self._seen)
        self._tiles: dict[tuple[int, int], np.ndarray] = {}
        self._centre = np.full(2, np.inf)
        self.approach(model, views[-1].pose)

    def adopt(self, model: LandModel) -> None:
        """Carry on with another model, whose palette is not the one that the columns index."""
        before = self._palette
        self._match_colours(model)
        entries = nearest_colours(
            self._palette, before, np.arange(COLOURS) >= COLOURS - WET_COLOURS
        )
        for tile in self._tiles.values():
            tile[..., c.COLOUR] = np.append(entries, -1)[tile[..., c.COLOUR]]

    def _match_colours(self, model: LandModel) -> None:
        palette, colours = model.palette.float().cpu().numpy(), self._survey.colours
        entries = nearest_colours(palette, colours, self._facts[..., survey.WET])
        self._seen, self._home = c.settled(self._facts, entries), home_of(entries)
        self._palette: np.ndarray = _adapted(palette, entries, colours)

    def approach(self, model: LandModel, pose: np.ndarray) -> None:
        """Make sure that all the land in sight of a body a step from `pose` is drawn."""
        place = pose[[0, 2]]
        if np.linalg.norm(place - self._centre) < _STRIDE - 1:
            return
        self._centre = place
        first = np.round((place - _SQUARE / 2) / _TILE).astype(int)
        start = first * _TILE - self._survey.corner[[0, 2]]
        columns = crop(self._seen, start, _SQUARE, -1)
        tiles = columns.reshape(_SQUARE // _TILE, _TILE, -1, _TILE, columns.shape[2]).swapaxes(1, 2)
        keys = {
            (i, k): (first[0] + i, first[1] + k) for i, k in product(range(len(tiles)), repeat=2)
        }
        for at, key in keys.items():
            tiles[at] = self._tiles.get(key, tiles[at])

        wanted = c.plots_within(_SQUARE, place - first * _TILE, self._reach + _STRIDE + 5)
        facts = crop(self._facts, start, _SQUARE, survey.NO_FACTS)
        home, rng = self._home, self._rng
        self._sea = invent.draw_relief(model, columns, facts, wanted, home, self._sea, rng)
        invent.draw_cover(model, columns, home, self._sea, rng)
        self._tiles |= {key: tiles[at].copy() for at, key in keys.items()}

        self._corner = np.array([first[0] * _TILE, self._survey.corner[1], first[1] * _TILE])
        self._cells = crop(self._survey.cells, start, _SQUARE, UNSEEN)
        self._peak = _build(columns, self._cells)
        seen = crop(self._survey.colours, start, _SQUARE, np.nan)
        colours = np.where(np.isnan(seen), self._palette[columns[..., c.COLOUR]], seen)
        self._colours = colours.round().clip(0, 255).astype(np.uint8)

    def solid(self, x: int, y: int, z: int) -> bool:
        """Whether a block stops a body. Bodies wade through water, which is one block deep."""
        i, j, k = x - self._corner[0], y - self._corner[1], z - self._corner[2]
        return bool(j < 1 or (j < LAYERS and self._cells[i, k, j] not in (SKY, WATER)))

    def sketch(self, pose: np.ndarray, height: int, width: int) -> View:
        """The blocks from `pose`, each in the flat colour of its column's ground."""
        eye = tuple((camera.eye(pose) - self._corner).round(9))
        rays = camera.rotation(pose), camera.pixel_rays(height, width)
        return View(pose, *_cast(self._cells, self._colours, self._peak, self._reach, eye, *rays))


def _adapted(palette: np.ndarray, entries: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """The palette, moved towards the colours seen, so that unfamiliar ground keeps its look."""
    seen = entries >= 0
    alike = np.exp(-np.square((palette[:, None] - palette) / _ALIKE).sum(-1))[:, entries[seen]]
    return palette + alike @ (colours[seen] - palette[entries[seen]]) / (alike.sum(1)[:, None] + 1)


@njit(cache=True, nogil=True)
def _build(columns: np.ndarray, cells: np.ndarray) -> int:
    """Fill the unseen cells from their columns, and return the height that all blocks are below."""
    peak = 0
    for i, k in np.ndindex(columns.shape[:2]):
        ground, cap = columns[i, k, c.GROUND], columns[i, k, c.CAP]
        foliage = max(columns[i, k, c.FOLIAGE], 0)
        for y in range(LAYERS):
            if cells[i, k, y] == UNSEEN:
                above = y - ground
                if above < 0:
                    cells[i, k, y] = WATER if above == -1 and cap == c.WATERY else SOLID
                elif above < cap - 1:
                    cells[i, k, y] = TRUNK
                else:
                    cells[i, k, y] = LEAVES if above < c.CROWN and foliage >> above & 1 else SKY
            if y >= peak and cells[i, k, y] != SKY:
                peak = y + 1
    return peak


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _cast(
    cells: np.ndarray,
    colours: np.ndarray,
    peak: int,
    reach: float,
    eye: Vector,
    rotation: np.ndarray,
    rays: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    size = rays.shape[:2]
    tint, depths = np.zeros((*size, 3), np.uint8), np.empty(size, np.float32)
    surfaces, faces = np.empty(size, np.uint8), np.empty(size, np.uint8)
    for r, col in np.ndindex(size):
        ray = turned(rotation, rays[r, col, 0], rays[r, col, 1], 1.0)
        surface, faces[r, col], depth = trace(cells, peak, eye, ray, reach)
        surfaces[r, col], depths[r, col] = surface, depth
        if surface != SKY:
            i, k = int(eye[0] + (depth + 1e-3) * ray[0]), int(eye[2] + (depth + 1e-3) * ray[2])
            for channel in range(3):
                tint[r, col, channel] = colours[i, k, channel]
    return tint, depths, surfaces, faces
