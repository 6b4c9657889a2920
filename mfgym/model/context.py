"""Block-causal attention two ways: over whole windows, and a frame at a time from a KV cache."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from mfgym.model.cache import WindowCache
from mfgym.model.layers import Rope, attention

_FRAMES_A_CALL = 4


@dataclass
class WindowContext:
    """Frames come in windows of `length`; each sees the last `span` frames up to itself."""

    rope: Rope
    length: int
    span: int
    retrieved: list[tuple[Tensor, Tensor]] = field(default_factory=list)
    revisiting: Tensor | None = None

    def attend(self, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        q, k, v = (
            x.unflatten(0, (-1, self.length)).transpose(1, 2).flatten(2, 3) for x in (q, k, v)
        )
        q, k, tokens = self.rope(q.to(v.dtype)), self.rope(k.to(v.dtype)), self.rope.tokens
        attended = []
        # A few queries at a time skip most of the masked work, which one call would do.
        for first in range(0, self.length, _FRAMES_A_CALL):
            last, oldest = min(first + _FRAMES_A_CALL, self.length), max(first + 1 - self.span, 0)
            frames = torch.arange(oldest * tokens, last * tokens, device=v.device) // tokens
            age = frames[(first - oldest) * tokens :, None] - frames
            mask = torch.where((age >= 0) & (age < self.span), 0, -torch.inf).to(v)
            asking, seen = (slice(start * tokens, last * tokens) for start in (first, oldest))
            attended.append(attention(q[:, :, asking], k[:, :, seen], v[:, :, seen], mask))
        return torch.cat(attended, 2).unflatten(2, (-1, tokens)).transpose(1, 2).flatten(0, 1)


class SlotContext:
    """One new frame for each of n windows of equal length, whose last slot is that frame's.

    `slots` is (n, keys or values, layers, heads, slots x tokens, head size), and is written to.
    `mask` is added to the scores.
    """

    def __init__(self, rope: Rope, slots: Tensor, mask: Tensor | None = None) -> None:
        self.retrieved: list[tuple[Tensor, Tensor]] = []
        self.revisiting: Tensor | None = None
        self._rope, self._mask, self._last = rope, mask, slots.shape[-2] // rope.tokens - 1
        self._keys, self._values = rope(slots[:, 0]), slots[:, 1]
        self._latest: dict[int, tuple[Tensor, Tensor]] = {}

    def attend(self, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        self._latest[layer] = k, v
        keys, values, own = self._keys[:, layer], self._values[:, layer], -self._rope.tokens
        keys[:, :, own:], values[:, :, own:] = self._rope(k, self._last), v
        return attention(self._rope(q, self._last), keys, values, self._mask)

    def entries(self) -> Tensor:
        """The frames' cache entries as the latest pass saw them, which saves a pass when clean."""
        parts = [pair[part] for part in (0, 1) for pair in self._latest.values()]
        return torch.stack(parts, 1).unflatten(1, (2, -1))


class CachedContext:
    """One new frame for each cache; frame i sees itself and its last `spans[i] - 1` entries."""

    def __init__(self, rope: Rope, caches: list[WindowCache], spans: list[int]) -> None:
        self.retrieved: list[tuple[Tensor, Tensor]] = []
        self.revisiting: Tensor | None = None
        self._caches = caches
        self._windows = [
            SlotContext(rope, torch.cat([*cache.read(span - 1), rope.blank], -2)[None])
            for cache, span in zip(caches, spans, strict=True)
        ]

    def attend(self, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        rows = zip(self._windows, q[:, None], k[:, None], v[:, None], strict=True)
        return torch.cat([window.attend(layer, *row) for window, *row in rows])

    def commit(self) -> None:
        for cache, window in zip(self._caches, self._windows, strict=True):
            cache.append(window.entries()[0])
