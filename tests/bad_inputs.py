"""Damaged, mismatched and oversized input for every reader: `python tests/bad_inputs.py --help`.

Each must be refused in a short error that names it, or be read, within a cap on time and memory.
It takes minutes, so pytest does not collect it.
"""

import io
import json
import resource
import shutil
import struct
import tempfile
import time
import warnings
import zipfile
import zlib
from collections import Counter
from contextlib import redirect_stdout
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path

import av
import numpy as np
import torch
from PIL import Image
from recordings import write_walk

from mfgym.command import run_command
from mfgym.data.clip import read_clip
from mfgym.data.recording import read_log
from mfgym.data.store import Store
from mfgym.env.dream import DreamEnv
from mfgym.evaluate.clips import read_npz_clip
from mfgym.model.codec import Codec, autoencoder_class
from mfgym.model.files import load_model, read_tensors, write_tensors
from mfgym.sb3 import Agent
from mfgym.train.config import TrainConfig
from mfgym.train.loop import train
from mfgym.train.state import TrainState

STORED, CPU, SIZE = Path(__file__).parent / "stored", torch.device("cpu"), (56, 96)
MOST_SECONDS, MOST_BYTES, MOST_CHARACTERS = 5, 4 * 2**30, 300
ODD_VALUES = (None, "x", -1, 0, 1.5, 10**9, [], {}, float("nan"))
NOTHING = np.nan  # which no reading equals, so the input must be refused
ALIKE = {"image": "image", "video": ("video", "image gif", "image avif")}  # good, whatever the name
ABSENT = "absent"  # a setting's path, which its refusal may name in place of the setting
TINY_RUN = {
    "preset": "tiny", "recipe": "full", "steps": 2, "batches": 1, "walks": 4, "walk_frames": 17,
    "previews": False,
}  # fmt: skip


@dataclass(frozen=True)
class Sweep:
    seed: int = 0
    flips: int = 20
    """Copies of each file with some bytes changed."""
    only: str = ""
    """Try only the kinds of input whose names hold this."""


def good_files(folder, env):
    """For each kind of input, a file and what reads it. A reader returns what a user would get."""
    for name in ("run-3", "store-1", "policy-3"):
        shutil.unpack_archive(STORED / f"{name}.zip", folder / name)
    views, actions = write_walk(folder / "walk", 0, "onward", 24)
    write_walk(folder / "walk", 0, "onward", 24, "minedojo")
    torch.save(torch.zeros(24, 25), folder / "walk.one_hot_actions.pt")

    def picture(path):
        return env.reset(seed=0, options={"image": path})[0]

    def episode(_):
        (found,) = Store(folder / "store-1").episodes
        log, _ = found.log()
        return [view.rgb for view in found.views(np.flatnonzero(log.usable), log.poses, SIZE)]

    def checkpoint(path):
        state = TrainState(TrainConfig(path.parent, **TINY_RUN), CPU)
        return state.optimisers and weights(state.network)

    def weights(network):
        return torch.cat([value.flatten() for value in network.state_dict().values()])

    files = {}
    for suffix in ("png", "jpg", "webp", "bmp", "gif", "tiff", "avif"):
        Image.fromarray(views.rgb[0]).save(path := folder / f"picture.{suffix}")
        files[f"image {suffix}"] = path, picture
    for suffix, codec in dict(mp4="h264", mov="h264", mkv="h264", webm="vp9", avi="mpeg4").items():
        with av.open(path := folder / f"video.{suffix}", "w") as file:
            stream = file.add_stream(codec, 20, height=SIZE[0], width=SIZE[1])
            for frame in [*map(av.VideoFrame.from_ndarray, views.rgb), None]:
                file.mux(stream.encode(frame))
        files[f"video {suffix}"] = path, lambda path: read_clip(path, SIZE, False, CPU).pictures
    for suffix in ("jsonl", "npz", "one_hot_actions.pt"):
        files[f"log {suffix}"] = folder / f"walk.{suffix}", lambda path: read_log(path).actions
    for stage in ("episodes", "depth"):
        files[f"store {stage}"] = next((folder / "store-1" / stage).iterdir()), episode
    for path in folder.glob("*/*.safetensors"):  # written again, they gain a checksum
        kind = "policy" if path.parent.name == "policy-3" else path.stem
        write_tensors(path, kind, *read_tensors(path, kind))
    np.savez(clip := folder / "clip.npz", actions=actions[1:], **views._asdict())
    autoencoder_class()(block_out_channels=[8], norm_num_groups=2).save_pretrained(folder / "vae")
    for path in (folder / "vae").iterdir():
        files[f"VAE {path.suffix[1:]}"] = path, lambda path: weights(Codec.load(str(path.parent)))
    env.reset(seed=0)
    env.step(1)
    env.snapshot().save(snapshot := folder / "world.npz")
    return files | {
        "weights": (folder / "run-3/model.safetensors", lambda path: weights(load_model(path))),
        "checkpoint": (folder / "run-3/checkpoint.safetensors", checkpoint),
        "policy": (next((folder / "policy-3").iterdir()), lambda p: weights(Agent.load(p).policy)),
        "scored clip": (clip, lambda path: read_npz_clip(path, 24, SIZE, None).views[-1].rgb),
        "snapshot": (snapshot, lambda path: env.restore(path)[0]),
    }


