from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Block:
    """Consecutive samples in g, shaped (channels, samples).

    `first_index` counts from the start of the stream, so a jump in it is a gap of known length.
    `follows_loss` marks a gap whose length the source cannot know.
    """

    samples: NDArray[np.float32]
    first_index: int
    follows_loss: bool = False


class Source(Protocol):
    """A stream of blocks. No method waits for data, so one thread can serve many sources."""

    @property
    def rate_hz(self) -> float: ...

    @property
    def channels(self) -> int: ...

    @property
    def finished(self) -> bool:
        """Whether the last block has been read."""

    def read(self) -> Block | None:
        """The next block, or None while none is ready."""

    def wait_s(self) -> float:
        """How long the caller may sleep before reading again."""
