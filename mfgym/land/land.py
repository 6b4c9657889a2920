"""One episode's land: endless, drawn ahead of the body, and never changed once drawn."""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np
from numba import njit

from mfgym.geometry import camera
from mfgym.geometry.camera import turned
from mfgym.geometry.trace import Vector, trace
from mfgym.geometry.view import LEAVES, SKY, SOLID, TRUNK, WATER, View, stack
from mfgym.land import columns as c
from mfgym.land import invent, survey
from mfgym.land.network import WET, LandModel, home_of, nearest_colours
from mfgym.land.survey import LAYERS, UNSEEN, crop

_TILE, _SQUARE = 32, 192  # sides of the stored pieces, and of the part in use
_STRIDE = 12.5  # blocks that the body can go from the centre with all that it sees drawn
# Blocks from one centre to the next; and a pace that gets there before a sprinting body needs it.
_AHEAD, _PHASES_A_STEP = 8.0, 3
_ALIKE = 45.0  # colour levels within which palette entries follow one another to the seen colours


class Land:
    """Starts from what `views` show; the last is where the body is. It holds no network."""

    def __init__(self, model: LandModel, views: list[View], seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        self._reach = min(max(float(model.reach), 1.0), survey.FARTHEST)
        found = self._survey = survey.survey(stack(views), math.floor(views[0].pose[1]))
        survey.stand(found, views[-1].pose)
        self._facts = survey.facts(found.cells)
        survey.clear(self._facts, views[-1].pose[:3] - found.corner)
        self._match_colours(model)
        self._sea = c.sea_level(self._seen)
        self._tiles: dict[tuple[int, int], np.ndarray] = {}
        self._centre = np.full(2, np.inf)
        self._draft: invent.Draft | None = None
        self.approach(model, views[-1].pose)

    def adopt(self, model: LandModel) -> None:
        """Carry on with another model, whose palette is not the one that the columns index."""
        before, self._draft = self._palette, None
        self._match_colours(model)
        entries = nearest_colours(self._palette, before, WET)
        for tile in self._tiles.values():
            tile[..., c.COLOUR] = np.append(entries, -1)[tile[..., c.COLOUR]]

    def _match_colours(self, model: LandModel) -> None:
        palette, colours = model.palette.float().cpu().numpy(), self._survey.colours
        entries = nearest_colours(palette, colours, self._facts[..., survey.WET])
        self._seen, self._home = c.settled(self._facts, entries), home_of(entries)
        self._palette: np.ndarray = _adapted(palette, entries, colours)

    def approach(self, model: LandModel, pose: np.ndarray) -> None:
        """Make sure that all the land in sight of a body a step from `pose` is drawn.

        Called at every step, it draws what lies ahead a few phases at a time, so no step is slow.
        """
        place = pose[[0, 2]]
        away = math.dist(place, self._centre)
        if self._draft is None and _AHEAD / 2 + 0.5 < away < _STRIDE - 1:
            self._draft = self._begin(self._centre + _AHEAD / away * (place - self._centre))
        elif self._draft is not None:
            self._draw(model, self._draft, _PHASES_A_STEP)
        while math.dist(place, self._centre) >= _STRIDE - 1:
            self._draw(model, self._draft or self._begin(place), c.NEVER)

    def _begin(self, centre: np.ndarray) -> invent.Draft:
        corner, start = self._square(centre)
        columns = crop(self._seen, start, _SQUARE, -1)
        for key, tile in _tiles_of(columns, corner):
            tile[:] = self._tiles.get(key, tile)
        wanted = c.plots_within(_SQUARE, centre - corner, self._reach + _STRIDE + 5)
        facts = crop(self._facts, start, _SQUARE, survey.NO_FACTS)
        return invent.begin(centre, columns, facts, wanted)

    def _draw(self, model: LandModel, draft: invent.Draft, phases: int) -> None:
        """Draw some phases. If fewer were left, the draft becomes the part in use."""
        left = len(draft.relief + draft.cover)
        for _ in range(min(phases, left)):
            self._sea = invent.draw_phase(model, draft, self._home, self._sea, self._rng)
        if left >= phases:
            return
        columns, (corner, start) = draft.columns, self._square(draft.centre)
        self._tiles |= {key: tile.copy() for key, tile in _tiles_of(columns, corner)}
        self._draft, self._centre = None, draft.centre
        self._corner = np.array([corner[0], self._survey.corner[1], corner[1]])
        self._cells = crop(self._survey.cells, start, _SQUARE, UNSEEN)
        self._peak = _build(columns, self._cells)
        seen = crop(self._survey.colours, start, _SQUARE, np.nan)
        colours = np.where(np.isnan(seen), self._palette[columns[..., c.COLOUR]], seen)
        self._colours = colours.round().clip(0, 255).astype(np.uint8)

    def _square(self, centre: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where the square of whole tiles round `centre` starts, in the world and the survey."""
        corner = np.round((centre - _SQUARE / 2) / _TILE).astype(int) * _TILE
        return corner, corner - self._survey.corner[[0, 2]]

    def solid(self, x: int, y: int, z: int) -> bool:
        """Whether a block stops a body. Bodies wade through water, which is one block deep."""
        i, j, k = x - self._corner[0], y - self._corner[1], z - self._corner[2]
        return bool(j < 1 or (j < LAYERS and self._cells[i, k, j] not in (SKY, WATER)))

    def sketch(self, pose: np.ndarray, height: int, width: int) -> View:
        """The blocks from `pose`, each in the flat colour of its column's ground."""
        eye = tuple((camera.eye(pose) - self._corner).round(9))
        rays = camera.rotation(pose), camera.pixel_rays(height, width)
        return View(pose, *_cast(self._cells, self._colours, self._peak, self._reach, eye, *rays))


def _tiles_of(
    columns: np.ndarray, corner: np.ndarray
) -> Iterator[tuple[tuple[int, int], np.ndarray]]:
    """Each tile of a square that starts at the world's `corner`, with its key."""
    x, z = corner.tolist()
    for i, k in product(range(0, _SQUARE, _TILE), repeat=2):
        yield ((x + i) // _TILE, (z + k) // _TILE), columns[i : i + _TILE, k : k + _TILE]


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
