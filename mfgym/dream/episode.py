"""Everything that changes while one episode runs. The weights hold none of it."""

from dataclasses import dataclass, field

import torch

from mfgym.geometry.body import Body
from mfgym.geometry.view import View
from mfgym.land.land import Land
from mfgym.memory.ground import Ground
from mfgym.memory.sky import Sky
from mfgym.memory.spatial import Memory, Recall
from mfgym.model.cache import WindowCache


@dataclass
class Episode:
    body: Body
    memory: Memory
    cache: WindowCache
    generator: torch.Generator  # its own, so that batch neighbours cannot alter its noise
    wants_land: bool  # if so, it is surveyed from the keyframes when the body first moves itself
    land: Land | None = None
    sky: Sky | None = None  # over the land
    on_land: bool = False  # whether the latest step used it, which it does not with memory off
    surveyed: int | None = None  # the last step before there was land
    ground: Ground = field(default_factory=Ground)
    encodings: dict[int, torch.Tensor] = field(default_factory=dict)  # of the keyframes in use
    recall: Recall | None = None  # what the latest frame was drawn from

    @property
    def view(self) -> View:
        """The latest frame."""
        return self.memory.latest
