"""What each format's reader returns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

BLOCK_SAMPLES = 1 << 16
Blocks = Callable[[], Iterator[NDArray[Any]]]


@dataclass(frozen=True)
class Channel:
    """One waveform in a file, with whatever the file states about it.

    `default` marks the channel to take when the user names none.
    """

    name: str
    blocks: Blocks
    rate_hz: float | None = None
    g_per_unit: float | None = None
    default: bool = False


def blocks_of(values: NDArray[Any]) -> Blocks:
    return lambda: (values[at : at + BLOCK_SAMPLES] for at in range(0, len(values), BLOCK_SAMPLES))


def array_channels(name: str, values: NDArray[Any], rate_hz: float | None) -> list[Channel]:
    """A vector is one channel; a matrix has its channels along its shorter side."""
    values = values.squeeze()
    if values.dtype.kind not in "iuf" or values.ndim not in (1, 2) or not values.size:
        return []
    if values.ndim == 1:
        return [Channel(name, blocks_of(values), rate_hz)]
    rows = values if len(values) < values.shape[1] else values.T
    return [Channel(f"{name}[{index}]", blocks_of(row), rate_hz) for index, row in enumerate(rows)]
