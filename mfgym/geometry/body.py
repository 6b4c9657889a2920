"""The player's body. One function moves it through any world that can answer "solid here?"."""

import math
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np

from mfgym.geometry import controls
from mfgym.geometry.camera import wrap_degrees

type Solid = Callable[[int, int, int], bool]

# Blocks and ticks.
WALK, SPRINT, SNEAK = 4.32 / 20, 5.61 / 20, 0.3 * 4.32 / 20
JUMP, GRAVITY, DRAG = 0.42, 0.08, 0.98
CLIMB = 0.34
HALF_WIDTH, HEIGHT = 0.3, 1.8
_DEEPEST_DROP = 5  # more than a body can fall in one tick
_GROUND_GRIP, _AIR_GRIP = 0.546, 0.91  # the share of its speed that a body keeps
_AIR_CONTROL, _LEAP = 0.2, 0.2  # the share of a push that works in the air; a sprint jump's boost
_DOUBLE_TAP = 7


class Momentum(NamedTuple):
    """What the game's body carries from tick to tick."""

    x: float = 0.0
    z: float = 0.0
    sprinting: bool = False  # which lasts for as long as it goes forward
    forward: bool = False
    since_tap: int = _DOUBLE_TAP  # ticks since forward was pressed; twice quickly starts a sprint


class Body(NamedTuple):
    x: float
    y: float
    z: float
    pitch: float
    yaw: float
    rise: float  # vertical speed
    level: int  # height of the ground it last stood on
    momentum: Momentum | None = None  # without it, walking back undoes walking forward

    @classmethod
    def standing(cls, pose: np.ndarray) -> Body:
        x, y, z, pitch, yaw = map(float, pose)
        return cls(x, y, z, pitch, yaw, 0.0, math.floor(y))

    def placed(self, pose: np.ndarray) -> Body:
        """This body at a recorded pose, which may be in mid-air."""
        body = self.standing(pose)._replace(momentum=self.momentum and Momentum())
        return body if body.y == body.level else body._replace(level=self.level)

    @property
    def pose(self) -> np.ndarray:
        return np.array(self[:5])


def footprint(x: float, z: float) -> list[tuple[int, int]]:
    """The block columns that a body at (x, z) overlaps."""
    xs, zs = (range(math.floor(c - HALF_WIDTH), math.floor(c + HALF_WIDTH) + 1) for c in (x, z))
    return [(i, k) for i in xs for k in zs]


def _fits(x: float, z: float, feet: float, solid: Solid) -> bool:
    """Whether a body here is inside no block."""
    layers = range(math.floor(feet), math.ceil(feet + HEIGHT))
    return not any(solid(i, j, k) for j, (i, k) in product(layers, footprint(x, z)))


def lifted(body: Body, solid: Solid) -> Body:
    """The body, raised until it is inside no block."""
    while not _fits(body.x, body.z, body.y, solid):
        level = math.floor(body.y) + 1
        body = body._replace(y=float(level), level=level)
    return body


def move(body: Body, action: np.ndarray, solid: Solid) -> Body:
    """One tick: turn, walk (sliding along walls and climbing one-block steps), then fall."""
    x, y, z, pitch, yaw, rise, level, momentum = body
    pitch = min(90.0, max(-90.0, pitch + float(action[controls.PITCH])))
    yaw = wrap_degrees(yaw + float(action[controls.YAW]))

    def filled(x: float, z: float, layer: int) -> bool:
        return any(solid(i, layer, k) for i, k in footprint(x, z))

    def ground(x: float, z: float, highest: int) -> float:
        tops = range(highest, highest - _DEEPEST_DROP - 1, -1)
        return next((top for top in tops if filled(x, z, top - 1)), -math.inf)

    # A jump must not add to the step that walking climbs anyway.
    reach = math.floor(max(y, min(y, level) + 1))
    if momentum is None:
        dx, dz = _stride(action, yaw, action[controls.SPRINT] > 0.5)
    else:
        grounded = y <= ground(x, z, reach)
        momentum = _pushed(momentum, action, yaw, grounded)
        dx, dz = momentum[:2]
    if dx and _fits(x + dx, z, max(y, ground(x + dx, z, reach)), solid):
        x += dx
    if dz and _fits(x, z + dz, max(y, ground(x, z + dz, reach)), solid):
        z += dz
    if momentum is not None:
        grip = _GROUND_GRIP if grounded else _AIR_GRIP
        momentum = momentum._replace(x=(x - body.x) * grip, z=(z - body.z) * grip)

    floor = ground(x, z, reach)
    if y < floor:
        y, rise = min(floor, y + CLIMB), 0.0
    else:
        if y == floor and action[controls.JUMP] > 0.5:
            rise = JUMP
        if rise > 0 and not _fits(x, z, y + rise, solid):
            rise = 0.0
        y = max(floor, y + rise)
        rise = (rise - GRAVITY) * DRAG
    if y == floor:
        rise, level = -GRAVITY * DRAG, int(floor)
    return Body(x, float(y), z, pitch, yaw, rise, level, momentum)


def _pushed(before: Momentum, action: np.ndarray, yaw: float, grounded: bool) -> Momentum:
    """With the velocity for this tick."""
    forward = bool(action[controls.FORWARD] > action[controls.BACK])
    tapped = forward and not before.forward
    starts = action[controls.SPRINT] > 0.5 or (tapped and before.since_tap < _DOUBLE_TAP)
    sprinting = forward and bool(before.sprinting or (starts and action[controls.SNEAK] <= 0.5))
    push = (1 - _GROUND_GRIP) * (1 if grounded else _AIR_CONTROL)
    dx, dz = (push * part for part in _stride(action, yaw, sprinting))
    if sprinting and grounded and action[controls.JUMP] > 0.5:
        dx, dz = dx - _LEAP * math.sin(math.radians(yaw)), dz + _LEAP * math.cos(math.radians(yaw))
    since_tap = 0 if tapped else before.since_tap + 1
    return Momentum(before.x + dx, before.z + dz, sprinting, forward, since_tap)


def _stride(action: np.ndarray, yaw: float, sprint: bool) -> tuple[float, float]:
    ahead = float(action[controls.FORWARD] - action[controls.BACK])
    right = float(action[controls.RIGHT] - action[controls.LEFT])
    speed = WALK
    if action[controls.SNEAK] > 0.5:
        speed = SNEAK
    elif sprint and ahead > 0:
        speed = SPRINT
    speed /= max(1.0, math.hypot(ahead, right))
    sin, cos = math.sin(math.radians(yaw)), math.cos(math.radians(yaw))
    return speed * (-sin * ahead - cos * right), speed * (cos * ahead - sin * right)
