"""Walks in the voxel world as episodes, with their true depth."""

import numpy as np
from rich.progress import track

from mfgym.data import shelf
from mfgym.data.config import GenerateConfig
from mfgym.data.episode import About, Episode, finish_episode, pack_picture, write_geometry
from mfgym.data.log import make_log
from mfgym.data.store import episode_path
from mfgym.model.config import PRESETS
from mfgym.threads import side_by_side
from mfgym.voxel.film import film
from mfgym.voxel.walkers import Walker
from mfgym.voxel.world import World


def generate(config: GenerateConfig) -> None:
    size = PRESETS[config.preset].size

    def add(index: int) -> None:
        name, confined = f"voxel-{config.seed}-{index}", index % 2 == 0
        path = episode_path(config.out, name, repr((size, config.frames)).encode())
        if path.exists():
            return
        rng = np.random.default_rng([config.seed, index])
        world, walker = World.draw(rng), Walker("confined" if confined else "roaming", rng)
        views, actions = film(world, walker.act, config.frames, size)
        poses, usable = np.stack([view.pose for view in views]), np.ones(len(views), bool)
        about = About(world.biome, "voxel", name, None, confined, False, size)
        write_geometry(Episode(path, about), enumerate(views), size, "true")
        with shelf.writing(path) as file:
            file.put(enumerate(pack_picture(view.rgb) for view in views))
            finish_episode(file, about, make_log(np.roll(actions, -1, 0), poses, usable, []))

    with side_by_side() as pool:
        list(track(pool.map(add, range(config.episodes)), "walking", config.episodes))
    print(f"{config.out}: {config.episodes} episodes of {config.frames} frames")
