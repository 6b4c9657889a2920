"""The step for a GPU, against the step for a CPU."""

import copy
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from mfgym.dream.core import Dream
from mfgym.dream.resident import Resident, draw_all
from mfgym.geometry import camera, controls
from mfgym.land.network import LandModel
from mfgym.memory.spatial import Memory
from mfgym.memory.tensors import recall
from mfgym.memory.tensors.bank import Bank, Shots
from mfgym.model.files import shared_model
from mfgym.model.graph import Graph
from mfgym.model.network import Denoiser
from mfgym.psnr import psnr
from mfgym.voxel.film import film
from mfgym.voxel.walkers import Walker
from mfgym.voxel.world import World

SIZE = 40, 48
CPU, META = torch.device("cpu"), torch.device("meta")
TURN = 15 * np.eye(controls.ACTION_SIZE, dtype="f4")[controls.YAW]
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


def first_view(seed, size=SIZE):
    world = World(seed, "plains")
    return world.view(world.spawn().pose, *size)


def variant(tiny, kind):
    network = copy.deepcopy(tiny)
    if kind == "land":
        network.add_sketch()
        network.set_land(LandModel(8))
        network.land.reach.fill_(6)
        network.config = replace(network.config, antialiased=True)
    network.set_game(kind == "game")
    return Denoiser(replace(tiny.config, faithful=True)) if kind == "faithful" else network


@settings(max_examples=8)
@given(st.integers(0, 2**20), st.sampled_from(["confined", "onward"]), st.booleans())
def test_tensors_retrieve_and_guide_as_the_loops_do(seed, style, changing):
    rng = np.random.default_rng(seed)
    first, *views = film(World.draw(rng), Walker(style, rng).act, 50, SIZE)[0]
    memory, bank = Memory(first, "geometry", 16, changing=changing), Bank(torch_rgb, 16)
    shares = []
    for t, view in enumerate(views):
        wanted = memory.recall(view.pose)
        if t % 8 == 0:
            assert bank.load([memory]) == [0]
            parts = view.pose, camera.rotation(view.pose), memory.steps - 15
            query = recall.Query(*(torch.tensor(part)[None] for part in parts))
            found = recall.retrieve(bank.stored, query, 8)
            assert set(found.steps[0].tolist()) == wanted.retrieved.keys()
            assert found.revisiting == wanted.revisiting
            for own, theirs in zip(found.projection, wanted.projection, strict=True):
                assert np.isclose(own[0], theirs).mean() > 0.98  # points can tie in depth
            latest = Shots.of([memory.latest]) if changing else None
            guide = recall.guide(bank.stored, query, found, Shots.of([memory.anchor]), None, latest)
            pairs = zip(guide, wanted.guide, strict=True)
            shares.append([np.isclose(a[0].float(), b, 0.01, 1).mean() for a, b in pairs])
        memory.remember(view, wanted.projection)
    assert np.mean(shares, 0).min() > 0.95


def torch_rgb(views):
    return Shots.of(views).rgb


def test_a_bank_keeps_rows_and_reuses_those_left():
    a, b, c = (Memory(first_view(seed), "geometry", 16) for seed in range(3))
    bank = Bank(torch_rgb, 16)
    assert [bank.load(now) for now in ([a, b], [b], [c, a], [c, b])] == [
        [0, 1],
        [1],
        [1, 0],
        [1, 0],
    ]
    np.testing.assert_array_equal(bank.stored.tokens[:, 0], [b.latest.rgb, c.latest.rgb])


def test_the_shipped_dream_is_the_same_either_way():
    network = shared_model("small", CPU)
    host, resident = Dream(network), Dream(network, resident=True)
    episodes = [host.start(first_view(1, (56, 96)), 0, cache="field")]
    for t in range(25):
        twins, action = copy.deepcopy(episodes), TURN[None]
        host.step(episodes, action)
        if t in (0, 17, 23, 24):  # a short window, a full one, an old camera, and a revisit
            resident.step(twins, action)
            assert psnr(episodes[0].view.rgb, twins[0].view.rgb) > 42
            assert twins[0].recall.guide.exact == episodes[0].recall.guide.exact
    assert twins[0].recall.revisiting


@pytest.mark.parametrize("kind", ["plain", "game", "faithful"])
def test_a_batch_caches_what_it_would_on_the_host(tiny, kind):
    """Standing still, the guides are equal, so everything else must be."""
    network = variant(tiny, kind)
    host, resident = Dream(network, 1), Dream(network, 1, resident=True)
    episodes, still = [host.start(first_view(seed), seed) for seed in (0, 1)], 0 * TURN
    for _ in range(16):
        host.step(episodes[:1], still[None])
    twins = copy.deepcopy(episodes)
    for rows in ([0, 1], [1]):
        for dream, own in ((host, episodes), (resident, twins)):
            dream.step([own[i] for i in rows], np.stack([still] * len(rows)))
    assert [twin.recall.revisiting for twin in twins] == [True, False]
    for episode, twin in zip(episodes, twins, strict=True):
        torch.testing.assert_close(twin.cache.read(1), episode.cache.read(1), atol=0.02, rtol=0)


class OnTheDevice(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        tensors = [x for x in tree_leaves((args, kwargs)) if torch.is_tensor(x)]
        assert all(x.is_meta or x.ndim == 0 for x in tensors), f"{func} reads the host"
        return func(*args, **kwargs or {})


@pytest.mark.parametrize("kind", ["land", "game", "faithful"])
def test_the_step_has_fixed_shapes_and_never_leaves_the_device(tiny, kind, monkeypatch):
    """Meta tensors have no values, so anything that a CUDA graph could not replay fails."""
    network = variant(tiny, kind).requires_grad_(False)
    dream, bank = Dream(network, 1), Bank(network.remembered, 16)
    episode = dream.start(first_view(0), 0)
    dream.step([episode], TURN[None])
    bank.load([episode.memory])
    sketches = [episode.land.sketch(episode.body.pose, *SIZE)] if episode.land else []
    inputs = Resident(network, 2).given([episode], TURN[None], sketches)
    network.to(META)
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # meta has none

    def step(stored, inputs):
        draw_all(network, 1, stored, inputs)  # the warm-up, which may copy constants
        with OnTheDevice():
            return draw_all(network, 2, stored, inputs)

    assert Graph(step, META)(bank.stored, inputs)[0].rgb.shape == (1, *SIZE, 3)


@needs_cuda
def test_cuda_agrees_with_the_cpu():
    frames = []
    for device in ("cpu", "cuda"):
        dream = Dream(shared_model("small", torch.device(device)))
        episode = dream.start(first_view(1, (56, 96)), 0, land=False)
        for _ in range(3):
            dream.step([episode], -TURN[None] / 15)
        frames.append(episode.view.rgb)
    assert psnr(*frames) > 30
