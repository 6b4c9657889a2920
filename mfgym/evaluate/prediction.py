"""Memory Forcing's Table 1: given a true history, dream on, and compare with what followed."""

import copy
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from torch import Tensor

from mfgym.dream.core import Dream
from mfgym.evaluate import controls, i3d, metrics
from mfgym.evaluate.clips import Source, TrueClip, film_clip
from mfgym.evaluate.judge import FEATURE_DISTANCE, LEAST_FRAMES
from mfgym.evaluate.pictures import contact_sheet, plots, spaced
from mfgym.evaluate.results import Picture, Row, Section, Table, mean_of
from mfgym.evaluate.workshop import Workshop, in_batches
from mfgym.memory.spatial import MEMORY_MODES, MemoryMode
from mfgym.psnr import frame_psnr
from mfgym.voxel.biomes import HELD_OUT, TRAINING, Biome
from mfgym.voxel.walkers import Style

LONG_TERM, UNSEEN, NEW_SCENES = "Long-term memory", "Unseen biomes", "New scenes"
_PROTOCOLS: dict[str, tuple[dict[str, Biome], Style]] = {
    LONG_TERM: (TRAINING, "confined"),
    UNSEEN: (HELD_OUT, "onward"),
    NEW_SCENES: (TRAINING, "onward"),
}
_JUDGED, _SHOWN = 16, 6  # frames of a clip for the slower metrics, and for the contact sheet


class Subject(NamedTuple):
    name: str
    dream: Dream
    memory: MemoryMode
    own_poses: bool = False  # whether to add a row that moves by the dream's own physics
    estimate_depth: bool = False  # whether to ignore the history's true depth


class Label(NamedTuple):
    name: str
    poses: str = ""
    depth: str = ""

    def __str__(self) -> str:
        parts = (
            self.name,
            self.poses and f"{self.poses} poses",
            self.depth and f"{self.depth} depth",
        )
        return ", ".join(filter(None, parts))


class _Score(NamedTuple):
    """Of one video."""

    psnr: np.ndarray  # by frame
    ssim: float
    lpips: float
    features: Tensor
    video_features: Tensor | None
    shown: np.ndarray


_TRUTH = Label("truth")


def section(shop: Workshop) -> Section:
    subjects = [Subject(mode, shop.dream, mode, own_poses=True) for mode in MEMORY_MODES]
    subjects.insert(1, Subject("geometry", shop.dream, "geometry", estimate_depth=True))
    if own := shop.own_clips(shop.sizes.history + shop.sizes.horizon):
        datasets = {f"Clips in {shop.config.data}": own}
    else:
        datasets = {title: voxel_clips(shop, title) for title in _PROTOCOLS}
    found = [compare(shop, title, clips, subjects) for title, clips in datasets.items()]
    pictures = [picture for _, drawn in found for picture in drawn]
    return Section("Prediction (Memory Forcing, Table 1)", [table for table, _ in found], pictures)


def voxel_clips(shop: Workshop, protocol: str) -> list[Source]:
    lengths = shop.sizes.history, shop.sizes.history + shop.sizes.horizon
    return [
        partial(film_clip, seed, *_PROTOCOLS[protocol], *lengths, shop.size)
        for seed in shop.config.seed_range
    ]


def compare(
    shop: Workshop, title: str, clips: list[Source], subjects: list[Subject]
) -> tuple[Table, list[Picture]]:
    """The subjects and the controls on one dataset."""
    history, horizon = shop.sizes.history, shop.sizes.horizon
    by_clip = in_batches(title, partial(_score_batch, shop, subjects), clips)
    scores = {label: [clip[label] for clip in by_clip] for label in by_clip[0]}
    sheet = {str(label): found[0].shown for label, found in scores.items()}
    truth = scores.pop(_TRUTH)
    note = (
        f"{len(clips)} clips: {history} true frames with their poses, then {horizon} dreamed. "
        "Poses: whether the dreamed frames were given the recorded ones. Depth: where the "
        f"history's came from. SSIM and {FEATURE_DISTANCE} take {_JUDGED} evenly spaced frames "
        f"of each clip, and LPIPS every other one of those. {controls.NOTE}"
    )
    table = Table(title, note, [_row(label, found, truth) for label, found in scores.items()])
    steps = np.arange(1, horizon + 1)
    curves = {str(k): (steps, np.mean([s.psnr for s in found], 0)) for k, found in scores.items()}
    columns = [f"step {step}" for step in steps[spaced(horizon, _SHOWN)]]
    return table, [
        plots(f"{title}: mean over the clips.", "dreamed step", {"PSNR, dB": curves}),
        contact_sheet(f"{title}: the first clip.", columns, sheet),
    ]


