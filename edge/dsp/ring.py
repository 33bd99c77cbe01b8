import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edge.arrays import Floats
from edge.errors import InputError


class RingBuffer:
    """Cuts a multi-channel stream into windows, in memory allocated once.

    No window spans a gap. When the reader falls behind by more than `backlog_windows`, the oldest
    windows are dropped and counted in `overrun_windows`. For one thread at a time.
    """

    def __init__(
        self, channels: int, window_samples: int, hop_samples: int, backlog_windows: int = 64
    ) -> None:
        if min(channels, window_samples, hop_samples, backlog_windows) < 1:
            raise InputError("a ring buffer's channels, window, hop and backlog must be at least 1")
        self.window_samples = window_samples
        self.hop_samples = hop_samples
        self.gaps = 0
        self.overrun_windows = 0
        self._backlog_windows = backlog_windows
        # Due windows wait in their own ring, so that a gap cannot take them away.
        self._due = np.zeros((backlog_windows, channels, window_samples), np.float32)
        self._due_starts = [0] * backlog_windows
        self.cut_count = 0
        self._taken_count = 0
        self._staged = np.zeros((channels, 2 * window_samples), np.float32)
        self._staged_count = 0
        self._staged_windows = sliding_window_view(self._staged, window_samples, axis=1)
        self._next_index: int | None = None
        self.next_start = 0

    @property
    def due_count(self) -> int:
        return self.cut_count - self._taken_count

    def write(self, samples: Floats, first_index: int, follows_loss: bool = False) -> None:
        """Append (channels, n) samples, the first of which has `first_index` in the stream."""
        if samples.ndim != 2 or len(samples) != len(self._staged):
            raise InputError(f"expected shape ({len(self._staged)}, n), got {samples.shape}")
        if follows_loss or first_index != self._next_index:
            self.gaps += self._next_index is not None
            self._staged_count, self.next_start = 0, first_index
        self._next_index = first_index
        for offset in range(0, samples.shape[1], self.window_samples):
            piece = samples[:, offset : offset + self.window_samples]
            self._next_index += piece.shape[1]
            self._stage(piece, end_index=self._next_index)

    def take(self, most: int | None = None) -> tuple[Floats, list[int]]:
        """Copies of the due windows, (n, channels, window), oldest first, and their starts."""
        taken = range(self._taken_count, self.cut_count)[:most]
        slots = [count % self._backlog_windows for count in taken]
        self._taken_count += len(slots)
        return self._due.take(slots, axis=0), [self._due_starts[slot] for slot in slots]

    def _stage(self, piece: Floats, end_index: int) -> None:
        count = self._staged_count + piece.shape[1]
        self._staged[:, self._staged_count : count] = piece
        while (unused := end_index - self.next_start) >= self.window_samples:
            self._cut(self._staged_windows[:, count - unused])
        self._staged_count = max(unused, 0)
        if self._staged_count < count:
            self._staged[:, : self._staged_count] = self._staged[
                :, count - self._staged_count : count
            ]

    def _cut(self, window: Floats) -> None:
        if self.due_count == self._backlog_windows:
            self._taken_count += 1
            self.overrun_windows += 1
        slot = self.cut_count % self._backlog_windows
        self._due[slot], self._due_starts[slot] = window, self.next_start
        self.cut_count += 1
        self.next_start += self.hop_samples
