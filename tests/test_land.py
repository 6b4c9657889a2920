import copy
from functools import partial
from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from mfgym.dream.core import Dream
from mfgym.evaluate.scenery import scenery
from mfgym.geometry import camera, controls
from mfgym.geometry.view import SKY, TRUNK, WATER, stack
from mfgym.land import columns, survey
from mfgym.land.land import Land
from mfgym.land.tint import tints
from mfgym.memory.guide import Guide
from mfgym.memory.sky import Sky
from mfgym.model.files import load_model
from mfgym.voxel.biomes import BIOMES
from mfgym.voxel.film import film
from mfgym.voxel.walkers import Walker
from mfgym.voxel.world import World

SIZE = 56, 96
worlds = st.builds(World, st.integers(0, 2**20), st.sampled_from(list(BIOMES)))


@pytest.fixture(scope="module")
def network():
    return load_model("small").requires_grad_(False)


def first_view(world):
    return world.view(world.spawn().pose, *SIZE)


def walk(world, frames):
    return film(world, Walker("onward", np.random.default_rng(0)).act, frames, SIZE)[0]


@settings(max_examples=8)
@given(worlds)
def test_a_survey_says_only_what_is_true(world):
    views = walk(world, 12)
    found = survey.survey(stack(views), int(views[0].pose[1]))
    seen = np.argwhere((found.cells != survey.UNSEEN) & (found.cells != WATER))
    blocks = seen[found.cells[*seen.T] != SKY]
    assert len(blocks) > 20
    for i, k, j in [*blocks[:: len(blocks) // 20], *seen[:: len(seen) // 200]]:
        assert world.solid(*(found.corner + np.array([i, j, k]))) == (found.cells[i, k, j] != SKY)
    facts = survey.facts(found.cells)
    assert (facts[..., survey.LOW] <= facts[..., survey.HIGH]).all()


@given(st.integers(-12, 12), st.integers(-12, 12), st.integers(1, 14))
def test_a_crop_is_a_window_on_an_endless_map(x, z, size):
    array = np.arange(1, 36).reshape(5, 7)
    expected = np.pad(array, 30)[30 + x : 30 + x + size, 30 + z : 30 + z + size]
    np.testing.assert_array_equal(survey.crop(array, np.array([x, z]), size, 0), expected)


def test_columns_of_one_phase_lie_apart():
    for order in columns.phases(64):
        for phase in np.unique(order):
            places = np.argwhere(order == phase)
            gaps = np.abs(places[:, None] - places).max(-1)
            assert gaps[gaps > 0].min() >= 4


def test_later_phases_do_not_leak_into_the_inputs():
    rng, when = np.random.default_rng(0), columns.phases(48)[0].astype(np.int64)
    drawn = rng.integers(0, 12, (48, 48, 4)).astype(np.int16)
    facts, place = np.tile(survey.NO_FACTS, (48, 48, 1)), np.array([[22, 26]])

    def inputs(changed):
        shifted = drawn + changed[..., None].astype(np.int16)
        return columns.relief_inputs(shifted, facts, when, place, np.zeros(1, int))[0]

    plain = inputs(np.zeros_like(when))
    np.testing.assert_array_equal(inputs(when >= when[22, 26]), plain)
    assert (inputs(when < when[22, 26]) != plain).any()


def test_a_training_sketch_has_the_colour_of_near_ground():
    views = stack(walk(World(3, "savanna"), 6))
    near = (views.face == 1) & (views.depth < 8)
    error = tints(views, np.random.default_rng(0))[near].astype(int) - views.rgb[near]
    assert np.abs(error.mean(0)).max() < 3
    assert np.abs(error).mean() < 12


@settings(max_examples=4)
@given(worlds)
def test_the_land_agrees_with_its_first_view(network, world):
    view = first_view(world)
    sketch = Land(network.land, [view], 0).sketch(view.pose, *SIZE)
    assert (np.isclose(sketch.depth, view.depth) & (sketch.surface == view.surface)).mean() > 0.99


def test_the_land_differs_by_seed_and_stays_when_left(network):
    view = first_view(World(1, "plains"))
    behind = view.pose + np.array([0, 0, 0, 0, 180])
    land, other = (Land(network.land, [view], seed) for seed in (0, 1))
    before = land.sketch(behind, *SIZE)
    assert (other.sketch(behind, *SIZE).depth != before.depth).mean() > 0.05
    for x in [*range(150), *range(150, -1, -1)]:
        land.approach(network.land, view.pose + np.array([x, 0, 0, 0, 0]))
    np.testing.assert_equal(land.sketch(behind, *SIZE), before)


@settings(max_examples=3)
@given(st.integers(0, 2**20))
def test_no_step_of_a_sprint_draws_much_land_or_lacks_any(network, seed):
    model, rng, view = (
        copy.deepcopy(network.land),
        np.random.default_rng(seed),
        first_view(World(1, "plains")),
    )
    model.reach.fill_(12)
    land, pose, heading, calls = Land(model, [view], 0), view.pose.copy(), 0.0, []
    for part in (model.relief, model.cover):
        part.register_forward_hook(lambda *_: calls.append(1))
    for _ in range(150):
        heading += rng.normal(0, 0.15)
        pose[:3:2] += 0.28 * np.array([np.cos(heading), np.sin(heading)])
        calls.clear()
        land.approach(model, pose)
        assert len(calls) <= 3
        for angle in range(6):  # undrawn columns have no ground
            x, z = pose[:3:2] + 13 * np.array([np.cos(angle), np.sin(angle)])
            assert land.solid(int(x // 1), int(pose[1]) - survey.HOME + 1, int(z // 1))


def test_only_a_body_that_moves_itself_with_geometry_memory_has_land(network):
    view, dream = first_view(World(1, "plains")), Dream(network)
    episodes = [dream.start(view, 0), dream.start(view, 0, "temporal")]
    episodes.append(dream.start(view, 0, land=False))
    actions = np.zeros((3, controls.ACTION_SIZE), np.float32)
    dream.step(episodes, actions)
    assert [episode.land is not None for episode in episodes] == [True, False, False]
    dream.step(episodes, actions, np.stack([view.pose] * 3))
    assert episodes[0].land is None


def test_memory_switched_back_on_returns_to_the_same_land(network):
    view, dream = first_view(World(1, "plains")), Dream(network)
    episode, idle = dream.start(view, 0), np.zeros((1, controls.ACTION_SIZE), np.float32)
    dream.step([episode], idle)
    land, episode.memory.mode = episode.land, "temporal"
    dream.step([episode], idle)
    assert not episode.on_land
    episode.body = episode.body.placed(view.pose - np.array([0, 4, 0, 0, 0]))  # inside a hill
    episode.memory.mode = "geometry"
    dream.step([episode], idle)
    assert episode.land is land
    assert episode.body.y == view.pose[1]


def test_adding_a_sketch_changes_no_frame(tiny):
    grown = copy.deepcopy(tiny)
    grown.add_sketch()
    world, frames = World(1, "plains"), []
    for dream in (Dream(tiny), Dream(grown)):
        episode = dream.start(world.view(world.spawn().pose, 40, 48), 0)
        dream.step([episode], 15 * np.eye(controls.ACTION_SIZE, dtype="f4")[[controls.YAW]])
        frames.append(torch.tensor(episode.view.rgb))
    torch.testing.assert_close(*frames, atol=1, rtol=0)


def test_scenery_sees_trees_and_a_body_that_ignores_the_ground():
    views = walk(World(2, "forest_hills"), 120)
    true = scenery(views)
    assert true.trees > 5
    assert true.inside == true.afloat == 0
    assert scenery([views[0]] * 120).trees == 0
    # One frame in five is surveyed, so these moves put the body off the ground that it sees.
    for lift, fault in ((2, "afloat"), (-1, "inside")):
        shift = np.array([0, lift, 0, 0, 0])
        moved = [v._replace(pose=v.pose + shift) if t % 5 else v for t, v in enumerate(views)]
        assert getattr(scenery(moved), fault) > 0.3


def test_no_trunk_is_invented_beside_the_start(network):
    model = copy.deepcopy(network.land)
    model.reach.fill_(8)
    model.capping[2].bias[columns.WATERY + 1 :] += 5  # a dense forest
    view = first_view(World(1, "plains"))
    land = Land(model, [view], 0)
    around = [land.sketch(view.pose + np.array([0, 0, 0, 0, 45 * i]), *SIZE) for i in range(8)]
    around = stack(around)
    distances = around.depth * np.linalg.norm(camera.pixel_rays(*SIZE), axis=-1)
    assert 3.4 < distances[around.surface == TRUNK].min() < 5


def test_an_invented_sky_keeps_what_was_seen_and_has_clouds_all_round(network):
    view, skies = first_view(World(1, "plains")), []
    for seed in (0, 1):
        sky = Sky([view])
        sky.complete(partial(network.clouds.draw, rng=np.random.default_rng(seed)))
        for pitch, yaw in product((-80, -45, 0), range(0, 360, 50)):
            pose = np.array([0, 0, 0, pitch, yaw], float)
            sky.show(pose, np.ones(SIZE, bool), guide := Guide.empty(*SIZE))
            assert guide.depth[(camera.pixel_rays(*SIZE) @ camera.rotation(pose)[1]) > 0].all()
            skies += [guide.rgb[..., 0]] * (pitch == -80)
        sky.show(view.pose, view.surface == SKY, guide := Guide.empty(*SIZE))
        assert not guide.depth[view.surface != SKY].any()
        assert np.median(np.abs(guide.rgb - view.rgb.astype(int))[view.surface == SKY]) == 0
    cloudy = np.reshape(skies, (2, -1)) > 180
    assert 0.05 < cloudy.mean() < 0.45
    assert (cloudy[0] != cloudy[1]).mean() > 0.1
