"""The training objective, on the clean frame."""

import torch
import torch.nn.functional as F
from torch import Tensor

from mfgym.geometry.view import SKY, SURFACES
from mfgym.model import diffusion
from mfgym.model.context import WindowContext
from mfgym.model.head import Prediction
from mfgym.model.inputs import Geometry, encode_frame
from mfgym.model.network import Denoiser
from mfgym.train.batches import Batch

TERMS = ("colour", "depth", "surface", "face")


def score(prediction: Prediction, clean: Tensor, truth: Geometry, scored: Tensor) -> Tensor:
    """The weighted TERMS. Squared error keeps samples varied; absolute error keeps copies exact."""
    assert prediction.labels is not None
    surface, face = prediction.labels.split((SURFACES, 3), 1)
    error = prediction.frame - clean
    colour, depth = torch.addcmul(error.abs(), error, error, value=2).split((3, 1), 1)
    land = truth.surface != SKY
    terms = (
        colour.mean(1),
        0.7 * land * depth[:, 0],
        0.12 * _cross_entropy(surface, truth.surface),
        0.06 * land * _cross_entropy(face, truth.face),
    )
    return torch.stack([_mean(term, scored) for term in terms])


def batch_loss(
    network: Denoiser,
    batch: Batch,
    generator: torch.Generator,
) -> Tensor:
    """The TERMS for one batch."""
    config = network.config

    def frames(rgb: Tensor, depth: Tensor) -> Tensor:
        return rgb.float() if config.latent else encode_frame(rgb, depth)

    clean = frames(batch.rgb, batch.geometry.depth)
    noise = diffusion.frame_noise(config, len(clean), generator).to(clean)
    context = WindowContext(network.rope, batch.length, config.window)
    if batch.retrieved:
        rgb, depth, slots, rays = batch.retrieved
        context.span = config.window // 2
        tokens = network.encode_memory(frames(rgb, depth)).index_select(0, slots.flatten())
        context.retrieved = network.memory_keys(tokens.unflatten(0, slots.shape), rays)
    noisy = diffusion.add_noise(clean, noise, batch.levels)
    prediction = network(noisy, batch.levels, network.prepare(batch.known), context, batch.geometry)
    if prediction.noise is not None:  # equation 4
        error = (prediction.noise - noise[:, : config.latent or 3]).square().mean(1) / noise.var()
        return F.pad(_mean(error, batch.scored)[None], (0, len(TERMS) - 1))
    terms = score(prediction, clean, batch.geometry, batch.scored)
    if config.game:  # its geometry is an estimate, whose errors would drown the colour's
        terms = torch.cat([terms[:1], 0.3 * terms[1:]])
    # A sketch gives the geometry away, and its colour errors are the smaller and finer for that.
    return F.pad(2 * terms[:1], (0, len(TERMS) - 1)) if batch.known.sketch else terms


def _mean(losses: Tensor, scored: Tensor) -> Tensor:
    return (losses.mean((1, 2)) * scored).sum() / scored.sum()


def _cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return -logits.log_softmax(1).gather(1, labels[:, None].long())[:, 0]
