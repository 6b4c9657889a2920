"""`import --dry-run`: the disk and time that a folder would take, from a trial of a few frames."""

import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from rich.filesize import decimal

from mfgym.data import video
from mfgym.data.config import ImportConfig
from mfgym.data.depth import add_depth
from mfgym.data.importing import import_one
from mfgym.data.recording import find_recordings
from mfgym.data.store import EPISODES, Store
from mfgym.geometry.controls import TICKS_A_SECOND
from mfgym.model.device import pick_device
from mfgym.threads import side_by_side

_TRIED, _IMPORTED, _WITH_DEPTH = 3, 1000, 64  # recordings, and the frames of each for each stage


def forecast(config: ImportConfig) -> None:
    recordings, complaints = find_recordings(config.recordings)
    frames = 0
    for recording in recordings:
        try:
            frames += video.measure(recording.video)[0]
        except (ValueError, OSError) as error:
            complaints.append(str(error))
    for complaint in complaints:
        print(f"skipped: {complaint}")
    tried = recordings[:: max(len(recordings) // _TRIED, 1)][:_TRIED]

    def trial(out: Path, most: int) -> Store:
        for recording in tried:
            with suppress(ValueError):
                import_one(replace(config, out=out), recording, most)
        if not any(out.glob(f"{EPISODES}/*")):
            raise ValueError(f"found no readable recording to try in {config.recordings}")
        return Store(out)

    def tell(stage: str, store: Store, seconds: float) -> None:
        times = frames / sum(episode.about.frames for episode in store.episodes)
        size = sum(episode.stage(stage).stat().st_size for episode in store.episodes)
        took = timedelta(seconds=round(seconds * times))
        print(f"{stage:9} about {decimal(round(size * times))}, and {took} of one core")

    hours = frames / TICKS_A_SECOND / 3600
    print(f"{len(recordings)} recordings, {frames:,} frames, {hours:.2f} hours")
    with tempfile.TemporaryDirectory() as folder, side_by_side() as pool:
        began = time.process_time()
        tell(EPISODES, trial(Path(folder, "long"), _IMPORTED), time.process_time() - began)
        for name in ("warm-up", "short"):
            store, began = trial(Path(folder, name), _WITH_DEPTH), time.process_time()
            add_depth(store, "model", pick_device("cpu"), (0, 1), pool)
        tell("depth", store, time.process_time() - began)
