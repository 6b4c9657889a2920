"""Settings of the subcommands of `python -m mfgym.data`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import tyro

from mfgym.data.log import MAX_FRAMES
from mfgym.model.config import PresetName


@dataclass(frozen=True)
class ImportConfig:
    """Import VPT, MineDojo or Oasis recordings. Run it again to resume, or to add more."""

    recordings: Annotated[Path, tyro.conf.Positional]
    """A folder with .mp4 files anywhere below it, each beside a log of the same name."""
    out: Path = Path("store")
    hud: bool = True
    """Whether the frames show Minecraft's hotbar and hand, which are kept out of the geometry."""
    workers: int | None = None
    """Recordings at a time. By default, one for each core."""
    dry_run: bool = False
    """Estimate disk and time from a few recordings, and store nothing."""

    def __post_init__(self) -> None:
        if self.workers is not None and self.workers < 1:
            raise ValueError(f"workers must be positive, not {self.workers}")


@dataclass(frozen=True)
class InspectConfig:
    """Print a summary of a store, and write a preview with the actions drawn on."""

    store: Annotated[Path, tyro.conf.Positional] = Path("store")
    preview: Path | None = None
    """A new .mp4 file. By default, preview.mp4 in the store, which is replaced."""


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

    source: Literal["model", "vggt"] = "model"
    """The shipped model, refined against the recorded poses; or VGGT."""


@dataclass(frozen=True, kw_only=True)
class EncodeConfig(_StageConfig):
    """Encode the recordings that have no latents yet from this VAE."""

    vae: str
    """A diffusers folder, or a name on the Hugging Face Hub."""
    preset: Literal["base", "paper"] = "paper"
    """The model whose frame size they are for."""


@dataclass(frozen=True)
class GenerateConfig:
    """Store walks in the voxel world, confined and roaming in turn. Run it again to resume."""

    out: Path = Path("store")
    episodes: int = 40
    frames: int = 400
    """In each episode."""
    preset: PresetName = "small"
    """The model whose frame size they have."""
    seed: int = 0

    def __post_init__(self) -> None:
        if self.episodes < 1 or not 1 < self.frames <= MAX_FRAMES or self.seed < 0:
            raise ValueError(
                f"episodes must be positive, frames from 2 to {MAX_FRAMES:,} and seed not negative"
            )
