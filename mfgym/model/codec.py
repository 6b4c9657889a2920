"""A VAE that turns each 16 x 16 pixels into one token. It is diffusers' `AutoencoderKL`."""

import hashlib
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mfgym.extras import needs_extra
from mfgym.model.config import LATENT_PATCH
from mfgym.neural import seeded

SPREAD = 0.5
"""The standard deviation of latents, which is about that of colours."""
_CHUNK = 4


def autoencoder_class() -> Any:
    with needs_extra("vae"):
        from diffusers import AutoencoderKL
    return AutoencoderKL


@contextmanager
def _without_lists_of_tensors() -> Iterator[None]:
    """diffusers logs every tensor that does not fit, which would bury the refusal."""
    logger = logging.getLogger("diffusers.models.modeling_utils")
    was, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was


class Codec(nn.Module):
    """A VAE with finer latents, such as the usual 8 x, has them folded into the channels."""

    def __init__(self, settings: str) -> None:
        super().__init__()
        self.settings, self.vae = settings, autoencoder_class()(**json.loads(settings))
        config = self.vae.config
        self._fold = LATENT_PATCH >> len(config.block_out_channels) - 1
        if not self._fold or (config.in_channels, config.out_channels) != (3, 3):
            raise ValueError(f"a VAE must take RGB, and shrink it at most {LATENT_PATCH} times")
        self.channels = config.latent_channels * self._fold**2
        self._shift, self._scale = config.shift_factor or 0.0, config.scaling_factor * SPREAD
        self.requires_grad_(False)

    @classmethod
    def load(cls, name: str) -> Codec:
        """From a diffusers folder or a name on the Hugging Face Hub, with safetensors weights."""
        name = str(Path(name).expanduser()) if name.startswith("~") else name
        if (Path(name).is_absolute() or name.startswith(".")) and not Path(name).is_dir():
            raise ValueError(f"there is no VAE's folder at {name}")
        try:
            with _without_lists_of_tensors():
                vae, loading = autoencoder_class().from_pretrained(
                    name, use_safetensors=True, low_cpu_mem_usage=False, output_loading_info=True
                )
            if missing := loading["missing_keys"]:  # which diffusers has filled at random
                raise ValueError(f"it lacks {len(missing)} tensors, such as {min(missing)}")
            if spare := loading["unexpected_keys"]:
                raise ValueError(f"its config.json has no place for the tensor {min(spare)}")
        except (OSError, ValueError, RuntimeError) as error:
            raise ValueError(f"cannot load {name} as an AutoencoderKL: {error}") from error
        known = vae.extract_init_dict(dict(vae.config) | {"_use_default_values": []})[0]
        with seeded():
            codec = cls(json.dumps(known, sort_keys=True))
        # Rounded as a weight file will round them, so that cached latents stay right.
        codec.vae.load_state_dict({name: v.half() for name, v in vae.state_dict().items()})
        return codec

    def fingerprint(self) -> str:
        digest = hashlib.sha256(self.settings.encode())
        for value in self.state_dict().values():
            digest.update(value.to("cpu", torch.float16).numpy().tobytes())
        return digest.hexdigest()[:12]

    @torch.no_grad()
    def encode(self, colour: Tensor) -> Tensor:
        """(n, 3, height, width) within ±1, as (n, channels, height / 16, width / 16)."""
        chunks = colour.to(self.vae.device, self.vae.dtype).split(_CHUNK)
        latents = torch.cat([self.vae.encode(chunk).latent_dist.mean for chunk in chunks]).float()
        return F.pixel_unshuffle((latents - self._shift) * self._scale, self._fold)

    @torch.no_grad()
    def decode(self, latents: Tensor) -> Tensor:
        latents = F.pixel_shuffle(latents, self._fold) / self._scale + self._shift
        chunks = latents.to(self.vae.dtype).split(_CHUNK)
        return torch.cat([self.vae.decode(chunk).sample for chunk in chunks]).float()
