"""What a run learns from, and what its model must be told of that to stand alone."""

from concurrent.futures import Executor
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mfgym.data.depth import add_depth
from mfgym.data.latents import Latents
from mfgym.data.replay import is_game
from mfgym.data.store import Part, Store, share_out
from mfgym.geometry.view import View, stack
from mfgym.model.network import Denoiser
from mfgym.train.config import TrainConfig
from mfgym.train.recipes import RECIPES
from mfgym.train.team import Team
from mfgym.train.walks import RecordedWalks

_STARTS, _REPLAYED = 64, 8


class Lessons(NamedTuple):
    """Both are None in the voxel world."""

    training: RecordedWalks | None = None
    validation: RecordedWalks | None = None
    summary: str = ""


def prepare(config: TrainConfig, network: Denoiser, team: Team, pool: Executor) -> Lessons:
    """Runs the store's missing stages, each process for its shard, and fits `network` to it."""
    retrieves = RECIPES[config.recipe].memory != "temporal"
    if config.data is None:
        _describe(network, None, retrieves, hud=False, game=False)
        return Lessons()
    store, shard, shape = Store(config.data), (team.rank, team.size), network.config
    training, validation = store.split()
    latents = Latents(network.codec, shape.size) if network.codec else None
    walks, held = RecordedWalks(training, shape, latents), RecordedWalks(validation, shape, latents)
    if walks.empty:
        raise ValueError(
            f"{config.data} has no {shape.window + 1} usable frames in a row to train on"
        )
    add_depth(store, "model", team.device, shard, pool)
    if latents and network.codec:
        latents.add(network.codec, store, shard, pool)
    team.wait()

    abouts = [part.episode.about for part in training]
    imported = [part for part in training if part.episode.about.format != "voxel"]
    hud = any(a.hud for a in abouts)
    game = hud or (bool(imported) and is_game([part.log()[0] for part in imported[:_REPLAYED]]))
    _describe(network, _starts(validation, shape.size), retrieves and walks.returns, hud, game)
    network.set_land(None)  # it would sketch the voxel world
    network.set_clouds(None)
    network.set_trunks(None)
    share = sum(a.revisits for a in abouts) / sum(a.usable for a in abouts)
    summary = (
        f"{sum(part.frames for part in training):,.0f} frames to train on and "
        f"{sum(part.frames for part in validation):,.0f} held out; {share:.1%} are revisits"
    )
    if not network.config.retrieves:
        summary += ", so the model will have temporal memory alone"
    return Lessons(walks, None if held.empty else held, summary)


def _describe(
    network: Denoiser, starts: View | None, retrieves: bool, hud: bool, game: bool
) -> None:
    retrieves = retrieves or network.config.retrieves
    network.config = replace(network.config, retrieves=retrieves, hud=hud)
    network.set_game(game)
    network.starts = starts


def _starts(parts: list[Part], size: tuple[int, int]) -> View:
    """Held-out frames; if possible, with the player on the ground and looking ahead."""
    rng, views = np.random.default_rng(0), []
    for part, count in share_out(parts, _STARTS, rng):
        log, _ = part.log()
        level = log.usable & (log.poses[:, 1] % 1 == 0) & (np.abs(log.poses[:, 3]) < 35)
        frames = np.flatnonzero(level if level.any() else log.usable)
        views += part.episode.views(rng.permutation(frames)[:count].tolist(), log.poses, size)
    return stack(views)
