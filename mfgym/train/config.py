"""Settings of a training run."""

from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Any, Literal

from mfgym.model.config import PRESETS, PresetName
from mfgym.train.recipes import RECIPES, RecipeName


@dataclass(frozen=True)
class TrainConfig:
    """Train a world model on recordings, or on walks in the voxel world. Run it again to resume."""

    out: Path = Path("runs/small")
    """Folder for the weights, checkpoint, curves and previews."""
    preset: PresetName = "small"
    """Size of the network. On the command line, `paper` brings the paper's settings too."""
    recipe: RecipeName = "land"
    """Memory Forcing, or one of the ablations in docs/training.md."""
    init: str | None = None
    """Start from these weights (a shipped name or a path) instead of a random `preset`."""
    steps: int = 10_700
    """Optimiser steps in all. May be changed on resuming."""
    batch_frames: int = 16
    """Frames in one batch; a multiple of the model's window."""
    batches: int = 6
    """Batches averaged in one step, shared out among processes. On a CPU they run side by side."""
    learning_rate: float = 2e-3
    decay_share: float = 0.35
    """Share of the steps, at the end, over which the learning rate falls to zero."""
    chain_after: int = 1500
    """Step from which half the walks are redrawn by the model (Chained Forward Training)."""
    round_steps: int = 400
    """Steps on one set of walks."""
    walks: int = 80
    """Walks in one set, shared out among the batches; a multiple of 4."""
    walk_frames: int = 72
    maps: int = 120
    """Worlds surveyed for the land networks, which train once the steps are done."""
    land_steps: int = 1500
    trunk_steps: int = 3000
    """For the head that judges `find_tree`, which trains after the land."""
    workers: int | None = None
    """Processes that keep making walks and batches, each with a set of its own: by default none on
    a CPU, and up to 14 for a GPU. With none, a run repeats exactly; with some, timing matters."""
    seed: int = 0
    device: str | None = None
    """By default CUDA if present, else the CPU."""
    data: Path | None = None
    """A store made by `python -m mfgym.data`. By default, new voxel worlds."""
    vae: str | None = None
    """Train the paper's model on this VAE's latents: a diffusers folder or a name on the Hub."""
    layers: int | None = None
    """In place of the preset's depth."""
    dim: int | None = None
    """In place of the preset's width."""
    optimiser: Literal["muon", "adam"] = "muon"
    save_rounds: int = 1
    """Rounds between checkpoints."""
    previews: bool = True
    """Whether to draw previews and score held-out frames, which a large model does slowly."""

    @classmethod
    def paper(cls, **changes: Any) -> TrainConfig:
        """The paper's settings: Adam at 4e-5 for 400,000 steps, with 4 windows on 24 GPUs."""
        settings: dict[str, Any] = {
            "out": Path("runs/paper"), "preset": "paper", "recipe": "faithful", "optimiser": "adam",
            "learning_rate": 4e-5, "decay_share": 0.01, "steps": 400_000, "batch_frames": 64,
            "batches": 24, "chain_after": 200_000, "round_steps": 50, "walks": 384,
            "walk_frames": 64, "save_rounds": 20,
        }  # fmt: skip
        return cls(**settings | changes)

    @property
    def trains_land(self) -> bool:
        """The land needs the voxel world's exact depth, and a network on pixels to paint it."""
        return RECIPES[self.recipe].land and self.data is None and self.vae is None

    def __post_init__(self) -> None:
        counts = ("steps", "batch_frames", "batches", "round_steps", "walks", "maps", "land_steps")
        require_positive(self, *counts, "trunk_steps", "save_rounds", "learning_rate")
        if self.init is not None and (self.vae or self.layers or self.dim):
            raise ValueError("the weights of --init already settle --vae, --layers and --dim")
        window = PRESETS[self.preset].window
        if self.batch_frames % window or self.walk_frames <= window:
            raise ValueError(f"batch_frames must be a multiple of {window}, and walk_frames more")
        if self.walks % 4:
            raise ValueError(f"walks must be a multiple of 4, not {self.walks}")
        if not 0 < self.decay_share <= 1 or min(self.seed, self.workers or 0) < 0:
            raise ValueError("decay_share must be in (0, 1], and seed and workers not negative")


def require_positive(settings: object, *names: str) -> None:
    for name in names:
        if not 0 < (value := getattr(settings, name)) < inf:
            raise ValueError(f"{name} must be positive and finite, not {value}")
