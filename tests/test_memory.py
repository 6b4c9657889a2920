from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mfgym.evaluate.clips import walker_for, world_for
from mfgym.geometry import camera
from mfgym.geometry import controls as c
from mfgym.geometry.body import Body, move
from mfgym.geometry.view import SKY, SOLID, View
from mfgym.memory import spatial
from mfgym.memory.cloud import PointCloud
from mfgym.memory.ground import Ground
from mfgym.memory.guide import draw_guide
from mfgym.memory.overlap import by_overlap
from mfgym.memory.spatial import Memory
from mfgym.psnr import psnr
from mfgym.train.walks import voxel_walks
from mfgym.voxel.film import stroll
from mfgym.voxel.world import World

SIZE = (56, 96)
seeds = st.integers(0, 2**31 - 1)
FORWARD = np.eye(c.ACTION_SIZE)[c.FORWARD]


def wall(z, shade=0, camera_z=0.5):
    """Nothing but a wall at `z`, faced squarely."""
    return View(
        np.array([0.5, 0, camera_z, 0, 0]),
        np.full((*SIZE, 3), shade, np.uint8),
        np.full(SIZE, z - camera_z, np.float32),
        np.full(SIZE, SOLID, np.uint8),
        np.full(SIZE, 2, np.uint8),
    )


def remembering(views, mode="geometry"):
    memory = Memory(views[0], mode, 16)
    for view in views[1:]:
        memory.remember(view)
    return memory


def turning(steps):
    world = World(1, "savanna")
    pose = world.spawn().pose
    return [world.view(pose + np.array([0, 0, 0, 0, 15 * i]), *SIZE) for i in range(steps)]


@given(seeds, st.floats(-0.4, 0.4), st.floats(-15, 15))
def test_the_guide_matches_a_true_view_from_nearby(seed, shift, turn):
    world = World(seed, "plains")
    source = world.view(world.spawn().pose, *SIZE)
    truth = world.view(source.pose + np.array([shift, 0, shift, turn / 2, turn]), *SIZE)
    guide = draw_guide(truth.pose, [source], source)
    seen = guide.quality[..., 0] > 0
    assert seen.mean() > 0.6
    assert psnr(guide.rgb[seen], truth.rgb[seen]) > 22
    assert np.quantile(np.abs(guide.depth / truth.depth - 1)[seen], 0.75) < 0.01


def test_the_guide_is_exact_from_the_same_camera_and_empty_behind_it():
    views = turning(13)
    same = draw_guide(views[0].pose + np.array([0, 0, 0, 0, 360]), views[:3], views[3])
    assert same.exact
    np.testing.assert_array_equal(same.rgb, views[0].rgb)
    assert not draw_guide(views[12].pose, views[:1], views[0]).quality.any()


def test_the_guide_prefers_the_sharper_keyframe_but_not_a_recent_copy():
    far, near = wall(10, 50, camera_z=0.5), wall(10, 200, camera_z=7.5)
    pose = np.array([0.5, 0, 7.6, 0, 0])
    assert np.median(draw_guide(pose, [far, near], far).rgb) == 200
    assert np.median(draw_guide(pose, [far], near).rgb) == 50


@given(seeds)
def test_one_point_a_voxel_and_every_point_has_its_keyframe(seed):
    memory = remembering(voxel_walks(SIZE)(np.random.default_rng(seed), "roaming", 25).views)
    points = memory.cloud.near
    assert len(np.unique(points["voxel"])) == len(points)
    sources, counts = np.unique(points["source"], return_counts=True)
    assert dict(zip(sources, counts, strict=True)) == memory.cloud.counts
    assert set(sources) == set(memory.keyframes)


def test_hidden_points_are_not_counted():
    cloud = PointCloud()
    cloud.add(wall(20), 0)
    cloud.add(wall(4), 1)
    assert cloud.counts[0] > cloud.counts[1]
    assert (cloud.project(wall(4).pose, *SIZE).source == 1).mean() > 0.95


