"""Users' NumPy archives, read without unpickling and within a size limit."""

import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path
from tokenize import TokenError

import numpy as np
from numpy.lib.npyio import NpzFile

UNREADABLE_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, MemoryError)


def check_zip(archive: zipfile.ZipFile, limit: int) -> None:
    if sum(entry.file_size for entry in archive.infolist()) > limit:
        raise ValueError(f"it unpacks to more than {limit // 2**30} GiB")
    if damaged := archive.testzip():  # NumPy alone would believe a damaged shape
        raise ValueError(f"its {damaged} is damaged")


def read_npz(path: Path, names: Collection[str] | None, limit: int) -> dict[str, np.ndarray]:
    """All its arrays, or those of the named ones that it has. A ValueError gives the cause, but
    not the path."""
    try:
        with path.open("rb") as raw, NpzFile(raw, allow_pickle=False) as file:
            assert file.zip is not None
            check_zip(file.zip, limit)
            return {name: np.asarray(file[name]) for name in names or file if name in file}
    except (TokenError, *UNREADABLE_ZIP) as error:
        raise ValueError(str(error)) from error
