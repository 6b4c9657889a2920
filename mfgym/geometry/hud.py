"""Where Minecraft draws things that move with the screen, not the world."""

from functools import cache

import numpy as np

from mfgym.geometry.view import SOLID, View

# Left, right, top and bottom, in picture heights from the centre, as in VPT's videos.
_BOXES = (
    (-0.26, 0.26, 0.36, 0.5),  # hotbar, health and armour
    (-0.012, 0.012, -0.012, 0.012),  # crosshair
    (0.34, 9.0, 0.2, 0.5),  # hand, or a block in it
    (0.55, 9.0, 0.03, 0.5),  # a tool in it
)


def without_hud(view: View) -> View:
    """The view, with no geometry behind the HUD."""
    mask = hud_mask(*view.depth.shape)
    return view._replace(
        depth=view.depth * ~mask,
        surface=np.where(mask, SOLID, view.surface),
        face=view.face * ~mask,
    )


@cache
def hud_mask(height: int, width: int) -> np.ndarray:
    """bool (height, width)."""
    down = (np.arange(height)[:, None] + 0.5) / height - 0.5
    right = (np.arange(width) + 0.5 - width / 2) / height
    boxes = [(a <= right) & (right <= b) & (c <= down) & (down <= d) for a, b, c, d in _BOXES]
    mask = np.any(boxes, 0)
    mask.flags.writeable = False
    return mask
