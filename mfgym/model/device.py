"""Where the network runs, and in what precision."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode


def pick_device(name: str | None) -> torch.device:
    """The named device; by default CUDA if present, else the CPU."""
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "cpu"
    _keep_freed_memory()
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError, TypeError) as error:
        raise ValueError(f"device {name!r} is not available: {error}") from error


def _keep_freed_memory() -> None:
    """glibc keeps up to twice the largest block that it has freed, if that was under 32 MiB.
    Otherwise a step can return its tensors' pages to the system, and fault them in again."""
    torch.empty(31 * 2**20, dtype=torch.uint8)


def fastest_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. Emulated, it is several times slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        wide = device.type == "cpu" and torch.backends.cpu.get_cpu_capability() == "AVX512"
        native = wide and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if native else torch.float32


def fastest_autocast(device: torch.device) -> torch.autocast:
    """Runs float32 weights in `fastest_dtype`, the same way in any thread.

    Threads share autocast's cache, so with it the order of gradient sums would depend on timing.
    """
    reduced = fastest_dtype(device) == torch.bfloat16
    return torch.autocast(device.type, torch.bfloat16, reduced, cache_enabled=False)


def step_fastest(optimiser: torch.optim.Optimizer) -> None:
    """`optimiser.step()`. Muon multiplies in bfloat16, which emulated is 16 times slower."""
    if fastest_dtype(optimiser.param_groups[0]["params"][0].device) == torch.bfloat16:
        optimiser.step()
    else:
        with _Float32Products():
            optimiser.step()


class _Float32Products(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable, types: Any, args: Sequence = (), kwargs: dict | None = None
    ) -> Any:
        if func in (torch.addmm, torch.Tensor.matmul):
            args = [matrix.float() for matrix in args]
        return func(*args, **kwargs or {})