def damaged(data, rng, flips):
    yield "empty", b""
    yield "a web page", b"<!DOCTYPE html><title>404 Not Found</title>"
    yield "a Git LFS pointer", b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"
    yield "noise", rng.bytes(len(data))
    yield "sent as text", data.replace(b"\n", b"\r\n")
    for share in (0.001, 0.02, 0.3, 0.6, 0.99):
        end = int(share * len(data)) + 1
        yield f"cut at {end}", data[:end]
        yield f"zeros from {end}", data[:end].ljust(len(data), b"\0")
    for i in range(flips):
        changed = bytearray(data)
        for at in (places := rng.integers(min(len(data), 400 if i % 2 else len(data)), size=3)):
            changed[at] ^= 1 << rng.integers(8)
        yield f"flipped at {places}", changed


def odd_configs(path):
    """Whole weight files, each with one wrong field."""
    tensors, header = read_tensors(path, "model")
    for name in header["config"]:
        for value in ODD_VALUES:
            write_tensors(
                path, "model", tensors, header | {"config": header["config"] | {name: value}}
            )
            yield f"{name} = {value}", path.read_bytes()


def odd_snapshots(path, rng, count):
    """Whole snapshots, each with one wrong node."""
    with np.load(path) as file:
        arrays = dict(file)
    text = arrays["mfgym-snapshot"].tobytes()
    for _ in range(count):
        node, way = (header := json.loads(text)), []
        while True:
            way.append(
                key := list(node)[rng.integers(len(node))]
                if isinstance(node, dict)
                else int(rng.integers(len(node)))
            )
            if not (isinstance(node[key], list | dict) and node[key]) or rng.random() < 0.15:
                break
            node = node[key]
        node[key] = ODD_VALUES[rng.integers(len(ODD_VALUES))]
        edited = np.frombuffer(json.dumps(header).encode(), np.uint8)
        np.savez(file := io.BytesIO(), **arrays | {"mfgym-snapshot": edited})
        yield f"{way} = {node[key]}", file.getvalue()


def oversized(kind, data):
    """Small files that claim to be past a limit."""
    if kind == "image png":
        for side in (9_000, 100_000):
            head = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
            yield (
                f"{side} a side",
                data[:12] + head + struct.pack(">I", zlib.crc32(head)) + data[33:],
            )
    if kind == "video mp4":
        with av.open(file := io.BytesIO(), "w", "mp4") as video:
            stream = video.add_stream("mjpeg", 20, height=4400, width=7700, pix_fmt="yuvj420p")
            video.mux([*stream.encode(av.VideoFrame(7700, 4400, "yuvj420p")), *stream.encode()])
        yield "over 8K", file.getvalue()
    if kind == "log jsonl":
        yield "over two hours", b'{"mouse": null, "keyboard": null}\n' * 200_000
    if kind in ("log npz", "log one_hot_actions.pt", "snapshot", "scored clip"):
        with zipfile.ZipFile(file := io.BytesIO(data), "a") as archive:
            archive.writestr("more", b"")
            archive.getinfo("more").file_size = 2**33
        yield "8 GiB unpacked", file.getvalue()
    if kind in ("weights", "checkpoint", "policy"):
        yield "a header of 1 TB", struct.pack("<Q", 10**12) + data[8:]


