"""The processes that share a run, as `torchrun` or `accelerate launch` started them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import NamedTuple

import torch
import torch.distributed as distributed
from torch import Tensor

from mfgym.model.device import pick_device

_PATIENCE = timedelta(days=1)  # others wait while one works through its share of a stage


class Team(NamedTuple):
    rank: int
    size: int
    device: torch.device

    @property
    def leads(self) -> bool:
        """Whether this is the process that writes and reports."""
        return self.rank == 0

    def share(self, batches: int) -> range:
        """This process's batches of a step."""
        if batches % self.size:
            raise ValueError(f"batches must be a multiple of the {self.size} processes: {batches}")
        return range(self.rank, batches, self.size)

    def total(self, tensors: list[Tensor]) -> list[Tensor]:
        """Each tensor, summed over the processes."""
        if self.size == 1:
            return tensors
        flat = torch.cat([tensor.flatten() for tensor in tensors])
        distributed.all_reduce(flat)
        parts = flat.split([tensor.numel() for tensor in tensors])
        return [part.view(tensor.shape) for part, tensor in zip(parts, tensors, strict=True)]

    def wait(self) -> None:
        if self.size > 1:
            distributed.barrier()


@contextmanager
def joined(device_name: str | None) -> Iterator[Team]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Team(0, 1, pick_device(device_name))
        return
    if (device_name or "cuda").startswith("cuda") and torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))  # before anything lands on GPU 0
        device_name = "cuda"
    device = pick_device(device_name)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=_PATIENCE)
    try:
        yield Team(distributed.get_rank(), distributed.get_world_size(), device)
    finally:
        distributed.destroy_process_group()
