"""The batched core. The env, the viewer and Chained Forward Training all step through it."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from threading import get_ident

import numpy as np
import torch

from mfgym.dream import gather
from mfgym.dream.depth import DepthEstimator
from mfgym.dream.episode import Episode
from mfgym.dream.resident import Resident
from mfgym.geometry.body import Body, Momentum, lifted, move
from mfgym.geometry.view import SKY, View
from mfgym.land.land import Land
from mfgym.memory.sky import Sky
from mfgym.memory.spatial import Memory, MemoryMode, Recall
from mfgym.model import diffusion, inputs
from mfgym.model.cache import CACHES, CacheMode
from mfgym.model.context import CachedContext
from mfgym.model.network import Denoiser
from mfgym.threads import spread

_CPU_BATCH = 4


class Dream:
    """Steps any number of episodes with one network. They hold all their own state.

    If `resident`, as it is by default on CUDA, `step` keeps `geometry` memory on the device.
    """

    def __init__(
        self, network: Denoiser, denoise_steps: int | None = None, resident: bool | None = None
    ) -> None:
        self.network, self.config = network, network.config
        self.denoise_steps = denoise_steps or diffusion.default_steps(self.config)
        self._steps = self.denoise_steps, denoise_steps or diffusion.PAINTING_STEPS  # by `on_land`
        self._resident = network.device.type == "cuda" if resident is None else resident
        self._residents: dict[tuple[int, bool], Resident] = {}  # by thread, and by `on_land`
        # A faithful network needs this at every step, so it gets one pass.
        self.estimate = DepthEstimator(network, 1 if self.config.faithful else self.denoise_steps)

    @torch.inference_mode()
    def start(
        self,
        first: View,
        seed: int,
        memory: MemoryMode = "geometry",
        cache: CacheMode = "window",
        land: bool = True,
        before: Iterable[np.ndarray] = (),
    ) -> Episode:
        """An episode whose first frame is given. Its `land` is part of the geometry memory, and
        needs true depth to start from. Pictures from `before` it, which have no poses, enter the
        context alone."""
        network, config, window = self.network, self.config, self.config.window
        episode = Episode(
            Body.standing(first.pose)._replace(momentum=Momentum() if config.game else None),
            Memory(first, memory, window, config.hud, config.game, not config.faithful),
            CACHES[cache](window),
            torch.Generator().manual_seed(seed),
            land,
        )
        earlier = [self.estimate(rgb[None], first.pose[None], posed=False)[0] for rgb in before]
        for view in (*earlier, first):
            context = CachedContext(network.rope, [episode.cache], [window])
            known = inputs.unguided(config, view.pose[None], network.device, posed=view is first)
            frame = network.frames([view])
            network(frame, frame.new_zeros(1, 2), network.prepare(known), context)
            context.commit()
        return episode

    def adopt(self, episode: Episode) -> None:
        """Take over an episode that other weights began. Its world stays, and its context goes."""
        episode.cache, episode.encodings = type(episode.cache)(self.config.window), {}
        if episode.land and self.network.land:
            episode.land.adopt(self.network.land)

    def step(
        self, episodes: list[Episode], actions: np.ndarray, poses: np.ndarray | None = None
    ) -> None:
        """Advance each episode by its row of `actions` (n, 25), to where its own physics leads or
        to recorded `poses`. Those would lead through invented hills, so they go without land."""
        if poses is None:
            spread(lambda own: self._move(*own), list(zip(episodes, actions, strict=True)))
        else:
            _place(episodes, poses)
        jobs: list[np.ndarray] = []
        for landed in {episode.on_land for episode in episodes}:
            rows = [i for i, e in enumerate(episodes) if e.on_land == landed]
            jobs += np.array_split(rows, self._jobs_for(len(rows)))
        apply = map if self._resident else spread  # a graph belongs to one thread
        list(apply(lambda rows: self._dream_on([episodes[i] for i in rows], actions[rows]), jobs))

    def follow(
        self,
        episodes: list[Episode],
        actions: np.ndarray,
        truths: list[View],
        levels: np.ndarray,
        sketches: list[View] | None = None,
    ) -> None:
        """Advance along true poses, denoising each truth in one pass from noise at `levels`.

        The frames have the model's flaws but the truth's layout, as CFT needs.
        """
        _place(episodes, [truth.pose for truth in truths])
        _remember(episodes, self._draw(episodes, actions, truths, levels, 1, sketches))

    def predict(
        self, episodes: list[Episode], actions: np.ndarray, poses: np.ndarray
    ) -> list[View]:
        """The frames that would come next at recorded `poses`, kept out of context and memory."""
        _place(episodes, poses)
        levels = np.full(len(episodes), diffusion.top_level(self.config))
        return self._draw(episodes, actions, None, levels, self.denoise_steps, cached=False)

    def observe(
        self, episodes: list[Episode], actions: np.ndarray, truths: list[list[View]]
    ) -> None:
        """Take in recorded frames, each episode's list with its `actions` (n, frames, 25).

        All enter the memory. Only the last window of them goes through the network to the cache.
        """
        for t, views in enumerate(map(list, zip(*truths, strict=True))):
            _place(episodes, [view.pose for view in views])
            if t + self.config.window >= actions.shape[1]:
                self._draw(episodes, actions[:, t], views, np.zeros(len(episodes)), 1)
            for episode, view in zip(episodes, views, strict=True):
                episode.ground.passed(episode.body)
                episode.memory.remember(view)

    def _jobs_for(self, count: int) -> int:
        """On a CPU, small batches side by side beat a large one on all threads."""
        if self._resident or self.network.device.type != "cpu":
            return 1
        threads = torch.get_num_threads()
        return min(count, threads * math.ceil(count / (threads * _CPU_BATCH)))

    def _dream_on(self, episodes: list[Episode], actions: np.ndarray) -> None:
        """Draw and remember the next frames of episodes that are all on land, or all without."""
        landed, size = episodes[0].on_land, self.config.size
        lands = [(e.land, e.body.pose) for e in episodes if landed and e.land]
        sketches = spread(lambda own: own[0].sketch(own[1], *size), lands)
        if self._resident and all(episode.memory.mode == "geometry" for episode in episodes):
            if (key := (get_ident(), landed)) not in self._residents:
                self._residents[key] = Resident(self.network, self._steps[landed])
            drawn = self._residents[key].draw(episodes, actions, sketches)
            views = self._views(episodes, *drawn)
        else:
            levels = np.full(len(episodes), diffusion.top_level(self.config))
            views = self._draw(episodes, actions, None, levels, self._steps[landed], sketches)
        _remember(episodes, views)

    def _move(self, episode: Episode, action: np.ndarray) -> None:
        model, memory = self.network.land, episode.memory
        if model is None or not episode.wants_land or memory.mode != "geometry":
            episode.on_land = False
            episode.body = episode.ground.move(episode.body, action, memory.cloud.near)
            return
        if episode.land is None:
            views = list((memory.keyframes | {memory.steps: memory.latest}).values())
            seed = episode.generator.initial_seed()
            episode.land, episode.sky = Land(model, views, seed), Sky(views)
            if clouds := self.network.clouds:
                episode.sky.complete(partial(clouds.draw, rng=np.random.default_rng([seed, 1])))
            episode.surveyed, episode.on_land = memory.steps, True
        episode.land.approach(model, episode.body.pose)
        if not episode.on_land:  # it walked without the land, perhaps into a hill
            episode.body, episode.on_land = lifted(episode.body, episode.land.solid), True
        episode.body = move(episode.body, action, episode.land.solid)

    @torch.inference_mode()
    def _draw(
        self,
        episodes: list[Episode],
        actions: np.ndarray,
        truths: list[View] | None,
        levels: np.ndarray,
        steps: int,
        sketches: list[View] | None = None,
        cached: bool = True,
    ) -> list[View]:
        """Retrieve for where each body now is, denoise its frame, and cache that."""
        network = self.network
        recalls = [
            e.memory.recall(e.body.pose, e.surveyed if e.on_land else None) for e in episodes
        ]
        for episode, sketch, recall in zip(episodes, sketches or [], recalls, strict=False):
            if episode.on_land and episode.sky and not recall.guide.exact:
                episode.sky.show(sketch.pose, sketch.surface == SKY, recall.guide)
        shown = [_as_shown(*pair) for pair in zip(sketches or [], recalls, strict=False)]
        guides = [recall.guide for recall in recalls]
        known = gather.conditions(network, episodes, actions, guides, shown, network.device)
        scene = network.prepare(known)
        context = self._context(episodes, recalls)

        noisy = gather.noise(self.config, episodes).to(network.device)
        start = torch.tensor(levels).to(noisy)[:, None].expand(-1, 2)
        clean = torch.zeros_like(noisy) if truths is None else network.frames(truths)
        noisy = diffusion.add_noise(clean, noisy, start)
        drawn = diffusion.sample(network, noisy, start, steps, scene, context)
        if cached:
            context.commit()
        for episode, recall in zip(episodes, recalls, strict=True):
            episode.recall = recall

        rgb = network.pictures(drawn.frame).cpu().numpy()
        if drawn.geometry is None and truths is not None:
            return [truth._replace(rgb=own.copy()) for truth, own in zip(truths, rgb, strict=True)]
        return self._views(episodes, rgb, [x.cpu().numpy() for x in drawn.geometry or ()])

    def _views(
        self, episodes: list[Episode], rgb: np.ndarray, geometry: Sequence[np.ndarray]
    ) -> list[View]:
        poses = gather.poses(episodes)
        if not geometry:
            return self.estimate(rgb, poses)
        return [View(*(a[i].copy() for a in (poses, rgb, *geometry))) for i in range(len(rgb))]

    def _context(self, episodes: list[Episode], recalls: list[Recall]) -> CachedContext:
        """The hybrid window (equation 3): recent frames, then retrieved or earlier ones."""
        network, half = self.network, self.config.window // 2
        spans = [half if recall.revisiting else 2 * half for recall in recalls]
        context = CachedContext(network.rope, [episode.cache for episode in episodes], spans)
        revisiting = [recall.revisiting for recall in recalls]
        if not any(revisiting):
            return context
        tokens, cameras = {}, np.zeros((len(episodes), half, 5))
        for i in np.flatnonzero(revisiting).tolist():
            known, retrieved = episodes[i].encodings, recalls[i].retrieved
            episodes[i].encodings = known = {
                step: known[step] if step in known else network.remembered([view])
                for step, view in retrieved.items()
            }
            slots = recalls[i].slots(half)
            tokens[i] = filler = torch.cat([known[step] for step in slots])
            cameras[i] = [retrieved[step].pose for step in slots]
        rows = torch.stack([tokens.get(i, filler) for i in range(len(episodes))])
        context.retrieved = network.memory_keys(
            rows, inputs.memory_rays(self.config, cameras, gather.poses(episodes))
        )
        context.revisiting = torch.tensor(revisiting, device=network.device)
        return context


def _as_shown(sketch: View, recall: Recall) -> View:
    """A camera seen before shows the blocks that it showed then."""
    return View(sketch.pose, sketch.rgb, *recall.guide[1:4]) if recall.guide.exact else sketch


def _place(episodes: list[Episode], poses: Iterable[np.ndarray]) -> None:
    for episode, pose in zip(episodes, poses, strict=True):
        episode.body, episode.land, episode.on_land = episode.body.placed(pose), None, False


def _remember(episodes: list[Episode], views: list[View]) -> None:
    for episode, view in zip(episodes, views, strict=True):
        assert episode.recall is not None
        episode.memory.remember(view, episode.recall.projection)
