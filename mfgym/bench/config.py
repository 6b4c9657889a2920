"""Settings of a benchmark."""

from dataclasses import dataclass
from typing import Any, Literal

CaseName = Literal[
    "env", "peer", "stages", "batch", "sb3", "viewer", "moments", "long",
    "startup", "import", "train", "evaluate",
]  # fmt: skip


@dataclass(frozen=True)
class BenchConfig:
    """Time the dream through each interface. Close other programs first. Not for Windows."""

    cases: tuple[CaseName, ...] = ("env", "peer", "stages", "batch", "viewer", "moments")
    """`sb3` and `evaluate` need the extras of those names, and `long` takes minutes."""
    model: str = "small"
    device: str | None = None
    """By default CUDA if present, else the CPU."""
    steps: int = 300
    """Timed in each case. A batch takes twice as many, shared among its envs, and at least 50."""
    batches: tuple[int, ...] = (1, 4, 16, 64)
    sb3_batch: int = 8
    long_steps: int = 10_000
    seed: int = 5000
    peer: tuple[str, ...] = ()
    """Each is module:function, which returns a function that steps something to compare. The
    `peer` case notes how many times as fast the env is as each, in this order."""

    def __post_init__(self) -> None:
        if min(self.steps, self.long_steps, self.sb3_batch, *self.batches) < 1 or self.seed < 0:
            raise ValueError("steps and batch sizes must be positive, and --seed not negative")

    @property
    def arguments(self) -> dict[str, Any]:
        return {"model": self.model, "device": self.device, "actions": "vpt"}
