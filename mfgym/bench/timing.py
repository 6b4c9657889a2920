"""A row of the benchmark."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np


class Timing(NamedTuple):
    name: str
    seconds: np.ndarray  # of each call
    steps: int = 1  # in a call
    note: str = ""


def timed(call: Callable[[], object], count: int) -> np.ndarray:
    seconds = np.empty(count)
    for i in range(count):
        began = time.perf_counter()
        call()
        seconds[i] = time.perf_counter() - began
    return seconds


def in_turns(calls: Sequence[Callable[[], object]], turns: int, count: int = 1) -> np.ndarray:
    """Each call's seconds, `count` at a turn. A machine's speed drifts; these share the drift."""
    return np.concatenate([[timed(call, count) for call in calls] for _ in range(turns)], 1)
