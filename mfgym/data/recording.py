"""A video and the log beside it."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from mfgym.data.log import Log
from mfgym.data.oasis import read_oasis
from mfgym.data.vpt import read_vpt
from mfgym.data.worldmem import read_worldmem

VIDEO = ".mp4"
_FORMATS: dict[str, tuple[str, Callable[[Path], Log]]] = {
    ".jsonl": ("vpt", read_vpt),
    ".npz": ("minedojo", read_worldmem),
    ".one_hot_actions.pt": ("oasis", read_oasis),
}


class Recording(NamedTuple):
    video: Path
    log: Path


def format_of(log: Path) -> str:
    return _format(log)[0]


def read_log(path: Path) -> Log:
    return _format(path)[1](path)


def log_beside(video: Path) -> Path | None:
    paths = (video.with_name(video.stem + suffix) for suffix in _FORMATS)
    return next((path for path in paths if path.exists()), None)


def find_recordings(folder: Path) -> tuple[list[Recording], list[str]]:
    """The pairs anywhere below `folder`, and a complaint for each video or log with no partner."""
    if not folder.is_dir():
        raise FileNotFoundError(f"there is no folder of recordings at {folder}")
    found: dict[Path, dict[str, Path]] = {}
    recordings, seen, errors = [], set(), list[OSError]()
    for parent, folders, names in folder.walk(on_error=errors.append, follow_symlinks=True):
        if parent.resolve() in seen:
            folders.clear()
            continue
        seen.add(parent.resolve())
        for name in names:
            for suffix in (VIDEO, *_FORMATS):
                if name.lower().endswith(suffix) and not name.startswith("."):
                    found.setdefault(parent / name[: -len(suffix)], {})[suffix] = parent / name
    complaints = [f"cannot read {error.filename}: {error.strerror}" for error in errors]
    for _, files in sorted(found.items()):
        logs = [files[suffix] for suffix in _FORMATS if suffix in files]
        if VIDEO not in files:
            complaints.append(f"{logs[0]} has no {VIDEO} beside it")
        elif not logs:
            complaints.append(f"{files[VIDEO]} has no log beside it ({', '.join(_FORMATS)})")
        else:
            recordings.append(Recording(files[VIDEO], logs[0]))
    return recordings, complaints


def _format(log: Path) -> tuple[str, Callable[[Path], Log]]:
    for suffix, entry in _FORMATS.items():
        if log.name.lower().endswith(suffix):
            return entry
    raise ValueError(f"{log} is not a log that mfgym reads; those end in {', '.join(_FORMATS)}")
