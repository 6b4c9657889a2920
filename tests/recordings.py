"""Recordings made up for tests, in the layouts that users bring."""

import json

import av
import numpy as np

from mfgym.geometry import controls as c
from mfgym.geometry.view import stack
from mfgym.voxel.film import film
from mfgym.voxel.walkers import Walker
from mfgym.voxel.world import World

_KEYS = {
    c.FORWARD: "w", c.BACK: "s", c.LEFT: "a", c.RIGHT: "d", c.JUMP: "space",
    c.SPRINT: "left.control",
}  # fmt: skip


def vpt_row(keys=(), dx=0.0, dy=0.0, buttons=(), new=(), pose=(0.5, 64, 0.5, 0, 0), **fields):
    mouse = {"dx": dx, "dy": dy, "buttons": list(buttons), "newButtons": list(new)}
    row = {"mouse": mouse, "keyboard": {"keys": [f"key.keyboard.{key}" for key in keys]}}
    if pose is not None:
        row |= dict(zip(("xpos", "ypos", "zpos", "pitch", "yaw"), map(float, pose), strict=True))
    return row | {"isGuiOpen": False, "hotbar": 0} | fields


def write_log(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def write_video(path, frames):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", 20, {"crf": "8"})
        stream.cctx.height, stream.cctx.width = frames[0].shape[:2]
        stream.cctx.pix_fmt = "yuv444p"
        for frame in frames:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        file.mux(stream.encode())
    return path


def write_walk(stem, seed, style, frames, kind="vpt", posed=True, gui=(), size=(56, 96)):
    """A voxel walk as video and log alone. Returns its true views and the actions into them."""
    rng = np.random.default_rng(seed)
    views, actions = film(World.draw(rng), Walker(style, rng, kind == "vpt").act, frames, size)
    views = stack(views)
    write_video(stem.with_suffix(".mp4"), views.rgb)
    if kind == "minedojo":
        choices = [c.to_minedojo(action, c.TURN) for action in actions]
        np.savez(stem.with_suffix(".npz"), actions=choices, poses=views.pose)
        return views, actions
    rows = [
        vpt_row(
            [key for control, key in _KEYS.items() if action[control]],
            float(action[c.YAW]) / 0.15, float(action[c.PITCH]) / 0.15,
            pose=pose if posed else None, isGuiOpen=i in gui,
        )
        for i, (action, pose) in enumerate(zip(np.roll(actions, -1, 0), views.pose, strict=True))
    ]  # fmt: skip
    write_log(stem.with_suffix(".jsonl"), rows)
    return views, actions
