"""An episode's memory as Open3D files, and `python -m mfgym.cloud`, which shows them."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
import tyro

from mfgym.command import run_command
from mfgym.extras import needs_extra
from mfgym.geometry import camera
from mfgym.geometry.view import View

if TYPE_CHECKING:
    import open3d

_CAMERA_SIZE = 0.4  # blocks from a drawn camera's centre to its picture


def save_cloud(env: gym.Env, path: str | os.PathLike[str]) -> None:
    """Write the dream's coloured points to a new .ply file, and the cameras beside it."""
    o3d = _open3d()
    episode, path = getattr(env.unwrapped, "episode", None), Path(path).expanduser()
    if episode is None:
        raise ValueError("only the dream has a memory to save, and only after reset()")
    if path.suffix.lower() != ".ply":
        raise ValueError(f"{path} must end in .ply")
    if existing := [file for file in (path, _cameras_of(path)) if file.exists()]:
        raise FileExistsError(f"{existing[0]} exists; choose another name")
    points = episode.memory.cloud.points()
    if not len(points):
        raise ValueError("the memory has no points to save: it has seen only sky")
    cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points["xyz"].copy()))
    cloud.colors = o3d.utility.Vector3dVector(points["rgb"] / 255)
    cameras = o3d.camera.PinholeCameraTrajectory()
    cameras.parameters = [_pinhole(view) for view in episode.memory.keyframes.values()]
    path.parent.mkdir(parents=True, exist_ok=True)
    if not (
        o3d.io.write_point_cloud(path, cloud)
        and o3d.io.write_pinhole_camera_trajectory(_cameras_of(path), cameras)
    ):
        raise OSError(f"could not write {path} and {_cameras_of(path).name}")


def _open3d() -> Any:
    with needs_extra("open3d"):
        import open3d
    return open3d


def _cameras_of(path: Path) -> Path:
    return path.with_suffix(".cameras.json")


def _pinhole(view: View) -> open3d.camera.PinholeCameraParameters:
    """Equation 7. Open3D puts pixel centres at whole numbers."""
    o3d = _open3d()
    (height, width), to_camera = view.depth.shape, camera.rotation(view.pose).T
    focal, pinhole = camera.focal_length(height), o3d.camera.PinholeCameraParameters()
    centre = (width - 1) / 2, (height - 1) / 2
    pinhole.intrinsic = o3d.camera.PinholeCameraIntrinsic(width, height, focal, focal, *centre)
    pinhole.extrinsic = np.vstack(
        [np.c_[to_camera, -to_camera @ camera.eye(view.pose)], np.eye(4)[3]]
    )
    return pinhole


@dataclass(frozen=True)
class ShowConfig:
    """Open a saved memory in Open3D's viewer."""

    path: tyro.conf.Positional[Path]
    """A .ply file from `save_cloud` or the viewer's C key."""


def show(config: ShowConfig) -> None:
    o3d, path = _open3d(), config.path
    if not path.is_file():
        raise FileNotFoundError(f"there is no file at {path}")
    cloud = o3d.io.read_point_cloud(path, "ply")
    if cloud.is_empty():
        raise ValueError(f"{path} is not a PLY file with points in it")
    shapes = [cloud]
    if _cameras_of(path).exists():
        for pinhole in o3d.io.read_pinhole_camera_trajectory(_cameras_of(path)).parameters:
            lines = o3d.geometry.LineSet.create_camera_visualization(
                pinhole.intrinsic, pinhole.extrinsic, _CAMERA_SIZE
            )
            shapes.append(lines.paint_uniform_color((0.9, 0.1, 0.1)))
    viewer = o3d.visualization.Visualizer()
    # With no display, Open3D would wait for ever at a window that nobody can see.
    headless = sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()
    if headless or not viewer.create_window(f"mfgym: {path.name}", 1280, 720):
        raise OSError("Open3D could not open a window; it needs a display with OpenGL")
    for shape in shapes:
        viewer.add_geometry(shape)
    viewer.get_view_control().set_front((0, 0.6, -0.8))
    viewer.get_view_control().set_zoom(0.4)
    viewer.run()
    viewer.destroy_window()


if __name__ == "__main__":
    run_command(ShowConfig, show)
