"""Which bundles should run, and loading them while the others go on judging."""

import threading
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from edge.daemon.memory import release_compilers
from edge.models.loading import load_model
from edge.models.model import Model


class Assignment(NamedTuple):
    """What `shadow` finds is compared with what `serving` does, and is never announced."""

    serving: Path
    shadow: Path | None = None


Plan = dict[str, Assignment]


class Shelf:
    def __init__(self, backend: str, precision: str) -> None:
        self._backend, self._precision = backend, precision
        self._models: dict[Path | None, Model] = {}
        self.failures: dict[Path, str] = {}
        self._loading = threading.Thread()

    def get(self, path: Path | None) -> Model | None:
        return self._models.get(path)

    def stock(self, assignments: Iterable[Assignment], wait: bool) -> None:
        """Begins to load what is missing, and lets go of what is no longer assigned."""
        if self._loading.is_alive():
            return
        paths = dict.fromkeys(path for each in assignments for path in each if path)
        self._models = {path: each for path, each in self._models.items() if path in paths}
        self.failures = {path: why for path, why in self.failures.items() if path in paths}
        missing = [path for path in paths if path not in (*self._models, *self.failures)]
        if wait:
            self._load(missing)
        elif missing:
            self._loading = threading.Thread(target=self._load, args=(missing,), daemon=True)
            self._loading.start()

    def refuse(self, path: Path, error: Exception) -> None:
        self._models.pop(path, None)
        self.failures = self.failures | {path: str(error)}

    def _load(self, paths: list[Path]) -> None:
        for path in paths:
            try:
                self._models[path] = load_model(path, self._backend, self._precision)
            except Exception as error:  # No release may take the monitor down.
                self.refuse(path, error)
        if paths:
            release_compilers()
