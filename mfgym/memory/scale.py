"""Cross-window scale alignment: each window of depth takes its scale from the one before."""

import numpy as np

_CONFIDENT_SHARE = 0.8


def window_scale(depth: np.ndarray, confidence: np.ndarray, aligned: np.ndarray) -> float:
    """The factor from a window's `depth` to `aligned`, the last window's for the same frames.

    It is the median ratio of the more confident pixels; 1 if no pixel has both depths and any
    confidence. A least-squares fit would shrink noisy depth a little at every window.
    """
    valid = (confidence > 0) & (depth > 0) & (aligned > 0)
    if not valid.any():
        return 1.0
    valid &= confidence >= np.quantile(confidence[valid], 1 - _CONFIDENT_SHARE)
    return float(np.exp(np.median(np.log(aligned[valid] / depth[valid]))))
