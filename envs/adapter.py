"""`MineDojoMinecraft-v0`: the game, with mfgym's spaces, tasks and info.

It runs in mfgym's Python, and starts `game.py` in MineDojo's.
"""

import json
import math
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import gymnasium as gym
import numpy as np

from mfgym.data.episode import fit_picture
from mfgym.env.actions import ActionSpace
from mfgym.env.base import MinecraftEnv, Outcome, TaskChoice
from mfgym.geometry.camera import wrap_degrees
from mfgym.geometry.controls import to_minedojo
from mfgym.geometry.view import View
from mfgym.model.config import PRESETS
from mfgym.voxel.biomes import TRAINING

_INTERVAL = 0.25  # degrees in a camera bin, so that `vpt` actions keep their small turns
_PATIENCE = 60  # seconds for the game to shut down


class MineDojoEnv(MinecraftEnv):
    """Every reset starts a new game, which takes about a minute. Its views have no depth."""

    def __init__(
        self,
        task: TaskChoice = "explore",
        actions: ActionSpace = "discrete",
        render_mode: str | None = None,
        size: tuple[int, int] = PRESETS["small"].size,
        python: str | None = None,
    ) -> None:
        super().__init__((size[0], size[1]), task, actions, render_mode)
        self._python = python or os.environ.get("MINEDOJO_PYTHON", sys.executable)
        self._game: subprocess.Popen[bytes] | None = None
        self._done = False

    def step_together(self, envs: Sequence[Self], actions: Sequence[Any]) -> list[Outcome]:
        outcomes = zip(envs, super().step_together(envs, actions), strict=True)
        return [(*own[:2], own[2] or env._done, *own[3:]) for env, own in outcomes]

    def close(self) -> None:
        super().close()
        if (game := self._game) is not None:
            self._game = None
            with suppress(subprocess.TimeoutExpired):
                game.communicate(timeout=_PATIENCE)
            game.kill()

    def _start(self, biome: str | None = None) -> View:
        if self._game is None or self._game.poll() is not None:
            command = [self._python, str(Path(__file__).with_name("game.py"))]
            self._game = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        seed, usual = int(self.np_random.integers(2**31 - 1)), self.np_random.choice(list(TRAINING))
        return self._ask({"seed": seed, "biome": biome or str(usual), "interval": _INTERVAL})

    def _advance(self, envs: Sequence[Self], actions: np.ndarray) -> list[View]:
        requests = [{"action": to_minedojo(action, _INTERVAL).tolist()} for action in actions]
        return [env._ask(request) for env, request in zip(envs, requests, strict=True)]

    def _ask(self, request: dict[str, Any]) -> View:
        game = self._game
        if game is None or game.stdin is None or game.stdout is None:
            raise gym.error.ResetNeeded("the game was closed; call reset()")
        with suppress(BrokenPipeError):
            game.stdin.write(json.dumps(request).encode() + b"\n")
            game.stdin.flush()
        stopped = {"error": f"{self._python} stopped; see its messages above, and envs/README.md"}
        reply: Any = json.loads(line) if (line := game.stdout.readline()) else stopped
        if "error" in reply:
            raise OSError(f"MineDojo failed. {reply['error']}")
        data = game.stdout.read(math.prod(reply["shape"]))
        rgb = fit_picture(np.frombuffer(data, np.uint8).reshape(reply["shape"]), self._size)
        pose, self._done = np.array(reply["pose"]), reply["done"]
        pose[4] = wrap_degrees(pose[4])
        blank = np.zeros(self._size, np.uint8)
        return View(pose, rgb, blank.astype(np.float32), blank, blank)


gym.register("MineDojoMinecraft-v0", f"{__name__}:MineDojoEnv")
