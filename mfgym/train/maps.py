"""What the land networks learn from: maps surveyed from views, and examples cut from them."""

import math
from typing import NamedTuple

import numpy as np

from mfgym.geometry.view import LEAVES, TRUNK, stack, take
from mfgym.land import columns as c
from mfgym.land import survey
from mfgym.land.network import COLOURS, RISE, WET_COLOURS, home_of, nearest_colours
from mfgym.land.survey import HIGH, HOME, LAYERS, LOW, NO_FACTS, UNSEEN, WET, crop
from mfgym.voxel.world import World

_SIDE, _VIEWS, _SIZE = 96, 260, (40, 64)
_GLIMPSES = (1, 1, 1, 1, 6)  # numbers of views that an episode might start from
_ORDERS = c.phases(_SIDE + 32)


class Sight(NamedTuple):
    """Part of a survey."""

    facts: np.ndarray
    colours: np.ndarray
    level: int  # of the ground that it was seen from


class Map(NamedTuple):
    whole: Sight
    foliage: np.ndarray  # int8 (x, z, CROWN): 1 for leaves, 0 for air, -1 for unseen
    glimpses: list[Sight]
    reach: float


class Examples(NamedTuple):
    home: np.ndarray
    relief: np.ndarray
    rise: np.ndarray
    cap: np.ndarray
    cover: np.ndarray
    foliage: np.ndarray
    colour: np.ndarray


def survey_world(rng: np.random.Generator) -> Map:
    """A map from views of a new world: a third from the ground, the rest from just above it."""
    world = World.draw(rng)
    level, views = int(world.spawn().y), []
    places = rng.uniform(-_SIDE / 2 - 4, _SIDE / 2 + 4, (_VIEWS, 2))
    for n in np.lexsort((places[:, 1] > 0, places[:, 0] > 0)):  # so that the world loads seldom
        x, z = places[n]
        y = world.ground(x, z)
        lift, pitch = (0, rng.normal(0, 6)) if n % 3 == 0 else rng.uniform((3, 10), (12, 55))
        if not world.solid(math.floor(x), math.floor(y + lift + 1.62), math.floor(z)):
            views.append(world.view(np.array([x, y + lift, z, pitch, rng.uniform(0, 360)]), *_SIZE))
    stacked = stack(views)

    def sight(found: survey.Survey, y: float) -> tuple[Sight, np.ndarray]:
        start = -_SIDE // 2 - found.corner[[0, 2]]
        cells = crop(found.cells, start, _SIDE, UNSEEN)
        colours = crop(found.colours, start, _SIDE, np.nan).astype(np.float16)
        return Sight(survey.facts(cells), colours, int(y) - level + HOME), cells

    found = survey.survey(stacked, level)
    whole, cells = sight(found, level)
    # With so many views, a trunk's lowest block that any saw is its foot.
    high = whole.facts[..., HIGH].clip(max=LAYERS - 1)
    rooted = np.take_along_axis(cells, high[..., None], 2)[..., 0] == TRUNK
    whole.facts[rooted, LOW] = high[rooted]
    above = np.take_along_axis(cells, (high[..., None] + np.arange(c.CROWN)).clip(max=63), 2)
    foliage = np.where(above == UNSEEN, -1, above == LEAVES).astype(np.int8)

    standing = np.flatnonzero(stacked.pose[:, 1] % 1 == 0)
    standing = standing[np.argsort(np.abs(stacked.pose[standing][:, [0, 2]]).max(1))][:40]
    glimpses = []
    for count in _GLIMPSES:
        some = take(stacked, rng.choice(standing, count))
        glimpse = survey.survey(some, level)
        survey.stand(glimpse, some.pose[-1])
        glimpses.append(sight(glimpse, some.pose[0, 1])[0])
    return Map(whole, foliage, glimpses, found.reach)


