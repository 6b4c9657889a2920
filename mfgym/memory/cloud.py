"""The point cloud: at most one point a voxel, each tagged with the frame that it came from."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np
from numba import njit

from mfgym.geometry import camera
from mfgym.geometry.camera import turned
from mfgym.geometry.view import SKY, SKY_DEPTH, View

VOXEL = 0.5
CLOSER = 1.5  # a surface seen this many times closer is seen anew
# A new keyframe also takes over points that are nearly due, or the next step would need another.
_REFRESH = 1.15
POINT = np.dtype(
    [
        ("xyz", np.float64, 3),  # just inside its block; for sky, a direction of length SKY_RADIUS
        ("voxel", np.int64),
        ("distance", np.float32),  # from the camera that saw it
        ("source", np.int32),
        ("rgb", np.uint8, 3),
        ("surface", np.uint8),
    ],
    align=True,
)
_CHUNK, _NEAR_CHUNKS = 16, 3
SKY_RADIUS = 8.0
_INSET = 0.06  # along every axis, so that a wrong face label cannot leave a point in the air
CELL = 2  # pixels along the side of one cell of a projection


class Projection(NamedTuple):
    """The nearest point in each cell of a camera's picture."""

    source: np.ndarray  # its frame, or -1
    depth: np.ndarray
    stale: np.ndarray  # whether the camera is now CLOSER times nearer than the one that saw it

    def novelty(self, view: View) -> tuple[float, float]:
        """The shares of `view`, from the same camera, that are new and seen anew (equation 6)."""
        depth = view.depth[::CELL, ::CELL]
        new = ((self.source < 0) | (depth < 0.6 * self.depth - VOXEL)) & (depth > 0)
        return float(new.mean()), float(np.mean(self.stale & ~new & (depth > 0)))


