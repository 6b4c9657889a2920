"""Scoring a model on held-out recordings as it trains."""

import numpy as np

from mfgym.dream.core import Dream
from mfgym.psnr import psnr
from mfgym.train.walks import Source

_WALKS, _FRAMES = 4, 40


def next_frame_psnr(dream: Dream, source: Source) -> dict[str, float]:
    """Mean PSNR of each frame dreamed from the true ones before it, at its recorded pose; and of
    the one before it, frozen. The same walks are scored every time."""
    rng, scores = np.random.default_rng(0), []
    for _ in range(_WALKS):
        walk = source(rng, "roaming", _FRAMES)
        episode = dream.start(walk.views[0], 0, dream.config.memory if walk.posed else "temporal")
        for view, action in zip(walk.views[1:], walk.actions[1:], strict=True):
            guesses = dream.predict([episode], action[None], view.pose[None])[0], episode.view
            scores.append([psnr(guess.rgb, view.rgb) for guess in guesses])
            dream.observe([episode], action[None, None], [[view]])
    return dict(zip(("next frame", "frozen frame"), np.mean(scores, 0).tolist(), strict=True))
