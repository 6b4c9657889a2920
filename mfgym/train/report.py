"""A run's progress bar, curves and pictures. Only the leading process makes any."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
from PIL import Image
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from torch.utils.tensorboard import SummaryWriter


class Report:
    def __init__(self, folder: Path, bar: Progress, curves: SummaryWriter | None) -> None:
        self._folder, self._bar, self._curves = folder, bar, curves

    def status(self, step: int, text: str) -> None:
        self._bar.update(self._bar.task_ids[0], completed=step, description=text)

    def say(self, text: str) -> None:
        self._bar.console.print(text, markup=False, soft_wrap=True)

    def track[T](self, items: Iterable[T], count: int, title: str) -> Iterable[T]:
        return self._bar.track(items, count, description=title)

    def plot(self, group: str, values: Iterable[tuple[str, float]], step: int) -> None:
        for name, value in values if self._curves else ():
            self._curves.add_scalar(f"{group}/{name}", value, step)  # type: ignore[union-attr]

    def show(self, sheet: np.ndarray, step: int) -> None:
        if self._curves:
            (self._folder / "previews").mkdir(exist_ok=True)
            Image.fromarray(sheet).save(self._folder / "previews" / f"{step:07}.png")
            self._curves.add_image("dream", sheet, step, dataformats="HWC")


@contextmanager
def reporting(folder: Path, step: int, steps: int, leads: bool) -> Iterator[Report]:
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with ExitStack() as stack:
        curves = SummaryWriter(str(folder), purge_step=step + 1) if leads else None
        if curves:
            stack.enter_context(curves)
        bar = stack.enter_context(Progress(*columns, console=Console(quiet=not leads)))
        bar.add_task("", total=steps, completed=step)
        yield Report(folder, bar, curves)
