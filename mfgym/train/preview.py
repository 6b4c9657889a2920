"""A contact sheet of free dreams, to watch a run by eye."""

import numpy as np

from mfgym.dream.core import Dream
from mfgym.geometry import controls
from mfgym.geometry.view import take
from mfgym.voxel.biomes import TRAINING
from mfgym.voxel.world import World

_EVERY = 16
_COLUMNS = [(controls.YAW, controls.TURN, 6)] * 4 + [(controls.FORWARD, 1, 15)] * 3


def preview(dream: Dream) -> np.ndarray:
    """A row for each biome, or for a few of the model's own starts: the true start, four quarter
    turns, then a walk onward."""
    starts, memory = dream.network.starts, dream.config.memory
    if starts is None:
        worlds = [World(seed, biome) for seed, biome in enumerate(TRAINING, 1)]
        views = [world.view(world.spawn().pose, *dream.config.size) for world in worlds]
    else:
        views = [take(starts, i) for i in range(0, len(starts.pose), _EVERY)]
    episodes = [dream.start(view, seed, memory) for seed, view in enumerate(views, 1)]
    columns = [np.vstack([episode.view.rgb for episode in episodes])]
    for index, value, steps in _COLUMNS:
        actions = np.zeros((len(episodes), controls.ACTION_SIZE), np.float32)
        actions[:, index] = value
        for _ in range(steps):
            dream.step(episodes, actions)
        columns.append(np.vstack([episode.view.rgb for episode in episodes]))
    return np.hstack(columns)
