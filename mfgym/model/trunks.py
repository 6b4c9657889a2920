"""How near the tree trunks in a frame are: from true geometry, or judged from its colours."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mfgym.geometry import camera
from mfgym.geometry.view import TRUNK, View
from mfgym.model.inputs import encode_colour
from mfgym.model.layers import Patches, Residual, fold

GRID = 7, 12
_FARTHEST = 32.0


def nearness[T: (float, np.ndarray)](distance: T) -> T:
    """On a log scale, 1 at one block and 0 at _FARTHEST."""
    return 1 - np.log(distance) / math.log(_FARTHEST)


def true_trunks(views: View) -> np.ndarray:
    """For stacked views, the `nearness` of the nearest trunk in each cell of GRID; 0 for none."""
    distance = views.depth * np.linalg.norm(camera.pixel_rays(*views.depth.shape[1:]), axis=-1)
    near = (views.surface == TRUNK) * nearness(distance.clip(1, _FARTHEST))
    return F.adaptive_max_pool2d(torch.from_numpy(near).float(), GRID).numpy()


class TrunkHead(nn.Module):
    """Estimates `true_trunks` from uint8 pictures alone."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(Patches(3, 32, (4, 4)), nn.SiLU(), Residual(32))
        self.coarse = nn.Sequential(nn.Linear(128, 48), Residual(48), Residual(48), Residual(48))
        self.outputs = nn.Linear(48, 2)

    def forward(self, rgb: Tensor) -> tuple[Tensor, ...]:
        """For each cell, the logit that it shows a trunk, and how near that would be."""
        colour = F.interpolate(encode_colour(rgb), (8 * GRID[0], 8 * GRID[1]), mode="area")
        return self.outputs(self.coarse(fold(self.fine(2 * colour)))).float().unbind(-1)

    @torch.inference_mode()
    def judge(self, views: View) -> np.ndarray:
        shown, near = self(torch.from_numpy(views.rgb).to(self.outputs.weight.device))
        return ((shown > 0) * near.clamp(0, 1)).cpu().numpy()
