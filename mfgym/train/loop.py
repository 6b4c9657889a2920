"""The training loop: rounds of generating walks, learning from them, and saving.

Every random choice is seeded by the step that makes it, so a resumed run repeats an unbroken one.
"""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor

import numpy as np
import torch
from PIL import Image
from rich.progress import MofNCompleteColumn, Progress
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from mfgym.model.device import fastest_autocast, pick_device
from mfgym.threads import side_by_side
from mfgym.train import feed
from mfgym.train.batches import Batch, draw_batch
from mfgym.train.config import TrainConfig
from mfgym.train.land import train_land
from mfgym.train.loss import TERMS, batch_loss
from mfgym.train.preview import preview
from mfgym.train.recipes import RECIPES
from mfgym.train.state import TrainState

_BATCHES = 2  # a random stream
_PREVIEWS = 4  # in a run fed by workers, whose rounds take little longer than a preview

type _Source = Callable[[np.random.Generator], Batch]


def train(config: TrainConfig) -> None:
    """Train until `config.steps`, resuming if `config.out` holds a checkpoint."""
    state = TrainState(config, pick_device(config.device))
    (config.out / "previews").mkdir(parents=True, exist_ok=True)
    with (
        side_by_side() as pool,
        SummaryWriter(str(config.out), purge_step=state.progress.step + 1) as curves,
        Progress(*Progress.get_default_columns(), MofNCompleteColumn()) as bar,
    ):
        bar.add_task("", total=config.steps, completed=state.progress.step)
        state.save()  # for workers, and in case a kill fell between a checkpoint and its weights
        unfinished = state.progress.step < config.steps
        stream = feed.stream(config, state.network.device) if unfinished else None
        while state.progress.step < config.steps:
            _round(state, stream, pool, curves, bar)
        del stream  # which ends its workers
        if RECIPES[config.recipe].land and state.progress.land_steps != config.land_steps:
            state.network.set_land(train_land(config, state.network.device, pool, curves, bar))
            state.progress.land_steps = config.land_steps
            state.save()
            _preview(state, curves)


def _round(
    state: TrainState,
    stream: Iterator[Batch] | None,
    pool: Executor,
    curves: SummaryWriter,
    bar: Progress,
) -> None:
    config, progress, network, task = state.config, state.progress, state.network, bar.task_ids[0]
    began, first = time.process_time(), progress.step
    bar.update(task, description="walking")
    clips = [] if stream else feed.walk_round(config, first, network, pool)

    def source(rng: np.random.Generator) -> Batch:
        if stream:
            return next(stream)
        return draw_batch(clips, rng, network.config, config.batch_frames, network.device)

    losses = []
    for _ in range(min(config.round_steps, config.steps - first)):
        terms = _learn(state, source, map if stream else pool.map)
        losses.append(sum(terms))
        for name, value in zip(TERMS, terms, strict=True):
            curves.add_scalar(f"loss/{name}", value, progress.step)
        bar.update(task, completed=progress.step, description=f"loss {np.mean(losses[-50:]):.4f}")
    progress.cpu_seconds += time.process_time() - began
    state.save()
    if not stream or first * _PREVIEWS // config.steps < progress.step * _PREVIEWS // config.steps:
        _preview(state, curves)
    hours = progress.cpu_seconds / 3600
    bar.console.print(f"step {progress.step}: loss {np.mean(losses):.4f}, {hours:.2f} core-hours")


def _preview(state: TrainState, curves: SummaryWriter) -> None:
    sheet, step = preview(feed.dream_of(state.network)), state.progress.step
    Image.fromarray(sheet).save(state.config.out / "previews" / f"{step:07}.png")
    curves.add_image("dream", sheet, step, dataformats="HWC")


def _learn(state: TrainState, source: _Source, apply: Callable) -> list[float]:
    """One optimiser step, with `apply` as its `map`; returns the mean of each loss term."""
    config, network = state.config, state.network
    parameters, device = state.parameters, network.device

    def gradients(index: int) -> tuple[Tensor, ...]:
        rng = np.random.default_rng([config.seed, _BATCHES, state.progress.step, index])
        batch = source(rng)
        generator = torch.Generator(device).manual_seed(int(rng.integers(2**63)))
        with fastest_autocast(device):
            terms = batch_loss(network, batch, generator) / config.batches
        return terms.detach(), *torch.autograd.grad(terms.sum(), parameters, materialize_grads=True)

    results = zip(*apply(gradients, range(config.batches)), strict=True)
    terms, *totals = (sum(parts[1:], parts[0]) for parts in results)
    for parameter, total in zip(parameters, totals, strict=True):
        parameter.grad = total.contiguous()
    state.update(apply)
    return terms.tolist()
