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
from mfgym.train.team import Team
from mfgym.train.walks import RecordedWalks

_WALKS, _WORKERS = 1, 3  # random streams
_WALKS_A_JOB = 5
_KINDS = 4  # of walk: confined or roaming, and chained or not
_MOST_WORKERS = 14  # by default; each takes about 1 GB
_CPU = torch.device("cpu")


def dream_of(network: Denoiser) -> Dream:
    return Dream(copy.deepcopy(network).to(fastest_dtype(network.device)))


def walk_round(
    config: TrainConfig,
    source: RecordedWalks | None,
    step: int,
    network: Denoiser,
    batches: range,
    pool: Executor,
) -> dict[int, list[Clip]]:
    """For the round that starts at `step`, the walks that each of these batches is drawn from.

    Every batch of a step has walks of its own, so it is the same whichever process makes it.
    """
    dream, each = dream_of(network), -(-config.walks // _KINDS // config.batches)
    jobs = [
        (batch, pool.submit(job))
        for batch in batches
        for job in _jobs(config, source, step, dream, each, [config.seed, _WALKS, step, batch])
    ]
    return {b: [clip for own, job in jobs if own == b for clip in job.result()] for b in batches}


def stream(config: TrainConfig, source: RecordedWalks | None, team: Team) -> Iterator[Batch] | None:
    """Endless batches from this process's workers, which follow the saved weights; or None."""
    cores = (os.cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    spare = min(max(cores - 2, 1), _MOST_WORKERS) * (team.device.type != "cpu")
    workers = spare if config.workers is None else config.workers
    if not workers:
        return None
    loader = DataLoader(
        _Worker(config, source, team), batch_size=None, num_workers=workers, in_order=False,
        pin_memory=team.device.type == "cuda", multiprocessing_context="spawn", prefetch_factor=4,
    )  # fmt: skip
    return (_moved(batch, team.device) for batch in loader)


def _jobs(
    config: TrainConfig,
    source: RecordedWalks | None,
    step: int,
    dream: Dream,
    each: int,
    seed: list[int],
) -> list[Callable[[], list[Clip]]]:
    """Jobs that make `each` walks of every kind. Any four in a row make all the kinds."""
    recipe = RECIPES[config.recipe]
    styles, memory = recipe.phases[min(step, config.steps - 1) * len(recipe.phases) // config.steps]
    chains = (recipe.chains and step >= config.chain_after, False)
    kinds = product(range(0, each, _WALKS_A_JOB), chains, styles)
    return [
        partial(
            make_clips, dream, np.random.default_rng([*seed, i]), style,
            min(_WALKS_A_JOB, each - first), config.walk_frames, chained, memory, source,
        )
        for i, (first, chained, style) in enumerate(kinds)
    ]  # fmt: skip


class _Worker(IterableDataset[Batch]):
    def __init__(self, config: TrainConfig, source: RecordedWalks | None, team: Team) -> None:
        self.config, self.source, self.team = config, source, team

    def __iter__(self) -> Iterator[Batch]:
        config, worker, path = self.config, get_worker_info(), find_model(self.config.out)
        assert worker is not None
        clips: deque[Clip] = deque(maxlen=config.walks)
        loaded = None
        for turn in count(worker.id):  # workers start on different kinds of walk
            if loaded != (loaded := path.stat().st_mtime_ns):
                tensors, header = read_tensors(path, "model")
                network = build_model(path, tensors, header)
                # A model large enough to have a VAE is too large to make chains on a CPU.
                device = self.team.device if network.codec else _CPU
                dream = Dream(network.to(device, fastest_dtype(device)))
                step = header["training"]["progress"]["step"]
            seed = [config.seed, _WORKERS, step, self.team.rank, worker.id, turn]
            jobs = _jobs(config, self.source, step, dream, config.walks // _KINDS, seed)
            fresh = jobs[turn % _KINDS]()
            clips.extend(fresh)
            rng = np.random.default_rng([*seed, 2**31])
            # Each walk is used as often as it would be in a round.
            for _ in range(1 + len(fresh) * config.round_steps * config.batches // config.walks):
                yield draw_batch(list(clips), rng, dream.config, config.batch_frames, _CPU)


def _moved[T](value: T, device: torch.device) -> T:
    """Nested named tuples, with their tensors on `device`."""
    if isinstance(value, tuple):
        return type(value)(*(_moved(part, device) for part in value))
    return value.to(device, non_blocking=True) if torch.is_tensor(value) else value  # type: ignore[return-value]
