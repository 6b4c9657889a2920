"""Training the land networks, which takes minutes and so is not resumed part-way."""

from concurrent.futures import Executor

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mfgym.land.network import LandModel
from mfgym.neural import seeded
from mfgym.train.config import TrainConfig
from mfgym.train.maps import Examples, Lesson, fit_palette, survey_world
from mfgym.train.optimisers import fit, schedule
from mfgym.train.report import Report

WIDTH = 256
_MAPS, _PALETTE, _EXAMPLES = 4, 5, 6  # random streams
_MAPS_A_STEP, _COLUMNS_A_MAP = 16, 96
_TERMS = ("rise", "cap", "foliage", "colour")


def train_land(
    config: TrainConfig, device: torch.device, pool: Executor, report: Report
) -> LandModel:
    rngs = [np.random.default_rng([config.seed, _MAPS, i]) for i in range(config.maps)]
    maps = list(report.track(pool.map(survey_world, rngs), len(rngs), "surveying"))
    palette = fit_palette(maps, np.random.default_rng([config.seed, _PALETTE]))
    lessons = list(pool.map(lambda source: Lesson(source, palette), maps))
    with seeded(config.seed):
        model = LandModel(WIDTH)
    model.palette.copy_(torch.from_numpy(palette))
    model.reach.fill_(round(max(source.reach for source in maps)))
    model.to(device)

    def batch(step: int) -> Examples:
        rng = np.random.default_rng([config.seed, _EXAMPLES, step])
        chosen = rng.integers(len(lessons), size=_MAPS_A_STEP)
        parts = [lessons[i].examples(rng, _COLUMNS_A_MAP) for i in chosen]
        return Examples(*map(np.concatenate, zip(*parts, strict=True)))

    steps, upcoming = config.land_steps, pool.submit(batch, 0)

    def losses(step: int) -> Tensor:
        nonlocal upcoming
        examples, upcoming = upcoming.result(), pool.submit(batch, step + 1)
        return _losses(model, examples)

    hidden = [name for name, p in model.named_parameters() if p.ndim == 2 and len(p) >= WIDTH]
    rates = [config.learning_rate * schedule(step, steps, 0.7, 50) for step in range(steps)]
    fit(model, hidden, losses, rates, report, "land", _TERMS)
    return model


def _losses(model: LandModel, examples: Examples) -> Tensor:
    rise, cap, foliage, colour = (
        torch.from_numpy(getattr(examples, name)).to(model.reach.device) for name in _TERMS
    )
    hidden = model.relief(examples.relief, examples.home)
    leaves, colours = model.foliage_and_colour(examples.cover, examples.home)
    seen = (foliage >= 0).float()
    terms = (
        F.cross_entropy(model.rise(hidden).float(), rise),
        2 * F.cross_entropy(model.cap(hidden, rise).float(), cap),
        10 * F.binary_cross_entropy_with_logits(leaves, foliage * seen, seen),
        0.3 * F.cross_entropy(colours, colour, ignore_index=-1),
    )
    return torch.stack(terms)
