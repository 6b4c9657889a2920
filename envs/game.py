"""Minecraft through MineDojo, in MineDojo's own Python 3.9. It does not import mfgym.

Run as a script, it serves `adapter.py`: a line of JSON in, a line of JSON and a frame's bytes out.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

SIZE = (360, 640)


def check_install() -> None:
    """Raises OSError, naming all that is missing."""
    missing = []
    try:
        import minedojo  # noqa: F401
    except ImportError as error:
        missing.append(f"MineDojo in {sys.executable} ({error})")
    if not shutil.which("java"):
        missing.append("Java 8 (there is no java on the PATH)")
    else:
        said = subprocess.run(["java", "-version"], capture_output=True, text=True).stderr
        if '"1.8' not in said:
            missing.append(f"Java 8 (java says: {said.strip().partition(chr(10))[0]})")
    headless = os.environ.get("MINEDOJO_HEADLESS") == "1"
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or headless):
        missing.append("a display (or install xvfb and set MINEDOJO_HEADLESS=1)")
    if missing:
        raise OSError(f"missing: {'; '.join(missing)}. See envs/README.md")


class Game:
    """One world. The camera's bins are `interval` degrees wide."""

    def __init__(self, seed: int, biome: str, interval: float = 15) -> None:
        import minedojo

        self._env = minedojo.make(
            task_id="open-ended",
            image_size=SIZE,
            cam_interval=interval,
            seed=seed,
            world_seed=seed + 1,  # 0 would mean a random world
            generate_world_type="specified_biome",
            specified_biome=biome,
        )

    def reset(self) -> tuple[np.ndarray, np.ndarray]:
        """The frame (height, width, 3), and x, y, z, pitch and yaw."""
        return _seen(self._env.reset())

    def step(self, action: Sequence[int]) -> tuple[np.ndarray, np.ndarray, bool]:
        """Also whether the player has died, or the game has stopped answering."""
        observation, _, done, _ = self._env.step(np.array(action))
        # An open-ended game does not end on a death: it respawns the player.
        return *_seen(observation), bool(done or observation["life_stats"]["life"][0] <= 0)

    def close(self) -> None:
        self._env.close()


def _seen(observation: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    place = observation["location_stats"]
    pose = np.concatenate([place["pos"], place["pitch"], place["yaw"]])
    return observation["rgb"].transpose(1, 2, 0).copy(), pose


def serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # MineDojo and Java print as they please
    game = None
    try:
        for request in map(json.loads, sys.stdin):
            try:
                if "action" in request:
                    assert game is not None
                    rgb, pose, done = game.step(request["action"])
                else:
                    check_install()
                    if game is not None:
                        game.close()
                    game = Game(**request)
                    (rgb, pose), done = game.reset(), False
                reply, data = (
                    {"pose": pose.tolist(), "done": done, "shape": rgb.shape},
                    rgb.tobytes(),
                )
            except Exception as error:
                reply, data = {"error": f"{type(error).__name__}: {error}"}, b""
            replies.write(json.dumps(reply).encode() + b"\n" + data)
            replies.flush()
    finally:
        if game is not None:
            game.close()


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        serve()
