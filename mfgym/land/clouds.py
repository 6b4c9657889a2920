"""The model that invents skies: a few hundred patches of sky, and how bright each tends to be.

The denoiser draws only wisps in a sky that it has not seen, and the average sky has no clouds.
"""

import numpy as np
import torch
from torch import Tensor, nn

from mfgym.memory.sky import CAMERAS

PATCHES, FACTORS, QUANTILES, MIXED = 1024, 256, 32, 2
_ENOUGH_SEEN = 0.25  # of a patch, for its brightness to be taken from the view


class CloudModel(nn.Module):
    """Each pixel of the sky's CAMERAS is its mean colour, plus its tone times a weighted sum of
    MIXED patches' brightness. Brightness is drawn from a Gaussian copula."""

    mean: Tensor
    tone: Tensor
    patches: Tensor
    weights: Tensor
    factors: Tensor  # rows of length 1, whose products are the copula's correlations
    quantiles: Tensor

    def __init__(self, size: tuple[int, int]) -> None:
        super().__init__()
        pixels = (len(CAMERAS), *size)
        self.register_buffer("mean", torch.zeros(*pixels, 3, dtype=torch.uint8))
        self.register_buffer("tone", torch.zeros(*pixels, 3))
        self.register_buffer("patches", torch.zeros(*pixels, MIXED, dtype=torch.int16))
        self.register_buffer("weights", torch.zeros(*pixels, MIXED))
        self.register_buffer("factors", torch.zeros(PATCHES, FACTORS))
        self.register_buffer("quantiles", torch.zeros(PATCHES, QUANTILES))

    def draw(self, rgb: np.ndarray, seen: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Pictures for the CAMERAS, whose clouds carry on those in the `seen` pixels of `rgb`."""
        mean, tone, patches, weights, factors, quantiles = (
            buffer.float().cpu().numpy() for buffer in self.buffers()
        )
        patches = patches.astype(int) % PATCHES
        normal = torch.from_numpy(factors @ rng.standard_normal(FACTORS, np.float32))
        rank = (torch.special.ndtr(normal) * QUANTILES).int().clamp(max=QUANTILES - 1).numpy()

        own, weight = patches[..., 0].ravel(), weights[..., 0]
        terms = weight**2, seen * weight**2, seen * weight * (rgb - mean).mean(-1)
        whole, shown, total = (np.bincount(own, term.ravel(), PATCHES) for term in terms)
        nearest = np.abs(quantiles - (total / (shown + 1e-9))[:, None]).argmin(1)
        rank = np.where(shown > _ENOUGH_SEEN * whole, nearest, rank)

        brightness = quantiles[np.arange(PATCHES), rank]
        change = (weights * brightness[patches]).sum(-1, keepdims=True)
        return (mean + tone * change).round().clip(0, 255).astype(np.uint8)
