"""Train SB3's PPO in the dream, and score it there and in another env.

python agents/ppo.py --out runs/ppo
python -m mfgym.play --agent runs/ppo
"""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from rich.progress import Progress

from mfgym.command import run_command
from mfgym.data.video import write_video
from mfgym.env.actions import ActionSpace
from mfgym.extras import needs_extra
from mfgym.sb3 import RUN_POLICY, Agent, make_vec_env

with needs_extra("sb3"):
    from matplotlib.figure import Figure
    from stable_baselines3 import PPO
    from stable_baselines3.common.callbacks import BaseCallback
    from stable_baselines3.common.utils import LinearSchedule

DREAM, VOXEL = "MemoryForcingMinecraft-v0", "VoxelMinecraft-v0"
ROLLOUT = 16  # steps of each env between updates
SCORING_SEED = 10**9  # the first; training's lie below it
FILMED = 8  # episodes

type Policy = Callable[[np.ndarray], Any]


@dataclass(frozen=True)
class Settings:
    """Train PPO, score it beside a random policy, and write a learning curve and a video."""

    out: Path = Path("runs/ppo")
    """A new folder."""
    env: str = DREAM
    """Where it trains."""
    eval_env: str = VOXEL
    """Where else it is scored."""
    task: str = "find_tree"
    """A built-in task, or module:Class."""
    actions: ActionSpace = "discrete"
    model: str = "small"
    """For the dream: a shipped name, a weight file or a training run's folder."""
    steps: int = 30_720
    envs: int = 16
    seed: int = 0
    episodes: int = 200
    """In each env that it is scored in, one for each of the same unseen seeds."""
    blind: bool = False
    """Show it blank frames, to find what can be earned without seeing."""

    def __post_init__(self) -> None:
        if min(self.steps, self.envs, self.episodes) < 1 or not 0 <= self.seed < 10**6:
            raise ValueError("--steps, --envs and --episodes must be positive, and --seed 0 to 1e6")
        if self.out.exists() and any(self.out.iterdir()):
            raise ValueError(f"{self.out} is not empty; choose another --out")

    def arguments(self, env_id: str) -> dict[str, Any]:
        model = {"model": self.model} if env_id.endswith(DREAM) else {}
        return {"task": self.task, "actions": self.actions, **model}


class Score(NamedTuple):
    returns: list[float]
    terminated: list[bool]
    film: list[list[np.ndarray]]


class Watch(BaseCallback):
    """Moves the bar, notes each episode's return, and keeps the latest policy on disk."""

    def __init__(self, bar: Progress, steps: int, save: Callable[[], None]) -> None:
        super().__init__()
        self.bar, self.job, self.save = bar, bar.add_task("training", total=steps), save
        self.episodes: list[tuple[int, float]] = []

    def _on_step(self) -> bool:
        ended = [info["episode"] for info in self.locals["infos"] if "episode" in info]
        self.episodes += [(self.num_timesteps, float(episode["r"])) for episode in ended]
        recent = np.mean([earned for _, earned in self.episodes[-100:]] or [0])
        self.bar.update(self.job, completed=self.num_timesteps, description=f"return {recent:.2f}")
        return True

    def _on_rollout_start(self) -> None:
        self.save()

    _on_training_end = _on_rollout_start


def train(settings: Settings, bar: Progress) -> tuple[Agent, list[tuple[int, float]]]:
    envs = make_vec_env(settings.env, settings.envs, **settings.arguments(settings.env))
    model = PPO(
        "CnnPolicy", envs, LinearSchedule(7e-4, 7e-5, 1), ROLLOUT, batch_size=4 * settings.envs,
        n_epochs=4, gamma=0.9, gae_lambda=0.6, ent_coef=0.01, seed=settings.seed,
    )  # fmt: skip
    envs.seed(1000 * settings.seed)  # or neighbouring seeds would share most of their worlds
    if settings.blind:  # the first layer now takes every frame for plain grey, wherever it plays
        weight, bias, *_ = model.policy.features_extractor.parameters()
        bias.data += weight.data.sum((1, 2, 3)) / 2
        weight.requires_grad_(False).zero_()
    agent = Agent(model.policy, settings.task, settings.actions)  # type: ignore[arg-type]
    settings.out.mkdir(parents=True, exist_ok=True)
    watch = Watch(bar, settings.steps, lambda: agent.save(settings.out / RUN_POLICY))
    model.learn(settings.steps, watch)
    return agent, watch.episodes


