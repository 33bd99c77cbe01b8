"""LabVIEW measurement files."""

from pathlib import Path
from typing import Any

import lvm_read
import numpy as np

from edge.recordings.channel import Channel, blocks_of, labview_rate_hz, with_unit
from edge.recordings.limits import check_whole_size


def read_channels(path: Path) -> list[Channel]:
    check_whole_size(path.stat().st_size, "LVM")
    # Left to itself, it would load a pickle from beside the file, and write one there.
    content = lvm_read.read(str(path), read_from_pickle=False, dump_file=False)
    segments = [content[nth] for nth in range(content["Segments"])]
    first, values = segments[0], np.concatenate([segment["data"] for segment in segments])
    channels = []
    for column, name in enumerate(first["Channel names"][: values.shape[1]]):
        if name not in ("X_Value", "Comment"):
            step_s, unit = (_entry(first, key, column) for key in ("Delta_X", "Y_Unit_Label"))
            rate_hz = labview_rate_hz(step_s)
            channels.append(
                with_unit(Channel(name, blocks_of(values[:, column]), rate_hz), unit or "")
            )
    return channels


def _entry(header: dict[str, Any], key: str, column: int) -> Any:
    return dict(enumerate(header.get(key, []))).get(column)
