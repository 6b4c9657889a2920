"""One episode's memory: what to keep (equation 6) and what to bring back (equation 5)."""

from itertools import cycle, islice
from typing import Literal, NamedTuple, get_args

import numpy as np

from mfgym.geometry.camera import same_camera
from mfgym.geometry.view import View
from mfgym.memory.cloud import POINT, PointCloud, Projection
from mfgym.memory.guide import Guide, draw_guide, draw_unstretched
from mfgym.memory.overlap import by_overlap

MemoryMode = Literal["geometry", "pose", "temporal"]
MEMORY_MODES: tuple[MemoryMode, ...] = get_args(MemoryMode)

CAPACITY = 1200
"""Keyframes and points may take as many bytes as this many frames: 58 MB at 96 x 56."""
# The share of a frame that must be new to keep it: less while few sources are visible.
_NOVEL, _NOVEL_WITH_FEW_SOURCES = 0.10, 0.05
# With half as many sources again as can be retrieved, one more that is only sharper is worth less.
_CLOSER_IN_A_CROWD = 0.25
# With this many keyframes taken within this many blocks, only new ground is worth another.
_ENOUGH_NEARBY, _NEARBY = 48, 10.0


class Recall(NamedTuple):
    """What the memory has for one camera."""

    retrieved: dict[int, View]  # by step, most relevant first
    guide: Guide
    revisiting: bool  # whether most of what is visible was stored before the context window
    projection: Projection

    def slots(self, count: int) -> list[int]:
        """The retrieved steps, repeated to fill `count` slots so that shapes stay fixed."""
        return list(islice(cycle(self.retrieved), count))


class Memory:
    """Keyframes and their points.

    `geometry` retrieves the keyframes that own the most visible points. `pose` keeps every frame
    and retrieves by field-of-view overlap. `temporal` retrieves nothing and guides from the
    previous frame. All three keep points, which physics needs.

    With `hud`, the pixels where `first` has no depth belong to the screen in every frame. In a
    `changing` world the latest frame overrules keyframes that differ from it. Unless `guided`, its
    guides are one empty pixel.
    """

    def __init__(
        self,
        first: View,
        mode: MemoryMode,
        window: int,
        hud: bool = False,
        changing: bool = False,
        guided: bool = True,
    ) -> None:
        self.mode, self.window, self._changing, self._guided = mode, window, changing, guided
        self._screen = first.depth == 0 if hud else None
        self.steps = 0
        self.cloud = PointCloud()
        self.cloud.add(first, 0)
        self.keyframes = {0: first}
        self.latest = first
        self._anchor = first

    @property
    def anchor(self) -> View:
        """The first frame from the present camera. Guiding from it stops drift while still."""
        return self._anchor

    def recall(self, pose: np.ndarray, given: int | None = None) -> Recall:
        """Frames after step `given` were painted over a sketch. They guide their own camera
        alone: painting their land again is sharper than copying it."""
        projection = self.cloud.project(pose, *self.latest.depth.shape)
        if self.mode == "temporal":
            return Recall({}, self._guide(pose, [], self.latest), False, projection)
        visible = projection.source[projection.source >= 0]
        if self.mode == "geometry":
            owners, counts = np.unique(visible, return_counts=True)
            chosen = owners[np.argsort(-counts, kind="stable")[: self.window // 2]].tolist()
        else:
            steps, poses = list(self.keyframes), np.stack([v.pose for v in self.keyframes.values()])
            chosen = [steps[i] for i in by_overlap(poses, pose, self.window // 2)]
        retrieved = {step: self.keyframes[step] for step in chosen}
        sources = [retrieved[step] for step in sorted(chosen)]
        if (
            given is None
            or same_camera(np.stack([v.pose for v in (*sources, self._anchor)]), pose).any()
        ):
            guide = self._guide(pose, sources, self._anchor)
        else:
            sources = [retrieved[step] for step in sorted(chosen) if step <= given]
            guide = draw_unstretched(pose, sources, self.latest.depth.shape)
        old = np.count_nonzero(visible <= self.steps + 1 - self.window)
        return Recall(retrieved, guide, bool(2 * old > len(visible)), projection)

    def remember(self, view: View, projection: Projection | None = None) -> bool:
        """Take in the next frame, and say whether its points were added.

        Passing the `projection` that `recall` made for its camera saves making it again.
        """
        projection = projection or self.cloud.project(view.pose, *view.depth.shape)
        if self._screen is not None:
            view = view._replace(depth=view.depth * ~self._screen)
        self.steps += 1
        self.latest = view
        moved = not same_camera(view.pose, self._anchor.pose)
        if moved:
            self._anchor = view
        novel = moved and self._is_novel(view, projection)
        if novel or self.mode == "pose":
            self.keyframes[self.steps] = view
        if novel:
            had_points = set(self.cloud.counts) | {self.steps}
            self.cloud.add(view, self.steps)
            if self.mode != "pose":
                while self._is_full(view) and self.cloud.forget_farthest():
                    pass
                for step in had_points - self.cloud.counts.keys():
                    del self.keyframes[step]
        return novel

    def _is_full(self, view: View) -> bool:
        counts, frame = self.cloud.counts, sum(array.nbytes for array in view)
        return len(counts) + counts.total() * POINT.itemsize / frame > CAPACITY

    def _guide(self, pose: np.ndarray, keyframes: list[View], latest: View) -> Guide:
        if not self._guided:
            return Guide.empty(1, 1)
        guide = draw_guide(pose, keyframes, latest)
        if self._changing and (keyframes or latest is not self.latest):
            guide.bring_up_to_date(draw_guide(pose, [], self.latest))
        return guide

    def _is_novel(self, view: View, projection: Projection) -> bool:
        sources = np.unique(projection.source[projection.source >= 0]).tolist()
        needed = _NOVEL_WITH_FEW_SOURCES if len(sources) < self.window // 2 else _NOVEL
        new, closer = projection.novelty(view)
        if len(sources) > 3 * self.window // 4:
            closer *= _CLOSER_IN_A_CROWD
        if new + closer <= needed or (new <= needed and self._well_covered(view.pose)):
            return False
        return not any(same_camera(self.keyframes[step].pose, view.pose) for step in sources)

    def _well_covered(self, pose: np.ndarray) -> bool:
        steps = np.unique(self.cloud.near["source"]).tolist()
        places = np.array([self.keyframes[step].pose[:3] for step in steps])
        return bool(np.sum(np.linalg.norm(places - pose[:3], axis=1) < _NEARBY) >= _ENOUGH_NEARBY)
