"""Where batches come from: rounds of walks made in turn, or processes that keep making them."""

import copy
import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from functools import partial
from itertools import count, product

import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from mfgym.dream.core import Dream
from mfgym.model.device import fastest_dtype
from mfgym.model.files import build_model, find_model, read_tensors
from mfgym.model.network import Denoiser
from mfgym.train.batches import Batch, draw_batch
from mfgym.train.clips import Clip, make_clips
from mfgym.train.config import TrainConfig
from mfgym.train.recipes import RECIPES

_WALKS, _WORKERS = 1, 3  # random streams
_WALKS_A_JOB = 5
_REUSE = 8  # times that a worker draws each frame, on average
_MOST_WORKERS = 14  # by default; each takes about 1 GB
_CPU = torch.device("cpu")


def dream_of(network: Denoiser) -> Dream:
    return Dream(copy.deepcopy(network).to(fastest_dtype(network.device)))


def walk_round(config: TrainConfig, step: int, network: Denoiser, pool: Executor) -> list[Clip]:
    """The set of walks for the round that starts at `step`."""
    jobs = _jobs(config, step, dream_of(network), [config.seed, _WALKS, step])
    return [clip for clips in pool.map(lambda job: job(), jobs) for clip in clips]


def stream(config: TrainConfig, device: torch.device) -> Iterator[Batch] | None:
    """Endless batches from the run's workers, which follow its saved weights; or None."""
    spare = min(max((os.cpu_count() or 1) - 2, 1), _MOST_WORKERS) * (device.type != "cpu")
    workers = spare if config.workers is None else config.workers
    if not workers:
        return None
    loader = DataLoader(
        _Worker(config), batch_size=None, num_workers=workers, in_order=False,
        pin_memory=device.type == "cuda", multiprocessing_context="spawn", prefetch_factor=4,
    )  # fmt: skip
    return (_moved(batch, device) for batch in loader)


def _jobs(
    config: TrainConfig, step: int, dream: Dream, seed: list[int]
) -> list[Callable[[], list[Clip]]]:
    """Jobs that make one set of walks. Any four in a row make walks of every kind."""
    each, recipe = config.walks // 4, RECIPES[config.recipe]
    styles, memory = recipe.phases[min(step, config.steps - 1) * len(recipe.phases) // config.steps]
    chains = (recipe.chains and step >= config.chain_after, False)
    kinds = product(range(0, each, _WALKS_A_JOB), chains, styles)
    return [
        partial(
            make_clips, dream, np.random.default_rng([*seed, i]), style,
            min(_WALKS_A_JOB, each - first), config.walk_frames, chained, memory,
        )
        for i, (first, chained, style) in enumerate(kinds)
    ]  # fmt: skip


class _Worker(IterableDataset[Batch]):
    def __init__(self, config: TrainConfig) -> None:
        self.config = config

    def __iter__(self) -> Iterator[Batch]:
        config, worker = self.config, get_worker_info()
        assert worker is not None
        clips: deque[Clip] = deque(maxlen=config.walks)
        for turn in count(worker.id):  # workers start on different kinds of walk
            path = find_model(config.out)
            tensors, header = read_tensors(path, "model")
            dream = dream_of(build_model(path, tensors, header))
            step = header["training"]["progress"]["step"]
            seed = [config.seed, _WORKERS, step, worker.id, turn]
            fresh = _jobs(config, step, dream, seed)[turn % 4]()
            clips.extend(fresh)
            rng = np.random.default_rng([*seed, 2**31])
            for _ in range(1 + _REUSE * len(fresh) * config.walk_frames // config.batch_frames):
                yield draw_batch(list(clips), rng, dream.config, config.batch_frames, _CPU)


def _moved[T](value: T, device: torch.device) -> T:
    """Nested named tuples, with their tensors on `device`."""
    if isinstance(value, tuple):
        return type(value)(*(_moved(part, device) for part in value))
    return value.to(device, non_blocking=True) if torch.is_tensor(value) else value  # type: ignore[return-value]
