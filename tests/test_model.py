import json
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st

from mfgym.dream.core import Dream
from mfgym.geometry import camera
from mfgym.geometry.view import SKY, take
from mfgym.model import diffusion, inputs
from mfgym.model.cache import WindowCache
from mfgym.model.config import PRESETS
from mfgym.model.context import CachedContext, WindowContext
from mfgym.model.files import load_model, read_tensors, write_tensors
from mfgym.model.head import Geometry
from mfgym.model.network import Denoiser
from mfgym.model.samples import neighbours, sample
from mfgym.train.clips import make_clips
from mfgym.voxel.world import World


@pytest.fixture(scope="module")
def clip(tiny):
    return make_clips(Dream(tiny), np.random.default_rng(0), "confined", 1, 40, False)[0]


def predict(network, clip, steps, context, spatial, shift=0.0):
    config, poses, rows = network.config, clip.truth.pose, clip.retrieved[steps]
    guides = take(clip.guides, steps)
    known = inputs.conditions(guides, clip.actions[steps], poses[steps - 1], poses[steps], "cpu")
    frames = inputs.encode_frame(torch.tensor(clip.truth.rgb), torch.tensor(clip.truth.depth))
    if spatial:
        rays = inputs.memory_rays(config, poses[rows] + shift, poses[steps])
        context.retrieved = network.memory_keys(network.encode_memory(frames)[rows], rays)
    levels = torch.tensor(steps[:, None] * [0.37, 0.61] % 1).float()
    truth = Geometry(*(torch.tensor(array[steps]) for array in clip.truth[2:]))
    return network(frames[steps], levels, network.prepare(known), context, truth).frame


@given(st.integers(1, 20), st.integers(1, 16), st.booleans())
def test_the_cache_matches_whole_windows(tiny, clip, first, length, spatial):
    steps, span = first + np.arange(length), 8 if spatial else 16
    whole = predict(tiny, clip, steps, WindowContext(tiny.rope, length, span), spatial)
    cache = WindowCache(16)
    for i in range(length):
        context = CachedContext(tiny.rope, [cache], [span])
        frame = predict(tiny, clip, steps[i : i + 1], context, spatial)
        context.commit()
        torch.testing.assert_close(frame[0], whole[i], atol=2e-5, rtol=0)


def test_a_frame_depends_on_its_past_and_not_its_future(tiny, clip):
    def window(*steps):
        return predict(tiny, clip, np.array(steps), WindowContext(tiny.rope, 3, 16), False)[1]

    torch.testing.assert_close(window(1, 2, 3), window(1, 2, 30))
    assert (window(1, 2, 3) - window(30, 2, 3)).abs().max() > 1e-3


def test_retrieved_frames_and_their_cameras_matter(tiny, clip):
    def frame(spatial, shift=0.0):
        return predict(tiny, clip, np.array([39]), WindowContext(tiny.rope, 1, 8), spatial, shift)

    assert (frame(True) - frame(False)).abs().max() > 1e-3
    assert (frame(True) - frame(True, 40.0)).abs().max() > 1e-4


def test_batch_neighbours_do_not_change_an_episode(tiny, clip):
    dream, turn = Dream(tiny, 1), np.eye(25)[16] * 15
    alone, *together = (dream.start(take(clip.truth, 0), seed) for seed in (1, 1, 2))
    mixed = False
    for step in range(20):
        action = turn * (step > 16)
        dream.step([alone], action[None])
        dream.step(together, np.stack([action, turn * (step < 10)]))
        mixed |= together[0].recall.revisiting != together[1].recall.revisiting
        assert np.abs(alone.view.rgb.astype(int) - together[0].view.rgb).mean() < 0.1
    assert mixed


def test_the_sampler_walks_the_line_from_noise_to_frame_and_keeps_clean_channels(tiny, clip):
    pose, seen = clip.truth.pose[:1], []
    scene = tiny.prepare(
        inputs.conditions(take(clip.guides, [0]), clip.actions[:1], pose, pose, "cpu")
    )
    noisy = diffusion.draw_noise(1, 40, 48, torch.Generator().manual_seed(0))

    def network(frame, levels, *rest):
        seen.append((frame, levels, tiny(frame, levels, *rest)))
        return seen[-1][2]

    network.config = tiny.config
    diffusion.sample(
        network, noisy, torch.tensor([[0.0, 1.0]]), 2, scene, WindowContext(tiny.rope, 1, 1)
    )
    (_, _, first), (frame, levels, _) = seen
    clean = torch.cat([noisy[:, :3], inputs.encode_depth(first.geometry.depth)[:, None]], 1)
    assert levels[0, 0] == 0 < levels[0, 1] < 1
    torch.testing.assert_close(frame, diffusion.add_noise(clean, noisy, levels))


