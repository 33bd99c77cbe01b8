"""Time histories in the Universal File Format's data set 58, as text or binary."""

from pathlib import Path

import pyuff

from edge.errors import InputError
from edge.recordings.channel import Channel, blocks_of, with_unit
from edge.recordings.limits import check_whole_size
from edge.recordings.units import seconds_per_unit

FUNCTION_SET, TIME_RESPONSE, EVEN_SPACING = 58, 1, 1


def read_channels(path: Path) -> list[Channel]:
    check_whole_size(path.stat().st_size, "UFF")
    file = pyuff.UFF(str(path))
    functions = [
        file.read_sets(nth) for nth, kind in enumerate(file.get_set_types()) if kind == FUNCTION_SET
    ]
    histories = [each for each in functions if each["func_type"] == TIME_RESPONSE]
    if functions and not histories:
        raise InputError(
            "it holds a spectrum or another function, not a waveform; export the time history"
        )
    channels = []
    for each in histories:
        even = each["abscissa_spacing"] == EVEN_SPACING and each["abscissa_inc"] > 0
        step_s = each["abscissa_inc"] * (seconds_per_unit(each["abscissa_axis_units_lab"]) or 1)
        channel = Channel(
            each["id1"], blocks_of(each["data"]), float(f"{1 / step_s:.5g}") if even else None
        )
        channels.append(with_unit(channel, each["ordinate_axis_units_lab"]))
    return channels
