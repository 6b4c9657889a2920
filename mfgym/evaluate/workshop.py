"""What the sections share: the model, the metric networks, and threads with a progress bar."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from itertools import batched

from rich.progress import track

from mfgym.data.store import EPISODES, Store
from mfgym.dream.core import Dream
from mfgym.evaluate.clips import Source, find_clips, held_out_clips, read_npz_clip
from mfgym.evaluate.config import EvaluateConfig
from mfgym.evaluate.i3d import I3D
from mfgym.evaluate.judge import Judge
from mfgym.model.device import pick_device
from mfgym.model.files import shared_model
from mfgym.threads import side_by_side

_BATCH = 4  # episodes that one job dreams together


class Workshop:
    def __init__(self, config: EvaluateConfig) -> None:
        self.config, self.sizes, self.device = config, config.sizes, pick_device(config.device)
        self.dream = Dream(shared_model(config.model, self.device))
        self.size = self.dream.config.height, self.dream.config.width
        self.i3d = None if config.i3d is None else I3D(config.i3d, self.device)
        self._clips: dict[int, list[Source]] = {}

    @cached_property
    def judge(self) -> Judge:
        return Judge(self.device)

    def own_clips(self, frames: int) -> list[Source]:
        """The user's clips, cut to `frames`; none without `--data`."""
        folder, wanted = (
            self.config.data,
            self.sizes.seeds if self.config.quick else self.config.seeds,
        )
        if folder is None or frames in self._clips:
            return self._clips.get(frames, [])
        if (folder / EPISODES).is_dir():
            self._clips[frames] = held_out_clips(Store(folder), wanted, frames, self.size)
        else:
            reading = partial(
                read_npz_clip, frames=frames, size=self.size, estimate=self.dream.estimate
            )
            self._clips[frames] = [partial(reading, p) for p in find_clips(folder, wanted, frames)]
        return self._clips[frames]


def each[T, R](title: str, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`work` on every item, side by side and in order."""
    items = list(items)
    with side_by_side() as pool:
        return list(track(pool.map(work, items), title, len(items), transient=True))


def in_batches[T, R](title: str, work: Callable[[list[T]], list[R]], items: Iterable[T]) -> list[R]:
    """As `each`, for work that takes a few items at once."""
    items = list(items)
    size = min(_BATCH, max(len(items) // 2, 1))
    batches = map(list, batched(items, size, strict=False))
    return [result for results in each(title, work, batches) for result in results]
