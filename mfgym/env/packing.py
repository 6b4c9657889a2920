"""An episode's state as JSON and arrays, and back. Unpacking builds the listed classes alone.

Their field names are part of the snapshot format: changing them needs a step in `migrated`.
"""

from collections import Counter, deque
from dataclasses import is_dataclass
from typing import Any

import numpy as np
import torch

from mfgym.dream.episode import Episode
from mfgym.geometry.body import Body, Momentum
from mfgym.geometry.view import View
from mfgym.land.invent import Draft
from mfgym.land.land import Land
from mfgym.land.survey import Survey
from mfgym.memory.cloud import POINT, PointCloud, Projection
from mfgym.memory.ground import Ground
from mfgym.memory.guide import Guide
from mfgym.memory.sky import Sky
from mfgym.memory.spatial import Memory, Recall
from mfgym.model.cache import CACHES

_RECORDS = (Body, Momentum, View, Survey, Draft, Projection, Guide, Recall)
_OBJECTS = (Episode, Memory, PointCloud, Ground, Land, Sky, *CACHES.values())
_CLASSES: dict[str, Any] = {kind.__name__: kind for kind in (*_RECORDS, *_OBJECTS)}
_SEQUENCES = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
_MAPPINGS = {"dict": dict, "Counter": Counter}
_DTYPES = {str(dtype): dtype for dtype in (torch.float32, torch.bfloat16)}


class Packer:
    """Each node is a JSON value, or a list of its kind and contents. Nothing edits a view or a
    tensor, so those are shared and not copied, which keeps snapshots of long episodes cheap."""

    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []
        self._rows: dict[int, int] = {}

    def pack(self, value: Any, shared: bool = False) -> Any:
        kind, name = type(value), type(value).__name__
        if value is None or kind in (bool, int, float, str):
            return value
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            if isinstance(value, np.generic):
                return ["scalar", self._row(np.array(value))]
            return ["shared", self._row(value)] if shared else ["array", self._row(value.copy())]
        if kind is torch.Tensor and str(value.dtype) in _DTYPES:
            return ["tensor", self._row(value.detach().cpu().float().numpy()), str(value.dtype)]
        if kind is torch.Generator:
            return ["torch random", self._row(value.get_state().numpy())]
        if kind is np.random.Generator and type(value.bit_generator) is np.random.PCG64:
            return ["numpy random", value.bit_generator.state]
        if kind is deque:
            return [name, [self.pack(item) for item in value], value.maxlen]
        if kind in _SEQUENCES.values():
            return [name, [self.pack(item) for item in value]]
        if kind in _MAPPINGS.values():
            return [name, [[self.pack(key), self.pack(item)] for key, item in value.items()]]
        if kind in _CLASSES.values():
            fields = value._asdict() if kind in _RECORDS else vars(value)
            return [name, {key: self.pack(item, kind is View) for key, item in fields.items()}]
        raise ValueError(
            f"a snapshot cannot hold a {name}; a task's state may have numbers, strings, arrays, "
            "and lists, tuples, sets and dicts of those"
        )

    def _row(self, array: np.ndarray) -> int:
        if self._rows.setdefault(id(array), len(self.arrays)) == len(self.arrays):
            self.arrays.append(array)
        return self._rows[id(array)]


def migrated(node: Any) -> Any:
    """What format version 1 packed, as this one would have."""
    match node:
        case ["Land", dict(fields)]:
            # It drew less far ahead. With no centre, it draws the rest at the next step.
            return ["Land", fields | {"_draft": None, "_centre": ["list", [np.inf, np.inf]]}]
        case list():
            return [migrated(child) for child in node]
        case dict():
            return {key: migrated(child) for key, child in node.items()}
    return node


def unpack(node: Any, arrays: list[np.ndarray], device: torch.device) -> Any:
    def part(child: Any) -> Any:
        return unpack(child, arrays, device)

    match node:
        case None | int() | float() | str():
            return node
        case ["shared", row]:
            return arrays[row]
        case ["array", row]:  # a file forgets that points are aligned, which numba minds
            return arrays[row].astype(POINT if arrays[row].dtype == POINT else arrays[row].dtype)
        case ["scalar", row]:
            return arrays[row][()]
        case ["tensor", row, dtype]:
            return torch.from_numpy(arrays[row]).to(device, _DTYPES[dtype])
        case ["torch random", row]:
            return torch.Generator().set_state(torch.from_numpy(arrays[row]))
        case ["numpy random", state]:
            rng = np.random.default_rng(0)
            rng.bit_generator.state = state
            return rng
        case ["deque", items, longest]:
            return deque(map(part, items), longest)
        case [name, items] if name in _SEQUENCES:
            return _SEQUENCES[name](map(part, items))
        case [name, pairs] if name in _MAPPINGS:
            return _MAPPINGS[name]({part(key): part(item) for key, item in pairs})
        case [name, dict(fields)] if name in _CLASSES:
            return _built(_CLASSES[name], {key: part(item) for key, item in fields.items()})
    raise ValueError(f"it holds an unknown kind of value: {str(node)[:40]}")


def _built(kind: Any, fields: dict[str, Any]) -> Any:
    if kind in _RECORDS or is_dataclass(kind):
        return kind(**fields)
    wanted = {name for base in kind.__mro__[:-1] for name in base.__static_attributes__}
    if fields.keys() != wanted:
        raise ValueError(f"its {kind.__name__} differs in {sorted(fields.keys() ^ wanted)}")
    built = object.__new__(kind)
    vars(built).update(fields)
    return built
