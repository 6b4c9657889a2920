"""The step on a GPU: retrieval, the guide and every denoising pass, as one graph of fixed shapes.

Physics, the sketch, the sky's pictures and insertion stay on the host.
"""

from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils._pytree import tree_map_only

from mfgym.dream import gather
from mfgym.dream.episode import Episode
from mfgym.geometry import camera
from mfgym.geometry.view import SKY, View, take
from mfgym.memory.cloud import Projection
from mfgym.memory.guide import Guide
from mfgym.memory.spatial import Recall
from mfgym.memory.tensors import recall
from mfgym.memory.tensors.bank import Bank, Shots, Stored
from mfgym.memory.tensors.guide import Guides, chosen
from mfgym.model import diffusion
from mfgym.model.config import ModelConfig
from mfgym.model.context import SlotContext
from mfgym.model.graph import Graph
from mfgym.model.inputs import Conditions, Geometry, Sketch
from mfgym.model.network import Denoiser

_CPU = torch.device("cpu")


class Given(NamedTuple):
    """What the host supplies for each row of the bank."""

    query: recall.Query
    known: Conditions  # with the sky alone for a guide
    noise: Tensor
    window: Tensor  # (n, slots, ...) cache entries, with blanks first and last
    filled: Tensor  # how many are not blank
    anchor: Shots | None
    latest: Shots | None
    surveyed: Tensor | None


class Drawn(NamedTuple):
    rgb: Tensor
    geometry: Geometry | None
    recalled: recall.Recalled
    guides: Guides


class Resident:
    """Draws for episodes with `geometry` memory that are all on land, or all without."""

    def __init__(self, network: Denoiser, steps: int) -> None:
        self._network, self._steps = network, steps
        self._bank = Bank(network.remembered, network.config.window)
        self._stored: Stored | None = None

    @torch.inference_mode()
    def draw(
        self, episodes: list[Episode], actions: np.ndarray, sketches: list[View]
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """The pictures and any geometry. Each episode gets its `recall` and its cache entry."""
        for episode in episodes:
            episode.memory.cloud.approach(episode.body.pose)
        rows = self._bank.load([episode.memory for episode in episodes])
        if self._stored is not self._bank.stored:
            self._stored = self._bank.stored
            step = partial(draw_all, self._network, self._steps, self._stored)
            self._graph = Graph(step, self._network.device)
        given, everyone = self.given(episodes, actions, sketches), range(len(self._stored.steps))
        if rows != [*everyone]:  # a row with no episode repeats the first
            order = [rows.index(row) if row in rows else 0 for row in everyone]
            given = tree_map_only(Tensor, lambda x: x[order], given)
        drawn, entries = self._graph(given)
        drawn = tree_map_only(Tensor, lambda x: x.cpu().numpy()[rows], drawn)
        _, steps, revisiting, projection = drawn.recalled
        for i, episode in enumerate(episodes):
            episode.cache.append(entries[rows[i]].clone())
            episode.recall = Recall(
                {step: episode.memory.keyframes[step] for step in steps[i].tolist() if step >= 0},
                take(Guide(*drawn.guides), i),
                bool(revisiting[i]),
                take(Projection(*projection), i),
            )
        return drawn.rgb, list(drawn.geometry or ())

    def given(self, episodes: list[Episode], actions: np.ndarray, sketches: list[View]) -> Given:
        network, config, blank = self._network, self._network.config, self._network.rope.blank
        poses = gather.poses(episodes)
        skies = [Guide.empty(*(config.size if sketches else (1, 1))) for _ in episodes]
        for episode, sketch, sky in zip(episodes, sketches, skies, strict=False):
            if episode.sky:
                episode.sky.show(sketch.pose, sketch.surface == SKY, sky)
        recent = [episode.memory.steps + 1 - config.window for episode in episodes]
        cached = [episode.cache.read(config.window - 1) for episode in episodes]
        padded = ([blank] * (config.window - 1 - len(own)) + [*own, blank] for own in cached)
        return Given(
            recall.Query(*map(torch.tensor, (poses, camera.rotation(poses), recent))),
            gather.conditions(network, episodes, actions, skies, sketches, _CPU),
            gather.noise(config, episodes),
            torch.stack([*chain(*padded)]).unflatten(0, (len(episodes), -1)),
            torch.tensor([len(own) for own in cached]),
            None if config.faithful else Shots.of([e.memory.anchor for e in episodes]),
            Shots.of([e.view for e in episodes]) if network.previous else None,
            torch.tensor([episode.surveyed for episode in episodes]) if sketches else None,
        )


def draw_all(network: Denoiser, steps: int, stored: Stored, given: Given) -> tuple[Drawn, Tensor]:
    """`Dream._draw` on tensors alone. Also returns the frames' cache entries."""
    config, query, known = network.config, given.query, given.known
    recalled = recall.retrieve(stored, query, config.window // 2)
    guides = Guides(*known[:5])
    if given.anchor is not None:
        guides = recall.guide(stored, query, recalled, given.anchor, given.surveyed, given.latest)
    if known.sketch is not None:
        exact, (tint, drawn) = guides.quality[..., 3] > 0, known.sketch
        sky = ~exact & ((drawn.surface == SKY) | (guides.surface == SKY))
        guides = chosen(sky, Guides(*known[:5]), guides)
        shown = (own.where(exact, other) for own, other in zip(guides[1:4], drawn, strict=True))
        known = known._replace(sketch=Sketch(tint, Geometry(*shown)))
    scene = network.prepare(known._replace(**guides._asdict()))

    # The hybrid window (equation 3), with a mask in place of a shorter one.
    ages = torch.arange(config.window * network.rope.tokens, device=network.device).flip(0)
    oldest = given.filled.minimum(config.window // (1 + recalled.revisiting) - 1)
    hidden = ages // network.rope.tokens > oldest[:, None, None, None]
    mask = torch.where(hidden, -torch.inf, 0).to(network.dtype)
    context = SlotContext(network.rope, given.window.movedim(1, 4).flatten(4, 5), mask)
    rays = _memory_rays(config, stored.shots, recalled.slots, query)
    context.retrieved = network.memory_keys(recall.taken(stored.tokens, recalled.slots), rays)
    context.revisiting = recalled.revisiting

    levels = given.noise.new_full((len(given.noise), 2), diffusion.top_level(config))
    noisy = diffusion.add_noise(torch.zeros_like(given.noise), given.noise, levels)
    frames = diffusion.sample(network, noisy, levels, steps, scene, context)
    rgb = network.pictures(frames.frame)
    return Drawn(rgb, frames.geometry, recalled, guides), context.entries()


def _memory_rays(config: ModelConfig, shots: Shots, slots: Tensor, query: recall.Query) -> Tensor:
    """As `inputs.memory_rays`."""
    poses, rotations = (recall.taken(part, slots) for part in (shots.pose, shots.rotation))
    focal, to_target = camera.focal_length(config.height), query.rotation.mT[:, None]
    down, right = (
        ((torch.arange(cells, device=poses.device) + 0.5) / cells - 0.5) * side
        for cells, side in zip(config.memory_grid, config.size, strict=True)
    )
    rays = F.pad(torch.cartesian_prod(down, right).flip(1), (0, 1), value=focal)
    directions = F.normalize(rays) @ (to_target @ rotations).mT.float()
    offsets = (to_target @ (poses - query.pose[:, None])[..., :3, None]).mT.float()
    return torch.cat([directions, (torch.linalg.cross(offsets, directions) / 4).asinh()], 3)