@pytest.mark.parametrize("second", [wall(20), wall(6, camera_z=3.5)], ids=["through", "closer"])
def test_points_give_way_to_a_view_that_sees_through_them_or_closer(second):
    cloud = PointCloud()
    cloud.add(wall(6), 0)
    cloud.add(second, 1)
    assert (cloud.project(second.pose, *SIZE).source[4:-4, 4:-4] == 1).all()


def test_far_points_leave_the_query_and_come_back():
    cloud, view = PointCloud(), turning(1)[0]
    cloud.add(view, 0)
    before, total = cloud.project(view.pose, *SIZE), len(cloud.points())
    cloud.project(view.pose + np.array([500, 0, 0, 0, 0]), *SIZE)
    assert (cloud.near["surface"] == SKY).all()
    assert len(cloud.points()) == total
    np.testing.assert_array_equal(cloud.project(view.pose, *SIZE).depth, before.depth)


def test_standing_still_or_turning_again_stores_nothing():
    views = turning(48)
    assert len(remembering([views[0]] * 30).keyframes) == 1
    assert remembering(views).keyframes.keys() == remembering(views[:24]).keyframes.keys()


def test_a_confined_walk_keeps_at_most_2_percent_of_its_frames():
    views = (view for view, _ in stroll(world_for(7), walker_for(7, "confined").act, SIZE))
    memory = Memory(next(views), "geometry", 16)
    for view in islice(views, 3999):
        memory.remember(view)
    assert 10 < len(memory.keyframes) <= 80


def test_each_mode_after_a_full_turn():
    views = turning(24)
    geometry, pose, temporal = (remembering(views, m) for m in ("geometry", "pose", "temporal"))
    recall = geometry.recall(views[0].pose)
    assert next(iter(recall.retrieved)) == 0
    assert recall.revisiting
    assert not remembering(views[:8]).recall(views[8].pose).revisiting
    assert len(pose.keyframes) == 24
    assert len(pose.recall(views[0].pose).retrieved) == 8
    recall = temporal.recall(views[0].pose)
    assert not recall.retrieved
    assert not recall.guide.quality[:, -3:].any()


def test_overlap_picks_the_camera_that_faces_the_same_way():
    poses = np.array([[0, 0, 0, 0, yaw] for yaw in (90, 0, 180, 270)], float)
    assert by_overlap(poses, np.array([0, 0, 0, 0, 5.0]), 2) == [1, 0]


def test_a_remembered_wall_stops_the_body_and_unseen_ground_is_level():
    view = wall(4)
    points, ground, body = remembering([view]).cloud.near, Ground(), Body.standing(view.pose)
    for _ in range(30):
        body = ground.move(body, FORWARD, points)
    assert 3.4 < body.z <= 3.7
    for _ in range(100):
        body = ground.move(body, -FORWARD, points)
    assert body.z < -15
    assert body.y == 0


def test_physics_on_points_follows_physics_on_blocks():
    errors, climbed = [], 0
    for seed in range(12):
        world = World(seed, "savanna")
        start = true = body = world.spawn()
        memory, ground = Memory(world.view(true.pose, *SIZE), "geometry", 16), Ground()
        for _ in range(40):
            true = move(true, FORWARD, world.solid)
            body = ground.move(body, FORWARD, memory.cloud.near)
            memory.remember(world.view(true.pose, *SIZE))
            errors.append(np.linalg.norm(camera.eye(true.pose) - camera.eye(body.pose)))
        climbed += true.y != start.y
    assert climbed >= 4
    assert np.mean(np.array(errors) < 0.5) > 0.9


def test_a_full_memory_forgets_what_is_farthest(monkeypatch):
    monkeypatch.setattr(spatial, "CAPACITY", 12)
    memory = remembering([wall(40 * i + 5, camera_z=40 * i) for i in range(30)])
    kept = sorted(memory.keyframes)
    assert 6 < len(kept) < 12
    assert kept == list(range(30 - len(kept), 30)) == sorted(memory.cloud.counts)
    assert len(memory.cloud.points()) == memory.cloud.counts.total()
    assert not memory.recall(wall(5).pose).retrieved
