"""Training the head that judges `find_tree`, which takes minutes and so is not resumed part-way."""

from concurrent.futures import Executor

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mfgym.geometry import camera
from mfgym.geometry.body import Body, lifted
from mfgym.geometry.view import LEAVES, SOLID, TRUNK, View, stack
from mfgym.model.trunks import TrunkHead, true_trunks
from mfgym.neural import seeded
from mfgym.train.config import TrainConfig
from mfgym.train.optimisers import fit, schedule
from mfgym.train.report import Report
from mfgym.voxel.world import World

_WORLDS, _BATCHES = 7, 8  # random streams
_VIEWS_A_WORLD, _BATCH, _STEPS_A_WORLD = 48, 48, 6
_DECOYS = 0.2  # of the views
_TERMS = ("shown", "nearness")


def train_trunks(
    config: TrainConfig, size: tuple[int, int], device: torch.device, pool: Executor, report: Report
) -> TrunkHead:
    def examples(index: int) -> tuple[np.ndarray, np.ndarray]:
        views = views_of_trunks(np.random.default_rng([config.seed, _WORLDS, index]), size)
        return views.rgb, true_trunks(views)

    steps, count = config.trunk_steps, 1 + config.trunk_steps // _STEPS_A_WORLD
    worlds = report.track(pool.map(examples, range(count)), count, "finding trees")
    pictures, maps = map(np.concatenate, zip(*worlds, strict=True))
    with seeded(config.seed):
        head = TrunkHead().to(device)

    def losses(step: int) -> Tensor:
        rng = np.random.default_rng([config.seed, _BATCHES, step])
        rows, flip = rng.integers(len(maps), size=_BATCH), rng.choice([1, -1])
        tinted = pictures[rows, :, ::flip] * rng.normal(1, 0.04, (_BATCH, 1, 1, 3)).astype("f4")
        rgb, truth = (
            torch.tensor(a.copy(), device=device) for a in (tinted, maps[rows, :, ::flip])
        )
        return _losses(head, rgb, truth)

    hidden = [name for name, p in head.named_parameters() if p.ndim == 2 and "outputs" not in name]
    rates = [2 * config.learning_rate * schedule(step, steps, 0.7) for step in range(steps)]
    fit(head, hidden, losses, rates, report, "trunks", _TERMS)
    return head


def _losses(head: TrunkHead, rgb: Tensor, truth: Tensor) -> Tensor:
    (logits, near), shown = head(rgb), (truth > 0).float()
    error = (shown * (near - truth).abs()).mean()
    return torch.stack([F.binary_cross_entropy_with_logits(logits, shown), 15 * error])


def views_of_trunks(rng: np.random.Generator, size: tuple[int, int]) -> View:
    """Views of a new world. Most face a trunk that the one before showed. Some are pressed against
    leaves or a bank instead, which could pass for a trunk."""
    world = World.draw(rng)
    views = [world.view(world.spawn().pose, *size)]
    while len(views) < _VIEWS_A_WORLD:
        last, decoy = views[-1], rng.random() < _DECOYS
        sides = (last.surface == rng.choice([LEAVES, LEAVES, SOLID])) & (last.face != 1)
        targets = np.argwhere(sides if decoy else last.surface == TRUNK)
        place, yaw, feet = rng.uniform(-16, 16, 2), rng.uniform(-180, 180), 0.0
        if len(targets) and rng.random() < 0.85:
            pixel = tuple(targets[rng.integers(len(targets))])
            ray = camera.rotation(last.pose) @ camera.pixel_rays(*size)[pixel]
            target = last.pose[:3] + last.depth[pixel] * ray  # less the eye's height
            if decoy:
                yaw, feet = np.degrees(np.arctan2(-ray[0], ray[2])), target[1]
            away, angle = rng.lognormal(-0.3 if decoy else 1, 0.6), np.radians(yaw)
            place = target[::2] - away * np.array([-np.sin(angle), np.cos(angle)])
            yaw += rng.normal(0, 25)
        pitch = np.clip(rng.choice([0, 15, 45]) * rng.normal(), -90, 90)
        pose = np.array([place[0], max(world.ground(*place), feet), place[1], pitch, yaw])
        views.append(world.view(lifted(Body.standing(pose), world.solid).pose, *size))
    return stack(views)
