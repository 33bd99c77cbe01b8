"""MATLAB files up to version 7, structs included."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.io import loadmat

from edge.recordings.channel import Channel, array_channels
from edge.recordings.cwru import record_holding

# A bare "rate" is not among them: in the MFPT files it is the shaft's speed.
RATE_NAMES = {"fs", "sr", "rate_hz", "sample_rate", "samplerate", "sampling_rate", "samplingrate"}


def read_channels(path: Path) -> list[Channel]:
    variables = dict(_flatten(loadmat(path, simplify_cells=True)))
    stated_rates = {
        float(values.item())
        for name, values in variables.items()
        if name.rpartition(".")[2].lower() in RATE_NAMES and values.size == 1
    }
    rate_hz = stated_rates.pop() if len(stated_rates) == 1 else None
    channels = [
        channel
        for name, values in variables.items()
        for channel in array_channels(name, values, rate_hz)
    ]
    record = record_holding(list(variables), path.stem)
    if record is None:
        return channels
    return [
        replace(channel, rate_hz=rate_hz or record.rate_hz, default=channel.name == record.variable)
        for channel in channels
    ]


def _flatten(struct: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray | int | float):
            yield prefix + name, np.asarray(value)
