"""Sharing a CPU between jobs that each run a network."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from threading import Barrier

import torch


def spread[T, R](work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`work` on each item, side by side on as many lasting threads as torch has."""
    threads = torch.get_num_threads()
    if min(threads, len(items)) < 2:
        return [work(item) for item in items]
    return list(_lasting_pool(threads, os.getpid()).map(work, items))


@cache
def _lasting_pool(threads: int, process: int) -> Executor:
    """`process` is in the key because threads do not survive a fork."""
    started = Barrier(threads)

    def begin(_: int) -> None:
        torch.get_num_threads()  # or its first operation would go back to the process's number
        torch.set_num_threads(1)
        started.wait()

    pool = ThreadPoolExecutor(threads)
    list(pool.map(begin, range(threads)))
    torch.set_num_threads(threads)
    return pool


@contextmanager
def side_by_side() -> Iterator[Executor]:
    """Torch's threads as a pool. Whole jobs use a small CPU better than threads in one operation,
    and their results do not depend on the number of threads."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    pool = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,))
    try:
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        torch.set_num_threads(threads)
