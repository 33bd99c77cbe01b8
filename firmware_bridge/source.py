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
    """

    samples: NDArray[np.float32]
    first_index: int
    follows_loss: bool = False
    rpm: float | None = None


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
