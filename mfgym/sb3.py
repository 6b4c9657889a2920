"""Stable-Baselines3: a batched `VecEnv`, and policy files that hold no pickle."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from mfgym.env.actions import ActionSpace, make_space
from mfgym.env.vector import MinecraftVectorEnv
from mfgym.extras import needs_extra
from mfgym.model.files import read_tensors, write_tensors

with needs_extra("sb3"):
    from stable_baselines3.common.policies import ActorCriticCnnPolicy
    from stable_baselines3.common.vec_env import VecEnv, VecMonitor
    from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

RUN_POLICY = "policy.safetensors"
_LARGEST_SIDE = 512


def make_vec_env(env_id: str, num_envs: int = 1, **arguments: Any) -> VecEnv:
    """Envs that step as one batch, with episode statistics. `arguments` are the single env's."""
    envs = gym.make_vec(env_id, num_envs, "vector_entry_point", **arguments)
    if not isinstance(envs, MinecraftVectorEnv):
        raise ValueError(f"{env_id} is not one of mfgym's envs")
    monitor = VecMonitor(batch := BatchedVecEnv(envs))
    monitor.reset_infos = batch.reset_infos  # a wrapper's own are never filled
    return monitor


class BatchedVecEnv(VecEnv):
    def __init__(self, batch: MinecraftVectorEnv) -> None:
        self.batch, self.envs = batch, batch.envs
        batch.autoreset_mode = gym.vector.AutoresetMode.SAME_STEP
        super().__init__(batch.num_envs, batch.single_observation_space, batch.single_action_space)
        self.metadata = dict(self.envs[0].metadata)

    def reset(self) -> np.ndarray:
        given = zip(self.envs, self._seeds, self._options, strict=True)
        frames, infos = zip(*(env.reset(seed=s, options=o) for env, s, o in given), strict=True)
        self.reset_infos[:] = infos
        self._reset_seeds()
        self._reset_options()
        return np.stack(frames)

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        outcomes = self.batch.step_each(self._actions)
        frames, rewards, terminated, truncated, infos = map(list, zip(*outcomes, strict=True))
        for i, info in enumerate(infos):
            if "final_obs" in info:
                infos[i] = info.pop("final_info") | {"terminal_observation": info.pop("final_obs")}
                self.reset_infos[i] = info
            infos[i]["TimeLimit.truncated"] = truncated[i] and not terminated[i]
        dones = np.logical_or(terminated, truncated)
        return np.stack(frames), np.array(rewards, np.float32), dones, infos

    def close(self) -> None:
        self.batch.close()

    def get_images(self) -> Sequence[np.ndarray | None]:
        return self.env_method("render")

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        # Only the first env has a window, and SB3 wants one mode for all.
        owners = [self.batch] * self.num_envs if attr_name == "render_mode" else self.envs
        return [getattr(owners[i], attr_name) for i in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        for i in self._get_indices(indices):
            setattr(self.envs[i], attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        return [method(*args, **kwargs) for method in self.get_attr(method_name, indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]


class Agent(NamedTuple):
    """A default `CnnPolicy` of PPO or A2C, and the env arguments that it was trained with."""

    policy: ActorCriticCnnPolicy
    task: str
    actions: ActionSpace

    @property
    def size(self) -> tuple[int, ...]:
        """The height and width of its frames."""
        return (self.policy.observation_space.shape or ())[1:]

    def act(self, frames: np.ndarray) -> np.ndarray:
        """Sampled actions, for one frame or a batch."""
        return self.policy.predict(frames)[0]

    def save(self, path: Path) -> None:
        tensors = {name: value.cpu().clone() for name, value in self.policy.state_dict().items()}
        header = {"task": self.task, "actions": self.actions, "size": self.size}
        write_tensors(path, "policy", tensors, header)

    @classmethod
    def load(cls, agent: str | os.PathLike[str]) -> Agent:
        """From a file that `save` wrote, or a folder with one named RUN_POLICY."""
        path = Path(agent).expanduser()
        path = path / RUN_POLICY if path.is_dir() else path
        if not path.is_file():
            raise FileNotFoundError(f"there is no policy at {path}")
        tensors, header = read_tensors(path, "policy")
        try:
            if max(header["size"]) > _LARGEST_SIDE:
                raise ValueError(f"its frames are over {_LARGEST_SIDE} pixels a side")
            frames = gym.spaces.Box(0, 255, (3, *header["size"]), np.uint8)
            policy = ActorCriticCnnPolicy(
                frames, make_space(header["actions"]), lambda _: 0.0, ortho_init=False
            )
            policy.load_state_dict(tensors)
            return cls(policy, str(header["task"]), header["actions"])
        except (KeyError, TypeError, ValueError, RuntimeError, AssertionError) as error:
            raise ValueError(f"{path} is not a default CnnPolicy: {error}") from error
