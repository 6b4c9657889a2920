"""The store's one kind of file: an SQLite database of a blob for each frame, and named parts."""

import sqlite3
import uuid
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from mfgym.atomic import replacing

STORE_VERSION = 1
SUFFIX = ".sqlite"
_APPLICATION = int.from_bytes(b"mfgy", "big")


class Shelf:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def put(self, frames: Iterable[tuple[int, bytes]]) -> None:
        self._database.executemany("INSERT INTO frames VALUES (?, ?)", frames)

    def put_part(self, name: str, data: bytes) -> None:
        self._database.execute("INSERT INTO parts VALUES (?, ?)", (name, data))

    def frames(self, numbers: Iterable[int]) -> list[bytes]:
        return [self._one("SELECT data FROM frames WHERE number = ?", int(n)) for n in numbers]

    def part(self, name: str) -> bytes:
        return self._one("SELECT data FROM parts WHERE name = ?", name)

    def _one(self, query: str, key: int | str) -> bytes:
        if (row := self._database.execute(query, (key,)).fetchone()) is None:
            raise sqlite3.DataError(f"it has no entry {key}")
        return row[0]


@contextmanager
def writing(path: Path) -> Iterator[Shelf]:
    """The file appears whole or not at all, however many processes are writing it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with (
            replacing(path, uuid.uuid4().hex) as partial,
            closing(sqlite3.connect(partial)) as database,
        ):
            database.executescript(
                f"PRAGMA application_id = {_APPLICATION}; PRAGMA user_version = {STORE_VERSION};"
                "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
                "CREATE TABLE frames (number INTEGER PRIMARY KEY, data BLOB NOT NULL);"
                "CREATE TABLE parts (name TEXT PRIMARY KEY, data BLOB NOT NULL);"
            )
            yield Shelf(database)
            database.commit()
    except sqlite3.Error as error:
        raise OSError(f"cannot write {path}: {error}") from error


@contextmanager
def reading(path: Path) -> Iterator[Shelf]:
    """Takes no lock, so network file systems will do. Damage met inside names the file."""
    try:
        uri = f"{path.absolute().as_uri()}?mode=ro&immutable=1"
        with closing(sqlite3.connect(uri, uri=True)) as database:
            query = "SELECT * FROM pragma_application_id, pragma_user_version"
            application, version = database.execute(query).fetchone()
            if application != _APPLICATION:
                raise sqlite3.DataError("it lacks mfgym's mark")
            if version <= STORE_VERSION:
                yield Shelf(database)
                return
    except Exception as error:  # each of the decoders inside has errors of its own
        fix = "if it is damaged, delete it and make it again"
        raise ValueError(f"cannot read {path}: {error}; {fix}") from error
    raise ValueError(f"{path} has format version {version}; upgrade mfgym to read it")