def odd_settings(folder):
    """Each number of a training run, and each argument of the dream."""

    def run(**change):
        shutil.rmtree(out := folder / "odd-run", ignore_errors=True)
        with redirect_stdout(io.StringIO()):
            train(TrainConfig(out, **TINY_RUN | change))

    values = {int: (-1,), int | None: (-1,), float: (-1.0, np.nan, np.inf)}
    values[str | None] = (str(folder / ABSENT),)
    for field in fields(TrainConfig):
        for value in values.get(field.type, ()):
            yield field.name, value, partial(run, **{field.name: value})
    for name in (
        "task",
        "actions",
        "render_mode",
        "model",
        "memory",
        "cache",
        "denoise_steps",
        "device",
    ):
        for value in ODD_VALUES[1:]:
            yield name, value, partial(DreamEnv, **{name: value})


def outcome(read, names, exact=None):
    """`refused`, `read`, or else what went wrong. With `exact`, a reading must equal that."""
    began = time.process_time()
    try:
        found = read()
    except (ValueError, OSError) as error:
        if len(str(error)) > MOST_CHARACTERS:
            return f"a long error: {error}"
        if not any(name in str(error) for name in names):
            return f"an error that does not name it: {error}"
        spent = time.process_time() - began
        return "refused" if spent < MOST_SECONDS else f"refused after {spent:.0f} s"
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return "read" if exact is None or np.array_equal(found, exact) else "read wrongly"


def trials(config, folder):
    rng = np.random.default_rng(config.seed)
    files = good_files(folder, DreamEnv())
    good = {kind: path.read_bytes() for kind, (path, _) in files.items()}
    for kind, (path, read) in files.items():
        if config.only not in kind:
            continue
        # A user gives these as folders, and all else as files.
        folders = {"store": folder / "store-1", "VAE": path.parent, "checkpoint": path.parent}
        given = folders.get(kind.split()[0], path)
        attempt, truth = partial(outcome, partial(read, path), [str(given)]), read(path)
        # Others' formats may have no checksum, so some damage to them cannot be seen.
        exact = None if kind.startswith(("image", "video", "log jsonl", "VAE")) else truth
        alike = ALIKE.get(kind.split()[0], kind)
        others = [(f"a {name}", data) for name, data in good.items() if not name.startswith(alike)]
        groups = [(damaged(good[kind], rng, config.flips), exact), (others, NOTHING)]
        if kind == "weights":
            groups.append((list(odd_configs(path)), None))
        if kind == "snapshot":
            groups.append((list(odd_snapshots(path, rng, 5 * config.flips)), None))
        groups.append((oversized(kind, good[kind]), NOTHING))
        for group, wanted in groups:
            for title, data in group:
                path.write_bytes(data)
                yield kind, title, attempt(wanted)
        path.unlink()
        yield kind, "absent", attempt(NOTHING)
        path.mkdir()
        yield kind, "a folder", attempt(NOTHING)
        path.rmdir()
        path.write_bytes(good[kind])
    if config.only in "settings":
        for name, value, attempt in odd_settings(folder):
            names = name, name.replace("_", "-"), str(folder / ABSENT)
            yield "settings", f"{name} = {value}", outcome(attempt, names)


def sweep(config):
    counts = Counter()
    warnings.simplefilter("ignore")
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    with tempfile.TemporaryDirectory() as folder:
        for kind, title, result in trials(config, Path(folder)):
            if result not in ("refused", "read"):
                print(f"{kind}, {title}: {result}", flush=True)
            counts[result if result in ("refused", "read") else "faults"] += 1
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000
    print(f"{counts.total()} inputs: {dict(counts)}; peak {peak} MB")
    if counts["faults"]:
        raise SystemExit("the sweep found faults")


if __name__ == "__main__":
    run_command(Sweep, sweep)
