from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

STANDARD_GRAVITY_M_S2 = 9.80665


@dataclass(frozen=True)
class Block:
    """Consecutive samples in g, shaped (channels, samples).

    `first_index` counts from the start of the stream, so a jump in it is a gap of known length.
    `follows_loss` marks a gap whose length the source cannot know. `rpm` is a tachometer's.
    `ready_ns` is when the last sample was there to be read, on the monotonic clock, if known.
    """

    samples: NDArray[np.float32]
    first_index: int
    follows_loss: bool = False
    rpm: float | None = None
    ready_ns: int | None = None

    @property
    def end_index(self) -> int:
        count: int = self.samples.shape[1]
        return self.first_index + count


def merged(blocks: Sequence[Block]) -> list[Block]:
    """One block for each unbroken run, with the speed and the time of the run's end."""
    runs: list[list[Block]] = []
    for block in blocks:
        if block.follows_loss or not runs or block.first_index != runs[-1][-1].end_index:
            runs.append([])
        runs[-1].append(block)
    return [
        Block(
            np.concatenate([block.samples for block in run], axis=1),
            run[0].first_index,
            run[0].follows_loss,
            run[-1].rpm,
            run[-1].ready_ns,
        )
        for run in runs
    ]


class Source(Protocol):
    """A stream of blocks. No method waits for data, so one thread can serve many sources."""

    @property
    def rate_hz(self) -> float: ...

    @property
    def channels(self) -> int: ...

    @property
    def finished(self) -> bool:
        """Whether the last block has been read."""

    @property
    def problem(self) -> str | None:
        """Why the sensor is giving no samples, if it is not."""

    def read(self) -> list[Block]:
        """The blocks that are ready."""

    def wait_s(self) -> float:
        """How long the caller may sleep before reading again, unless `fileno` becomes readable."""

    def fileno(self) -> int | None: ...

    def close(self) -> None: ...
