"""Finding where a recording comes back to a view, from its poses."""

import numpy as np

_CELL = (3.0, 4.0, 3.0, 45.0, 45.0)  # blocks and degrees within which views are much the same
_AWAY = 32  # frames: twice the context window


def find_revisits(poses: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """For each frame, one from an earlier visit to its view; or -1. Lingering is not a return."""
    cells = np.round(np.column_stack([poses[:, :4], (poses[:, 4] + 22.5) % 360 - 22.5]) / _CELL)
    earlier = np.full(len(poses), -1, np.int32)
    latest: dict[tuple[float, ...], int] = {}
    for frame in np.flatnonzero(usable).tolist():
        cell = tuple(cells[frame].tolist())
        if (last := latest.get(cell)) is not None:
            left = frame - last > _AWAY and usable[last:frame].sum() > _AWAY
            earlier[frame] = last if left else earlier[last]
        latest[cell] = frame
    return earlier
