"""WAV and FLAC. Samples are fractions of full scale, unless the file's comment says they are g."""

import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import soundfile

from edge.arrays import Doubles, Floats
from edge.files import write_atomically
from edge.recordings.channel import Channel, block_rows

IN_G = "bearing-edge: acceleration in g"


def read_channels(path: Path) -> list[Channel]:
    def blocks(index: int) -> Iterator[Doubles]:
        with soundfile.SoundFile(path) as file:
            for block in file.blocks(block_rows(file.channels), always_2d=True):
                yield block[:, index]

    with soundfile.SoundFile(path) as file:
        scale = 1.0 if file.comment == IN_G and file.subtype == "FLOAT" else None
        return [
            Channel(str(index), partial(blocks, index), file.samplerate, scale)
            for index in range(file.channels)
        ]


def write_in_g(path: Path, samples: Floats, rate_hz: float) -> None:
    write_atomically(path, wav_in_g(samples, rate_hz))


def wav_in_g(samples: Floats, rate_hz: float) -> bytes:
    content = io.BytesIO()
    with soundfile.SoundFile(content, "w", round(rate_hz), 1, "FLOAT", format="WAV") as file:
        file.comment = IN_G
        file.write(samples)
    return content.getvalue()
