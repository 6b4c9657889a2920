"""Noise and the sampler. A frame at level t is (1 - t) x clean + t x noise."""

from functools import cache
from itertools import pairwise

import torch
from torch import Tensor

from mfgym.model.codec import SPREAD
from mfgym.model.config import ModelConfig
from mfgym.model.head import Prediction, Scene
from mfgym.model.inputs import encode_depth
from mfgym.model.layers import Context
from mfgym.model.network import Denoiser

PAINTING_STEPS = 1
"""Enough over a sketch, which leaves only colours to settle."""
_OCTAVES = (2, 4, 8, 16)
_AMPLITUDE = 0.22


def top_level(config: ModelConfig) -> float:
    """Where sampling starts. At level 1, a prediction of the noise says nothing of the frame."""
    return 0.9 if config.faithful else 1.0


def default_steps(config: ModelConfig) -> int:
    return 8 if config.faithful else 2


def frame_noise(config: ModelConfig, count: int, generator: torch.Generator) -> Tensor:
    if not config.latent:
        return draw_noise(count, *config.size, generator)
    shape = count, config.latent, *config.grid
    return SPREAD * torch.randn(shape, generator=generator, device=generator.device)


def draw_noise(count: int, height: int, width: int, generator: torch.Generator) -> Tensor:
    """Noise with power at every scale, as pictures have, so that one step can settle them all.

    White noise would leave hills and trees to be decided within the first few percent of levels.
    """
    device = generator.device
    noise = 0.6 * torch.randn(count, 4, height, width, generator=generator, device=device)
    down, across = _stretches(height, device), _stretches(width, device)
    with torch.autocast(device.type, enabled=False):
        for rows, columns in zip(down, across, strict=True):
            coarse = torch.randn(
                count, 4, len(rows), len(columns), generator=generator, device=device
            )
            noise.add_(rows.T @ (coarse @ columns), alpha=1.3)
    return noise * _AMPLITUDE


@cache
def _stretches(length: int, device: torch.device) -> list[Tensor]:
    """For each octave, the matrix that interpolates its coarse samples to `length` pixels."""
    places = [(torch.arange(length) + 0.5) / size + 0.5 for size in _OCTAVES]
    offsets = [at - torch.arange(int(at[-1]) + 2)[:, None] for at in places]
    return [(1 - offset.abs()).clamp(min=0).to(device) for offset in offsets]


def add_noise(clean: Tensor, noise: Tensor, levels: Tensor) -> Tensor:
    """`levels` (n, 2) are the colour's and the depth's. For latents they must be equal."""
    return clean.lerp(noise, _per_channel(levels, clean))


def sample(
    network: Denoiser, noisy: Tensor, levels: Tensor, steps: int, scene: Scene, context: Context
) -> Prediction:
    """Denoise from `levels` (n, 2) in evenly spaced DDIM steps. A channel at level 0 is kept."""
    schedule = [levels * (1 - step / steps) for step in range(steps)]
    bound = 6 * SPREAD if network.config.latent else 1
    for now, then in pairwise(schedule):
        prediction = network(noisy, now, scene, context)
        clean = prediction.frame.clamp(-bound, bound)
        if prediction.geometry is not None:
            clean[:, 3] = encode_depth(prediction.geometry.depth)
        noisy = clean.lerp(noisy, _per_channel(torch.where(now > 0, then / now, 1.0), clean))
    return network(noisy, schedule[-1], scene, context)


def _per_channel(levels: Tensor, frames: Tensor) -> Tensor:
    colour = levels[:, :1].expand(-1, frames.shape[1] - 1)
    return torch.cat([colour, levels[:, 1:]], 1)[..., None, None]
