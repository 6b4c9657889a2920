"""A benchmark from start to finish."""

import numpy as np
import torch

from mfgym.bench.cases import CASES
from mfgym.bench.config import BenchConfig
from mfgym.model.device import fastest_dtype, pick_device

_ROW = "{:40} {:>9} {:>10} {:>9}  {}"


def bench(config: BenchConfig) -> None:
    """Print each row as it is measured. Rates are of the whole time, so they include slow steps."""
    device = pick_device(config.device)
    print(f"{device}, {fastest_dtype(device)}, {torch.get_num_threads()} threads")
    print(_ROW.format("", "a second", "median ms", "99% ms", ""))
    for case in config.cases:
        for name, seconds, steps, note in CASES[case](config):
            median, slow = 1000 * np.quantile(seconds, (0.5, 0.99))
            cells = (f"{value:,.1f}" for value in (steps / seconds.mean(), median, slow))
            print(_ROW.format(name, *cells, note), flush=True)
