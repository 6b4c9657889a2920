"""`MemoryForcingMinecraft-v0`"""

import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from mfgym.data.clip import Clip, read_clip
from mfgym.dream.core import Dream
from mfgym.dream.episode import Episode
from mfgym.dream.screenshot import place_screenshot
from mfgym.env.actions import ActionSpace
from mfgym.env.base import MinecraftEnv, TaskChoice, check_choice, check_count
from mfgym.env.images import read_image
from mfgym.geometry.hud import without_hud
from mfgym.geometry.view import View, take
from mfgym.memory.spatial import MEMORY_MODES, Memory, MemoryMode
from mfgym.model.cache import CACHES, CacheMode
from mfgym.model.device import pick_device
from mfgym.model.files import shared_model
from mfgym.voxel.world import World


class DreamEnv(MinecraftEnv):
    """A world drawn frame by frame by a Memory Forcing model.

    The first frame comes from the voxel world, the model's own starts, or the user's image or clip.
    Every later frame, pose and reward comes from the model and its memory: the env keeps no
    reference to that world.
    """

    reset_options = ("biome", "image", "clip")
    episode: Episode

    def __init__(
        self,
        task: TaskChoice = "explore",
        actions: ActionSpace = "discrete",
        render_mode: str | None = None,
        model: str | os.PathLike[str] = "small",
        memory: MemoryMode | None = None,
        cache: CacheMode = "window",
        denoise_steps: int | None = None,
        device: str | None = None,
    ) -> None:
        if memory is not None:
            check_choice("memory", memory, MEMORY_MODES)
        check_choice("cache", cache, CACHES)
        if denoise_steps is not None:
            check_count("denoise_steps", denoise_steps)
        network = shared_model(model, pick_device(device))
        if memory not in (None, "temporal") and not network.config.retrieves:
            raise ValueError(
                f"{model} never trained with retrieved frames, so it has no {memory} memory; "
                'use memory="temporal"'
            )
        trunks = network.trunks.judge if network.trunks else None
        super().__init__(network.config.size, task, actions, render_mode, trunks)
        self.network, self.device = network, network.device
        self._dream: Dream = Dream(network, denoise_steps)
        self._mode: MemoryMode = memory or network.config.memory
        self._cache: CacheMode = cache

    def _read_option(self, name: str, value: object) -> object:
        network = self.network
        if name == "image":
            return Clip([read_image(value, *self._size)], [], np.empty(0))
        if name == "clip":
            hud = network.config.hud or network.starts is None
            return read_clip(value, self._size, hud, network.device)
        if network.starts is not None:
            raise ValueError("this model starts from its own recordings, so it takes no biome")
        return super()._read_option(name, value)

    def _start(
        self, biome: str | None = None, image: Clip | None = None, clip: Clip | None = None
    ) -> View:
        dream, starts, rng, given = self._dream, self.network.starts, self.np_random, image or clip
        if given is None and starts is None:
            world = World.draw(rng, biome)
            first = world.view(world.spawn().pose, *self._size)
            self.episode = dream.start(first, world.seed, self._mode, self._cache)
            return first

        before: list[np.ndarray] = []
        if given is None:
            assert starts is not None
            first = take(starts, int(rng.integers(len(starts.pose))))
        elif given.views:
            first = given.views[0]
        else:
            *before, last = given.pictures[-dream.config.window :]
            first = place_screenshot(dream.estimate, last)
            first = without_hud(first) if dream.config.hud else first
        seed = int(rng.integers(2**31))
        self.episode = dream.start(first, seed, self._mode, self._cache, False, before)
        if given is not None:
            dream.observe([self.episode], given.actions[None, 1:], [given.views[1:]])
        return self.episode.view

    def _advance(self, envs: Sequence[Self], actions: np.ndarray) -> list[View]:
        self._dream.step([env.episode for env in envs], actions)
        return [env.episode.view for env in envs]

    def _memory(self) -> Memory:
        return self.episode.memory

    def _revisiting(self) -> bool:
        return self.episode.recall is not None and self.episode.recall.revisiting

    def _kind(self) -> dict[str, Any]:
        traits = ("window", "faithful", "retrieves", "hud", "game")
        return super()._kind() | {name: getattr(self.network.config, name) for name in traits}

    def _world_state(self) -> dict[str, Any]:
        return {"episode": self.episode, "weights": self.network.fingerprint()}

    def _restore_world(self, state: dict[str, Any]) -> None:
        self.episode = state["episode"]
        if state["weights"] != self.network.fingerprint():
            self._dream.adopt(self.episode)
