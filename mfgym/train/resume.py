"""Finding the checkpoint that a run carries on from."""

from collections.abc import Iterable
from typing import Any

from torch import Tensor

from mfgym.model.files import read_tensors

CHECKPOINT = "checkpoint.safetensors"


def read_checkpoint(
    config: Any, kind: str, weights: str, fixed: Iterable[str]
) -> tuple[dict[str, Tensor], dict[str, Any]] | None:
    """The tensors and header in `config.out`, or None for a new run. It refuses a folder that has
    a `weights` file alone, or whose run had other `fixed` settings."""
    if not (config.out / CHECKPOINT).exists():
        if (config.out / weights).exists():
            raise ValueError(f"{config.out} holds weights but no checkpoint; choose another --out")
        return None
    tensors, header = read_tensors(config.out / CHECKPOINT, kind)
    for name in fixed:
        was, now = header["settings"].get(name, getattr(type(config), name)), getattr(config, name)
        moved = name == "data" and was and now
        if was != now and not moved:
            raise ValueError(
                f"{config.out} was started with --{name} {was}; "
                "pass the same to resume it, or choose another --out"
            )
    return tensors, header


def weights_in(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """A checkpoint's tensors, less the optimisers'."""
    return {name: value for name, value in tensors.items() if "/" not in name}
