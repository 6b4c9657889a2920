import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mfgym.geometry import camera
from mfgym.geometry.view import SKY, WATER
from mfgym.train.walks import voxel_walks
from mfgym.voxel.biomes import BIOMES, HELD_OUT, TRAINING
from mfgym.voxel.world import World


def test_each_of_the_papers_biomes_has_its_own_look():
    assert (len(TRAINING), len(HELD_OUT)) == (5, 9)
    worlds = [World(5, biome) for biome in BIOMES]
    assert len({w.view(w.spawn().pose, 56, 96).rgb.tobytes() for w in worlds}) == 14


@given(st.integers(0, 2**31 - 1), st.sampled_from(list(BIOMES)), st.floats(-10, 80))
def test_depth_lands_exactly_on_a_block_face(seed, biome, pitch):
    world = World(seed, biome)
    pose = world.spawn().pose + np.array([0.013, 0, 0.029, pitch, 1])
    view, rays = world.view(pose, 14, 24), camera.pixel_rays(14, 24) @ camera.rotation(pose).T
    land = (view.surface != SKY) & (view.surface != WATER)
    for ray, depth, face in zip(rays[land], view.depth[land], view.face[land], strict=True):
        point = camera.eye(pose) + depth * ray
        assert point[face] == pytest.approx(round(point[face]), abs=1e-4)
        nudge = np.eye(3)[face] * np.sign(ray[face]) * 0.5
        assert world.solid(*np.floor(point + nudge).astype(int))
        assert not world.solid(*np.floor(point - nudge).astype(int))


@given(st.integers(-3000, 3000), st.integers(-3000, 3000))
def test_a_place_is_the_same_however_it_was_reached(x, z):
    pose = np.array([x + 0.31, 40, z + 0.47, 40, 20])
    direct, roundabout = World(3, "forest_hills"), World(3, "forest_hills")
    roundabout.solid(x + 13, 0, z - 11)
    a, b = direct.view(pose, 28, 48), roundabout.view(pose, 28, 48)
    np.testing.assert_array_equal(a.surface, b.surface)
    np.testing.assert_array_equal(a.rgb, b.rgb)


@pytest.mark.parametrize(("style", "least", "most"), [("confined", 1, 8), ("roaming", 20, 200)])
def test_walking_styles(style, least, most):
    views, actions = voxel_walks((4, 6))(np.random.default_rng(1), style, 600)[:2]
    places = np.array([view.pose[:3:2] for view in views])
    assert least < np.linalg.norm(places - places[0], axis=1).max() < most
    turns = np.abs(actions[:, 16])
    assert (turns == 15).any()
    assert ((turns > 0) & (turns != 15)).any()
