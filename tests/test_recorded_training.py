"""From a folder of recordings to a model that stands alone."""

import logging
import shutil
import subprocess
import sys
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
import safetensors.torch
import torch
from recordings import write_walk
from stable_baselines3 import PPO

from mfgym.data.config import DepthConfig, GenerateConfig, ImportConfig
from mfgym.data.generate import generate
from mfgym.data.importing import import_recordings
from mfgym.data.stages import run_depth
from mfgym.data.store import Part, Store
from mfgym.dream.core import Dream
from mfgym.geometry import controls
from mfgym.geometry.camera import wrap_degrees
from mfgym.geometry.hud import hud_mask
from mfgym.model.codec import Codec
from mfgym.model.config import PRESETS
from mfgym.model.files import load_model, read_tensors
from mfgym.model.network import Denoiser
from mfgym.play.viewer import PlayConfig, Viewer
from mfgym.psnr import frame_psnr, psnr
from mfgym.sb3 import make_vec_env
from mfgym.train.config import TrainConfig
from mfgym.train.loop import train
from mfgym.train.vae import VaeConfig, train_vae
from mfgym.train.validate import next_frame_psnr
from mfgym.train.walks import RecordedWalks

DREAM = "MemoryForcingMinecraft-v0"
QUICK = {
    "preset": "tiny", "steps": 6, "round_steps": 2, "chain_after": 2, "walks": 4, "walk_frames": 18,
    "batches": 2, "batch_frames": 16, "learning_rate": 0.03, "device": "cpu", "previews": False,
}  # fmt: skip
FLAGS = [f"--{name.replace('_', '-')}={value}" for name, value in QUICK.items()][:-1]
FLAGS.append("--no-previews")
KILLED_WHILE_SAVING = """
import os, runpy
calls, fsync = [], os.fsync
def dying(descriptor):
    calls.append(descriptor)
    if len(calls) == 5:  # the checkpoint of step 4
        os.ftruncate(descriptor, 1000)
        os.kill(os.getpid(), 9)
    fsync(descriptor)
os.fsync = dying
runpy.run_module("mfgym.train", run_name="__main__")
"""


def weights(out):
    return read_tensors(out / "checkpoint.safetensors", "checkpoint")[0]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    write_walk(folder / "in/training/vpt", 4, "confined", 130, gui=range(30, 34))
    write_walk(folder / "in/training/dojo", 1, "confined", 20, "minedojo")
    write_walk(folder / "in/validation/held", 2, "onward", 19)
    import_recordings(ImportConfig(folder / "in", folder / "store", workers=1))
    run_depth(DepthConfig(store=folder / "store"))
    return folder


@pytest.fixture(scope="module")
def run(folder):
    config = TrainConfig(data=folder / "store", out=folder / "run", **QUICK)
    torch.set_num_threads(2)  # later runs have one, and must reach the same weights
    train(config)
    torch.set_num_threads(1)
    return config


def test_walks_keep_to_one_stretch_and_revisits_are_mined_without_minedojo(folder):
    dojo, _, vpt = map(Part, Store(folder / "store").episodes)
    rng, poses = np.random.default_rng(0), vpt.log()[0].poses
    both, alone = (RecordedWalks(parts, PRESETS["tiny"], None) for parts in ([dojo, vpt], [vpt]))
    assert len(both(rng, "confined", 64).views) == 19
    for style in ["roaming", "confined"] * 8:
        walk = (both if style == "roaming" else alone)(rng, style, 40)
        assert walk.returns == (style == "confined")
        seen = np.stack([view.pose for view in walk.views[walk.first :]])
        [start] = [i for i in range(130) if np.array_equal(poses[i : i + len(seen)], seen)]
        assert start + len(seen) <= 30 or start > 34
        turns = walk.actions[walk.first + 1 :, controls.YAW]
        np.testing.assert_allclose(wrap_degrees(np.diff(seen[:, 4])), turns, atol=1e-3)
        assert (walk.first > 0) == walk.returns


def test_ppo_trains_in_it(run):
    model = PPO("CnnPolicy", make_vec_env(DREAM, 2, model=run.out), n_steps=4, batch_size=8)
    before = model.policy.action_net.weight.clone()
    assert (model.learn(8).policy.action_net.weight != before).any()
    with pytest.raises(ValueError, match="needs a head"):
        gym.make(DREAM, model=run.out, task="find_tree")


def test_the_model_stands_alone(run, tmp_path):
    [held] = Store(run.data).split()[1]
    held_out = held.episode.pictures(range(19), (40, 48))
    path = shutil.copy(run.out / "model.safetensors", tmp_path)
    env = gym.make(DREAM, model=path)
    firsts = [env.reset(seed=seed)[0] for seed in (0, 0, 1, None)]
    assert all((held_out == first).all((1, 2, 3)).any() for first in firsts)
    assert np.array_equal(firsts[0], firsts[1])
    assert not np.array_equal(firsts[0], firsts[2])
    assert psnr(firsts[-1][-4:, 16:32], env.step(6)[0][-4:, 16:32]) > 25  # the hotbar stays put
    episode = env.unwrapped.episode
    assert ((episode.view.depth == 0) == hud_mask(40, 48)).mean() > 0.98
    assert episode.body.momentum is not None
    assert episode.recall.retrieved
    with pytest.raises(ValueError, match="takes no biome"):
        env.reset(options={"biome": "plains"})
    viewer = Viewer(PlayConfig(model=path))
    viewer.tick()
    assert viewer.voxel is None


