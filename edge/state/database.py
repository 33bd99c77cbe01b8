"""The state folder's SQLite file, shared by the daemon's threads and by commands."""

import sqlite3
import threading
import uuid
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from edge.errors import EdgeError, InputError

FORMAT_VERSION = 1
FILE_NAME = "state.sqlite3"
SCHEMA = Path(__file__).with_name("schema.sql")
MOST_UNSAVED = 10_000
Statement = tuple[str, tuple[Any, ...]]


class Damaged(EdgeError):
    """The file is not a whole database."""


class Database:
    """It uses a rollback journal, not WAL, so that it can be read on a full disk."""

    def __init__(self, folder: Path) -> None:
        self.path, self._lock = folder / FILE_NAME, threading.RLock()
        self._unsaved: deque[Statement] = deque(maxlen=MOST_UNSAVED)
        with self._using():
            self._connection = sqlite3.connect(self.path, check_same_thread=False)
            self._connection.row_factory = sqlite3.Row
            # FULL syncs the journal's truncation, which is the commit.
            self._connection.executescript(
                "PRAGMA journal_mode=TRUNCATE; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON"
            )
            (self._version,) = self._connection.execute("PRAGMA user_version").fetchone()
        if self._version > FORMAT_VERSION:
            raise InputError(
                f"{self.path} is in state format {self._version}; upgrade bearing-edge"
            )

    @classmethod
    def existing(cls, folder: Path) -> "Database":
        if not (folder / FILE_NAME).exists():
            raise InputError(
                f"{folder} holds no {FILE_NAME}; give the `state` folder of the config"
            )
        return cls(folder)

    def read(self, query: str, *values: Any) -> list[sqlite3.Row]:
        with self._using():
            return self._connection.execute(query, values).fetchall() if self._version else []

    def write(self, statements: Iterable[Statement]) -> None:
        """All of them or none, after any that are unsaved. They are on the disk on return."""
        with self._using(), self._connection as connection:
            if not self._version:
                connection.executescript(
                    f"BEGIN; {SCHEMA.read_text()} PRAGMA user_version = {FORMAT_VERSION}; COMMIT"
                )
                self._version = FORMAT_VERSION
            for statement in (*self._unsaved, *statements):
                connection.execute(*statement)
            connection.commit()
            self._unsaved.clear()

    def keep(self, statements: list[Statement]) -> None:
        """As `write`, but if that fails they wait in memory for the next one."""
        with self._lock:
            self._unsaved += statements
            if self._unsaved:
                self.write([])

    def unsaved(self, sql: str) -> list[tuple[Any, ...]]:
        with self._lock:
            return [values for each, values in self._unsaved if each == sql]

    def used_bytes(self) -> int:
        """Freed pages are used again before the file grows."""
        rows = self.read(
            "SELECT (page_count - freelist_count) * page_size "
            "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        )
        return int(rows[0][0]) if rows else 0

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.OperationalError as error:
            raise EdgeError(f"{self.path} cannot be used: {error}; check the disk") from error
        except sqlite3.DatabaseError as error:
            raise Damaged(
                f"{self.path} is damaged ({error}); the daemon sets it aside when it next starts"
            ) from error


def open_or_set_aside(folder: Path) -> tuple[Database, Path | None]:
    """A damaged file must not keep the monitor down. Also returns where that has been put."""
    with suppress(Damaged):
        database = Database(folder)
        if all(finding == "ok" for (finding,) in database.read("PRAGMA quick_check(1)")):
            return database, None
        database.close()
    aside = (folder / FILE_NAME).rename(folder / f"damaged-{uuid.uuid4().hex[:8]}.sqlite3")
    return Database(folder), aside
