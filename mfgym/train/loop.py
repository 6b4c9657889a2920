"""The training loop: rounds of making walks, learning from them, and saving.

Every random choice is seeded by the step that makes it, so a resumed run repeats an unbroken one.
"""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mfgym.model.device import fastest_autocast
from mfgym.threads import side_by_side
from mfgym.train import feed
from mfgym.train.batches import Batch, draw_batch
from mfgym.train.clouds import train_clouds
from mfgym.train.config import TrainConfig
from mfgym.train.land import train_land
from mfgym.train.lessons import Lessons, prepare
from mfgym.train.loss import TERMS, batch_loss
from mfgym.train.optimisers import schedule
from mfgym.train.preview import preview
from mfgym.train.report import Report, reporting
from mfgym.train.state import TrainState
from mfgym.train.team import Team, joined
from mfgym.train.trunks import train_trunks
from mfgym.train.validate import next_frame_psnr

_BATCHES = 2  # a random stream
_LOOK_SHARE = 0.1  # of the time, at most, that goes on previews and validation before the end

type _Source = Callable[[int, np.random.Generator], Batch]


def train(config: TrainConfig) -> None:
    """Train until `config.steps`, resuming if `config.out` holds a checkpoint."""
    with joined(config.device) as team, side_by_side() as pool:
        team.share(config.batches)
        state = TrainState(config, team.device)
        lessons = prepare(config, state.network, team, pool)
        team.wait()  # until all have read the checkpoint
        with reporting(config.out, state.progress.step, config.steps, team.leads) as report:
            _Run(state, lessons, team, pool, report).finish()


@dataclass
class _Run:
    state: TrainState
    lessons: Lessons
    team: Team
    pool: Executor
    report: Report
    _next_look: float = 0.0

    def finish(self) -> None:
        state, config, team = self.state, self.state.config, self.team
        if team.leads:
            state.save()  # for workers, and in case a kill fell between checkpoint and weights
        team.wait()
        if self.lessons.summary:
            self.report.say(self.lessons.summary)
        if state.progress.step < config.steps:
            if team.leads and config.previews and config.init is not None:
                self._validate()
            stream = feed.stream(config, self.lessons.training, team)
            while state.progress.step < config.steps:
                self._round(stream)
            del stream  # which ends its workers
        if team.leads and config.trains_land:
            self._add_helpers()
        team.wait()  # a launcher waits only five minutes for a node that has not finished

    def _add_helpers(self) -> None:
        """The small models beside the denoiser, which learn without it."""
        state, tools = self.state, (self.team.device, self.pool, self.report)
        config, progress, network = state.config, state.progress, state.network
        if network.clouds is None:
            network.set_clouds(train_clouds(config, network.config.size, self.pool, self.report))
            state.save()
        if progress.land_steps != config.land_steps:
            network.set_land(train_land(config, *tools))
            progress.land_steps = config.land_steps
            state.save()
            self._look()
        if progress.trunk_steps != config.trunk_steps:
            network.set_trunks(train_trunks(config, network.config.size, *tools))
            progress.trunk_steps = config.trunk_steps
            state.save()

    def _round(self, stream: Iterator[Batch] | None) -> None:
        state, report, team = self.state, self.report, self.team
        config, progress, network = state.config, state.progress, state.network
        began, cpu_began, first = time.monotonic(), time.process_time(), progress.step
        report.status(first, "walking")
        walks, own = self.lessons.training, team.share(config.batches)
        clips = {} if stream else feed.walk_round(config, walks, first, network, own, self.pool)
        waits = [time.monotonic() - began]

        def source(index: int, rng: np.random.Generator) -> Batch:
            asked, size = time.monotonic(), config.batch_frames
            if stream:
                batch = next(stream)
            else:
                batch = draw_batch(clips[index], rng, network.config, size, team.device)
            waits.append(time.monotonic() - asked)
            return batch

        losses = []
        for _ in range(min(config.round_steps, config.steps - first)):
            terms = self._learn(
                source, map if stream or team.device.type != "cpu" else self.pool.map
            )
            losses.append(sum(terms))
            report.plot("loss", zip(TERMS, terms, strict=True), progress.step)
            report.status(progress.step, f"loss {np.mean(losses[-50:]):.4f}")
        progress.cpu_seconds += time.process_time() - cpu_began
        waited, last = sum(waits) / (time.monotonic() - began), progress.step == config.steps
        report.say(
            f"step {progress.step}: loss {np.mean(losses):.4f}, {waited:.0%} of the time on data, "
            f"{progress.cpu_seconds / 3600:.2f} core-hours"
        )
        if team.leads and (last or progress.step // config.round_steps % config.save_rounds == 0):
            state.save()
            if last or time.monotonic() > self._next_look:
                self._look()

    def _learn(self, source: _Source, apply: Callable) -> list[float]:
        """One optimiser step, with `apply` as its `map`; returns the mean of each loss term."""
        state, device = self.state, self.team.device
        config, progress, optimisers = state.config, state.progress, state.optimisers

        def gradients(index: int) -> list[Tensor]:
            rng = np.random.default_rng([config.seed, _BATCHES, progress.step, index])
            batch = source(index, rng)
            generator = torch.Generator(device).manual_seed(int(rng.integers(2**63)))
            with fastest_autocast(device):
                terms = batch_loss(state.network, batch, generator) / config.batches
            return optimisers.gradients(terms)

        rate = config.learning_rate * schedule(progress.step, config.steps, config.decay_share)
        batches = apply(gradients, self.team.share(config.batches))
        terms = optimisers.update(batches, self.team, rate, apply)
        progress.step += 1
        progress.frames += config.batches * config.batch_frames
        return terms

    def _look(self) -> None:
        if not self.state.config.previews:
            return
        began = time.monotonic()
        self.report.show(preview(feed.dream_of(self.state.network)), self.state.progress.step)
        self._validate()
        self._next_look = began + (time.monotonic() - began) / _LOOK_SHARE

    def _validate(self) -> None:
        if self.lessons.validation:
            step = self.state.progress.step
            scores = next_frame_psnr(feed.dream_of(self.state.network), self.lessons.validation)
            self.report.plot("held-out PSNR", scores.items(), step)
            shown = ", ".join(f"{name} {score:.2f} dB" for name, score in scores.items())
            self.report.say(f"step {step}: held out, {shown}")
