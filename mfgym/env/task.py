"""What a task is. `docs/agents.md` says how to write one."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mfgym.memory.spatial import Memory

type State = dict[str, Any]


class Seen(NamedTuple):
    """The latest step of n episodes. In the dream, it all comes from the model and its memory."""

    rgb: np.ndarray  # uint8 (n, height, width, 3)
    depth: np.ndarray  # float32 (n, height, width), in blocks
    pose: np.ndarray  # (n, 5): x, y, z, pitch, yaw
    action: np.ndarray  # (n, 25), as the `vpt` space has it
    steps: np.ndarray  # (n,), since the reset
    memory: list[Memory | None]  # None outside the dream
    trunks: np.ndarray  # (n, 7, 12): see `Task.reads_trunks`


class Task(ABC):
    """Rewards and endings for a batch of episodes.

    One task serves many episodes, so it keeps nothing of theirs: that belongs in each one's state,
    which snapshots save. A state may hold numbers, strings, arrays, and containers of those.
    """

    length = 1000
    """Steps after which an episode is truncated."""
    biomes: tuple[str, ...] = ()
    """Those that an episode starts in, unless `reset` names one. By default, the training five."""
    reads_trunks = False
    """Whether `Seen.trunks` is filled in, with how near a trunk is in each cell of the frame."""

    def start(self, seen: Seen, rng: np.random.Generator) -> State:
        """The state of a new episode. Here the fields of `seen` have no batch axis."""
        return {}

    def steer(self, actions: np.ndarray, states: list[State]) -> np.ndarray:
        """The actions (n, 25) to take, given those that the agents chose."""
        return actions

    @abstractmethod
    def score(self, seen: Seen, states: list[State]) -> tuple[ArrayLike, ArrayLike]:
        """Each episode's reward, and whether it terminates. Update `states` in place."""
