"""The network, its optimisers and the counters: all that a checkpoint must hold."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property

import torch

from mfgym.model.codec import Codec
from mfgym.model.config import LATENT_PATCH, PRESETS
from mfgym.model.files import (
    RUN_WEIGHTS,
    build_model,
    load_model,
    save_model,
    write_tensors,
)
from mfgym.model.network import Denoiser
from mfgym.neural import seeded
from mfgym.train.config import TrainConfig
from mfgym.train.optimisers import Optimisers
from mfgym.train.recipes import RECIPES
from mfgym.train.resume import CHECKPOINT, read_checkpoint, weights_in

_FIXED = ("preset", "recipe", "init", "seed", "vae", "layers", "dim", "optimiser", "data")
# Muon suits hidden matrices; inputs, outputs, tables and biases get AdamW.
_HIDDEN = ("blocks", "encoders", "decoders", "downs", "ups")
_NOT_HIDDEN = ("bias", "modulation.weight", "ray.weight")
_NOT_TRAINED = ("land.", "trunks.", "codec.")


@dataclass
class Progress:
    step: int = 0
    frames: int = 0
    cpu_seconds: float = 0.0
    land_steps: int = 0
    trunk_steps: int = 0


class TrainState:
    """Resumes from the checkpoint in `config.out` if there is one."""

    def __init__(self, config: TrainConfig, device: torch.device) -> None:
        self.config, self.progress = config, Progress()
        self._stored: dict[str, torch.Tensor] = {}
        if found := read_checkpoint(config, "checkpoint", RUN_WEIGHTS, _FIXED):
            self._stored, header = found
            network = build_model(config.out / CHECKPOINT, weights_in(self._stored), header)
            self.progress = Progress(**header["progress"])
        else:
            network = _random(config) if config.init is None else _continued(config, config.init)
            if config.trains_land:
                if not network.config.sketched:
                    network.add_sketch()
                network.config = replace(network.config, antialiased=True)
        self.network = network.to(device)

    @cached_property
    def optimisers(self) -> Optimisers:
        """Made at first use, by when the network has been fitted to its data."""
        stored, self._stored = self._stored, {}
        named = {n: p for n, p in self.network.named_parameters() if not n.startswith(_NOT_TRAINED)}
        hidden = [n for n in named if n.startswith(_HIDDEN) and not n.endswith(_NOT_HIDDEN)]
        return Optimisers(named, hidden if self.config.optimiser == "muon" else [], stored)

    def save(self) -> None:
        """Write the checkpoint, then the playable weights."""
        settings = {k: v for k, v in asdict(self.config).items() if k not in ("out", "device")}
        settings["data"] = self.config.data and str(self.config.data)
        record = {"settings": settings, "progress": asdict(self.progress)}
        header = {"config": asdict(self.network.config), **record}
        tensors = {**self.network.state_dict(), **self.optimisers.tensors()}
        tensors = {name: value.cpu() for name, value in tensors.items()}
        self.config.out.mkdir(parents=True, exist_ok=True)
        write_tensors(self.config.out / CHECKPOINT, "checkpoint", tensors, header)
        save_model(self.config.out / RUN_WEIGHTS, self.network, record)


def _random(config: TrainConfig) -> Denoiser:
    shape, codec = PRESETS[config.preset], Codec.load(config.vae) if config.vae else None
    shape = replace(shape, layers=config.layers or shape.layers, dim=config.dim or shape.dim)
    if codec:
        grid = shape.height // LATENT_PATCH, shape.width // LATENT_PATCH
        latent = {"latent": codec.channels, "vae": codec.settings, "memory_grid": grid}
        shape = replace(shape, channels=(), faithful=True, **latent)
    elif shape.latent:
        raise ValueError(
            f"the {config.preset} preset needs --vae: a name on the Hugging Face Hub, or a folder "
            "made by `python -m mfgym.train.vae`"
        )
    else:
        shape = replace(shape, faithful=RECIPES[config.recipe].faithful)
    with seeded(config.seed):
        network = Denoiser(replace(shape, retrieves=False))
    network.codec = codec
    return network


def _continued(config: TrainConfig, init: str) -> Denoiser:
    network = load_model(init)
    if network.config.faithful != RECIPES[config.recipe].faithful:
        raise ValueError(f"{init} is not a model for --recipe {config.recipe}")
    return network
