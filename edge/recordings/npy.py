"""NumPy's .npy, mapped into memory rather than read."""

from contextlib import nullcontext
from pathlib import Path

import numpy as np

from edge.recordings.channel import Channel, array_channels


def read_channels(path: Path) -> list[Channel]:
    return array_channels("values", lambda: nullcontext(np.lib.format.open_memmap(path, mode="r")))
