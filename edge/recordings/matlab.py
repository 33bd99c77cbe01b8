"""MATLAB files, structs included. Version 7.3 is HDF5, and is read a block at a time."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from scipy.io.matlab import loadmat, matfile_version

from edge.recordings.channel import Channel, Opened, array_channels, even_rate_hz
from edge.recordings.cwru import record_holding
from edge.recordings.limits import check_channel_count, check_whole_size
from edge.recordings.units import TIME_TITLE

# A bare "rate" is not among them: in the MFPT files it is the shaft's speed.
RATE_NAMES = {"fs", "sr", "rate_hz", "sample_rate", "samplerate", "sampling_rate", "samplingrate"}
TAGGED_VERSION, HDF5_VERSION = 1, 2  # As scipy numbers MATLAB 5 to 7, and 7.3.
HEADER_BYTES, COMPRESSED_TAG, PIECE_BYTES = 128, 15, 1 << 12


def read_channels(path: Path) -> list[Channel]:
    channels, numbers = [], {}
    for name, opened in _variables(path):
        with opened() as values:
            if values.size == 1 and values.dtype.kind in "iuf":
                numbers[name] = float(np.ravel(values[()])[0])
            else:
                channels += array_channels(name, opened)
        check_channel_count(len(channels))
    if clocks := [each for each in channels if TIME_TITLE.fullmatch(each.name.rpartition(".")[2])]:
        channels = [each for each in channels if each not in clocks]
        numbers.setdefault("fs", even_rate_hz(next(clocks[0].blocks()), unit_s=None) or 0)
    record = record_holding([channel.name for channel in channels], path.stem)
    rate_hz = _only(numbers, *RATE_NAMES) or (record.rate_hz if record else None)
    rpm, orders = _only(numbers, "rpm"), None
    if record:
        rpm = numbers.get(record.variable.replace("_DE_time", "RPM"))
    elif "bearing.rate" in numbers and "bearing.sr" in numbers:  # The layout of the MFPT files.
        rpm = 60 * numbers["bearing.rate"]
        orders = [60 * numbers[name] / rpm for name in ("BPFO", "BPFI", "BSF") if name in numbers]
    return [
        replace(
            each,
            rate_hz=rate_hz,
            rpm=rpm,
            orders=orders if orders and len(orders) == 3 else None,
            default=bool(record and each.name == record.variable),
        )
        for each in channels
    ]


def _only(numbers: dict[str, float], *names: str) -> float | None:
    values = {value for name, value in numbers.items() if name.rpartition(".")[2].lower() in names}
    return values.pop() or None if len(values) == 1 else None


def _variables(path: Path) -> Iterator[tuple[str, Opened]]:
    with path.open("rb") as file:
        if (version := matfile_version(file)[0]) == HDF5_VERSION:
            return _in_hdf5(path)
        check_whole_size(path.stat().st_size, "MATLAB")
        if version == TAGGED_VERSION:
            for size_bytes in accumulate(_unpacked_sizes(file)):
                check_whole_size(size_bytes, "MATLAB")
    return _in_struct(loadmat(path, simplify_cells=True))


def _unpacked_sizes(file: BinaryIO) -> Iterator[int]:
    """Piece by piece, and by unpacking, as scipy does not hold a variable to its stated size."""
    tag_layout = "<II" if file.read(HEADER_BYTES).endswith(b"IM") else ">II"
    while len(tag := file.read(8)) == 8:
        kind, size_bytes = struct.unpack(tag_layout, tag)
        unpack = zlib.decompressobj().decompress if kind == COMPRESSED_TAG else bytes
        while piece := file.read(min(size_bytes, PIECE_BYTES)):
            size_bytes -= len(piece)
            yield len(unpack(piece))


def _in_struct(fields: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Opened]]:
    for name, value in fields.items():
        if isinstance(value, list):  # An array of structs.
            yield from _in_struct(
                {f"{name}[{nth}]": each for nth, each in enumerate(value)}, prefix
            )
        elif isinstance(value, dict):
            yield from _in_struct(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray | int | float) and not name.startswith("__"):
            yield prefix + name, partial(nullcontext, np.asarray(value))


def _in_hdf5(path: Path) -> Iterator[tuple[str, Opened]]:
    import h5py

    @contextmanager
    def opened(name: str) -> Iterator[Any]:
        with h5py.File(path, "r") as file:
            yield file[name]

    def keep(name: str, item: Any) -> None:
        stored_inside = isinstance(item, h5py.Dataset) and not item.external and not item.is_virtual
        # Text and truth values are stored as integers, and empty arrays as their sizes.
        if (
            stored_inside
            and item.attrs.get("MATLAB_class") not in (b"char", b"logical")
            and "MATLAB_empty" not in item.attrs
        ):
            names.append(name)

    names: list[str] = []
    with h5py.File(path, "r") as file:
        file.visititems(keep)
    return (
        (name.replace("/", "."), partial(opened, name))
        for name in names
        if "#subsystem#" not in name
    )
