"""CSV and other text tables, a block of lines at a time."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np

from edge.arrays import Doubles
from edge.errors import InputError
from edge.recordings.channel import BLOCK_SAMPLES, Channel
from edge.recordings.table_layout import TableLayout, find_layout, is_blank
from edge.recordings.units import g_per_unit, seconds_per_unit

HEAD_LINES = 400
TIME_TITLE = re.compile(r"(t|(elapsed[ _]?)?time([ _]?stamp)?|seconds|zeit)(\W|_|$)", re.IGNORECASE)
COUNTER_TITLE = re.compile(r"|index|sample|n|no\.?|unnamed: 0", re.IGNORECASE)
# A time column with no unit is read as seconds only if that gives a rate fit for vibration.
LEAST_IMPLIED_RATE_HZ = 100
GAP_STEPS = 3


def read_channels(path: Path) -> list[Channel]:
    with _open(path) as file:
        layout = find_layout(list(islice(file, HEAD_LINES)))
    titles = list(layout.titles.values())
    rows = partial(_rows, path, layout)
    clock, rate_hz = None, None
    if len(titles) > 1 and (not any(titles) or any(map(TIME_TITLE.match, titles))):
        clock, rate_hz = _find_clock(titles, next(rows()))

    def blocks(column: int) -> Iterator[Doubles]:
        times = np.empty(0)
        for block in rows():
            if clock is not None:
                times = np.concatenate([times[-1:], block[:, clock]])
                _check_steps(times)
            yield block[:, column]

    counters = [
        index
        for index, title in enumerate(titles[:1])
        if any(titles[1:]) and COUNTER_TITLE.fullmatch(title)
    ]
    columns = [index for index in range(len(titles)) if index not in (clock, *counters)]
    return [
        Channel(
            titles[column] or str(nth), partial(blocks, column), rate_hz, g_per_unit(titles[column])
        )
        for nth, column in enumerate(columns)
    ]


def _open(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig", errors="replace")


def _find_clock(titles: list[str], rows: Doubles) -> tuple[int | None, float | None]:
    """The time column, by its title or, in a file with none, as a first column that only rises."""
    named = [index for index, title in enumerate(titles) if TIME_TITLE.match(title)]
    times = rows[:, named[0] if named else 0]
    rises = times[-1] > times[0]
    if not named and not (rises and (np.diff(times) >= 0).all()):
        return None, None
    clock = named[0] if named else 0
    if not rises:
        raise InputError(f"the column '{titles[clock]}' does not rise; sort the rows oldest first")
    unit_s = seconds_per_unit(titles[clock])
    # A fitted line is not thrown by stamps that were rounded when saved.
    step_s = np.polyfit(np.arange(len(times)), times - times[0], 1)[0] * (unit_s or 1)
    rate_hz = float(f"{1 / step_s:.5g}")
    return clock, rate_hz if unit_s or rate_hz >= LEAST_IMPLIED_RATE_HZ else None


def _check_steps(times: Doubles) -> None:
    steps = np.diff(times)
    if not (steps > 0).any():
        return
    for at in np.flatnonzero(~((steps >= 0) & (steps <= GAP_STEPS * np.median(steps[steps > 0])))):
        raise InputError(
            f"its time jumps from {times[at]:g} to {times[at + 1]:g}; split the file there"
        )


def _rows(path: Path, layout: TableLayout) -> Iterator[Doubles]:
    """Blocks of (rows, numeric columns). A line that is not numbers may only be a footer."""
    with _open(path) as file:
        lines, first_number, stray = (
            islice(file, layout.lines_before_data, None),
            layout.lines_before_data + 1,
            None,
        )
        while block := list(islice(lines, BLOCK_SAMPLES)):
            rows = None if stray else _parse_clean(block, layout)
            if rows is None:
                rows, stray = _parse_slowly(block, layout, first_number, stray)
            first_number += len(block)
            if len(rows):
                yield rows


def _parse_clean(lines: list[str], layout: TableLayout) -> Doubles | None:
    text = "".join(lines)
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
