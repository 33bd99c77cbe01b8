"""National Instruments' TDMS."""

import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from nptdms import TdmsFile
from numpy.typing import NDArray

from edge.recordings.channel import BLOCK_SAMPLES, Channel, labview_rate_hz, with_unit
from edge.recordings.units import seconds_per_unit

log = logging.getLogger(__name__)


def read_channels(path: Path) -> list[Channel]:
    def blocks(group: str, name: str) -> Iterator[NDArray[Any]]:
        with TdmsFile.open(path) as file:
            channel = file[group][name]
            for first in range(0, len(channel), BLOCK_SAMPLES):
                yield channel.read_data(first, BLOCK_SAMPLES)

    with TdmsFile.open(path) as file:
        if file.file_status.incomplete_final_segment:
            log.warning("%s was cut short; only what is whole is read", path)
        return [
            with_unit(
                Channel(
                    each.name, partial(blocks, group.name, each.name), _rate_hz(each.properties)
                ),
                each.properties.get("unit_string", ""),
            )
            for group in file.groups()
            for each in group.channels()
            if len(each) and each.dtype.kind in "iuf"
        ]


def _rate_hz(properties: dict[str, Any]) -> float | None:
    unit_s = seconds_per_unit(properties.get("wf_xunit_string") or "s")
    return labview_rate_hz(properties.get("wf_increment"), unit_s)
