"""`python -m mfgym.train.vae`"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from mfgym.atomic import replace_file
from mfgym.data.store import Part, Store, share_out
from mfgym.model.codec import autoencoder_class
from mfgym.model.config import PRESETS
from mfgym.model.device import fastest_autocast
from mfgym.model.files import write_tensors
from mfgym.model.inputs import decode_colour, encode_colour
from mfgym.neural import seeded
from mfgym.psnr import frame_psnr
from mfgym.train.config import require_positive
from mfgym.train.optimisers import Optimisers, schedule
from mfgym.train.report import Report, reporting
from mfgym.train.resume import CHECKPOINT, read_checkpoint, weights_in
from mfgym.train.team import joined

_KIND, _WEIGHTS = "VAE checkpoint", "diffusion_pytorch_model.safetensors"
_FIRST_LOG_VARIANCE = -8.0
_KL_WEIGHT, _DECAY_SHARE, _JUDGED = 1e-4, 0.3, 8


@dataclass(frozen=True)
class VaeConfig:
    """Train a 16x VAE on a store, for `mfgym.train --vae`. Run it again to resume."""

    data: Path
    out: Path = Path("runs/vae")
    """Folder for the weights, in diffusers' format, and the checkpoint."""
    preset: Literal["base", "paper"] = "paper"
    """The model whose frame size it trains at."""
    width: int = 64
    """Channels at full size; a multiple of 8. They double with each halving, up to 8 times."""
    latent: int = 16
    """Channels of a token."""
    steps: int = 50_000
    batch_frames: int = 16
    batches: int = 1
    """Batches averaged in one step, over all processes."""
    learning_rate: float = 3e-4
    round_steps: int = 1000
    """Steps between checkpoints."""
    seed: int = 0
    device: str | None = None

    def __post_init__(self) -> None:
        counts = "width", "latent", "steps", "batch_frames", "batches", "round_steps"
        require_positive(self, *counts, "learning_rate")
        if self.width % 8:
            raise ValueError(f"width must be a multiple of 8, not {self.width}")
        if self.seed < 0:
            raise ValueError(f"seed must not be negative, and is {self.seed}")


def train_vae(config: VaeConfig) -> None:
    training, validation = Store(config.data).split()
    if not any(part.frames >= 1 for part in training):
        raise ValueError(f"{config.data} has no usable frames")
    size = PRESETS[config.preset].size
    with joined(config.device) as team:
        vae, stored, step = _resumed(config)
        vae.to(team.device)
        optimisers = Optimisers(dict(vae.named_parameters()), [], stored)

        def gradients(index: int) -> list[Tensor]:
            rng = np.random.default_rng([config.seed, step, index])
            colour = _colours(training, rng, config.batch_frames, size).to(team.device)
            generator = torch.Generator(team.device).manual_seed(int(rng.integers(2**63)))
            with fastest_autocast(team.device):
                posterior = vae.encode(colour).latent_dist
                error = vae.decode(posterior.sample(generator)).sample.float() - colour
            spread = _KL_WEIGHT * posterior.kl().float().mean() / posterior.mean[0].numel()
            terms = torch.stack([(error.abs() + 2 * error.square()).mean(), spread])
            return optimisers.gradients(terms / config.batches)

        def checkpoint() -> None:
            tensors = {k: v.cpu() for k, v in (vae.state_dict() | optimisers.tensors()).items()}
            settings = {k: v for k, v in asdict(config).items() if not isinstance(v, Path)}
            header = {"settings": settings, "step": step}
            write_tensors(config.out / CHECKPOINT, _KIND, tensors, header)

        team.wait()
        with reporting(config.out, step, config.steps, team.leads) as report:
            if team.leads and not step:
                checkpoint()  # so that exported weights are never without one
            while step < config.steps:
                rate = config.learning_rate * schedule(step, config.steps, _DECAY_SHARE)
                terms = optimisers.update(map(gradients, team.share(config.batches)), team, rate)
                step += 1
                report.plot("loss", zip(("colour", "KL"), terms, strict=True), step)
                report.status(step, f"loss {sum(terms):.4f}")
                if team.leads and (step == config.steps or step % config.round_steps == 0):
                    held = _colours(validation, np.random.default_rng(0), _JUDGED, size)
                    _export(vae, config.out, _judge(vae, held.to(team.device), report, step))
                    checkpoint()


def _resumed(config: VaeConfig) -> tuple[Any, dict[str, Tensor], int]:
    with seeded(config.seed):
        vae = autoencoder_class()(
            down_block_types=["DownEncoderBlock2D"] * 5, up_block_types=["UpDecoderBlock2D"] * 5,
            block_out_channels=[config.width * times for times in (1, 2, 4, 8, 8)],
            latent_channels=config.latent,
            norm_num_groups=config.width // 8,  # groups of one channel would lose the mean colour
        )  # fmt: skip
        _initialise(vae)
    if not (found := read_checkpoint(config, _KIND, _WEIGHTS, ("width", "latent", "seed"))):
        return vae, {}, 0
    stored, header = found
    vae.load_state_dict(weights_in(stored))
    return vae, stored, header["step"]


def _initialise(vae: Any) -> None:
    """So that the picture gets through from the first step. With diffusers' own start, the residual
    branches and the latents' noise drown it, and a short run hardly learns."""
    for name, parameter in vae.named_parameters():
        if name.endswith("bias") or ".conv2." in name or ".to_out." in name:
            torch.nn.init.zeros_(parameter)
        elif parameter.ndim == 4:
            torch.nn.init.orthogonal_(parameter)
    torch.nn.init.constant_(vae.quant_conv.bias[vae.config.latent_channels :], _FIRST_LOG_VARIANCE)


def _colours(
    parts: list[Part], rng: np.random.Generator, count: int, size: tuple[int, int]
) -> Tensor:
    pictures = []
    for part, own in share_out(parts, count, rng):
        frames = rng.choice(np.flatnonzero(part.log()[0].usable), own)
        pictures.append(part.episode.pictures(frames, size))
    return encode_colour(torch.from_numpy(np.concatenate(pictures)))


@torch.no_grad()
def _judge(vae: Any, colour: Tensor, report: Report, step: int) -> Tensor:
    """Reports how well held-out pictures come back, and returns their latents."""
    latents = vae.encode(colour).latent_dist.mean
    decoded = vae.decode(latents).sample
    given, back = (decode_colour(own).cpu().numpy() for own in (colour, decoded))
    psnr = float(frame_psnr(given, back).mean())
    report.plot("held-out PSNR", [("decoded", psnr)], step)
    report.say(f"step {step}: held out, {psnr:.2f} dB")
    report.show(np.vstack(list(np.dstack([given, back]))), step)
    return latents


def _export(vae: Any, folder: Path, latents: Tensor) -> None:
    scaling = {"shift_factor": float(latents.mean()), "scaling_factor": 1 / float(latents.std())}
    replace_file(
        folder / "config.json", json.dumps(json.loads(vae.to_json_string()) | scaling).encode()
    )
    weights = {name: value.cpu() for name, value in vae.state_dict().items()}
    replace_file(folder / _WEIGHTS, safetensors.torch.save(weights))


if __name__ == "__main__":
    from mfgym.command import run_command

    run_command(VaeConfig, train_vae)
