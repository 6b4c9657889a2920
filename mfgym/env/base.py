"""What the dream and the voxel world share: spaces, tasks, info, snapshots and rendering."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import gymnasium as gym
import numpy as np
import torch

from mfgym.env.actions import ActionSpace, make_space, to_vector
from mfgym.env.snapshot import Snapshot
from mfgym.env.task import Seen, Task
from mfgym.env.tasks import make_task
from mfgym.geometry.controls import ACTION_SIZE, TICKS_A_SECOND
from mfgym.geometry.view import View, stack, take
from mfgym.memory.spatial import Memory
from mfgym.voxel.biomes import BIOMES

if TYPE_CHECKING:
    from mfgym.env.window import FrameWindow

type Info = dict[str, Any]
type Outcome = tuple[np.ndarray, float, bool, bool, Info]
type TaskChoice = str | Task | type[Task]


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")


def check_count(name: str, value: object) -> None:
    if not (isinstance(value, Integral) and int(value) > 0):
        raise ValueError(f"{name} must be a positive integer, not {value!r}")


class MinecraftEnv(gym.Env[np.ndarray, Any], ABC):
    """A step is one tick (1/20 s). `docs/env.md` is the reference.

    Every argument is checked before anything changes, so an error leaves the episode as it was.
    """

    metadata = {"render_modes": ["rgb_array", "human"], "render_fps": TICKS_A_SECOND}  # noqa: RUF012
    reset_options: tuple[str, ...] = ("biome",)
    device = torch.device("cpu")
    step_limit: float = np.inf  # a batch's `max_episode_steps`; `gym.make` wraps a single env

    def __init__(
        self,
        size: tuple[int, int],
        task: TaskChoice,
        actions: ActionSpace,
        render_mode: str | None,
        trunks: Callable[[View], np.ndarray] | None = None,
    ) -> None:
        """`trunks` gives `Seen.trunks` for stacked views, in a world that can tell."""
        self.task = make_task(task)
        if self.task.reads_trunks and trunks is None:
            raise ValueError(
                f"the task {task!r} needs a head that judges tree trunks, and only models "
                "trained in the voxel world with `--recipe land` have one"
            )
        for biome in self.task.biomes:
            check_choice("biome", biome, BIOMES)
        if render_mode is not None:
            check_choice("render_mode", render_mode, self.metadata["render_modes"])
        self.render_mode = render_mode
        self.action_space = make_space(actions)
        self.observation_space = gym.spaces.Box(0, 255, (*size, 3), np.uint8)
        self.ended = False  # whether the latest step terminated or truncated the episode
        self._size, self._actions = size, actions
        self._trunks = trunks if self.task.reads_trunks else None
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
        if self.task.biomes and not checked:
            checked["biome"] = str(self.np_random.choice(self.task.biomes))
        self._view, self._steps, self.ended = self._start(**checked), 0, False
        seen = self._seen([self], np.zeros((1, ACTION_SIZE), np.float32))
        self._task_state = self.task.start(take(seen, 0), self.np_random)
        return self._show()

    def step(self, action: Any) -> Outcome:
        return self.step_together([self], [action])[0]

    def step_together(self, envs: Sequence[Self], actions: Sequence[Any]) -> list[Outcome]:
        """Step, as one batch, envs that were made with the same arguments as this one."""
        states = [env._started("step")._task_state for env in envs]
        chosen = np.stack([to_vector(self._actions, action) for action in actions])
        taken = self.task.steer(chosen, states)
        for env, view in zip(envs, self._advance(envs, taken), strict=True):
            env._view, env._steps = view, env._steps + 1
        rewards, endings = map(np.asarray, self.task.score(self._seen(envs, taken), states))
        if not (rewards.shape == endings.shape == (len(envs),) and np.isfinite(rewards).all()):
            raise ValueError(
                f"{type(self.task).__name__}.score must return {len(envs)} finite rewards and as "
                f"many endings, not {rewards} and {endings}"
            )
        outcomes = []
        for env, reward, terminated in zip(envs, rewards, map(bool, endings), strict=True):
            observation, info = env._show()
            truncated = env._steps >= min(self.task.length, self.step_limit)
            env.ended = terminated or truncated
            outcomes.append((observation, float(reward), terminated, truncated, info))
        return outcomes

    def snapshot(self) -> Snapshot:
        """All that the episode's future depends on, the random generators included."""
        world, task = self._started("snapshot")._world_state(), self._task_state
        state = {"view": self._view, "steps": self._steps, "ended": self.ended, "task": task}
        return Snapshot.of(self._kind(), state | {"random": self.np_random, "world": world})

    def restore(self, snapshot: Snapshot | str | os.PathLike[str]) -> tuple[np.ndarray, Info]:
        """Go back to a snapshot, or to the one in a file. Returns what `reset` does."""
        state = self.checked_snapshot(snapshot).state(self.device)
        self._restore_world(state["world"])
        self._view, self._steps, self.ended = state["view"], state["steps"], state["ended"]
        self._task_state, self.np_random = state["task"], state["random"]
        return self._show()

    def checked_snapshot(self, given: Snapshot | str | os.PathLike[str]) -> Snapshot:
        """The snapshot, once it proves to be one that this env can restore."""
        if not isinstance(given, Snapshot | str | os.PathLike):
            raise ValueError(f"restore takes a Snapshot or its path, not {type(given).__name__}")
        snapshot = given if isinstance(given, Snapshot) else Snapshot.load(given)
        for name, own in self._kind().items():
            if (theirs := snapshot.made_for.get(name)) != own:
                which = "the snapshot" if given is snapshot else given
                raise ValueError(f"{which} is for {name}={theirs!r}, and this env has {own!r}")
        return snapshot

    def render(self) -> Any:
        rgb = self.latest("render").rgb
        if self.render_mode == "human":
            from mfgym.env.window import FrameWindow

            self._window = self._window or FrameWindow(*self._size)
            self._window.show(rgb)
        return rgb.copy() if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        if self._window is not None:
            self._window.close()
            self._window = None

    def latest(self, doing: str = "latest") -> View:
        """The latest frame with its geometry. Do not edit it."""
        if self._view is None:
            raise gym.error.ResetNeeded(f"call reset() before {doing}()")
        return self._view

    def _started(self, doing: str) -> Self:
        self.latest(doing)
        return self

    def _seen(self, envs: Sequence[Self], actions: np.ndarray) -> Seen:
        views, steps = stack([env.latest() for env in envs]), np.array([e._steps for e in envs])
        trunks = self._trunks(views) if self._trunks else np.empty((len(envs), 0, 0), np.float32)
        memories = [env._memory() for env in envs]
        return Seen(views.rgb, views.depth, views.pose, actions, steps, memories, trunks)

    def _show(self) -> tuple[np.ndarray, Info]:
        view, memory = self.latest(), self._memory()
        if self.render_mode == "human":
            self.render()
        keyframes = len(memory.keyframes) if memory else 0
        info = {"pose": view.pose.copy(), "keyframes": keyframes, "revisiting": self._revisiting()}
        return view.rgb.copy(), info

    def _kind(self) -> dict[str, Any]:
        """What a snapshot and the env that restores it must have in common."""
        task = type(self.task).__name__
        return {"env": type(self).__name__, "size": list(self._size), "task": task}

    def _read_option(self, name: str, value: object) -> Any:
        """What `_start` gets for a reset option, or an error."""
        check_choice(name, value, BIOMES)
        return value

    def _memory(self) -> Memory | None:
        return None

    def _revisiting(self) -> bool:
        return False

    def _world_state(self) -> dict[str, Any]:
        raise NotImplementedError(f"{type(self).__name__} has no snapshots")

    def _restore_world(self, state: dict[str, Any]) -> None:
        raise NotImplementedError(f"{type(self).__name__} has no snapshots")

    @abstractmethod
    def _start(self, biome: str | None = None) -> View: ...

    @abstractmethod
    def _advance(self, envs: Sequence[Self], actions: np.ndarray) -> list[View]: ...
