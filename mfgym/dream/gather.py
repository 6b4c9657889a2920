"""The network's inputs for the next frame of each episode."""

import numpy as np
import torch
from torch import Tensor

from mfgym.dream.episode import Episode
from mfgym.geometry.view import View, stack
from mfgym.memory.guide import Guide
from mfgym.model import diffusion, inputs
from mfgym.model.config import ModelConfig
from mfgym.model.network import Denoiser


def poses(episodes: list[Episode]) -> np.ndarray:
    """Where the bodies now are."""
    return np.stack([episode.body.pose for episode in episodes])


def conditions(
    network: Denoiser,
    episodes: list[Episode],
    actions: np.ndarray,
    guides: list[Guide],
    sketches: list[View],
    device: torch.device,
) -> inputs.Conditions:
    before = np.stack([episode.view.pose for episode in episodes])
    last = np.stack([episode.view.rgb for episode in episodes]) if network.previous else None
    sketched = stack(sketches) if sketches else None
    return inputs.conditions(
        stack(guides), actions, before, poses(episodes), device, True, sketched, last
    )


def noise(config: ModelConfig, episodes: list[Episode]) -> Tensor:
    return torch.cat([diffusion.frame_noise(config, 1, episode.generator) for episode in episodes])
