"""Videos made without a network, scored beside the model to show what each metric misses."""

import numpy as np
from scipy.ndimage import gaussian_filter

from mfgym.evaluate.clips import TrueClip
from mfgym.memory.spatial import Memory

BLUR, NOISE = 1.0, 12.0  # standard deviations, in pixels and in levels
NOTE = (
    f"Controls: the last given frame, frozen; the truth under a Gaussian blur of {BLUR:g} pixel; "
    f"the truth with Gaussian noise of {NOISE:g} levels; and the guide alone, drawn from the given "
    "frames and their depth at the true poses, with holes in the last given frame's mean colour."
)


def control_videos(clip: TrueClip, given: int, window: int) -> dict[str, np.ndarray]:
    """Stand-ins for the frames that follow the first `given`."""
    truth, last = clip.rgb[given:], clip.views[given - 1].rgb
    levels = truth.astype(np.float32)
    noise = np.random.default_rng(0).standard_normal(truth.shape, np.float32)
    memory = Memory(clip.views[0], "geometry", window)
    for view in clip.views[1:given]:
        memory.remember(view)
    guides = (memory.recall(view.pose).guide for view in clip.views[given:])
    fill = last.mean((0, 1)).astype(np.uint8)
    return {
        "frozen video": np.stack([last] * len(truth)),
        "blurred truth": _rounded(gaussian_filter(levels, BLUR, axes=(1, 2))),
        "noisy truth": _rounded(levels + NOISE * noise),
        "guide alone": np.stack([np.where(g.quality[..., :1] > 0, g.rgb, fill) for g in guides]),
    }


def _rounded(video: np.ndarray) -> np.ndarray:
    return video.round().clip(0, 255).astype(np.uint8)
