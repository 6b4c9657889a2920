"""A moment of an episode, and its file: a NumPy archive, which holds no pickle."""

import io
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from mfgym.atomic import replace_file
from mfgym.data.arrays import read_npz
from mfgym.dream.episode import Episode
from mfgym.env.packing import Packer, migrated, unpack
from mfgym.geometry.body import Body
from mfgym.geometry.view import View

FORMAT_VERSION = 2
MAX_BYTES = 4 * 2**30
"""Of a file's arrays, unpacked."""
_HEADER = "mfgym-snapshot"


@dataclass(frozen=True, eq=False)
class Snapshot:
    """From `env.unwrapped.snapshot()`. It never changes, so it can be restored again and again."""

    made_for: dict[str, Any]
    """What an env must have in common with the one that made it."""
    _tree: Any = field(repr=False)
    _arrays: list[np.ndarray] = field(repr=False)

    @classmethod
    def of(cls, made_for: dict[str, Any], state: dict[str, Any]) -> Self:
        packer = Packer()
        return cls(made_for, packer.pack(state), packer.arrays)

    @property
    def nbytes(self) -> int:
        """Of its arrays, most of which it shares with the episode."""
        return sum(array.nbytes for array in self._arrays)

    def state(self, device: torch.device) -> dict[str, Any]:
        """A new copy of what it was made `of`."""
        return unpack(self._tree, self._arrays, device)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it to `path`. An old file there stays whole until the new one is."""
        header = {"version": FORMAT_VERSION, "made_for": self.made_for, "state": self._tree}
        named: dict[str, Any] = {str(row): array for row, array in enumerate(self._arrays)}
        named[_HEADER] = np.frombuffer(json.dumps(header).encode(), np.uint8)
        np.savez_compressed(file := io.BytesIO(), allow_pickle=False, **named)
        replace_file(Path(path).expanduser(), file.getvalue())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        path = Path(path).expanduser()
        if not path.is_file():
            raise FileNotFoundError(f"there is no snapshot at {path}")
        try:
            named = read_npz(path, None, MAX_BYTES)
            if _HEADER not in named:
                raise ValueError("it lacks our header")
            header = json.loads(named.pop(_HEADER).tobytes())
            if (version := header["version"]) not in range(1, FORMAT_VERSION + 1):
                raise ValueError(f"it has format version {version}; upgrade mfgym")
            arrays = [named[str(row)] for row in range(len(named))]
            tree = migrated(header["state"]) if version < FORMAT_VERSION else header["state"]
            snapshot = cls(dict(header["made_for"]), tree, arrays)
            _check_parts(snapshot.state(torch.device("cpu")))
        except (ValueError, LookupError, TypeError, RuntimeError) as error:
            raise ValueError(f"cannot read {path} as a snapshot: {error}") from error
        return snapshot


def _check_parts(state: object) -> None:
    """The parts that `restore` and each env's `_restore_world` take, though not their insides."""
    match state:
        case {
            "view": View(), "steps": int(), "ended": _, "task": _, "random": np.random.Generator(),
            "world": {"episode": Episode(), "weights": _} | {"seed": _, "biome": _, "body": Body()},
        }:  # fmt: skip
            return
    raise ValueError("it does not hold a whole episode")
