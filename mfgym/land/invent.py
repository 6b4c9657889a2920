"""Drawing the columns that nobody has seen, a phase at a time."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mfgym.land import columns as c
from mfgym.land.network import RISE, LandModel, suits
from mfgym.land.survey import AIR, HIGH, LAYERS, LOW, TRUNK_TOP, WET

# A choice less likely than this share of the likeliest is never made. Such choices are mostly the
# network's own error, and each would be a pit or a speck that later columns build on.
_UNLIKELY = 0.04


class Draft(NamedTuple):
    """A square of columns, part-way through being drawn."""

    centre: np.ndarray  # the world's (x, z) round which it is drawn
    columns: np.ndarray
    facts: np.ndarray
    when: np.ndarray  # each column's phase of relief
    relief: list[int]  # the phases still to come
    cover: list[int]


def begin(centre: np.ndarray, columns: np.ndarray, facts: np.ndarray, wanted: np.ndarray) -> Draft:
    """To draw, within `facts`, the `wanted` columns that have no ground yet."""
    relief, cover = c.phases(len(columns))
    when = np.where(wanted, relief, c.NEVER)
    when[columns[..., c.GROUND] >= 0] = c.KNOWN
    phases = np.setdiff1d(when, [c.KNOWN, c.NEVER]).tolist()
    return Draft(centre, columns, facts, when, phases, [*range(cover.max() + 1)] if phases else [])


@torch.inference_mode()
def draw_phase(
    model: LandModel, draft: Draft, home: np.ndarray, sea: int, rng: np.random.Generator
) -> int:
    """Draw the next phase. Returns the sea's level, which the first water sets if `sea` is 0."""
    if draft.relief:
        return _draw_relief(model, draft, home, sea, rng)
    _draw_cover(model, draft.columns, draft.cover.pop(0), home, sea, rng)
    return sea


def _draw_relief(
    model: LandModel, draft: Draft, home: np.ndarray, sea: int, rng: np.random.Generator
) -> int:
    _, columns, facts, when, phases, _ = draft
    places = _places(when == phases.pop(0))
    x, z = places.T
    inputs, bases = c.relief_inputs(columns, facts, when, places, np.full(len(places), sea))
    hidden, own = model.relief(inputs, home), facts[x, z]
    heights = bases[:, None] + np.arange(-RISE, RISE + 1)
    possible = (own[:, [LOW]] <= heights) & (heights <= own[:, [HIGH]])
    rise = _choose(model.rise(hidden), possible, rng, _UNLIKELY)
    ground = (bases + rise - RISE).clip(2, LAYERS - c.CROWN)
    logits = model.cap(hidden, torch.from_numpy(rise).to(hidden.device))
    cap = _choose(logits, _possible_caps(own, ground, sea), rng, 0)
    columns[x, z, c.GROUND], columns[x, z, c.CAP] = ground, cap
    return c.sea_level(columns) if not sea and (cap == c.WATERY).any() else sea


def _draw_cover(
    model: LandModel,
    columns: np.ndarray,
    phase: int,
    home: np.ndarray,
    sea: int,
    rng: np.random.Generator,
) -> None:
    """Give leaves and a colour to this phase's columns that are ready for them."""
    order = c.phases(len(columns))[1]
    places = _places(c.surrounded(columns, order == phase))
    x, z = places.T
    palette, when = model.palette.float().cpu().numpy(), np.full_like(order, c.KNOWN)
    inputs = c.cover_inputs(columns, palette, when, places, order, sea)
    foliage, logits = model.foliage_and_colour(inputs, home)
    own = columns[x, z]
    colour = _choose(logits, suits(own[:, c.CAP] == c.WATERY), rng, _UNLIKELY)
    columns[x, z, c.COLOUR] = np.where(own[:, c.COLOUR] < 0, colour, own[:, c.COLOUR])
    columns[x, z, c.FOLIAGE] = (foliage > 0).cpu().numpy() @ (1 << np.arange(c.CROWN))


def _places(chosen: np.ndarray) -> np.ndarray:
    """In one layout however many there are, or numba would compile again during a walk."""
    return np.ascontiguousarray(np.argwhere(chosen))


def _possible_caps(facts: np.ndarray, ground: np.ndarray, sea: int) -> np.ndarray:
    """A trunk reaches as high as it was seen, and not into air that was seen."""
    tops = ground[:, None] + (np.arange(c.CAPS) - 1).clip(min=0)
    possible = (facts[:, [TRUNK_TOP]] <= tops) & (tops <= facts[:, [AIR]].clip(ground[:, None]))
    possible[:, c.WATERY] &= (facts[:, LOW] < ground) | (facts[:, WET] > 0)
    possible[:, c.BARE] |= ~possible.any(1)
    return possible


def _choose(
    logits: Tensor, possible: np.ndarray, rng: np.random.Generator, unlikely: float
) -> np.ndarray:
    scores = np.where(possible, logits.float().cpu().numpy(), -1e9)
    odds = np.exp(scores - scores.max(1, keepdims=True))
    totals = np.where(odds < unlikely, 0, odds).cumsum(1)
    return (totals > totals[:, -1:] * rng.random((len(totals), 1))).argmax(1)
