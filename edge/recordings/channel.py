"""What each format's reader returns."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge.recordings.limits import check_channel_count
from edge.recordings.units import g_per_unit

BLOCK_SAMPLES, BLOCK_VALUES = 1 << 16, 1 << 20
# Times with no unit are read as seconds only if that gives a rate fit for vibration.
LEAST_IMPLIED_RATE_HZ = 100
Blocks = Callable[[], Iterator[NDArray[Any]]]
Opened = Callable[[], AbstractContextManager[Any]]


@dataclass(frozen=True)
class Channel:
    """One waveform in a file, with whatever the file states about it.

    Bare numbers are taken for g; `g_per_unit` is None where the file shows that they are something
    else. `default` marks the channel to take when the user names none.
    """

    name: str
    blocks: Blocks
    rate_hz: float | None = None
    g_per_unit: float | None = 1.0
    default: bool = False
    rpm: float | None = None
    orders: list[float] | None = None


def with_unit(channel: Channel, unit: str) -> Channel:
    """A channel of acceleration is preferred to those of other quantities."""
    if unit.strip().lower() in ("", "none"):
        return channel
    scale = g_per_unit(unit)
    return replace(channel, g_per_unit=scale, default=scale is not None)


def block_rows(channels: int) -> int:
    """For a format that reads its channels together: the more of them, the fewer rows."""
    return min(BLOCK_SAMPLES, BLOCK_VALUES // channels)


def blocks_of(values: NDArray[Any]) -> Blocks:
    return lambda: (values[at : at + BLOCK_SAMPLES] for at in range(0, len(values), BLOCK_SAMPLES))


def array_channels(name: str, opened: Opened) -> list[Channel]:
    """A vector is one channel; a matrix has its channels along its shorter side."""
    with opened() as values:
        shape, kind = tuple(values.shape), values.dtype.kind
    if kind not in "iuf" or not 1 <= sum(length > 1 for length in shape) <= 2 or 0 in shape:
        return []
    time_axis = shape.index(max(shape))

    def blocks(index: int) -> Iterator[NDArray[Any]]:
        place: list[Any] = [index if length > 1 else 0 for length in shape]
        for first in range(0, shape[time_axis], BLOCK_SAMPLES):
            place[time_axis] = slice(first, first + BLOCK_SAMPLES)
            with opened() as values:  # Anew each time, or a mapped file would stay in memory.
                block = np.array(values[tuple(place)])
            yield block

    check_channel_count(count := math.prod(shape) // shape[time_axis])
    return [
        Channel(f"{name}[{index}]" if count > 1 else name, partial(blocks, index))
        for index in range(count)
    ]


def labview_rate_hz(step: float | None, unit_s: float | None = 1) -> float | None:
    """LabVIEW writes a step of 1 for a plain array, which has no rate."""
    return float(f"{1 / (step * unit_s):.7g}") if step and step != 1 and unit_s else None


def even_rate_hz(times: NDArray[Any], unit_s: float | None) -> float | None:
    """From a fitted line, which stamps that were rounded when saved do not throw."""
    step_s = np.polyfit(np.arange(len(times)), times - times[0], 1)[0] * (unit_s or 1)
    rate_hz = float(f"{1 / step_s:.5g}") if step_s > 0 else None
    return rate_hz if unit_s or (rate_hz or 0) >= LEAST_IMPLIED_RATE_HZ else None