def _row(label: Label, scores: list[_Score], truth: list[_Score]) -> Row:
    row: Row = {"Video": label.name, "Poses": label.poses, "Depth": label.depth}
    row["PSNR ↑"] = mean_of(score.psnr.mean() for score in scores)
    row["SSIM ↑"] = mean_of(score.ssim for score in scores)
    row["LPIPS ↓"] = mean_of(score.lpips for score in scores)
    drawn, true = ([score.features for score in side] for side in (scores, truth))
    row[f"{FEATURE_DISTANCE} ↓"] = metrics.frechet(drawn, true, LEAST_FRAMES)
    drawn, true = (
        [score.video_features for score in side if score.video_features is not None]
        for side in (scores, truth)
    )
    if drawn:
        row["FVD ↓"] = metrics.frechet(drawn, true, i3d.LEAST_CLIPS)
    return row


def _score_batch(
    shop: Workshop, subjects: list[Subject], sources: list[Source]
) -> list[dict[Label, _Score]]:
    history, clips = shop.sizes.history, [source() for source in sources]
    truths = [clip.rgb[history:] for clip in clips]
    scores = [{_TRUTH: _score(shop, truth, truth)} for truth in truths]
    true_depth = all(clip.true_depth for clip in clips)
    for subject in subjects:
        if subject.estimate_depth and not true_depth:
            continue  # the other rows have estimated depth already
        depth = "true" if true_depth and not subject.estimate_depth else "estimated"
        for poses, videos in _dream_on(shop, subject, clips):
            for found, video, truth in zip(scores, videos, truths, strict=True):
                found[Label(subject.name, poses, depth)] = _score(shop, video, truth)
    for found, clip, truth in zip(scores, clips, truths, strict=True):
        for name, video in controls.control_videos(clip, history, shop.dream.config.window).items():
            given = ("recorded", "true" if true_depth else "estimated") * (name == "guide alone")
            found[Label(name, *given)] = _score(shop, video, truth)
    return scores


def _dream_on(
    shop: Workshop, subject: Subject, clips: list[TrueClip]
) -> Iterator[tuple[str, np.ndarray]]:
    """For each source of poses, the videos (clips, horizon, ...) that follow the history."""
    dream, history = subject.dream, shop.sizes.history
    if subject.estimate_depth:
        clips = [clip.estimated(dream.estimate, history) for clip in clips]
    actions, poses = np.stack([c.actions for c in clips]), np.stack([c.poses for c in clips])
    seed, cache = shop.config.first_seed, shop.config.cache
    begun = [dream.start(c.views[0], seed, subject.memory, cache, c.true_depth) for c in clips]
    dream.observe(begun, actions[:, 1:history], [clip.views[1:history] for clip in clips])
    for source in ("recorded", "own")[: 1 + subject.own_poses]:
        episodes, frames = copy.deepcopy(begun), []
        for t in range(history, actions.shape[1]):
            dream.step(episodes, actions[:, t], poses[:, t] if source == "recorded" else None)
            frames.append([episode.view.rgb for episode in episodes])
        yield source, np.stack(frames, 1)


def _score(shop: Workshop, video: np.ndarray, truth: np.ndarray) -> _Score:
    judged = spaced(len(video), _JUDGED)
    return _Score(
        frame_psnr(video, truth),
        metrics.ssim(video[judged], truth[judged]),
        shop.judge.lpips(video[judged[1::2]], truth[judged[1::2]]),
        shop.judge.features(video[judged]),
        shop.i3d.features(video) if shop.i3d else None,
        video[spaced(len(video), _SHOWN)],
    )
