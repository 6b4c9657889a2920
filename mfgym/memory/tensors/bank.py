"""A copy, on a device, of what is near the camera in each of several memories."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from mfgym.geometry import camera
from mfgym.geometry.view import SKY, View, stack
from mfgym.memory.spatial import Memory


class Shots(NamedTuple):
    """Views as tensors, with their cameras' rotations."""

    pose: Tensor
    rgb: Tensor
    depth: Tensor
    surface: Tensor
    face: Tensor
    rotation: Tensor

    @classmethod
    def of(cls, views: list[View]) -> Self:
        both = stack(views)
        return cls(*map(torch.from_numpy, (*both, camera.rotation(both.pose))))


class Stored(NamedTuple):
    """Each has a row for each memory."""

    points: Tensor  # (n, points, 6): x, y, z, distance, whether sky, and slot; -1 where unused
    steps: Tensor  # (n, slots): of the keyframe in each slot
    shots: Shots  # (n, slots, ...)
    tokens: Tensor  # (n, slots, ...)


class _Row(NamedTuple):
    memory: Memory
    near: np.ndarray  # a cloud replaces this array and never edits it
    slots: dict[int, int]  # by step


class Bank:
    """Only what has changed is copied. `encode` gives the tokens of views, on the device."""

    stored: Stored

    def __init__(self, encode: Callable[[list[View]], Tensor], slots: int) -> None:
        self._encode, self._sizes = encode, (0, 1024, slots)  # rows, points and slots
        self._rows: dict[int, _Row] = {}

    def load(self, memories: list[Memory]) -> list[int]:
        """Bring each memory's row up to date, and say which it has. If they have outgrown
        `stored`, it is replaced."""
        known = {id(row.memory): i for i, row in self._rows.items()}
        rows = [known.get(id(memory)) for memory in memories]
        changed = {
            i: np.unique(memory.cloud.near["source"], return_inverse=True)
            for i, (memory, row) in enumerate(zip(memories, rows, strict=True))
            if row is None or self._rows[row].near is not memory.cloud.near
        }
        needs = [(len(memories), len(owners), len(steps)) for steps, owners in changed.values()]
        most = np.max([self._sizes, *needs], 0)
        if (most > self._sizes).any():
            count, points, slots = most.tolist()
            self._sizes = count, 1 << (points - 1).bit_length(), 1 << (slots - 1).bit_length()
            self.stored, self._rows = self._empty(memories[0].latest), {}
            return self.load(memories)
        free = iter(sorted({*range(self._sizes[0])} - {*rows}))
        places = [next(free) if row is None else row for row in rows]
        for i, (steps, owners) in changed.items():
            kept = {} if rows[i] is None else self._rows[places[i]].slots
            self._write(places[i], memories[i], kept, steps.tolist(), owners)
        return places

    def _empty(self, view: View) -> Stored:
        (count, points, slots), tokens = self._sizes, self._encode([view])

        def zeros(like: Tensor) -> Tensor:
            return like.new_zeros(count, slots, *like.shape[1:], device=tokens.device)

        return Stored(
            torch.full((count, points, 6), -1, dtype=torch.float64, device=tokens.device),
            zeros(torch.zeros(1, dtype=torch.int64)),
            Shots(*map(zeros, Shots.of([view]))),
            zeros(tokens),
        )

    def _write(
        self, row: int, memory: Memory, kept: dict[int, int], steps: list[int], owners: np.ndarray
    ) -> None:
        near, stored = memory.cloud.near, self.stored
        slots = {step: kept[step] for step in steps if step in kept}
        if new := [step for step in steps if step not in kept]:
            places = sorted({*range(self._sizes[2])} - {*slots.values()})[: len(new)]
            slots |= zip(new, places, strict=True)
            views = [memory.keyframes[step] for step in new]
            values = torch.tensor(new), self._encode(views), *Shots.of(views)
            wholes = stored.steps, stored.tokens, *stored.shots
            for whole, part in zip(wholes, values, strict=True):
                whole[row, places] = part.to(whole.device)
        slot = np.array([slots[step] for step in steps])[owners]
        points = np.column_stack([near["xyz"], near["distance"], near["surface"] == SKY, slot])
        stored.points[row, : len(near)].copy_(torch.from_numpy(points))
        stored.points[row, len(near) :].fill_(-1)
        self._rows[row] = _Row(memory, near, slots)
