"""Each channel's baseline, wear and alarms, in SQLite, so that they survive a restart."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from edge.errors import EdgeError, InputError
from edge.monitor.history import History

FORMAT_VERSION = 1
FILE_NAME = "state.sqlite3"
SCHEMA = f"""
BEGIN;
CREATE TABLE IF NOT EXISTS histories (
    machine TEXT, channel INTEGER, resets INTEGER NOT NULL DEFAULT 0, history TEXT,
    PRIMARY KEY (machine, channel)
);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class StateStore:
    """A count of resets guards each row, so that a running daemon cannot undo a reset."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._path = folder / FILE_NAME
        with self._naming_the_file():
            self._database = sqlite3.connect(self._path)
            (version,) = self._database.execute("PRAGMA user_version").fetchone()
            if version == 0:
                self._database.executescript(SCHEMA)
            elif version != FORMAT_VERSION:
                raise InputError(f"{self._path} is in state format {version}; upgrade bearing-edge")

    def load(self, machine: str, channel: int) -> tuple[History, int]:
        """The history, and how often it has been reset."""
        with self._naming_the_file(), self._database as database:
            database.execute(
                "INSERT OR IGNORE INTO histories (machine, channel) VALUES (?, ?)",
                (machine, channel),
            )
            text, resets = database.execute(
                "SELECT history, resets FROM histories WHERE machine = ? AND channel = ?",
                (machine, channel),
            ).fetchone()
            return History.model_validate_json(text or "{}"), resets

    def save(self, machine: str, channel: int, history: History, resets: int) -> bool:
        """False, with nothing saved, if the channel has been reset since it was loaded."""
        with self._naming_the_file(), self._database as database:
            cursor = database.execute(
                "UPDATE histories SET history = ? WHERE machine = ? AND channel = ? AND resets = ?",
                (history.model_dump_json(), machine, channel, resets),
            )
        return cursor.rowcount == 1

    def reset(self, machine: str, channel: int | None) -> int:
        """Forgets one channel of a machine, or all; returns how many."""
        with self._naming_the_file(), self._database as database:
            cursor = database.execute(
                "UPDATE histories SET history = NULL, resets = resets + 1 "
                "WHERE machine = ? AND channel = coalesce(?, channel)",
                (machine, channel),
            )
            if not cursor.rowcount:
                rows = database.execute("SELECT machine, channel FROM histories")
                known = ", ".join(f"'{name}' channel {number}" for name, number in rows)
                raise InputError(
                    f"{self._path} has no such channel of '{machine}'; it has: {known}"
                )
        return cursor.rowcount

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, ValidationError) as error:
            raise EdgeError(
                f"{self._path} cannot be used: {error}; check the disk, or move the file away "
                "to start afresh"
            ) from error
