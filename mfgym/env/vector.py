"""What `gym.make_vec` gives for both ids: envs that step as one batch."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from mfgym.env.base import Info, MinecraftEnv, Outcome, check_count
from mfgym.env.dream import DreamEnv
from mfgym.env.snapshot import Snapshot
from mfgym.env.voxel import VoxelEnv

type _Saved = Snapshot | str | os.PathLike[str]


class MinecraftVectorEnv(VectorEnv):
    """Each of `envs` keeps its own episode and generator, and they share the weights.

    Other arguments are the single env's. With `render_mode="human"`, the first env is shown.
    """

    envs: list[MinecraftEnv]
    autoreset_mode: AutoresetMode
    _frames: np.ndarray

    def __init__(
        self,
        make: Callable[..., MinecraftEnv],
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        **arguments: Any,
    ) -> None:
        check_count("num_envs", num_envs)
        if max_episode_steps is not None:
            check_count("max_episode_steps", max_episode_steps)
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        modes = [render_mode] + [None if render_mode == "human" else render_mode] * (num_envs - 1)
        self.envs = [make(render_mode=mode, **arguments) for mode in modes]
        for env in self.envs:
            env.step_limit = max_episode_steps or env.step_limit
        first, self.num_envs, self.render_mode = self.envs[0], len(modes), render_mode
        self.metadata = first.metadata | {"autoreset_mode": self.autoreset_mode}
        self.single_observation_space = first.observation_space
        self.single_action_space = first.action_space
        self.observation_space = batch_space(first.observation_space, num_envs)
        self.action_space = batch_space(first.action_space, num_envs)
        self._frames = np.zeros(self.observation_space.shape or (), np.uint8)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[np.ndarray, Info]:
        """Env i gets `seed` + i. `options["reset_mask"]` limits it to some envs."""
        options = dict(options or {})
        mask = self._one_each("reset_mask", options.pop("reset_mask", [True] * self.num_envs))
        if seed is None or isinstance(seed, Integral):
            seed = [seed if seed is None else int(seed) + i for i in range(self.num_envs)]
        seeds = self._one_each("seed", seed)
        rows = np.flatnonzero(mask).tolist()
        shown = {i: self.envs[i].reset(seed=seeds[i], options=options) for i in rows}
        super().reset(seed=seeds[0])
        return self._gather(shown)

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Info]:
        outcomes = self.step_each(actions)
        _, rewards, terminated, truncated, _ = map(np.array, zip(*outcomes, strict=True))
        frames, infos = self._gather({i: (own[0], own[4]) for i, own in enumerate(outcomes)})
        return frames, rewards, terminated, truncated, infos

    def step_each(self, actions: Any) -> list[Outcome]:
        """As `step`, with what each env returns kept apart."""
        actions, mode = self._one_each("actions", actions), self.autoreset_mode
        ended = [i for i, env in enumerate(self.envs) if env.ended]
        if ended and mode is AutoresetMode.DISABLED:
            raise ResetNeeded(f'envs {ended} have ended; reset them with options["reset_mask"]')
        rows = [i for i in range(self.num_envs) if i not in ended]
        outcomes: dict[int, Outcome] = {}
        if going := [self.envs[i] for i in rows]:
            stepped = self.envs[0].step_together(going, [actions[i] for i in rows])
            outcomes |= zip(rows, stepped, strict=True)
        for i, env in enumerate(self.envs):
            if i in ended:
                frame, info = env.reset()
                outcomes[i] = frame, 0.0, False, False, info
            elif env.ended and mode is AutoresetMode.SAME_STEP:
                last, reward, terminated, truncated, final = outcomes[i]
                frame, info = env.reset()
                info |= {"final_obs": last, "final_info": final}
                outcomes[i] = frame, reward, terminated, truncated, info
        return [outcomes[i] for i in range(self.num_envs)]

    def snapshot(self) -> list[Snapshot]:
        return [env.snapshot() for env in self.envs]

    def restore(self, snapshots: _Saved | Sequence[_Saved]) -> tuple[np.ndarray, Info]:
        """Give each env its own snapshot, or all the same one. Returns what `reset` does."""
        check = self.envs[0].checked_snapshot
        if isinstance(snapshots, Snapshot | str | os.PathLike):
            snapshots = [check(snapshots)] * self.num_envs
        checked = [check(snapshot) for snapshot in self._one_each("snapshots", snapshots)]
        return self._gather({i: env.restore(checked[i]) for i, env in enumerate(self.envs)})

    def render(self) -> Any:
        if self.render_mode == "human":
            return self.envs[0].render()
        return tuple(env.render() for env in self.envs)

    def close_extras(self, **kwargs: Any) -> None:
        for env in self.envs:
            env.close()

    def _one_each(self, name: str, values: Any) -> list[Any]:
        entries = list(values) if np.iterable(values) else []
        if len(entries) != self.num_envs:
            raise ValueError(f"{name} must have one entry for each of the {self.num_envs} envs")
        return entries

    def _gather(self, shown: dict[int, tuple[np.ndarray, Info]]) -> tuple[np.ndarray, Info]:
        infos: Info = {}
        for i, (frame, info) in shown.items():
            self._frames[i], infos = frame, self._add_info(infos, info, i)
        return self._frames.copy(), infos


dreams = partial(MinecraftVectorEnv, DreamEnv)
voxel_worlds = partial(MinecraftVectorEnv, VoxelEnv)
