"""Keeping pixels of the previous frame where they were, as a model of the game must.

The hotbar, the hand and messages move with the screen, and a still camera sees what changed in the
last frame. The guide, which is reprojected from older frames, has neither.
"""

from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mfgym.geometry.hud import hud_mask
from mfgym.model.inputs import Conditions, encode_colour, stood_still
from mfgym.model.layers import Patches
from mfgym.neural import zeroed

_UNLIKELY, _LIKELIER = -4.0, 8.0  # the gate's logit before training, and its rise where it is due


class Previous(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.stem, self.gate = zeroed(Patches(3 + 3 + 2, channels)), zeroed(nn.Linear(channels, 4))

    def read(self, known: Conditions, guide: Tensor, hud: bool) -> tuple[Tensor, Tensor]:
        """Features for the stem; and the picture with the gate's prior, (n, 4, height, width)."""
        rgb = torch.zeros_like(known.rgb) if known.previous is None else known.previous
        picture, given = encode_colour(rgb), (rgb > 0).flatten(1).any(1)[:, None, None, None]
        screen = given * _screen(hud, picture.shape[2:], picture.device)
        still = (given * stood_still(known)[:, None, None, None]).expand_as(screen)
        channels = [given * picture, 4 * given * (picture - guide[:, :3]).abs(), screen, still]
        prior = _UNLIKELY + _LIKELIER * (screen | still) - 20 * ~given
        return self.stem(torch.cat(channels, 1)), torch.cat([picture, prior], 1)

    def blend(self, frame: Tensor, x: Tensor, previous: Tensor) -> Tensor:
        """`frame`, with the pixels that the decoder's features `x` choose to keep."""
        logits = F.pixel_shuffle(self.gate(x).permute(0, 3, 1, 2), 2).float()
        colour = frame[:, :3].lerp(previous[:, :3], (logits + previous[:, 3:]).sigmoid())
        return torch.cat([colour, frame[:, 3:]], 1)


@cache
def _screen(hud: bool, size: tuple[int, int], device: torch.device) -> Tensor:
    with torch.inference_mode(False):  # training may be the next to ask
        return torch.tensor(hud * hud_mask(*size), device=device)
