"""Turning a folder of recordings into episodes."""

import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from itertools import islice
from multiprocessing import parent_process
from pathlib import Path
from threading import Thread

from rich.progress import track

from mfgym.data import shelf, video
from mfgym.data.config import ImportConfig
from mfgym.data.episode import SIZES, About, Episode, finish_episode, pack_picture
from mfgym.data.log import MAX_FRAMES
from mfgym.data.recording import Recording, find_recordings, format_of, read_log
from mfgym.data.store import episode_path

_SAMPLED_BYTES = 2**20  # of each file; with its size, they tell it from any other
_SPLITS = {"training": False, "validation": True, "test": True}


def import_recordings(config: ImportConfig) -> None:
    """A recording that cannot be read is named and skipped. It is an error only if none can be."""
    recordings, complaints = find_recordings(config.recordings)
    for complaint in complaints:
        print(f"skipped: {complaint}")
    workers = min(config.workers or os.cpu_count() or 1, len(recordings))
    added = kept = frames = 0
    processes = partial(ProcessPoolExecutor, initializer=_end_with_parent)
    with (processes if workers > 1 else ThreadPoolExecutor)(max(workers, 1)) as pool:
        results = pool.map(partial(_attempt, config), recordings)
        shown = track(results, "importing", len(recordings), transient=True)
        for recording, result in zip(recordings, shown, strict=True):
            match result:
                case About():
                    added, frames = added + 1, frames + result.frames
                    for note in result.notes:
                        print(f"note: {recording.log}: {note}")
                case str():
                    print(f"skipped: {result}")
                case None:
                    kept += 1
    if not added + kept:
        raise ValueError(f"{config.recordings} holds no {'readable ' * bool(recordings)}recording")
    skipped = len(complaints) + len(recordings) - added - kept
    print(f"{added} added ({frames:,} frames), {kept} already there, {skipped} skipped")


def import_one(config: ImportConfig, recording: Recording, most: int = MAX_FRAMES) -> About | None:
    """Its first `most` frames; None if the store has it. A ValueError means that it is damaged."""
    try:
        path = episode_path(config.out, recording.video.stem, b"".join(map(_sample, recording)))
        if path.exists():
            if Episode.open(path).about.hud != config.hud:
                flag = "--no-hud" if config.hud else "--hud"
                raise ValueError(f"{recording.video} is stored with {flag}; choose another --out")
            return None
        log, (claimed, height) = read_log(recording.log), video.measure(recording.video)
    except OSError as error:  # as against one from writing, which must stop the import
        raise ValueError(f"cannot read {error.filename}: {error.strerror}") from error
    size = next((size for size in SIZES if size[0] <= height), SIZES[-1])
    rows, notes, count = len(log.actions), list(log.notes), 0

    def pictures() -> Iterator[tuple[int, bytes]]:
        nonlocal count
        try:
            for rgb in islice(video.read_frames(recording.video, *size), min(rows, most)):
                yield count, pack_picture(rgb)
                count += 1
        except ValueError as error:
            if not count:
                raise
            notes.append(f"{error}, so it ends at frame {count}")

    kind, source = format_of(recording.log), recording.video.relative_to(config.recordings)
    # MineDojo's names repeat from folder to folder; Oasis cuts one recording into chunks.
    group = path.stem if kind == "minedojo" else source.stem.partition(".chunk_")[0]
    held_out = next((_SPLITS[part] for part in source.parts if part in _SPLITS), None)
    about = About(source.as_posix(), kind, group, held_out, kind == "minedojo", config.hud, size)
    with shelf.writing(path) as file:
        file.put(pictures())
        if abs(max(claimed, count) - rows) > 1:
            notes.append(f"{rows} rows for {max(claimed, count)} frames; both start together")
        return finish_episode(file, about, log._replace(notes=tuple(notes)).first(count))


def _end_with_parent() -> None:
    """A pool's workers would otherwise wait for ever once it is killed."""

    def watch() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    Thread(target=watch, daemon=True).start()


def _attempt(config: ImportConfig, recording: Recording) -> About | str | None:
    try:
        return import_one(config, recording)
    except ValueError as error:
        return str(error)


def _sample(path: Path) -> bytes:
    with path.open("rb") as file:
        return f"{path.stat().st_size} ".encode() + file.read(_SAMPLED_BYTES)
