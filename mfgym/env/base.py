"""What the dream and the voxel world share: spaces, tasks, info and rendering."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from mfgym.env.actions import ActionSpace, make_space, to_vector
from mfgym.env.tasks import TASKS
from mfgym.geometry.controls import TICKS_A_SECOND
from mfgym.geometry.view import View
from mfgym.voxel.biomes import BIOMES

if TYPE_CHECKING:
    from mfgym.env.window import FrameWindow

type Info = dict[str, Any]


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")


class MinecraftEnv(gym.Env[np.ndarray, Any], ABC):
    """A step is one tick (1/20 s). `docs/env.md` is the reference.

    Every argument is checked before anything changes, so an error leaves the episode as it was.
    """

    metadata = {"render_modes": ["rgb_array", "human"], "render_fps": TICKS_A_SECOND}  # noqa: RUF012
    reset_options: tuple[str, ...] = ("biome",)

    def __init__(
        self, size: tuple[int, int], task: str, actions: ActionSpace, render_mode: str | None
    ) -> None:
        check_choice("task", task, TASKS)
        if render_mode is not None:
            check_choice("render_mode", render_mode, self.metadata["render_modes"])
        self.render_mode = render_mode
        self.action_space = make_space(actions)
        self.observation_space = gym.spaces.Box(0, 255, (*size, 3), np.uint8)
        self._size, self._actions, self._make_task = size, actions, TASKS[task]
        self._view: View | None = None
        self._window: FrameWindow | None = None

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[np.ndarray, Info]:
        given = {name: value for name, value in (options or {}).items() if value is not None}
        for name in given:
            check_choice("reset option", name, self.reset_options)
        if len(given) > 1:
            raise ValueError(f"give one reset option, not {' and '.join(given)}")
        checked = {name: self._read_option(name, value) for name, value in given.items()}
        super().reset(seed=seed)
        view = self._start(**checked)
        self._task, self._steps = self._make_task(view), 0
        return self._show(view)

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, Info]:
        if self._view is None:
            raise gym.error.ResetNeeded("call reset() before step()")
        view = self._advance(to_vector(self._actions, action))
        self._steps += 1
        reward, terminated = self._task.score(view)
        observation, info = self._show(view)
        return observation, reward, terminated, self._steps >= self._task.length, info

    def render(self) -> Any:
        if self._view is None:
            raise gym.error.ResetNeeded("call reset() before render()")
        if self.render_mode == "human":
            from mfgym.env.window import FrameWindow

            self._window = self._window or FrameWindow(*self._size)
            self._window.show(self._view.rgb)
        return self._view.rgb.copy() if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        if self._window is not None:
            self._window.close()
            self._window = None

    def _show(self, view: View) -> tuple[np.ndarray, Info]:
        self._view = view
        if self.render_mode == "human":
            self.render()
        keyframes, revisiting = self._memory_state()
        info = {"pose": view.pose.copy(), "keyframes": keyframes, "revisiting": revisiting}
        return view.rgb.copy(), info

    def _read_option(self, name: str, value: object) -> Any:
        """What `_start` gets for a reset option, or an error."""
        check_choice(name, value, BIOMES)
        return value

    def _memory_state(self) -> tuple[int, bool]:
        """How many frames are stored, and whether the latest was drawn as a revisit."""
        return 0, False

    @abstractmethod
    def _start(self, biome: str | None = None) -> View: ...

    @abstractmethod
    def _advance(self, action: np.ndarray) -> View: ...
