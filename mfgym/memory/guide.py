"""The guide: remembered views, redrawn from a new camera."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.lib.stride_tricks import sliding_window_view

from mfgym.geometry import camera
from mfgym.geometry.camera import turned
from mfgym.geometry.view import SKY, SKY_DEPTH, View, stack

SHARPER = 1.25  # a later source takes a pixel when it magnifies this much less
NEARER = 0.8  # or when its surface is at this fraction of the depth
REACH = 0.8  # source pixels from its centre that a pixel still covers, which closes cracks
STRETCHED = 160  # the quality of land magnified 1.3 times, which is better painted over a sketch
CHANGED = 6.0  # colour levels over 3 x 3 pixels; resampling explains fewer
NEAREST = 0.05  # blocks in front of a camera; it sees nothing closer
SILHOUETTE = 0.6  # a neighbouring pixel at this fraction of the depth is on another surface
HALO = 0.7  # a pixel behind a silhouette is dropped once this times its parallax is a pixel
SLANT = 0.75, 1.33  # of its depth, the range beyond which a patch is taken to face the camera
GAP = 5  # pixels; wider holes are left for the model to invent


class Guide(NamedTuple):
    """All zero in holes, where no source saw the pixel."""

    rgb: np.ndarray  # uint8 (height, width, 3)
    depth: np.ndarray  # float32 (height, width)
    surface: np.ndarray  # uint8 (height, width)
    face: np.ndarray  # uint8 (height, width)
    # uint8 (height, width, 4): seen; magnification; nearness of the source camera; same camera
    quality: np.ndarray

    @classmethod
    def empty(cls, height: int, width: int) -> Guide:
        size = (height, width)
        rgb, quality = np.zeros((*size, 3), np.uint8), np.zeros((*size, 4), np.uint8)
        surface, face = np.zeros((2, *size), np.uint8)
        return cls(rgb, np.zeros(size, np.float32), surface, face, quality)

    @property
    def exact(self) -> bool:
        """Whether a source had this very camera."""
        return bool(self.quality[0, 0, 3])

    def bring_up_to_date(self, newer: Guide) -> None:
        """Take the pixels where `newer` shows something else. Slow drift is not taken."""
        change = np.pad(np.abs(self.rgb - newer.rgb.astype(np.int16)).sum(-1), 1, "edge")
        change = sliding_window_view(change, (3, 3)).sum((2, 3)) / 27
        where = (change > CHANGED) & (newer.depth > 0)
        for own, theirs in zip(self, newer, strict=True):
            own[where] = theirs[where]
        self.quality[..., 3] = newer.quality[..., 3]


def draw_guide(pose: np.ndarray, keyframes: list[View], latest: View) -> Guide:
    """Reproject `keyframes` (oldest first) to `pose`, and fill their gaps from `latest`.

    Copies of copies drift, so the nearest camera comes first, the oldest among equals, and the
    latest frame never displaces a keyframe for being sharper.
    """
    views = [*keyframes, latest]
    poses = np.stack([view.pose for view in views])
    exact = camera.same_camera(poses, pose)
    if exact.any():
        order = [int(exact.argmax())]
    else:
        away = np.linalg.norm(poses[:-1, :3] - pose[:3], axis=1).round(2)
        order = [*np.argsort(away, kind="stable"), len(keyframes)]
    sources = stack([views[i] for i in order])
    height, width = latest.depth.shape
    guide = Guide.empty(height, width)
    _reproject(
        sources.rgb, sources.depth, sources.surface, sources.face,
        camera.rotation(sources.pose), *camera.relative(pose, sources.pose),
        camera.focal_length(height), *guide,
    )  # fmt: skip
    _close_gaps(*guide)
    guide.quality[..., 3] = 255 * exact.any()
    return guide


def draw_unstretched(pose: np.ndarray, keyframes: list[View], size: tuple[int, int]) -> Guide:
    """A guide for a frame that has a sketch: only what `keyframes` show without magnifying it."""
    if not keyframes:
        return Guide.empty(*size)
    guide = draw_guide(pose, keyframes[:-1], keyframes[-1])
    stretched = guide.quality[..., 1] > STRETCHED
    for array in guide:
        array[stretched] = 0
    return guide


@njit(cache=True, fastmath=True, error_model="numpy")
def _splat(
    depth: np.ndarray,
    face: np.ndarray,
    axes: np.ndarray,
    turn: np.ndarray,
    offset: np.ndarray,
    focal: float,
    limits: np.ndarray,
    hits: np.ndarray,
) -> None:
    """Fill `hits` with each target pixel's depth, and its column, row and depth in one source.

    A source pixel is a patch of its block face, so a magnified plane stays a plane. `turn` and
    `offset` take target coordinates to the source's; the rows of `axes` are the world's axes there.
    """
    height, width = depth.shape
    left, above, back, pitch = 0.5 - width / 2, 0.5 - height / 2, turn.T, 1 / focal
    ox, oy, oz = offset[0], offset[1], offset[2]
    parallax = HALO * focal * math.sqrt(ox * ox + oy * oy + oz * oz)
    hits[:, :, 0] = 1e30
    for r in range(height):
        for c in range(width):
            d = depth[r, c]
            if d == 0:
                continue
            px, py, pz = (c + left) * pitch * d - ox, (r + above) * pitch * d - oy, d - oz
            x, y, z = turned(back, px, py, pz)
            if z < NEAREST:
                continue
            inverse = 1 / z
            u, v, scale = focal * x * inverse - left, focal * y * inverse - above, d * inverse
            radius = min(0.62 * max(scale, scale * scale) + 0.08, 5.0)
            if u < -radius or v < -radius or u > width + radius or v > height + radius:
                continue
            # Antialiasing tints a pixel behind a silhouette; parallax would leave that as a halo.
            front = min(
                min(depth[max(r - 1, 0), c], depth[min(r + 1, height - 1), c]),
                min(depth[r, max(c - 1, 0)], depth[r, min(c + 1, width - 1)]),
            )
            if front < SILHOUETTE * d and parallax * (d - front) > front * d:
                continue
            nx, ny, nz = axes[face[r, c], 0], axes[face[r, c], 1], axes[face[r, c], 2]
            plane = nx * px + ny * py + nz * pz
            for i in range(max(math.ceil(v - radius), 0), min(math.floor(v + radius) + 1, height)):
                for j in range(
                    max(math.ceil(u - radius), 0), min(math.floor(u + radius) + 1, width)
                ):
                    if z > limits[i, j] or hits[i, j, 0] < 0.7 * z:
                        continue
                    rx, ry, rz = turned(turn, (j + left) * pitch, (i + above) * pitch, 1.0)
                    t = plane / (nx * rx + ny * ry + nz * rz + 1e-12)
                    if not SLANT[0] * z < t < SLANT[1] * z:
                        t = z
                    seen = rz * t + oz
                    if seen < 0.01:
                        continue
                    su = focal / seen * (rx * t + ox) - left
                    sv = focal / seen * (ry * t + oy) - above
                    miss = max(abs(su - c), abs(sv - r))
                    # A patch's rim only fills cracks: it loses to any patch's middle.
                    rank = t if miss <= 0.5 else t + 1e6
                    inside = -0.5 <= su <= width - 0.5 and -0.5 <= sv <= height - 0.5
                    if miss < REACH and inside and rank < hits[i, j, 0]:
                        hits[i, j, 0], hits[i, j, 1], hits[i, j, 2] = rank, su, sv
                        hits[i, j, 3], hits[i, j, 4] = seen, r * width + c


@njit(cache=True, fastmath=True)
def cubic(t: float) -> tuple[float, float, float, float]:
    """Catmull-Rom weights, which blur less than linear ones."""
    return (
        ((-0.5 * t + 1) * t - 0.5) * t,
        (1.5 * t - 2.5) * t * t + 1,
        ((-1.5 * t + 2) * t + 0.5) * t,
        (0.5 * t - 0.5) * t * t,
    )


@njit(cache=True, fastmath=True)
def put_colour(picture: np.ndarray, u: float, v: float, rgb: np.ndarray, i: int, j: int) -> None:
    """Set a pixel of `rgb` to the colour of `picture` at column `u` and row `v`."""
    c, r = math.floor(u), math.floor(v)
    across, down = cubic(u - c), cubic(v - r)
    red = green = blue = 0.5
    for a in range(4):
        y = min(max(r + a - 1, 0), picture.shape[0] - 1)
        for b in range(4):
            x, weight = min(max(c + b - 1, 0), picture.shape[1] - 1), down[a] * across[b]
            red += weight * picture[y, x, 0]
            green += weight * picture[y, x, 1]
            blue += weight * picture[y, x, 2]
    for channel, level in enumerate((red, green, blue)):
        rgb[i, j, channel] = min(max(level, 0.0), 255.0)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _reproject(
    colours: np.ndarray,
    depths: np.ndarray,
    surfaces: np.ndarray,
    faces: np.ndarray,
    axes: np.ndarray,
    turns: np.ndarray,
    offsets: np.ndarray,
    focal: float,
    rgb: np.ndarray,
    depth: np.ndarray,
    surface: np.ndarray,
    face: np.ndarray,
    quality: np.ndarray,
) -> None:
    count, height, width = depths.shape
    left, above = 0.5 - width / 2, 0.5 - height / 2
    hits, best = np.empty((height, width, 5)), np.empty((height, width, 5))
    owner, zooms = np.full((height, width), -1), np.empty((height, width))
    limits = np.full((height, width), 1e30)  # nothing deeper could take a pixel from its owner
    for s in range(count):
        _splat(depths[s], faces[s], axes[s], turns[s], offsets[s], focal, limits, hits)
        for i in range(height):
            for j in range(width):
                if hits[i, j, 0] > 1e29:
                    continue
                z, o = hits[i, j, 0] - (1e6 if hits[i, j, 0] > 1e6 else 0), owner[i, j]
                x, y = (j + left) / focal, (i + above) / focal
                sx, sy = (hits[i, j, 1] + left) / focal, (hits[i, j, 2] + above) / focal
                zoom = hits[i, j, 3] / z * math.sqrt((1 + sx * sx + sy * sy) / (1 + x * x + y * y))
                if o >= 0 and z < NEARER * depth[i, j]:
                    # It hides what the owner shows, unless the owner looked straight through it.
                    px, py, pz = turned(turns[o], x * z, y * z, z)
                    px, py, pz = px + offsets[o, 0], py + offsets[o, 1], pz + offsets[o, 2]
                    if pz > NEAREST and zooms[i, j] < SHARPER * max(zoom, 1.0):
                        c, r = round(focal * px / pz - left), round(focal * py / pz - above)
                        if 0 <= r < height and 0 <= c < width and NEARER * depths[o, r, c] > pz:
                            continue
                elif o >= 0 and (
                    s == count - 1
                    or NEARER * z > depth[i, j]
                    or zooms[i, j] < SHARPER * max(zoom, 1.0)
                ):
                    continue
                owner[i, j], zooms[i, j], depth[i, j] = s, zoom, z
                limits[i, j] = z * NEARER if zoom < SHARPER else z / NEARER
                best[i, j, 1], best[i, j, 2], best[i, j, 4] = (
                    hits[i, j, 1],
                    hits[i, j, 2],
                    hits[i, j, 4],
                )
    nearness = 255 / (1 + np.sqrt((offsets**2).sum(1)))
    for i in range(height):
        for j in range(width):
            s = owner[i, j]
            if s < 0:
                continue
            put_colour(colours[s], best[i, j, 1], best[i, j, 2], rgb, i, j)
            r, c = divmod(int(best[i, j, 4]), width)
            surface[i, j], face[i, j] = surfaces[s, r, c], faces[s, r, c]
            if surface[i, j] == SKY:
                depth[i, j] = SKY_DEPTH
            quality[i, j, 0] = 255
            quality[i, j, 1] = min(max(128.5 + 128 * math.log(zooms[i, j]), 0.0), 255.0)
            quality[i, j, 2] = nearness[s] + 0.49


@njit(cache=True, nogil=True)
def _close_gaps(
    rgb: np.ndarray, depth: np.ndarray, surface: np.ndarray, face: np.ndarray, quality: np.ndarray
) -> None:
    """Fill narrow holes in each row from their deeper side, marked as the poorest quality.

    Parallax uncovers background. Left to itself the model extends the foreground as often, and
    trunks grow a little at every step.
    """
    for i in range(len(depth)):
        last = -1
        for j in np.flatnonzero(depth[i]):
            if last >= 0 and 1 < j - last <= GAP + 1:
                deeper = j if depth[i, j] > depth[i, last] else last
                for k in range(last + 1, j):
                    depth[i, k], surface[i, k] = depth[i, deeper], surface[i, deeper]
                    face[i, k], quality[i, k, 0], quality[i, k, 1] = face[i, deeper], 255, 255
                    for channel in range(3):
                        rgb[i, k, channel] = rgb[i, deeper, channel]
            last = int(j)
