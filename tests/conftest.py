import gc
import os
from contextlib import chdir
from pathlib import Path

import pytest
import safetensors.torch
import torch
from hypothesis import settings

from mfgym.model.config import PRESETS
from mfgym.model.files import save_model
from mfgym.model.network import Denoiser

os.environ["SDL_VIDEODRIVER"] = "dummy"
# Two test processes share the cores. The variable is for the processes that they start.
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)
gc.set_threshold(100_000)  # imports and numba make millions of objects that stay
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def outside_the_checkout(tmp_path_factory):
    """So that the processes which tests start import the installed package."""
    with chdir(tmp_path_factory.mktemp("cwd")):
        yield


@pytest.fixture(scope="session")
def tiny():
    """Random weights, with the zero-initialised ones filled so that every path matters."""
    torch.manual_seed(0)
    network = Denoiser(PRESETS["tiny"]).requires_grad_(False)
    for parameter in network.parameters():
        if not parameter.any():
            parameter.normal_(std=0.15)
    return network


@pytest.fixture(scope="session")
def tiny_file(tiny, tmp_path_factory):
    path = tmp_path_factory.mktemp("weights") / "tiny.safetensors"
    save_model(path, tiny, {})
    return path


@pytest.fixture(scope="session")
def samples():
    path = Path(__file__).parents[2] / "shared/samples"
    if not path.exists():
        pytest.skip("the sample recordings are absent")
    return path


@pytest.fixture
def screenshot(samples):
    return samples / "oasis/sample_image_0.png"


@pytest.fixture(scope="session")
def i3d_file(tmp_path_factory):
    """I3D's layers with random weights, a few channels wide."""
    units = {"Conv3d_1a_7x7": (4, 3, 7), "Conv3d_2b_1x1": (4, 4, 1), "Conv3d_2c_3x3": (4, 4, 3)}
    for block in ("3b", "3c", "4b", "4c", "4d", "4e", "4f", "5b", "5c"):
        units |= {f"Mixed_{block}.{b}": (1, 4, 1) for b in ("b0", "b1a", "b2a", "b3b")}
        units |= {f"Mixed_{block}.{b}": (1, 1, 3) for b in ("b1b", "b2b")}
    torch.manual_seed(0)
    tensors = {"logits.conv3d.weight": torch.randn(400, 4, 1, 1, 1)}
    tensors["logits.conv3d.bias"] = torch.zeros(400)
    for name, (out, into, side) in units.items():
        tensors[f"{name}.conv3d.weight"] = torch.rand(out, into, *[side] * 3) / into / side**3 * 2
        for part, value in dict(running_mean=0, running_var=1, weight=1, bias=0).items():
            tensors[f"{name}.bn.{part}"] = torch.full([out], float(value))
    path = tmp_path_factory.mktemp("i3d") / "i3d.safetensors"
    safetensors.torch.save_file(tensors, path)
    return path
