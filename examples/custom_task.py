"""A task of your own, which runs unchanged in both envs."""

import gymnasium as gym
import numpy as np

from mfgym.env import Seen, Task


class Climb(Task):
    """1 for each block above the highest yet. Three end the episode."""

    length = 40

    def start(self, seen: Seen, rng: np.random.Generator) -> dict:
        return {"start": seen.pose[1], "best": 0.0}

    def score(self, seen: Seen, states: list[dict]) -> tuple[list[float], list[bool]]:
        rewards = []
        for height, state in zip(seen.pose[:, 1], states, strict=True):
            rewards.append(max(height - state["start"] - state["best"], 0.0))
            state["best"] += rewards[-1]
        return rewards, [state["best"] >= 3 for state in states]


if __name__ == "__main__":
    for name in ("VoxelMinecraft-v0", "MemoryForcingMinecraft-v0"):
        env = gym.make(name, task=Climb())  # or task="custom_task:Climb"
        env.reset(seed=0)
        total, ended = 0.0, False
        while not ended:
            _, reward, terminated, truncated, _ = env.step(1)
            total, ended = total + float(reward), terminated or truncated
        print(f"{name}: climbed {total:.1f} blocks")
