"""`VoxelMinecraft-v0`"""

import numpy as np

from mfgym.env.actions import ActionSpace
from mfgym.env.base import MinecraftEnv
from mfgym.geometry.body import move
from mfgym.geometry.view import View
from mfgym.model.config import PRESETS
from mfgym.voxel.world import World


class VoxelEnv(MinecraftEnv):
    """The ray-cast block world that the shipped model learned from, at that model's frame size."""

    def __init__(
        self,
        task: str = "explore",
        actions: ActionSpace = "discrete",
        render_mode: str | None = None,
    ) -> None:
        small = PRESETS["small"]
        super().__init__((small.height, small.width), task, actions, render_mode)

    def _start(self, biome: str | None = None) -> View:
        self._world = World.draw(self.np_random, biome)
        self._body = self._world.spawn()
        return self._world.view(self._body.pose, *self._size)

    def _advance(self, action: np.ndarray) -> View:
        self._body = move(self._body, action, self._world.solid)
        return self._world.view(self._body.pose, *self._size)
