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


class CachedContext:
    """One new frame for each cache; frame i sees itself and its last `spans[i] - 1` entries."""

    def __init__(self, rope: Rope, caches: list[WindowCache], spans: list[int]) -> None:
        self.rope = rope
        self.retrieved: list[tuple[Tensor, Tensor]] = []
        self.revisiting: Tensor | None = None
        self._caches = caches
        self._earlier = [cache.read(span - 1) for cache, span in zip(caches, spans, strict=True)]
        self._latest: dict[int, tuple[Tensor, Tensor]] = {}

    def attend(self, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        """One episode and layer at a time, so that its window stays in the CPU's cache."""
        self._latest[layer] = k, v
        attended = []
        for i, earlier in enumerate(self._earlier):
            keys = torch.cat([*(entry[0, layer] for entry in earlier), k[i]], -2)
            values = torch.cat([*(entry[1, layer] for entry in earlier), v[i]], -2)
            query, keys = self.rope(q[i], len(earlier)), self.rope(keys)
            attended.append(attention(query[None], keys[None], values[None]))
        return torch.cat(attended)

    def commit(self) -> None:
        """Cache the frames as the latest pass saw them, which saves a pass on the clean frame."""
        for i, cache in enumerate(self._caches):
            parts = [pair[part][i] for part in (0, 1) for pair in self._latest.values()]
            cache.append(torch.stack(parts).unflatten(0, (2, -1)))
