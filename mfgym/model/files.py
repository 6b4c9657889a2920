"""Weight files: safetensors, with the config and a format version in the header."""

import json
import os
import zlib
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from mfgym.atomic import replace_file
from mfgym.geometry.view import SKY_DEPTH, SURFACES, View
from mfgym.model.config import ModelConfig
from mfgym.model.device import fastest_dtype
from mfgym.model.network import Denoiser
from mfgym.neural import seeded

FORMAT_VERSION = 3
SHIPPED = ("small",)
RUN_WEIGHTS = "model.safetensors"
_STARTS = "starts."
_WEIGHTS = Path(__file__).resolve().parents[1] / "weights"


def write_tensors(
    path: Path, kind: str, tensors: dict[str, Tensor], header: dict[str, Any]
) -> None:
    header = {"kind": kind, "version": FORMAT_VERSION, **header}
    metadata = {"mfgym": json.dumps(header | {"checksum": _checksum(tensors, header)})}
    replace_file(path, safetensors.torch.save(tensors, metadata))


def _checksum(tensors: dict[str, Tensor], header: dict[str, Any]) -> int:
    """safetensors has none, and a changed weight is still a number."""
    total = zlib.crc32(json.dumps(header).encode())
    for _, tensor in sorted(tensors.items()):
        total = zlib.crc32(tensor.flatten().view(torch.uint8).numpy().data, total)
    return total


def read_tensors(path: Path, kind: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and header that `write_tensors` stored as this `kind`."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["mfgym"])
            found, version = header["kind"], header["version"]
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} is damaged or is not a safetensors file: {error}") from error
    except (OSError, MemoryError) as error:  # safetensors' own name no file
        raise OSError(f"cannot read {path}: {error}") from error
    except (KeyError, TypeError, json.JSONDecodeError) as error:
        raise ValueError(f"{path} was not written by mfgym: it lacks our header") from error
    if found != kind:
        raise ValueError(f"{path} holds a {found}, not a {kind}")
    if version not in range(1, FORMAT_VERSION + 1):  # later ones only add fields and tensors
        raise ValueError(f"{path} has format version {version}; upgrade mfgym to read it")
    if "checksum" in header and header.pop("checksum") != _checksum(tensors, header):
        raise ValueError(f"{path} is damaged: it fails its checksum")
    return tensors, header


def save_model(path: Path, network: Denoiser, training: dict[str, Any]) -> None:
    """Store the weights in float16, with a record of how they were trained."""
    tensors = {name: value.to("cpu", torch.float16) for name, value in network.state_dict().items()}
    if network.starts is not None:
        tensors |= {_STARTS + k: torch.tensor(v) for k, v in network.starts._asdict().items()}
    write_tensors(path, "model", tensors, {"config": asdict(network.config), "training": training})


def find_model(model: str | os.PathLike[str]) -> Path:
    """The weight file for a shipped name, a file, or a training run's folder."""
    if model in SHIPPED:
        return _WEIGHTS / f"{model}.safetensors"
    if not isinstance(model, str | os.PathLike):
        raise ValueError(f"model must be a name or a path, not {model!r}")
    path = Path(model).expanduser()
    path = path / RUN_WEIGHTS if path.is_dir() else path
    if not path.is_file():
        raise FileNotFoundError(f"no weight file at {path}; shipped models: {', '.join(SHIPPED)}")
    return path


def load_model(model: str | os.PathLike[str]) -> Denoiser:
    """A float32 network on the CPU. The global random generator is left as it was."""
    path = find_model(model)
    return build_model(path, *read_tensors(path, "model"))


def shared_model(model: str | os.PathLike[str], device: torch.device) -> Denoiser:
    """A network for dreaming, in the device's fastest precision. All callers get the same one."""
    path = find_model(model).resolve()
    return _shared(path, path.stat().st_mtime_ns, device)


@lru_cache(maxsize=4)
def _shared(path: Path, modified: int, device: torch.device) -> Denoiser:
    """`modified` is in the key so that a rewritten file is read again."""
    return load_model(path).to(device, fastest_dtype(device)).requires_grad_(False)


def build_model(path: Path, tensors: dict[str, Tensor], header: dict[str, Any]) -> Denoiser:
    """The network that was read from `path`, once it proves whole."""
    try:
        fields = header["config"]
        config = ModelConfig(**fields | {k: tuple(fields[k]) for k in ("channels", "memory_grid")})
        # A user's config may claim a huge network. Meta tensors cost nothing, but a second to load.
        with torch.device("cpu" if path.parent == _WEIGHTS else "meta"), seeded():
            shell = Denoiser(config)
        if config.latent != (shell.codec.channels if shell.codec else 0):
            raise ValueError("its VAE does not make its latents")
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise ValueError(f"{path} has a bad config: {error}") from error
    starts = {k.removeprefix(_STARTS): v for k, v in tensors.items() if k.startswith(_STARTS)}
    tensors = {k: v for k, v in tensors.items() if not k.startswith(_STARTS)}
    wanted = shell.state_dict()
    for name in sorted(wanted.keys() | tensors.keys()):
        if name not in wanted or name not in tensors or wanted[name].shape != tensors[name].shape:
            raise ValueError(f"{path} does not match its own config, at tensor {name}")
        if not tensors[name].isfinite().all():
            raise ValueError(f"{path} has NaN or infinite weights in {name}")
    with seeded():
        network = Denoiser(config) if shell.device.type == "meta" else shell
    network.load_state_dict(tensors)
    network.starts = _checked_starts(path, starts, config.size) if starts else None
    return network


def _checked_starts(path: Path, tensors: dict[str, Tensor], size: tuple[int, int]) -> View:
    count = tensors["pose"].numel() // 5 if "pose" in tensors else 0
    layouts = {  # the type, the shape of a row, and the range
        "pose": (torch.float64, (5,), -1e8, 1e8),
        "rgb": (torch.uint8, (*size, 3), 0, 255),
        "depth": (torch.float32, size, 0, SKY_DEPTH),
        "surface": (torch.uint8, size, 0, SURFACES - 1),
        "face": (torch.uint8, size, 0, 2),
    }
    for name, (dtype, shape, least, most) in layouts.items():
        found = tensors.get(name)
        fits = (
            count and found is not None and (found.dtype, found.shape) == (dtype, (count, *shape))
        )
        if not (fits and found is not None and least <= found.min() and found.max() <= most):
            raise ValueError(f"{path} has damaged starts, at tensor {_STARTS}{name}")
    return View(*(tensors[name].numpy().copy() for name in View._fields))