def fit_palette(maps: list[Map], rng: np.random.Generator) -> np.ndarray:
    """k-means of the ground's colours, then of the water's."""
    colours = np.concatenate([m.whole.colours[::4, ::4].reshape(-1, 3) for m in maps]).astype("f4")
    wet = np.concatenate([m.whole.facts[::4, ::4, WET].ravel() for m in maps]) > 0
    seen, palette = ~np.isnan(colours[:, 0]), []
    for kind, count in ((False, COLOURS - WET_COLOURS), (True, WET_COLOURS)):
        own = colours[seen & (wet == kind)]
        own = rng.choice(own if len(own) else colours[seen], 20_000)
        centres = own[:1]
        for _ in range(count - 1):  # k-means++
            gaps = np.square(own[:, None] - centres).sum(-1).min(1).astype(float) + 1e-9
            centres = np.vstack([centres, rng.choice(own, p=gaps / gaps.sum())])
        for _ in range(8):
            members = np.square(own[:, None] - centres).sum(-1).argmin(1) == np.c_[:count]
            centres = (members @ own + centres) / (members.sum(1, keepdims=True) + 1)
        palette.append(centres)
    return np.vstack(palette).round().astype(np.float32)


class Lesson:
    """A map with its colours matched to a palette."""

    def __init__(self, source: Map, palette: np.ndarray) -> None:
        def columns(sight: Sight) -> np.ndarray:
            entries = nearest_colours(palette, sight.colours, sight.facts[..., WET])
            return c.settled(sight.facts, entries)

        self._palette, self._foliage, self._columns = palette, source.foliage, columns(source.whole)
        self._sea = c.sea_level(self._columns)
        self._glimpses = []
        for glimpse in source.glimpses:
            seen = columns(glimpse)
            home, known = home_of(seen[..., c.COLOUR]), seen[..., [c.GROUND, c.COLOUR]] >= 0
            self._glimpses.append((glimpse.facts, known, home, glimpse.level))

    def examples(self, rng: np.random.Generator, count: int) -> Examples:
        """Columns as a dream meets them: around its first views, or at the edge of its land."""
        facts, known, home, level = self._glimpses[rng.integers(len(self._glimpses))]
        turns, flip = rng.integers(4), rng.choice([1, -1])
        columns, foliage, facts, known = (
            np.rot90(array[::flip], turns).copy()
            for array in (self._columns, self._foliage, facts, known)
        )
        mapped = columns[..., c.GROUND] >= 0
        x, z = rng.integers(4, size=2) * c.PLOT
        order, cover_order = (o[x : x + _SIDE, z : z + _SIDE].copy() for o in _ORDERS)
        old, new, remembers_sea = known[..., 0], mapped, False
        if rng.random() < 0.7:
            angle, turn = rng.uniform(0, 2 * np.pi), rng.normal(0, 0.6)
            before = _SIDE / 2 - rng.uniform(45, 75) * np.array([np.cos(angle), np.sin(angle)])
            after = before + 9 * np.array([np.cos(angle + turn), np.sin(angle + turn)])
            old, new = (c.plots_within(_SIDE, centre, 59) for centre in (before, after))
            facts[:], known[:], remembers_sea = NO_FACTS, False, rng.random() < 0.6
        when = np.where(mapped & old, c.KNOWN, np.where(mapped & new, order, c.NEVER))
        places = np.argwhere((when != c.KNOWN) & (when != c.NEVER))
        if not len(places):
            return self.examples(rng, count)

        # Heights are relative to where the episode began.
        shift = HOME - level
        columns[..., c.GROUND] += shift * mapped
        for field in (LOW, HIGH, survey.AIR, survey.TRUNK_TOP):
            facts[..., field] += shift * (facts[..., field] != NO_FACTS[field])
        sea = self._sea and self._sea + shift
        sea_found = when[columns[..., c.CAP] == c.WATERY].min(initial=c.NEVER)
        # Early phases have few columns, and settle the most.
        phase = when[*places.T]
        share = np.bincount(phase)[phase] ** -0.4
        places = rng.choice(places, count, p=share / share.sum())
        seas = sea * (remembers_sea | (when[*places.T] > sea_found))
        relief, bases = c.relief_inputs(columns, facts, when, places, seas)
        own = columns[*places.T]

        covered = rng.integers(3, _SIDE - 3, (count, 2))
        coloured = np.where(old & (known[..., 1] | ~known.any()), c.KNOWN, cover_order)
        cover = c.cover_inputs(columns, self._palette, coloured, covered, cover_order, sea)
        whole = mapped[*covered.T]
        return Examples(
            np.tile(home, (count, 1)),
            relief,
            (own[:, c.GROUND] - bases).clip(-RISE, RISE) + RISE,
            own[:, c.CAP].astype(np.int64),
            cover,
            np.where(whole[:, None], foliage[*covered.T], -1).astype(np.float32),
            np.where(whole, columns[*covered.T, c.COLOUR], -1).astype(np.int64),
        )