def score(envs: list[Any], act: Policy, episodes: int, advance: Callable[[], None]) -> Score:
    """Every episode runs to its end, so short ones count no more than long ones."""
    found = Score([0.0] * episodes, [False] * episodes, [[] for _ in range(min(FILMED, episodes))])
    waiting = list(range(episodes))
    playing: dict[Any, tuple[int, np.ndarray]] = {}
    while waiting or playing:
        for env in envs:
            if waiting and env not in playing:
                episode = waiting.pop(0)
                playing[env] = episode, env.reset(seed=SCORING_SEED + episode)[0]
        going = list(playing)
        actions = act(np.stack([frame for _, frame in playing.values()]))
        for env, outcome in zip(going, going[0].step_together(going, actions), strict=True):
            (frame, reward, terminated, truncated, _), (episode, _) = outcome, playing[env]
            playing[env] = episode, frame
            found.returns[episode] += reward
            found.terminated[episode] = terminated
            if episode < FILMED:
                found.film[episode].append(frame)
            if terminated or truncated:
                del playing[env]
                advance()
    return found


def draw_curve(
    path: Path, episodes: list[tuple[int, float]], envs: int, scores: dict[str, Score]
) -> None:
    """It starts once there is an episode for each env, as the first to end are the lucky ones."""
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    steps, returns = np.reshape(episodes, (-1, 2)).T
    means = [returns[max(i - 99, 0) : i + 1].mean() for i in range(len(returns))]
    axes.plot(steps[envs:], means[envs:], label="training: the last 100 episodes")
    for i, (name, found) in enumerate(scores.items(), 1):
        axes.axhline(float(np.mean(found.returns)), color=f"C{i}", linestyle="--", label=name)
    axes.set(xlabel="steps", ylabel="return")
    axes.legend()
    figure.savefig(path)


def film_side_by_side(path: Path, films: list[list[list[np.ndarray]]]) -> None:
    """The envs side by side, on the same seeds."""
    frames = [
        np.hstack([own[min(t, len(own) - 1)] for own in episode]).repeat(4, 0).repeat(4, 1)
        for episode in zip(*films, strict=True)
        for t in range(min(max(map(len, episode)), 300) + 10)
    ]
    write_video(path, frames)


def main(settings: Settings) -> None:
    worlds: dict[str, list[Any]] = {}
    for name in dict.fromkeys((settings.env, settings.eval_env)):
        try:  # before training, so that an env that cannot score it costs no time
            env = gym.make(name, **settings.arguments(name)).unwrapped
        except gym.error.Error as error:
            raise ValueError(f"cannot make {name}: {error}") from error
        copies = settings.envs - 1 if env.spec and env.spec.vector_entry_point else 0
        more = [gym.make(name, **settings.arguments(name)).unwrapped for _ in range(copies)]
        worlds[name] = [env, *more]
    if env.observation_space != worlds[settings.env][0].observation_space:
        raise ValueError(f"{settings.eval_env} has frames of another size; pass --eval-env {DREAM}")

    def at_random(frames: np.ndarray) -> list[Any]:
        return [env.action_space.sample() for _ in frames]

    env.action_space.seed(settings.seed)
    scores = {}
    with Progress() as bar:
        agent, episodes = train(settings, bar)
        trials = {f"agent in {name}": (envs, agent.act) for name, envs in worlds.items()}
        trials[f"random in {settings.eval_env}"] = worlds[settings.eval_env], at_random  # type: ignore[assignment]
        for title, (envs, act) in trials.items():
            job = bar.add_task(title, total=settings.episodes)
            scores[title] = score(envs, act, settings.episodes, partial(bar.advance, job))
    for envs in worlds.values():
        envs[0].close()

    record = {"settings": asdict(settings), "training": episodes}
    record |= {k: {"returns": v.returns, "terminated": v.terminated} for k, v in scores.items()}
    (settings.out / "scores.json").write_text(json.dumps(record, default=str))
    draw_curve(settings.out / "curve.png", episodes, settings.envs, scores)
    films = [scores[f"agent in {name}"].film for name in worlds]
    film_side_by_side(settings.out / "video.mp4", films)
    for title, found in scores.items():
        mean, spread = np.mean(found.returns), np.std(found.returns) / settings.episodes**0.5
        ended = np.mean(found.terminated)
        print(f"{title}: return {mean:.3f} ± {1.96 * spread:.3f}; {ended:.0%} terminated")
    print(f"{RUN_POLICY}, scores.json, curve.png and video.mp4 are in {settings.out}")


if __name__ == "__main__":
    run_command(Settings, main)
