"""The networks that invent land: one for ground and trunks, one for leaves and colours."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mfgym.land.columns import CAPS, COVER_SIZE, CROWN, RELIEF_SIZE
from mfgym.neural import norm, zeroed

COLOURS, WET_COLOURS = 24, 4  # in the palette, whose last few are water's
WET = np.arange(COLOURS) >= COLOURS - WET_COLOURS
RISE = 8  # the most that a column's ground can differ from the height around it


class _Perceptron(nn.Module):
    def __init__(self, inputs: int, width: int, layers: int) -> None:
        super().__init__()
        self.first = nn.Linear(inputs + COLOURS, width)
        self.expand = nn.ModuleList(nn.Linear(width, 2 * width) for _ in range(layers))
        self.contract = nn.ModuleList(zeroed(nn.Linear(width, width)) for _ in range(layers))

    def forward(self, inputs: np.ndarray, home: np.ndarray) -> Tensor:
        both = np.hstack([inputs, np.broadcast_to(home, (len(inputs), COLOURS))], dtype=np.float32)
        x = self.first(torch.from_numpy(both).to(self.first.weight))
        for expand, contract in zip(self.expand, self.contract, strict=True):
            value, gate = expand(norm(x)).chunk(2, -1)
            x = x + contract(value * F.silu(gate))
        return norm(x)


class LandModel(nn.Module):
    """Each network also reads `home`: the square roots of the palette's shares in the survey."""

    palette: Tensor
    reach: Tensor  # how far the training views saw

    def __init__(self, width: int) -> None:
        super().__init__()
        self.relief, self.rise = _Perceptron(RELIEF_SIZE, width, 3), nn.Linear(width, 2 * RISE + 1)
        self.risen = nn.Parameter(torch.zeros(2 * RISE + 1, width))
        self.capping = nn.Sequential(nn.Linear(width, width), nn.SiLU(), nn.Linear(width, CAPS))
        self.cover, self.covers = (
            _Perceptron(COVER_SIZE, width, 2),
            nn.Linear(width, CROWN + COLOURS),
        )
        self.register_buffer("palette", torch.zeros(COLOURS, 3))
        self.register_buffer("reach", torch.zeros(()))

    def cap(self, hidden: Tensor, rise: Tensor) -> Tensor:
        """Logits of the cap, from `relief`'s output and the class of `rise` that was chosen."""
        return self.capping(hidden + F.embedding(rise, self.risen))

    def foliage_and_colour(self, inputs: np.ndarray, home: np.ndarray) -> tuple[Tensor, ...]:
        """Logits of each leaf block, and of the colour."""
        return self.covers(self.cover(inputs, home)).float().split((CROWN, COLOURS), -1)


def nearest_colours(palette: np.ndarray, colours: np.ndarray, wet: np.ndarray) -> np.ndarray:
    """Each column's entry in the palette, among water's if `wet`; -1 where its colour is NaN."""
    seen, entries = ~np.isnan(colours[..., 0]), np.full(wet.shape, -1, np.int16)
    distances = np.square(colours[seen][:, None] - palette).sum(-1)
    entries[seen] = np.where(suits(wet[seen]), distances, np.inf).argmin(1)
    return entries


def suits(wet: np.ndarray) -> np.ndarray:
    """Which colours (n, COLOURS) each of n columns may have."""
    return (wet[:, None] > 0) == WET


def home_of(entries: np.ndarray) -> np.ndarray:
    counts = np.bincount(entries[entries >= 0], minlength=COLOURS)
    return np.sqrt(counts / counts.sum().clip(min=1)).astype(np.float32) * 2