class PointCloud:
    """Points near the camera lie in one array; the rest wait by chunk, so queries cost the same
    however far the episode has walked."""

    def __init__(self) -> None:
        self.near = np.empty(0, POINT)
        self.counts: Counter[int] = Counter()  # points of each source that has any
        self._far: dict[tuple[int, int], np.ndarray] = {}
        self._centre = (0, 0)

    def points(self) -> np.ndarray:
        """Every point but the sky's."""
        return np.concatenate([self.near[self.near["surface"] != SKY], *self._far.values()])

    def project(self, pose: np.ndarray, height: int, width: int) -> Projection:
        self.approach(pose)
        height, width = height // CELL, width // CELL
        to_camera, focal = camera.rotation(pose).T.copy(), camera.focal_length(height)
        return Projection(*_project(self.near, camera.eye(pose), to_camera, height, width, focal))

    def add(self, view: View, source: int) -> None:
        """Add a view's points, dropping old ones that it sees through or sees closer."""
        self.approach(view.pose)
        eye, rotation = camera.eye(view.pose), camera.rotation(view.pose)
        focal = camera.focal_length(len(view.depth))
        new = np.zeros(view.depth.size, POINT)
        new["source"], new["surface"] = source, view.surface.ravel()
        new["rgb"] = view.rgb.reshape(-1, 3)
        _unproject(new, view.depth, eye, rotation, focal)
        if not view.depth.all():
            new = new[view.depth.ravel() > 0]
        keep_old = _unrefuted(self.near, view.depth, eye, rotation.T.copy(), focal)
        keep_new = _merge(self.near, keep_old, new)
        self.counts[source] += int(keep_new.sum())
        self.counts -= Counter(self.near["source"][~keep_old].tolist())
        self.near = _joined(self.near, keep_old, new, keep_new)

    def forget_farthest(self) -> bool:
        """Drop the points of the farthest waiting chunk, and say whether there was one."""
        if not self._far:
            return False
        chunk = max(self._far, key=lambda chunk: math.dist(chunk, self._centre))
        self.counts -= Counter(self._far.pop(chunk)["source"].tolist())
        return True

    def approach(self, pose: np.ndarray) -> None:
        """Make `near` the points round `pose`."""
        x, z = centre = int(pose[0] // _CHUNK), int(pose[2] // _CHUNK)
        if centre == self._centre:
            return
        self._centre = centre
        chunks = (self.near["xyz"][:, ::2] // _CHUNK).astype(int)
        leaving = (np.abs(chunks - centre).max(1) > _NEAR_CHUNKS) & (self.near["surface"] != SKY)
        left, chunks = self.near[leaving], chunks[leaving]
        for i, k in np.unique(chunks, axis=0).tolist():
            waiting = self._far.get((i, k), left[:0])
            self._far[i, k] = np.concatenate([waiting, left[(chunks == (i, k)).all(1)]])
        span = range(-_NEAR_CHUNKS, _NEAR_CHUNKS + 1)
        arriving = [self._far.pop((x + i, z + k), left[:0]) for i in span for k in span]
        self.near = np.concatenate([self.near[~leaving], *arriving])


@njit(cache=True, fastmath=True, error_model="numpy", forceinline=True)
def _in_camera(
    point: np.void, eye: np.ndarray, to_camera: np.ndarray
) -> tuple[float, float, float]:
    x, y, z = point["xyz"][0], point["xyz"][1], point["xyz"][2]
    if point["surface"] == SKY:
        scale = SKY_DEPTH / SKY_RADIUS
        return turned(to_camera, x * scale, y * scale, z * scale)
    return turned(to_camera, x - eye[0], y - eye[1], z - eye[2])


@njit(cache=True, nogil=True)
def _unproject(
    points: np.ndarray,
    depth: np.ndarray,
    eye: np.ndarray,
    rotation: np.ndarray,
    focal: float,
) -> None:
    height, width = depth.shape
    for n, point in enumerate(points):
        r, c = divmod(n, width)
        ray = turned(rotation, (c + 0.5 - width / 2) / focal, (r + 0.5 - height / 2) / focal, 1.0)
        length, sky = math.sqrt(ray[0] ** 2 + ray[1] ** 2 + ray[2] ** 2), point["surface"] == SKY
        point["distance"] = SKY_DEPTH if sky else depth[r, c] * length
        voxel = int(sky)
        for axis in range(3):
            if sky:
                at = ray[axis] / length * SKY_RADIUS
            else:
                at = eye[axis] + depth[r, c] * ray[axis] + math.copysign(_INSET, ray[axis])
            point["xyz"][axis] = at
            voxel = voxel << 20 | math.floor(at / VOXEL) & 0xFFFFF
        point["voxel"] = voxel


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _project(
    points: np.ndarray,
    eye: np.ndarray,
    to_camera: np.ndarray,
    height: int,
    width: int,
    focal: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    source = np.full((height, width), -1, np.int32)
    depth = np.full((height, width), 1e9, np.float32)
    stale = np.zeros((height, width), np.bool_)
    for point in points:
        x, y, z = _in_camera(point, eye, to_camera)
        if z < 0.1:
            continue
        scale = focal / z
        # Large enough to meet its neighbours, which lie up to two voxels or one pixel away.
        if point["surface"] == SKY:
            radius = min(VOXEL / SKY_RADIUS * focal * (SKY_DEPTH / z) ** 2, 4.0)
        else:
            radius = max(max(0.7 * VOXEL, 0.4 * point["distance"] / focal) * scale, 0.8)
        u, v = x * scale + width / 2 - 0.5, y * scale + height / 2 - 0.5
        if not (-1 < u < width and -1 < v < height) and z < 2:
            continue  # beside the camera, where its square would smear across the picture
        seen_anew = point["distance"] ** 2 > CLOSER**2 * (x * x + y * y + z * z)
        for i in range(max(math.ceil(v - radius), 0), min(math.floor(v + radius) + 1, height)):
            for j in range(max(math.ceil(u - radius), 0), min(math.floor(u + radius) + 1, width)):
                if z < depth[i, j]:
                    source[i, j], depth[i, j], stale[i, j] = point["source"], z, seen_anew
    return source, depth, stale


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _unrefuted(
    points: np.ndarray, depth: np.ndarray, eye: np.ndarray, to_camera: np.ndarray, focal: float
) -> np.ndarray:
    height, width = depth.shape
    keep = np.ones(len(points), np.bool_)
    for n, point in enumerate(points):
        x, y, z = _in_camera(point, eye, to_camera)
        if z < 0.1 or point["surface"] == SKY:
            continue
        c, r = math.floor(focal * x / z + width / 2), math.floor(focal * y / z + height / 2)
        if 0 <= r < height and 0 <= c < width and depth[r, c] > 0:
            nearest = depth[max(r - 1, 0) : r + 2, max(c - 1, 0) : c + 2].min()
            seen_anew = point["distance"] ** 2 > _REFRESH**2 * (x * x + y * y + z * z)
            seen_through, hidden = z < 0.85 * nearest - 0.2, z > 1.25 * depth[r, c] + VOXEL
            keep[n] = hidden or not (seen_through or seen_anew)
    return keep


@njit(cache=True, forceinline=True)
def _off_centre(point: np.void) -> float:
    total = 0.0
    for axis in range(3):
        at = point["xyz"][axis] / VOXEL
        total += (at - math.floor(at) - 0.5) ** 2
    return total


@njit(cache=True, nogil=True)
def _merge(old: np.ndarray, keep_old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Voxel downsampling: which new points to keep. Clears `keep_old` for those they replace."""
    central = {new[0]["voxel"]: 0}
    keep_new = np.zeros(len(new), np.bool_)
    for n, point in enumerate(new):
        voxel = point["voxel"]
        if voxel not in central or _off_centre(point) < _off_centre(new[central[voxel]]):
            central[voxel] = n
    for n in central.values():
        keep_new[n] = True
    for n, point in enumerate(old):
        if keep_old[n] and point["voxel"] in central:
            rival = central[point["voxel"]]
            keep_new[rival] = _REFRESH * new[rival]["distance"] < point["distance"]
            keep_old[n] = not keep_new[rival]
    return keep_new


@njit(cache=True, nogil=True)
def _joined(a: np.ndarray, keep_a: np.ndarray, b: np.ndarray, keep_b: np.ndarray) -> np.ndarray:
    """NumPy copies records field by field, many times slower."""
    joined, n = np.empty(keep_a.sum() + keep_b.sum(), a.dtype), 0
    for points, keep in ((a, keep_a), (b, keep_b)):
        for i in np.flatnonzero(keep):
            joined[n], n = points[i], n + 1
    return joined
