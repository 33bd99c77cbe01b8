"""WAV and FLAC. Samples are fractions of full scale, so the scale in g is the user's to give."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import soundfile

from edge.arrays import Doubles
from edge.recordings.channel import BLOCK_SAMPLES, Channel


def read_channels(path: Path) -> list[Channel]:
    def blocks(index: int) -> Iterator[Doubles]:
        for block in soundfile.blocks(path, BLOCK_SAMPLES, always_2d=True):
            yield block[:, index]

    info = soundfile.info(path)
    return [
        Channel(str(index), partial(blocks, index), info.samplerate, g_per_unit=None)
        for index in range(info.channels)
    ]
