"""Optimisers over named parameters, their schedule, and their state as tensors."""

from collections.abc import Callable, Iterable
from functools import reduce

import torch
from torch import Tensor, nn

from mfgym.model.device import fastest_autocast, step_fastest
from mfgym.train.report import Report
from mfgym.train.team import Team

_MUON_JOBS = 6  # Muon is slow enough to be worth sharing between threads


class Optimisers:
    """Muon for the `hidden` matrices and Adam for the rest, resuming from `stored` tensors."""

    def __init__(
        self, named: dict[str, nn.Parameter], hidden: list[str], stored: dict[str, Tensor]
    ) -> None:
        self.parameters = list(named.values())
        matrices = [(name, named[name]) for name in hidden]
        self._all = (
            *(
                torch.optim.Muon(part, weight_decay=0.05, adjust_lr_fn="match_rms_adamw")
                for part in (matrices[i::_MUON_JOBS] for i in range(_MUON_JOBS)) if part
            ),
            torch.optim.AdamW(
                [(n, named[n]) for n in named if n not in hidden],
                betas=(0.9, 0.98), weight_decay=0.0, fused=True,
            ),
        )  # fmt: skip
        for optimiser in self._all:
            saved = optimiser.state_dict()
            for i, name in enumerate(saved["param_groups"][0]["param_names"]):
                prefix = f"{name}/"
                if own := {
                    k.removeprefix(prefix): v for k, v in stored.items() if k.startswith(prefix)
                }:
                    saved["state"][i] = own
            optimiser.load_state_dict(saved)

    def gradients(self, terms: Tensor) -> list[Tensor]:
        """One batch's loss terms, then the gradient of their sum for each parameter."""
        found = torch.autograd.grad(terms.sum(), self.parameters, materialize_grads=True)
        return [terms.detach(), *found]

    def update(
        self, batches: Iterable[list[Tensor]], team: Team, rate: float, apply: Callable = map
    ) -> list[float]:
        """Step along the sum of `gradients` over all processes' batches; return its terms."""
        own = reduce(lambda a, b: [x + y for x, y in zip(a, b, strict=True)], batches)
        terms, *totals = team.total(own)
        for parameter, total in zip(self.parameters, totals, strict=True):
            parameter.grad = total.contiguous()
        if not torch.nn.utils.clip_grad_norm_(self.parameters, 1.0).isfinite():
            raise ValueError(
                "training diverged: the gradient is not finite. The last checkpoint is unchanged; "
                "resume with a lower --learning-rate"
            )
        for optimiser in self._all:
            optimiser.param_groups[0]["lr"] = rate
        list(apply(step_fastest, self._all))
        return terms.tolist()

    def tensors(self) -> dict[str, Tensor]:
        return {
            f"{name}/{key}": value
            for optimiser in self._all
            for group in optimiser.param_groups
            for name, parameter in zip(group["param_names"], group["params"], strict=True)
            for key, value in optimiser.state.get(parameter, {}).items()
        }


def fit(
    model: nn.Module,
    hidden: list[str],
    losses: Callable[[int], Tensor],
    rates: list[float],
    report: Report,
    title: str,
    terms: tuple[str, ...],
) -> None:
    """Train a small model in one go and one process, with a step at each of the `rates`."""
    optimisers = Optimisers(dict(model.named_parameters()), hidden, {})
    alone = Team(0, 1, optimisers.parameters[0].device)
    for step, rate in report.track(enumerate(rates), len(rates), title):
        with fastest_autocast(alone.device):
            found = losses(step)
        values = optimisers.update([optimisers.gradients(found)], alone, rate)
        report.plot(title, zip(terms, values, strict=True), step)


def schedule(step: int, steps: int, decay_share: float, warm_up: int = 100) -> float:
    """The share of the learning rate: warm-up, a constant, then linear decay."""
    return min(1, (step + 1) / warm_up, (1 - step / steps) / decay_share)