def test_held_out_frames_are_scored_beside_a_frozen_one(run):
    network = load_model(run.out).requires_grad_(False)
    walks = RecordedWalks(Store(run.data).split()[1], network.config, None)
    rgb = np.stack([view.rgb for view in walks(np.random.default_rng(0), "roaming", 40).views])
    scores = next_frame_psnr(Dream(network), walks)
    assert scores["frozen frame"] == pytest.approx(frame_psnr(rgb[1:], rgb[:-1]).mean(), abs=0.01)
    assert 10 < scores["next frame"] < 58


def test_a_run_killed_while_saving_resumes_to_the_same_weights(run, tmp_path):
    command = [sys.executable, "-c", KILLED_WHILE_SAVING, f"--data={run.data}", f"--out={tmp_path}"]
    assert subprocess.run([*command, *FLAGS]).returncode == -9
    assert (tmp_path / "checkpoint.safetensors.partial").stat().st_size == 1000
    train(replace(run, out=tmp_path))
    torch.testing.assert_close(weights(tmp_path), weights(run.out), atol=0, rtol=0)
    with pytest.raises(ValueError, match="started with --data"):
        train(replace(run, data=None))


def test_two_processes_match_one_at_the_same_total_batch(run, tmp_path):
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    own = ["--local-addr=127.0.0.1", "-m", "mfgym.train", f"--data={run.data}", f"--out={tmp_path}"]
    subprocess.run([*launch, *own, *FLAGS], check=True)
    torch.testing.assert_close(weights(tmp_path), weights(run.out))


def test_logs_without_poses_teach_temporal_memory_alone(tmp_path):
    write_walk(tmp_path / "in/a", 0, "roaming", 24, posed=False)
    import_recordings(ImportConfig(tmp_path / "in", tmp_path / "store", hud=False))
    changes = {"steps": 1, "previews": True}
    train(TrainConfig(data=tmp_path / "store", out=tmp_path / "run", **QUICK | changes))
    assert (tmp_path / "run/previews/0000001.png").exists()
    env = gym.make(DREAM, model=tmp_path / "run")
    env.reset(seed=0)
    assert env.unwrapped.episode.memory.mode == "temporal"
    for memory in ("geometry", "pose"):
        with pytest.raises(ValueError, match=f"no {memory} memory"):
            gym.make(DREAM, model=tmp_path / "run", memory=memory)


def test_a_clip_fills_the_context_and_the_memory(folder, tiny_file, tmp_path):
    env, video = gym.make(DREAM, model=tiny_file), folder / "in/training/dojo.mp4"
    poses = np.load(video.with_suffix(".npz"))["poses"]
    alone = shutil.copy(video, tmp_path)
    for clip in (video, (alone, video.with_suffix(".npz"))):
        frame, info = env.reset(seed=0, options={"clip": clip})
        np.testing.assert_allclose(info["pose"], poses[-1])
        assert info["keyframes"] > 1
    last, info = env.reset(seed=0, options={"clip": alone})
    assert np.array_equal(last, frame)
    assert (info["keyframes"], len(env.unwrapped.episode.cache.read(15))) == (1, 15)
    for bad, cause in (
        (video.with_suffix(".npz"), "no video"),
        (tmp_path / "b.mp4", "b.mp4"),
        (7, "path"),
    ):
        with pytest.raises((ValueError, OSError), match=cause):
            env.reset(options={"clip": bad})
    assert env.step(1)[4]["keyframes"] >= 1
    assert Viewer(PlayConfig(clip=video, model=str(tiny_file))).dream.episode.memory.steps == 18


def test_the_paper_preset_has_the_papers_shape():
    with torch.device("meta"):
        network = Denoiser(PRESETS["paper"])
    assert 295e6 < sum(p.numel() for p in network.parameters()) < 320e6
    assert network.config.grid == (14, 24)
    with pytest.raises(ValueError, match="needs --vae"):
        train(TrainConfig.paper())


def test_a_vae_trains_and_a_model_on_its_latents_plays(tmp_path, monkeypatch, caplog):
    store, vae = tmp_path / "store", tmp_path / "vae"
    generate(GenerateConfig(store, episodes=3, frames=17, preset="base"))
    for steps in (1, 2):
        train_vae(VaeConfig(store, vae, "base", width=8, latent=4, steps=steps, batch_frames=1))
    changes = {"preset": "base", "layers": 1, "dim": 24, "steps": 1, "chain_after": 0, "batches": 1}
    train(TrainConfig(data=store, out=tmp_path / "run", vae=str(vae), **QUICK | changes))
    assert len(list(store.glob("latents-192x112-*/*"))) == 3
    weights, other = vae / "diffusion_pytorch_model.safetensors", {"other": torch.ones(1)}
    monkeypatch.setattr(logging.getLogger("diffusers"), "propagate", True)
    for tensors, cause in (
        (safetensors.torch.load(weights.read_bytes()) | other, "its .* the tensor other"),
        (other, r"it lacks \d+ tensors"),
    ):
        safetensors.torch.save_file(tensors, weights)
        with pytest.raises(ValueError, match=f"vae as an AutoencoderKL: {cause}"):
            Codec.load(str(vae))
    assert "Some weights" not in caplog.text
    shutil.rmtree(vae)
    with pytest.raises(ValueError, match="no VAE's folder"):
        Codec.load(str(vae))
    assert load_model(tmp_path / "run").config.latent == 4
    env = gym.make(DREAM, model=tmp_path / "run", denoise_steps=2)
    first, _ = env.reset(seed=0)
    frame = env.step(6)[0]
    assert frame.shape == (112, 192, 3)
    assert (frame != first).any()