def test_a_faithful_network_reads_neither_guide_nor_depth(tiny, clip):
    network = Denoiser(replace(tiny.config, faithful=True)).requires_grad_(False)
    for parameter in network.parameters():
        parameter.normal_(std=0.1)
    other = clip._replace(
        guides=take(clip.guides, np.s_[::-1]), truth=clip.truth._replace(depth=clip.truth.depth / 2)
    )
    a, b = (
        predict(network, c, np.arange(3, 6), WindowContext(tiny.rope, 3, 8), True)
        for c in (clip, other)
    )
    assert torch.equal(a[:, :3], b[:, :3])


def test_weights_round_trip_without_touching_the_global_seed(tiny, tiny_file):
    state = torch.get_rng_state()
    loaded = load_model(tiny_file)
    assert torch.equal(state, torch.get_rng_state())
    assert loaded.config == tiny.config
    torch.testing.assert_close(loaded.state_dict(), tiny.state_dict(), rtol=1e-3, atol=1e-6)


def test_weights_of_format_version_1_open_as_they_were(tiny, tiny_file, tmp_path):
    tensors, header = read_tensors(tiny_file, "model")
    for name in ("antialiased", "latent", "vae", "retrieves", "hud", "game"):
        del header["config"][name]
    write_tensors(tmp_path / "old", "model", tensors, header | {"version": 1})
    config = load_model(tmp_path / "old").config
    assert config == tiny.config
    assert config.retrieves
    assert not (config.antialiased or config.hud or config.game)


def test_four_samples_bring_flat_blocks_nearer_to_the_antialiased_truth(clip):
    view = take(clip.truth, np.s_[::8])
    known = inputs.unguided(PRESETS["tiny"], view.pose, "cpu")
    rays = torch.tensor(camera.pixel_rays(40, 48), dtype=torch.float32)
    rays = torch.einsum("nij,hwj->nihw", known.rotation, rays)
    found = sample(
        inputs.Geometry(*map(torch.tensor, view[2:])), known.origin[..., None, None], rays
    )

    def sky(scale):  # the share of each pixel that is sky
        world = World.draw(np.random.default_rng(0))
        maps = [world.view(pose, 40 * scale, 48 * scale).surface == SKY for pose in view.pose]
        return torch.nn.functional.avg_pool2d(torch.tensor(np.array(maps))[:, None].float(), scale)

    coarse, fine = sky(1), sky(4)
    blended = coarse + (found.shares * (neighbours(coarse) - coarse[:, None])).sum(1)
    assert (blended - fine).square().sum() < 0.5 * (coarse - fine).square().sum()


@given(st.floats(0, 0.999))
def test_cut_off_weights_are_named(tiny_file, share):
    data, path = tiny_file.read_bytes(), tiny_file.with_name("cut.safetensors")
    path.write_bytes(data[: int(share * len(data))])
    with pytest.raises(ValueError, match=r"cut\.safetensors is damaged"):
        load_model(path)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda tensors, header: header.update(version=99), "format version 99"),
        (lambda tensors, header: header.update(kind="checkpoint"), "holds a checkpoint"),
        (lambda tensors, header: header.pop("config"), "bad config"),
        (lambda tensors, header: header["config"].update(height=41), "bad config"),
        (lambda tensors, header: header["config"].update(dim=48), "does not match"),
        (lambda tensors, header: tensors.pop("mix.bias"), "mix.bias"),
        (lambda tensors, header: tensors.update({"starts.pose": torch.ones(5)}), "damaged starts"),
        (lambda tensors, header: tensors["mix.bias"].fill_(torch.nan), "NaN"),
    ],
)
def test_wrong_weights_are_explained(tiny_file, tmp_path, damage, message):
    tensors, header = read_tensors(tiny_file, "model")
    damage(tensors, header)
    write_tensors(tmp_path / "bad", "model", tensors, header)
    with pytest.raises(ValueError, match=message):
        load_model(tmp_path / "bad")


@given(st.data())
def test_a_changed_bit_in_the_weights_is_named(tiny_file, data):
    whole, path = bytearray(tiny_file.read_bytes()), tiny_file.with_name("flipped.safetensors")
    whole[data.draw(st.integers(8 + int.from_bytes(whole[:8], "little"), len(whole) - 1))] ^= 1
    path.write_bytes(whole)
    with pytest.raises(ValueError, match=r"flipped\.safetensors is damaged"):
        load_model(path)


def test_foreign_files_are_refused(tmp_path):
    torch.save({"x": torch.ones(1)}, tmp_path / "pickle.pt")
    with pytest.raises(ValueError, match="not a safetensors file"):
        load_model(tmp_path / "pickle.pt")
    for metadata in (None, {"mfgym": json.dumps([1])}):
        safetensors.torch.save_file({"x": torch.ones(1)}, tmp_path / "other", metadata)
        with pytest.raises(ValueError, match="not written by mfgym"):
            load_model(tmp_path / "other")
    with pytest.raises(FileNotFoundError, match="shipped models: small"):
        load_model("smal")
