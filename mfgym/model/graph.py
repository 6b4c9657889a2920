"""Replaying a function as a CUDA graph, which saves launching its kernels one by one."""

from collections.abc import Callable
from threading import Lock
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

_WARM_UPS = 2
_CAPTURING = Lock()  # a process can capture one graph at a time


class Graph[R]:
    """For a `function` of nested tuples of tensors whose shapes never change. It must neither edit
    them nor read any on the host. Off CUDA, it is simply called.

    Arguments may be on any device. The next call overwrites the result.
    """

    _result: R

    def __init__(self, function: Callable[..., R], device: torch.device) -> None:
        self._function, self._device = function, device
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, *arguments: Any) -> R:
        if self._device.type != "cuda":
            return self._function(*self._copied(arguments))
        with torch.cuda.device(self._device):
            self._graph = self._graph or self._capture(arguments)
            for own, given in zip(self._inputs, tree_leaves(arguments), strict=True):
                if given is not None:
                    own.copy_(given)
            self._graph.replay()
        return self._result

    def _capture(self, arguments: tuple) -> torch.cuda.CUDAGraph:
        arguments = self._copied(arguments)
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        self._inputs = tree_leaves(arguments)
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(_WARM_UPS):
                self._function(*arguments)
        with _CAPTURING, torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            self._result = self._function(*arguments)
        return graph

    def _copied(self, arguments: tuple) -> tuple:
        return tree_map_only(Tensor, lambda x: x.to(self._device, copy=True), arguments)
