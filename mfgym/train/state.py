"""The network, its optimisers and the counters: all that a checkpoint must hold."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace

import torch

from mfgym.model.config import PRESETS
from mfgym.model.device import step_fastest
from mfgym.model.files import (
    RUN_WEIGHTS,
    build_model,
    load_model,
    read_tensors,
    save_model,
    write_tensors,
)
from mfgym.model.network import Denoiser
from mfgym.train.config import TrainConfig
from mfgym.train.recipes import RECIPES

CHECKPOINT = "checkpoint.safetensors"
_WARMUP_STEPS = 100
_MUON_JOBS = 6  # Muon is slow enough to be worth sharing between threads
# Muon suits hidden matrices; inputs, outputs, tables and biases get AdamW.
_HIDDEN = ("blocks", "encoders", "decoders", "downs", "ups")
_NOT_HIDDEN = ("bias", "modulation.weight", "ray.weight")


@dataclass
class Progress:
    step: int = 0
    frames: int = 0
    cpu_seconds: float = 0.0
    land_steps: int = 0


class TrainState:
    """Resumes from the checkpoint in `config.out` if there is one."""

    def __init__(self, config: TrainConfig, device: torch.device) -> None:
        self.config, self.progress = config, Progress()
        path, recipe = config.out / CHECKPOINT, RECIPES[config.recipe]
        stored: dict[str, torch.Tensor] = {}
        if path.exists():
            stored, header = read_tensors(path, "checkpoint")
            started = asdict(TrainConfig()) | header["settings"]
            for name in ("preset", "recipe", "init", "seed"):
                if started[name] != getattr(config, name):
                    raise ValueError(
                        f"{config.out} was started with --{name} {started[name]}; "
                        "pass the same to resume it, or choose another --out"
                    )
            weights = {name: value for name, value in stored.items() if "/" not in name}
            network = build_model(path, weights, header)
            self.progress = Progress(**header["progress"])
        elif (config.out / RUN_WEIGHTS).exists():
            raise ValueError(f"{config.out} holds weights but no checkpoint; choose another --out")
        elif config.init is not None:
            network = load_model(config.init)
            if network.config.faithful != recipe.faithful:
                raise ValueError(f"{config.init} is not a model for --recipe {config.recipe}")
        else:
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(config.seed)
                network = Denoiser(replace(PRESETS[config.preset], faithful=recipe.faithful))
        if recipe.land and not network.config.sketched:
            network.add_sketch()
        if recipe.land and not stored:
            network.config = replace(network.config, antialiased=True)
        self.network = network.to(device)

        named = {n: p for n, p in self.network.named_parameters() if not n.startswith("land.")}
        self.parameters = list(named.values())
        hidden = [n for n in named if n.startswith(_HIDDEN) and not n.endswith(_NOT_HIDDEN)]
        matrices = [(name, named[name]) for name in hidden]
        self._optimisers = (
            *(
                torch.optim.Muon(part, weight_decay=0.05, adjust_lr_fn="match_rms_adamw")
                for part in (matrices[i::_MUON_JOBS] for i in range(_MUON_JOBS))
            ),
            torch.optim.AdamW(
                [(n, named[n]) for n in named if n not in hidden],
                betas=(0.9, 0.98), weight_decay=0.0, fused=True,
            ),
        )  # fmt: skip
        for optimiser in self._optimisers:
            saved = optimiser.state_dict()
            for i, name in enumerate(saved["param_groups"][0]["param_names"]):
                prefix = f"{name}/"
                if own := {
                    k.removeprefix(prefix): v for k, v in stored.items() if k.startswith(prefix)
                }:
                    saved["state"][i] = own
            optimiser.load_state_dict(saved)

    def update(self, apply: Callable = map) -> None:
        """Apply the network's gradients, with warm-up, a constant rate, then linear decay."""
        config, step = self.config, self.progress.step
        share = min(1, (step + 1) / _WARMUP_STEPS, (1 - step / config.steps) / config.decay_share)
        torch.nn.utils.clip_grad_norm_(self.parameters, 1.0, error_if_nonfinite=True)
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = config.learning_rate * share
        list(apply(step_fastest, self._optimisers))
        self.progress.step += 1
        self.progress.frames += config.batches * config.batch_frames

    def save(self) -> None:
        """Write the checkpoint, then the playable weights."""
        tensors = dict(self.network.state_dict())
        for name, parameter in self.network.named_parameters():
            for optimiser in self._optimisers:
                tensors |= {f"{name}/{k}": v for k, v in optimiser.state.get(parameter, {}).items()}
        settings = {k: v for k, v in asdict(self.config).items() if k not in ("out", "device")}
        record = {"settings": settings, "progress": asdict(self.progress)}
        header = {"config": asdict(self.network.config), **record}
        tensors = {name: value.cpu() for name, value in tensors.items()}
        write_tensors(self.config.out / CHECKPOINT, "checkpoint", tensors, header)
        save_model(self.config.out / RUN_WEIGHTS, self.network, record)
