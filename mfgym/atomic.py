"""Writing a file so that a kill or a full disk leaves the old one whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path, draft: str | None = None) -> Iterator[Path]:
    """Gives a file to write, which then takes the place of `path`. Processes that may write the
    same `path` at once each need a `draft` name of their own."""
    partial = path.with_name(f"{draft or path.name}.partial")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def replace_file(path: Path, data: bytes) -> None:
    try:
        with replacing(path) as partial:
            partial.write_bytes(data)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
