"""The built-in tasks, written once for both envs."""

import math
import pkgutil

import numpy as np

from mfgym.env.task import Seen, State, Task
from mfgym.geometry import controls
from mfgym.model.trunks import GRID, nearness

_ARRIVED = 2.0  # blocks from a trunk, or from home
_OFF_CENTRE = np.abs(np.linspace(-1, 1, GRID[1]))
_LEG, _LEGS, _AWAY = 30, 2, 5.0  # steps in a leg; then the least legs and blocks of being led


class Explore(Task):
    """Reach new ground: 1 for each block column entered for the first time. Nothing ends it."""

    def start(self, seen: Seen, rng: np.random.Generator) -> State:
        return {"visited": {_column(seen.pose)}}

    def score(self, seen: Seen, states: list[State]) -> tuple[list[bool], list[bool]]:
        new = []
        for column, state in zip(map(_column, seen.pose), states, strict=True):
            new.append(column not in state["visited"])
            state["visited"].add(column)
        return new, [False] * len(new)


class FindTree(Task):
    """Walk up to a trunk: 1 for having one ahead within two blocks, which ends the episode.

    Every step also pays the change in how near and central the best trunk in view is. Those
    changes add up to the last view's less the first's, so nothing is earned by looking to and fro.
    """

    length = 100
    biomes = ("plains", "sunflower_plains", "savanna", "ice_plains")
    reads_trunks = True

    def start(self, seen: Seen, rng: np.random.Generator) -> State:
        return {"prospect": float(_prospect(seen.trunks))}

    def score(self, seen: Seen, states: list[State]) -> tuple[np.ndarray, np.ndarray]:
        found, prospects = at_tree(seen.trunks), _prospect(seen.trunks)
        gains = prospects - [state["prospect"] for state in states]
        for state, prospect in zip(states, prospects.tolist(), strict=True):
            state["prospect"] = prospect
        return found + gains, found


class ReturnHome(Task):
    """Be led away, then find the way back: 1 for coming within two blocks, which ends the episode.

    Once released, every step also pays the share of the way that it made good.
    """

    length = 300

    def start(self, seen: Seen, rng: np.random.Generator) -> State:
        turns = rng.choice([-1, 1], self.length // _LEG) * rng.integers(2, 9, self.length // _LEG)
        turns[0] = 0  # a world starts facing open ground
        return {"home": seen.pose[:3:2], "turns": turns, "steps": 0, "away": 0.0, "way": None}

    def steer(self, actions: np.ndarray, states: list[State]) -> np.ndarray:
        for action, state in zip(actions, states, strict=True):
            if state["way"] is None:
                leg, step = divmod(state["steps"], _LEG)
                turn = state["turns"][leg % len(state["turns"])]
                action[:] = 0
                if step < abs(turn):
                    action[controls.YAW] = math.copysign(controls.TURN, turn)
                else:
                    action[controls.FORWARD] = 1
        return actions

    def score(self, seen: Seen, states: list[State]) -> tuple[np.ndarray, np.ndarray]:
        rewards, home = np.zeros(len(states)), np.zeros(len(states), bool)
        for i, state in enumerate(states):
            away = math.dist(seen.pose[i, :3:2], state["home"])
            if state["way"] is not None:
                home[i] = away < _ARRIVED
                rewards[i] = home[i] + (state["away"] - away) / state["way"]
            elif seen.steps[i] >= _LEGS * _LEG and away >= _AWAY:
                state["way"] = away
            state["steps"], state["away"] = int(seen.steps[i]), away
        return rewards, home


TASKS: dict[str, type[Task]] = {
    "explore": Explore,
    "find_tree": FindTree,
    "return_home": ReturnHome,
}


def make_task(task: object) -> Task:
    """For a built-in task's name, a `Task` or its class, or "module:Class"."""
    found = TASKS.get(task, task) if isinstance(task, str) else task
    if isinstance(found, str) and ":" in found:
        try:
            found = pkgutil.resolve_name(found)
        except (ImportError, AttributeError, ValueError) as error:
            raise ValueError(f"cannot load the task {task!r}: {error}") from error
    if isinstance(found, type) and issubclass(found, Task):
        found = found()
    if not isinstance(found, Task):
        raise ValueError(
            f"unknown task {task!r}; choose from {', '.join(TASKS)}, or give a mfgym.env.Task or "
            'its "module:Class"'
        )
    return found


def at_tree(trunks: np.ndarray) -> np.ndarray:
    """Whether a trunk is within reach in the middle third of each frame."""
    return trunks[..., _OFF_CENTRE < 1 / 3].max((-2, -1)) > nearness(_ARRIVED)


def _prospect(trunks: np.ndarray) -> np.ndarray:
    return (trunks * (1 - _OFF_CENTRE / 2)).max((-2, -1))


def _column(pose: np.ndarray) -> tuple[int, int]:
    return math.floor(pose[0]), math.floor(pose[2])
