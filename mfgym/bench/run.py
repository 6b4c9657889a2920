"""A benchmark from start to finish."""

import resource
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import torch

from mfgym.bench import cases, commands
from mfgym.bench.config import BenchConfig, CaseName
from mfgym.bench.timing import Timing
from mfgym.model.device import fastest_dtype, pick_device

CASES: dict[CaseName, Callable[[BenchConfig], Iterator[Timing]]] = {
    "env": cases.env, "peer": cases.peers, "stages": cases.stages, "batch": cases.batch,
    "sb3": cases.sb3, "viewer": cases.viewer, "moments": cases.moments, "long": cases.long,
    "startup": commands.startup, "import": commands.importing, "train": commands.training,
    "evaluate": commands.evaluation,
}  # fmt: skip
_ROW = "{:40} {:>9} {:>10} {:>9} {:>8}  {}"
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


def bench(config: BenchConfig) -> None:
    """Each case has a new process, so that its peak memory is its own."""
    device = pick_device(config.device)
    print(f"{device}, {fastest_dtype(device)}, {torch.get_num_threads()} threads")
    print(_ROW.format("", "a second", "median ms", "99% ms", "peak MB", ""), flush=True)
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for case in config.cases:
            pool.submit(report, case, config).result()


def report(case: CaseName, config: BenchConfig) -> None:
    """Print each row as it is measured. Rates are of the whole time, so they include slow steps."""
    # A command is a child, whose peak starts from the size of the process that waits for it.
    own = CASES[case].__module__ == cases.__name__
    for name, seconds, steps, note in CASES[case](config):
        median, slow = 1000 * np.quantile(seconds, (0.5, 0.99))
        cells = (f"{value:,.1f}" for value in (steps / seconds.mean(), median, slow))
        usage = resource.getrusage(resource.RUSAGE_SELF if own else resource.RUSAGE_CHILDREN)
        peak = f"{usage.ru_maxrss * _RSS_UNIT / 1e6:,.0f}"
        print(_ROW.format(name, *cells, peak, note), flush=True)
