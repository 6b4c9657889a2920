"""Geometry for pictures that come without it, estimated by a model that generates depth."""

import numpy as np
import torch
import torch.nn.functional as F

from mfgym.geometry.view import View
from mfgym.model import diffusion, inputs
from mfgym.model.cache import WindowCache
from mfgym.model.context import CachedContext
from mfgym.model.files import shared_model
from mfgym.model.network import Denoiser


class DepthEstimator:
    """Denoises depth beside clean colour. A `faithful` network has none, and borrows `small`'s."""

    def __init__(self, network: Denoiser, steps: int) -> None:
        self._network = (
            shared_model("small", network.device) if network.config.faithful else network
        )
        self._steps = steps

    @torch.inference_mode()
    def __call__(self, rgb: np.ndarray, poses: np.ndarray, posed: bool = True) -> list[View]:
        """For pictures (n, height, width, 3), taken from `poses` or (not `posed`) from anywhere."""
        network, count = self._network, len(rgb)
        size = network.config.height, network.config.width
        colour = F.interpolate(inputs.encode_colour(torch.tensor(rgb)), size, mode="area")
        noise = diffusion.draw_noise(1, *size, torch.Generator().manual_seed(0))
        frames = torch.cat([colour, noise[:, 3:].expand(count, -1, -1, -1)], 1).to(network.device)
        levels = torch.tensor([[0, 1]] * count).to(frames)
        scene = network.prepare(inputs.unguided(network.config, poses, network.device, posed))
        context = CachedContext(network.rope, [WindowCache(1)] * count, [1] * count)
        found = diffusion.sample(network, frames, levels, self._steps, scene, context).geometry
        assert found is not None
        arrays = [
            F.interpolate(x[None].cpu(), rgb.shape[1:3], mode="nearest-exact")[0].numpy()
            for x in found
        ]
        return [View(*(x[i].copy() for x in (poses, rgb, *arrays))) for i in range(count)]
