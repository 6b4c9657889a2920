"""Building blocks. Every weight is a matrix, which is what the Muon optimiser takes."""

from typing import Protocol

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mfgym.model.config import ModelConfig
from mfgym.neural import norm, zeroed


def fold(x: Tensor) -> Tensor:
    """Move each 2 x 2 patch of (n, height, width, c) into the channels."""
    n, height, width, _ = x.shape
    x = x.reshape(n, height // 2, 2, width // 2, -1)
    return x.transpose(2, 3).flatten(3)


def unfold(x: Tensor) -> Tensor:
    """The inverse of `fold`."""
    n, height, width, _ = x.shape
    return x.unflatten(3, (2, -1)).transpose(2, 3).reshape(n, 2 * height, 2 * width, -1)


class Conv(nn.Linear):
    """A 3 x 3 convolution over (n, height, width, channels)."""

    def __init__(self, channels: int) -> None:
        super().__init__(9 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        kernel = self.weight.view(self.out_features, 3, 3, -1).permute(0, 3, 1, 2)
        return F.conv2d(x.permute(0, 3, 1, 2), kernel, self.bias, padding=1).permute(0, 2, 3, 1)


class Patches(nn.Linear):
    """Embeds the patches of (n, channels, height, width) as (n, rows, columns, features)."""

    def __init__(self, channels: int, features: int, patch: tuple[int, int] = (2, 2)) -> None:
        super().__init__(channels * patch[0] * patch[1], features)
        self.patch = patch

    def forward(self, x: Tensor) -> Tensor:
        kernel = self.weight.view(self.out_features, -1, *self.patch)
        x = F.conv2d(x.to(kernel.dtype), kernel, self.bias, stride=self.patch)
        return x.permute(0, 2, 3, 1).contiguous()


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.second = Conv(channels), zeroed(Conv(channels))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.second(F.silu(self.first(x)))


class Rope(nn.Module):
    """3D rotary positions: a third of each head for time, rows and columns."""

    cos: Tensor
    sin: Tensor
    blank: Tensor  # the cache entry of an empty slot

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        # Not `torch.linspace`: once transformers has loaded a model, that ignores `torch.device`.
        count = config.dim // config.heads // 6
        rates = 1.5 * 30.0 ** -(torch.arange(count) / max(count - 1, 1))
        axes = torch.meshgrid(*map(torch.arange, (config.window, *config.grid)), indexing="ij")
        angles = (torch.stack(axes, -1)[..., None] * rates).flatten(3).flatten(0, 2)
        self.tokens = config.grid[0] * config.grid[1]
        self.register_buffer("cos", torch.cat([angles.cos(), angles.cos()], -1), persistent=False)
        self.register_buffer("sin", torch.cat([-angles.sin(), angles.sin()], -1), persistent=False)
        shape = 2, config.layers, config.heads, self.tokens, config.dim // config.heads
        self.register_buffer("blank", torch.zeros(shape), persistent=False)

    def forward(self, x: Tensor, slot: int = 0) -> Tensor:
        """Rotate (..., frames x tokens, head size) whose first frame is at `slot` of the window."""
        span = slice(slot * self.tokens, slot * self.tokens + x.shape[-2])
        cos, sin = self.cos[span].to(x.dtype), self.sin[span].to(x.dtype)
        turned, half = x * cos, x.shape[-1] // 2
        turned[..., :half].addcmul_(x[..., half:], sin[:, :half])
        turned[..., half:].addcmul_(x[..., :half], sin[:, half:])
        return turned


class Context(Protocol):
    """What n frames attend to besides themselves."""

    retrieved: list[tuple[Tensor, Tensor]]
    """For each layer, keys and values (n, 1, tokens, memory_dim) of retrieved frames; or empty."""
    revisiting: Tensor | None
    """Which of the n frames attend to those; None for all."""

    def attend(self, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        """Block-causal attention for unrotated (n, heads, tokens, head size)."""


class Block(nn.Module):
    """A DiT block: causal attention, memory cross-attention and an MLP, all under adaLN-zero."""

    def __init__(self, config: ModelConfig, layer: int, embedding: int) -> None:
        super().__init__()
        dim, memory = config.dim, config.memory_dim
        self.layer, self.heads = layer, config.heads
        self.modulation = zeroed(nn.Linear(embedding, 7 * dim))
        self.qkv, self.attended = nn.Linear(dim, 3 * dim), nn.Linear(dim, dim)
        self.query, self.recalled = nn.Linear(dim, memory), nn.Linear(memory, dim)
        self.key_value, self.ray = nn.Linear(memory, 2 * memory), nn.Linear(6, memory, bias=False)
        self.expand, self.contract = nn.Linear(dim, 4 * dim), nn.Linear(4 * dim, dim)

    def memory(self, tokens: Tensor, rays: Tensor) -> tuple[Tensor, Tensor]:
        """Keys and values for encoded retrieved frames and their Plücker coordinates."""
        k, v = self.key_value(tokens).chunk(2, -1)
        return (k + self.ray(rays))[:, None], v[:, None].contiguous()

    def forward(self, x: Tensor, embedding: Tensor, rays: Tensor, context: Context) -> Tensor:
        shift, scale, gate, recall, shift2, scale2, gate2 = self.modulation(embedding).chunk(7, -1)
        qkv = self.qkv(torch.addcmul(shift, norm(x), 1 + scale)).unflatten(2, (3, self.heads, -1))
        q, k, v = qkv.permute(2, 0, 3, 1, 4)
        attended = context.attend(self.layer, norm(q), norm(k), v).transpose(1, 2).flatten(2)
        x = torch.addcmul(x, gate, self.attended(attended))
        if context.retrieved:  # equation 2
            q = self.query(norm(x)) + self.ray(rays)
            found = attention(q[:, None], *context.retrieved[self.layer])
            if context.revisiting is not None:
                recall = recall * context.revisiting[:, None, None]
            x = torch.addcmul(x, recall, self.recalled(found[:, 0]))
        hidden = F.silu(self.expand(torch.addcmul(shift2, norm(x), 1 + scale2)))
        return torch.addcmul(x, gate2, self.contract(hidden))


def attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None) -> Tensor:
    """On a CPU, two matrix products are about three times faster than the fused kernel."""
    if not q.is_cpu:
        return F.scaled_dot_product_attention(q, k, v, mask)
    scores = (q * q.shape[-1] ** -0.5) @ k.mT
    return (scores if mask is None else scores.add_(mask)).softmax(-1) @ v
