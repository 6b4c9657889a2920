"""The commands that run a store's later stages ahead of training, perhaps on many machines."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import tyro

from mfgym.data.depth import SourceName, add_depth
from mfgym.data.latents import Latents
from mfgym.data.store import Store
from mfgym.model.codec import Codec
from mfgym.model.config import PRESETS
from mfgym.model.device import pick_device
from mfgym.threads import side_by_side


@dataclass(frozen=True, kw_only=True)
class _StageConfig:
    store: Annotated[Path, tyro.conf.Positional] = Path("store")
    shard: tuple[int, int] = (0, 1)
    """i n: do the i-th of n shares of the recordings, counting from 0."""
    device: str | None = None
    """By default CUDA if present, else the CPU."""

    def __post_init__(self) -> None:
        if not 0 <= self.shard[0] < self.shard[1]:
            raise ValueError(f"shard must be i n, with i from 0 to n - 1, not {self.shard}")


@dataclass(frozen=True, kw_only=True)
class DepthConfig(_StageConfig):
    """Estimate depth for the recordings that have none yet."""

    source: SourceName = "model"
    """The shipped model, refined against the recorded poses; or VGGT."""


@dataclass(frozen=True, kw_only=True)
class EncodeConfig(_StageConfig):
    """Encode the recordings that have no latents yet from this VAE."""

    vae: str
    """A diffusers folder, or a name on the Hugging Face Hub."""
    preset: Literal["base", "paper"] = "paper"
    """The model whose frame size they are for."""


def run_depth(config: DepthConfig) -> None:
    store = Store(config.store)
    with side_by_side() as pool:
        add_depth(store, config.source, pick_device(config.device), config.shard, pool)
    _tell(store, "depth")


def run_encode(config: EncodeConfig) -> None:
    store, codec = Store(config.store), Codec.load(config.vae).to(pick_device(config.device))
    latents = Latents(codec, PRESETS[config.preset].size)
    with side_by_side() as pool:
        latents.add(codec, store, config.shard, pool)
    _tell(store, latents.stage)


def _tell(store: Store, stage: str) -> None:
    count = len(store.episodes)
    print(f"{store.folder / stage}: {count - len(store.lacking(stage))} of {count} recordings")
