"""`VoxelMinecraft-v0`"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from mfgym.env.actions import ActionSpace
from mfgym.env.base import MinecraftEnv, TaskChoice
from mfgym.geometry.body import move
from mfgym.geometry.view import View
from mfgym.model.config import PRESETS
from mfgym.model.trunks import true_trunks
from mfgym.threads import spread
from mfgym.voxel.world import World


class VoxelEnv(MinecraftEnv):
    """The ray-cast block world that the shipped model learned from, at that model's frame size."""

    def __init__(
        self,
        task: TaskChoice = "explore",
        actions: ActionSpace = "discrete",
        render_mode: str | None = None,
    ) -> None:
        super().__init__(PRESETS["small"].size, task, actions, render_mode, true_trunks)

    def _start(self, biome: str | None = None) -> View:
        self._world = World.draw(self.np_random, biome)
        self._body = self._world.spawn()
        return self._look()

    def _advance(self, envs: Sequence[Self], actions: np.ndarray) -> list[View]:
        for env, action in zip(envs, actions, strict=True):
            env._body = move(env._body, action, env._world.solid)
        return spread(VoxelEnv._look, envs)

    def _look(self) -> View:
        return self._world.view(self._body.pose, *self._size)

    def _world_state(self) -> dict[str, Any]:
        return {"seed": self._world.seed, "biome": self._world.biome, "body": self._body}

    def _restore_world(self, state: dict[str, Any]) -> None:
        self._world, self._body = World(state["seed"], state["biome"]), state["body"]
