"""Hours of random play, which pytest does not collect: `python tests/soak.py --help`."""

import resource
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import gymnasium as gym
import numpy as np
from PIL import Image

from mfgym.command import run_command
from mfgym.geometry import controls as c
from mfgym.geometry.view import SKY, WATER
from mfgym.voxel.biomes import BIOMES


@dataclass(frozen=True)
class Soak:
    """For one long episode: --envs 1 --episode 0 --steps 50000."""

    steps: int = 200_000
    envs: int = 4
    episode: int = 400
    """The mean number of steps between resets; 0 for none."""
    seed: int = 0
    sheet: Path = Path("soak.png")
    """Gets frames from all through the run."""


def habit(rng):
    """An action to hold for a while."""
    action = np.zeros(c.ACTION_SIZE, np.float32)
    action[rng.integers(c.ACTION_SIZE, size=2)] = 1
    action[[c.FORWARD, c.SPRINT, c.JUMP]] = rng.random(3) < (0.75, 0.4, 0.2)
    action[[c.PITCH, c.YAW]] = 0, rng.normal(0, 2) * rng.integers(2)
    return action


def jolt(rng, action, pitch):
    """Now and then, a look straight up, down or ahead, or a half turn."""
    action = action.copy()
    if rng.random() < 0.03:
        action[c.PITCH] = rng.choice([-90, 90, 0, 0, 0, 10]) - pitch
    if rng.random() < 0.01:
        action[c.YAW] = rng.choice([-180, 180])
    return action


def start(rng, env):
    frame, _ = env.reset(options={"biome": str(rng.choice(list(BIOMES)))})
    if rng.random() < 0.25:
        sky = np.broadcast_to(frame[0], frame.shape)
        env.reset(options={"image": [frame, frame, frame[::-1], sky][rng.integers(4)].copy()})


def faults(before, view, floor):
    turned = (before.pose[3:] != view.pose[3:]).any() and (view.surface != SKY).any()
    checks = {
        "NaN": not (np.isfinite(view.depth).all() and np.isfinite(view.pose).all()),
        "black": view.rgb.max() < 10,
        "frozen": turned and (before.rgb == view.rgb).all(),
        "fell": view.pose[1] < floor,
    }
    return [name for name, failed in checks.items() if failed]


def soak(config):
    rng, counts, frames = np.random.default_rng(config.seed), Counter(), []
    batch = gym.make_vec("MemoryForcingMinecraft-v0", config.envs, actions="vpt")
    batch.reset(seed=config.seed)
    envs, habits = batch.envs, [habit(rng) for _ in batch.envs]
    envs[0].task.length = config.steps + 1
    for env in envs:
        env.task = envs[0].task
    saved, rounds = envs[0].snapshot(), config.steps // config.envs
    for turn in range(1, rounds + 1):
        for i, env in enumerate(envs):
            habits[i] = habit(rng) if rng.random() < 0.02 else habits[i]
            if config.episode and rng.random() < 1 / config.episode:
                start(rng, env) if (fresh := rng.random() < 0.6) else env.restore(saved)
                counts["resets" if fresh else "restores"] += 1
            if rng.random() < 0.002:
                saved = env.snapshot()
        before = [env.latest() for env in envs]
        batch.step([jolt(rng, a, v.pose[3]) for a, v in zip(habits, before, strict=True)])
        for env, old, action in zip(envs, before, habits, strict=True):
            view, pushing = env.latest(), action[c.FORWARD] and not action[c.BACK]
            for name in faults(old, view, -30):  # worlds start between heights 0 and 40
                counts[f"FAULT {name}"] += 1
            counts["steps"] += 1
            counts["sky alone"] += bool((view.surface == SKY).all())
            counts["one depth"] += bool(np.ptp(view.depth) < 0.01 * view.depth.max() < 100)
            counts["water in view"] += bool((view.surface == WATER).any())
            counts["at a wall"] += bool(pushing and np.abs(old.pose - view.pose)[:3].max() < 0.04)
            counts["straight up or down"] += bool(abs(view.pose[3]) == 90)
            counts["half turns"] += bool(abs((view.pose[4] - old.pose[4]) % 360 - 180) < 0.01)
        if turn % max(rounds // 24, 1) == 0:
            frames.append(np.vstack([env.latest().rgb for env in envs]))
            Image.fromarray(np.hstack(frames)).save(config.sheet)
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000
            state = max(env.snapshot().nbytes for env in envs) // 10**6
            print(dict(counts), f"peak {peak} MB, largest state {state} MB", flush=True)
    if any(name.startswith("FAULT") for name in counts):
        raise SystemExit("the soak found faults")


if __name__ == "__main__":
    run_command(Soak, soak)
