import subprocess
import sys

import imageio.v3 as iio
import numpy as np
import pygame
import pytest

from mfgym.play.controls import read_action
from mfgym.play.viewer import PlayConfig, Viewer
from mfgym.psnr import psnr


def tap(viewer, key):
    for kind in (pygame.KEYDOWN, pygame.KEYUP):
        pygame.event.post(pygame.Event(kind, key=key))
    viewer.tick()


def test_keys_and_mouse_become_an_action():
    action = read_action({pygame.K_w, pygame.K_RIGHT, pygame.K_F1}, (100, -20))
    assert {i: action[i] for i in np.flatnonzero(action)} == {11: 1, 15: -3, 16: 20}


def test_walking_and_the_switches():
    viewer = Viewer(PlayConfig(seed=1))
    start = viewer.dream.episode.view.pose
    tap(viewer, pygame.K_w)
    assert np.linalg.norm(viewer.dream.episode.view.pose - start) == pytest.approx(0.216)
    tap(viewer, pygame.K_m)
    assert not viewer.dream.episode.recall.retrieved
    tap(viewer, pygame.K_m)
    assert viewer.dream.episode.recall.retrieved
    alone = pygame.surfarray.array3d(pygame.display.get_surface())
    tap(viewer, pygame.K_v)
    assert psnr(alone, pygame.surfarray.array3d(pygame.display.get_surface())) < 20
    tap(viewer, pygame.K_n)
    assert (viewer.seed, viewer.dream.episode.memory.steps) == (2, 1)
    tap(viewer, pygame.K_ESCAPE)
    assert not viewer.running


def test_the_point_cloud_key_saves_or_says_what_is_missing(tmp_path, monkeypatch):
    viewer = Viewer(PlayConfig(record_folder=tmp_path))
    with monkeypatch.context() as without:
        without.setitem(sys.modules, "open3d", None)
        tap(viewer, pygame.K_c)
    assert "pip install '.[open3d]'" in viewer.notice
    pytest.importorskip("open3d", exc_type=ImportError)
    tap(viewer, pygame.K_c)
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".json", ".ply"]


@pytest.mark.parametrize("kind", ["mp4", "gif"])
def test_recordings_are_saved_side_by_side_even_on_quitting(tmp_path, kind):
    viewer = Viewer(PlayConfig(record_format=kind, record_folder=tmp_path))
    first = viewer.dream.episode.view.rgb
    for key in (pygame.K_r, pygame.K_w, pygame.K_w, pygame.K_r, pygame.K_r):
        tap(viewer, key)
    pygame.event.post(pygame.Event(pygame.QUIT))
    viewer.run()
    videos = [iio.imread(path, index=...) for path in tmp_path.glob(f"*.{kind}")]
    assert len(videos) == 2
    assert max(psnr(video[0, 2::4, 2::4, :3], first) for video in videos) > 27


def test_a_bad_image_gets_one_line(tmp_path):
    (tmp_path / "notes.png").write_text("not a picture")
    command = [sys.executable, "-m", "mfgym.play", "--image", tmp_path / "notes.png"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert result.stderr.startswith(f"error: {tmp_path / 'notes.png'} is not an image")


def test_a_saved_world_is_there_to_go_back_to(tmp_path, tiny_file):
    config = PlayConfig(model=str(tiny_file), task="return_home", record_folder=tmp_path)
    viewer = Viewer(config)
    tap(viewer, pygame.K_F9)
    assert "F5 saves" in viewer.notice
    tap(viewer, pygame.K_F5)
    after = viewer.dream.episode.view.rgb
    tap(viewer, pygame.K_n)
    tap(viewer, pygame.K_F9)
    np.testing.assert_array_equal(viewer.dream.episode.view.rgb, after)
    [path] = tmp_path.iterdir()
    later = Viewer(PlayConfig(model=str(tiny_file), world=path))
    later.tick()
    np.testing.assert_array_equal(later.dream.episode.view.rgb, after)
