"""CSV and other text tables, a block of lines at a time."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from edge.arrays import Doubles
from edge.errors import InputError
from edge.recordings.channel import Channel, block_rows, with_unit
from edge.recordings.table_clock import check_steps, find_clock
from edge.recordings.table_layout import TableLayout, find_layout, is_blank
from edge.recordings.text import read_lines
from edge.recordings.units import unit_in

HEAD_LINES, HEAD_ROWS = 400, 20_000
COUNTER_TITLE = re.compile(r"|index|sample|n|no\.?|unnamed: 0", re.IGNORECASE)
SPEED_TITLE = re.compile(r"(\b|_)rpm\b", re.IGNORECASE)


def read_channels(path: Path) -> list[Channel]:
    layout = find_layout(list(islice(read_lines(path), HEAD_LINES)))
    titles, block_lines = list(layout.titles.values()), block_rows(max(layout.titles) + 1)
    head = next(_rows(path, layout, min(HEAD_ROWS, block_lines)), np.empty((0, len(titles))))
    clock = find_clock(titles, head)

    def blocks(column: int) -> Iterator[Doubles]:
        times = np.empty(0)
        for block in _rows(path, layout, block_lines):
            if clock:
                times = np.concatenate([times[-1:], clock.times(block)])
                check_steps(times)
            yield block[:, column]

    speeds = [index for index, title in enumerate(titles) if SPEED_TITLE.search(title)]
    counters = [0] if any(titles[1:]) and COUNTER_TITLE.fullmatch(titles[0]) else []
    others = [*(clock.columns if clock else ()), *speeds, *counters]
    rate_hz = clock.rate_hz if clock else None
    rpm = float(np.median(head[:, speeds[0]])) if speeds and len(head) else None
    return [
        with_unit(
            Channel(titles[column] or str(nth), partial(blocks, column), rate_hz, rpm=rpm),
            unit_in(titles[column]),
        )
        for nth, column in enumerate(index for index in range(len(titles)) if index not in others)
    ]


def _rows(path: Path, layout: TableLayout, block_lines: int) -> Iterator[Doubles]:
    """Blocks of (rows, numeric columns). A line that is not numbers may only be a footer."""
    lines = islice(read_lines(path), layout.lines_before_data, None)
    first_number, stray = layout.lines_before_data + 1, None
    while block := list(islice(lines, block_lines)):
        rows = None if stray else _parse_clean(block, layout)
        if rows is None:
            rows, stray = _parse_slowly(block, layout, first_number, stray)
        first_number += len(block)
        if len(rows):
            yield rows


def _parse_clean(lines: list[str], layout: TableLayout) -> Doubles | None:
    text = "\n".join(lines)
    if is_blank(text) or (layout.decimal_comma and (layout.delimiter == "," or "." in text)):
        return None
    try:
        return np.loadtxt(
            text.replace(",", ".").split("\n") if layout.decimal_comma else lines,
            delimiter=None if layout.delimiter == " " else layout.delimiter,
            usecols=list(layout.titles),
            comments=None,
            quotechar='"',
            ndmin=2,
        )
    except ValueError:
        return None


def _parse_slowly(
    lines: list[str], layout: TableLayout, first_number: int, stray: str | None
) -> tuple[Doubles, str | None]:
    """The rows, and the first line since them that was not numbers."""
    rows = []
    for number, line in enumerate(lines, first_number):
        if is_blank(line):
            continue
        if None in (row := layout.numbers(line)):
            stray = stray or f"line {number} lacks a number in some column: '{line.strip()[:80]}'"
        elif stray:
            raise InputError(f"{stray}; fix or delete it")
        else:
            rows.append(row)
    return np.array(rows, float).reshape(-1, len(layout.titles)), stray
