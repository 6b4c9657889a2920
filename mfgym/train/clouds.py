"""Fitting the cloud model to views of skies, which takes under a minute."""

from concurrent.futures import Executor

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mfgym.land.clouds import FACTORS, MIXED, PATCHES, QUANTILES, CloudModel
from mfgym.memory.sky import CAMERAS
from mfgym.train.config import TrainConfig
from mfgym.train.report import Report
from mfgym.voxel.world import World

_SKIES = 9  # a random stream
_SKIES_A_MAP, _ROUNDS = 5, 6
_DISTINCT = 0.15  # the share of a patch's variance that others must leave unexplained
_ALOFT = np.array([0, 200, 0, 0, 0])  # out of sight of the ground


def train_clouds(
    config: TrainConfig, size: tuple[int, int], pool: Executor, report: Report
) -> CloudModel:
    def sky(index: int) -> np.ndarray:
        world = World.draw(np.random.default_rng([config.seed, _SKIES, index]))
        return np.stack([world.view(pose + _ALOFT, *size).rgb for pose in CAMERAS])

    count = _SKIES_A_MAP * config.maps
    skies = np.stack(list(report.track(pool.map(sky, range(count)), count, "skies")), -1)
    colours = torch.from_numpy(skies).flatten(0, 2).float()  # (pixels, 3, skies)
    mean = colours.mean(-1, keepdim=True).round()
    change = colours.sub_(mean).mean(1)
    tone = (colours @ change[..., None])[..., 0] / (change.square().sum(1, keepdim=True) + 1e-6)

    brightness = _unmixed(_patches(change, torch.Generator().manual_seed(config.seed)))
    patches, weights, _ = _mixtures(change, brightness)
    correlations = F.threshold(brightness @ brightness.T, 3 / count**0.5, 0)  # the rest is chance
    # Correlations between two-valued patches understate those of the Gaussians behind them.
    values, vectors = torch.linalg.eigh(torch.sin(torch.pi / 2 * correlations))
    factors = F.normalize(vectors[:, -FACTORS:] * values[-FACTORS:].clamp(min=0).sqrt())
    shares = (torch.arange(QUANTILES) + 0.5) / QUANTILES
    quantiles = brightness.quantile(shares, 1, interpolation="nearest").T

    model = CloudModel(size)
    fitted = mean, tone, patches, weights, factors, quantiles
    for buffer, value in zip(model.buffers(), fitted, strict=True):
        buffer.copy_(value.reshape(buffer.shape))
    return model


def _patches(change: Tensor, generator: torch.Generator) -> Tensor:
    """Spherical k-means of pixels by how they vary from sky to sky: (PATCHES, skies), each of
    length 1. It starts from the pixels that are least explained by those chosen before."""
    power, explained = change.square().sum(1), torch.zeros(len(change))
    centres: list[Tensor] = []
    while len(centres) < PATCHES:
        odds = (power - explained).clamp(min=0) ** 2 + 1e-6
        centres += F.normalize(change[torch.multinomial(odds, 8, generator=generator)])
        fits = (change @ torch.stack(centres[-8:]).T).amax(1).clamp(min=0)
        explained = explained.maximum(fits**2)
    patches = torch.stack(centres)
    for _ in range(_ROUNDS):
        fit, own = (change @ patches.T).max(1)
        purity = fit.clamp(min=0) * (fit**2 / (power + 1e-6)) ** 4  # an edge's pixel is a mixture
        patches = F.normalize(patches.mul(1e-3).index_add(0, own, purity[:, None] * change))
    return patches


def _unmixed(patches: Tensor) -> Tensor:
    """With zeros for those that are mixtures of purer ones. Drawn alone, they would be cracks."""
    centred = F.normalize(patches - patches.mean(1, keepdim=True))
    impurity = centred.pow(4).sum(1) - centred.pow(3).sum(1) ** 2  # least if it takes two values
    left = _mixtures(patches, patches, impurity < impurity[:, None])[2]
    return patches * (left.square().sum(1, keepdim=True) > _DISTINCT)


def _mixtures(
    change: Tensor, brightness: Tensor, allowed: Tensor | bool = True
) -> tuple[Tensor, Tensor, Tensor]:
    """By orthogonal matching pursuit, each row's MIXED patches, their weights, and its residue."""
    left, chosen = change, []
    for _ in range(MIXED):
        chosen.append((left @ brightness.T).mul_(allowed).argmax(1))
        basis = brightness[torch.stack(chosen, 1)]
        gram = basis @ basis.mT + 1e-3 * torch.eye(len(chosen))
        weights = torch.linalg.solve(gram, basis @ change[..., None])
        left = change - (weights * basis).sum(1)
    return torch.stack(chosen, 1), weights, left
