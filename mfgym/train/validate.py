"""Scoring a model on held-out recordings as it trains."""

import numpy as np

from mfgym.dream.core import Dream
from mfgym.train.walks import Source

_WALKS, _FRAMES = 4, 40
_ROUNDING = 1 / 12  # the squared error of 8 bits, which keeps an exact frame's PSNR finite


def next_frame_psnr(dream: Dream, source: Source) -> dict[str, float]:
    """Mean PSNR of each frame dreamed from the true ones before it, at its recorded pose; and of
    the one before it, frozen. The same walks are scored every time."""
    rng, errors = np.random.default_rng(0), []
    for _ in range(_WALKS):
        walk = source(rng, "roaming", _FRAMES)
        episode = dream.start(walk.views[0], 0, dream.config.memory if walk.posed else "temporal")
        for view, action in zip(walk.views[1:], walk.actions[1:], strict=True):
            guesses = dream.predict([episode], action[None], view.pose[None])[0], episode.view
            errors.append([np.square(g.rgb - view.rgb.astype(float)).mean() for g in guesses])
            dream.observe([episode], action[None, None], [[view]])
    scores = 10 * np.log10(255**2 / np.maximum(errors, _ROUNDING)).mean(0)
    return dict(zip(("next frame", "frozen frame"), scores.tolist(), strict=True))
