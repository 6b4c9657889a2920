"""Settings of an evaluation."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from mfgym.model.cache import CacheMode

SectionName = Literal["routes", "prediction", "efficiency", "loops", "walks", "trunks", "ablations"]


class Sizes(NamedTuple):
    seeds: int
    history: int
    horizon: int
    episode_steps: int
    walk_steps: int
    train_steps: int


_FULL, _QUICK = Sizes(16, 600, 200, 4000, 1000, 600), Sizes(4, 32, 16, 120, 64, 20)
_LEAST = Sizes(2, 1, 16, 40, 32, 4)


@dataclass(frozen=True)
class EvaluateConfig:
    """Score a model. Writes results.json and report.html; docs/evaluation.md has the methods."""

    model: str = "small"
    """A shipped name, a weight file or a training run's folder."""
    data: Path | None = None
    """A store or a folder of .npz clips, for `prediction` and `efficiency`; else voxel worlds."""
    out: Path | None = None
    """Folder for the results. By default a new one in evaluations/."""
    overwrite: bool = False
    """Replace results that are already in --out."""
    sections: tuple[SectionName, ...] = ()
    """By default all but `trunks` and `ablations`; with --data, `prediction`."""
    quick: bool = False
    """A first look in a few minutes: small sizes, two of the loops, and no `routes`."""
    seeds: int | None = None
    """Worlds or clips behind each figure. By default 16, or 4 if quick, or all of --data."""
    first_seed: int = 1000
    history: int | None = None
    """True frames before the dreamed ones. By default 600, or 32 if quick."""
    horizon: int | None = None
    """Dreamed frames after the history. By default 200, or 16 if quick."""
    episode_steps: int | None = None
    """Length of the `efficiency` episodes. By default 4,000, or 120 if quick."""
    walk_steps: int | None = None
    """Length of the free `walks`. By default 1,000, or 64 if quick."""
    train_steps: int | None = None
    """Optimiser steps for each of the `ablations`. By default 600, or 20 if quick."""
    runs: Path = Path("runs/ablations")
    """Where `ablations` keeps its training runs, and resumes them."""
    cache: CacheMode = "window"
    """For the sections that do not compare caches."""
    image: Path | None = None
    """In `routes`, also score a full turn that starts in this picture."""
    i3d: Path | None = None
    """I3D weights as safetensors, to add FVD."""
    device: str | None = None
    """By default CUDA if present, else the CPU."""

    def __post_init__(self) -> None:
        for name, size, least in zip(Sizes._fields, self.sizes, _LEAST, strict=True):
            if size < least:
                flag = name.replace("_", "-")
                raise ValueError(f"--{flag} {size} is too few to score; give at least {least}")
        if self.first_seed < 0:
            raise ValueError(f"--first-seed must not be negative: {self.first_seed}")

    @property
    def sizes(self) -> Sizes:
        given = {name: getattr(self, name) for name in Sizes._fields}
        defaults = _QUICK if self.quick else _FULL
        return defaults._replace(**{name: n for name, n in given.items() if n is not None})

    @property
    def chosen(self) -> tuple[SectionName, ...]:
        if self.sections:
            return tuple(dict.fromkeys(self.sections))
        if self.data is not None:
            return ("prediction",)
        papers: tuple[SectionName, ...] = ("prediction", "efficiency", "loops", "walks")
        return papers if self.quick else ("routes", *papers)

    @property
    def seed_range(self) -> range:
        return range(self.first_seed, self.first_seed + self.sizes.seeds)
