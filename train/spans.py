from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge.arrays import Integers


@dataclass(frozen=True)
class Spans:
    """Stretches of records, each from sample `start` up to but not including `stop`."""

    record: Integers
    start: Integers
    stop: Integers

    def __len__(self) -> int:
        return len(self.record)

    def __getitem__(self, selection: NDArray[Any] | slice) -> "Spans":
        return Spans(self.record[selection], self.start[selection], self.stop[selection])

    def __add__(self, other: "Spans") -> "Spans":
        return Spans(
            np.concatenate([self.record, other.record]),
            np.concatenate([self.start, other.start]),
            np.concatenate([self.stop, other.stop]),
        )

    @property
    def length(self) -> Integers:
        return self.stop - self.start

    def cut(self, fraction: float) -> tuple["Spans", "Spans"]:
        """The first `fraction` of each span, and the rest."""
        middle = self.start + (self.length * fraction).astype(np.int64)
        return Spans(self.record, self.start, middle), Spans(self.record, middle, self.stop)

    def windows(self, window_samples: int, hop_samples: int) -> "Spans":
        counts = ((self.length - window_samples) // hop_samples + 1).clip(min=0)
        ordinal = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        start = np.repeat(self.start, counts) + ordinal * hop_samples
        return Spans(np.repeat(self.record, counts), start, start + window_samples)
