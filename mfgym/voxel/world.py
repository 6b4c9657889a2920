"""One seeded world: it can be looked at, stood on and spawned into."""

import math
from itertools import count

import numpy as np

from mfgym.geometry import camera, controls
from mfgym.geometry.body import WALK, Body, move
from mfgym.geometry.view import SOLID, WATER, View
from mfgym.voxel import raycast, terrain
from mfgym.voxel.biomes import BIOMES, TRAINING
from mfgym.voxel.blocks import SURFACE, Block, textures

_SQUARE = 128  # blocks along the side of the part kept in memory
_SLACK = _SQUARE / 2 - raycast.VIEW_DISTANCE - 2
_CLEAR_STEPS = 40


class World:
    """An endless world of one biome."""

    def __init__(self, seed: int, biome: str) -> None:
        self.seed, self.biome = seed, biome
        self._means = textures().mean((2, 3))
        self._load(0, 0)

    @classmethod
    def draw(cls, rng: np.random.Generator, biome: str | None = None) -> World:
        """A random world; by default, in a training biome."""
        seed, usual = int(rng.integers(2**31)), str(rng.choice(list(TRAINING)))
        return cls(seed, usual if biome is None else biome)

    def solid(self, x: int, y: int, z: int) -> bool:
        """Whether a block stops a body. Bodies wade through the top block of water."""
        if y >= terrain.CEILING:
            return False
        self._approach(x, z)
        block = self._blocks[x - self._x0, z - self._z0, max(y, 0)]
        return bool(block != Block.AIR and (SURFACE[block] != WATER or y < terrain.SEA_LEVEL - 1))

    def ground(self, x: float, z: float) -> int:
        """The lowest height in a column at which a block would not stop a body."""
        return next(y for y in count() if not self.solid(math.floor(x), y, math.floor(z)))

    def view(self, pose: np.ndarray, height: int, width: int) -> View:
        self._approach(pose[0], pose[2])
        x, y, z = camera.eye(pose)
        # Position relative to the square is rounded so that it cannot depend on the path here.
        eye = (round(x - self._x0, 9), y, round(z - self._z0, 9))
        rgb, depth, blocks, face = raycast.cast(
            self._blocks, self._tops, textures(), self._means, self.seed,
            eye, camera.rotation(pose), height, width, camera.focal_length(height),
        )  # fmt: skip
        return View(pose, rgb, depth, SURFACE[blocks], face)

    def spawn(self) -> Body:
        """A body on level, dry ground, facing a way that it can walk out and back."""
        rng = np.random.default_rng(self.seed)
        for attempt in range(2000):
            x, z = map(int, rng.integers(-8 - attempt // 4, 9 + attempt // 4, 2))
            self._approach(x, z)
            i, k = x - self._x0, z - self._z0
            y = int(self._tops[i, k])
            yaw = controls.TURN * rng.integers(-12, 12)
            body = Body.standing(np.array([x + 0.5, y, z + 0.5, 0, yaw]))
            level = (self._tops[i - 1 : i + 2, k - 1 : k + 2] == y).all()
            if level and SURFACE[self._blocks[i, k, y - 1]] == SOLID and self._is_open(body):
                break
        return body

    def _is_open(self, start: Body) -> bool:
        action = np.zeros(controls.ACTION_SIZE)
        body = start
        for key in (controls.FORWARD, controls.BACK):
            action[:], action[key] = 0, 1
            for _ in range(_CLEAR_STEPS):
                before, body = body, move(body, action, self.solid)
                if math.hypot(body.x - before.x, body.z - before.z) < WALK - 1e-6:
                    return False
        return body.y == start.y

    def _approach(self, x: float, z: float) -> None:
        if max(abs(x - self._x0 - _SQUARE / 2), abs(z - self._z0 - _SQUARE / 2)) > _SLACK:
            self._load(math.floor(x), math.floor(z))

    def _load(self, x: int, z: int) -> None:
        b = BIOMES[self.biome]
        shape = np.array([b.relief, b.lift, b.river, b.trees], np.float64)
        palette = np.array([b.top, b.under, b.patch, b.trunk, b.shore, b.water, b.strata])
        self._x0, self._z0 = x - _SQUARE // 2, z - _SQUARE // 2
        self._blocks, self._tops = terrain.generate(
            self.seed, shape, palette, self._x0, self._z0, _SQUARE
        )
