"""Works out from a text file's first lines how it lays out its numbers."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import takewhile

from edge.errors import InputError
from edge.recordings.limits import check_channel_count
from edge.recordings.units import is_unit

DELIMITERS = ("\t", ";", "|", ",", " ")
DECIMAL_COMMA_NUMBER = re.compile(r"[+-]?\d+(,\d+)?([eE][+-]?\d+)?")


@dataclass(frozen=True)
class TableLayout:
    """`titles` names each numeric column by its index; a column with no title has ''."""

    delimiter: str
    decimal_comma: bool
    lines_before_data: int
    titles: dict[int, str]

    def numbers(self, line: str) -> list[float | None]:
        """One for each numeric column, with None where the line has no number there."""
        cells = split_cells(line, self.delimiter)
        return [
            _number(cells[index], self.decimal_comma) if index < len(cells) else None
            for index in self.titles
        ]


def split_cells(line: str, delimiter: str) -> list[str]:
    text = line.strip() if delimiter == " " else line.rstrip("\r\n")
    cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def is_blank(line: str) -> bool:
    return not line.strip('\t;|," \r\n')


def find_layout(head: list[str]) -> TableLayout:
    if any("\0" in line for line in head):
        raise InputError("it is not UTF-8 text; save it as 'CSV UTF-8'")
    lines = {number: line for number, line in enumerate(head) if not is_blank(line)}
    # Titles lie above the middle of the head, and any footer below it.
    sample = list(lines.values())[len(lines) // 2 :][: max(len(lines) // 4, 1)]
    delimiter = _delimiter(list(lines.values()), sample)
    cells = [split_cells(line, delimiter) for line in sample]
    check_channel_count(max(map(len, cells), default=0))
    decimal_comma = any(
        "," in cell and _number(cell, True) is not None for row in cells for cell in row
    )
    found = Counter(
        index
        for row in cells
        for index, cell in enumerate(row)
        if _number(cell, decimal_comma) is not None
    )
    columns = sorted(index for index, count in found.items() if 2 * count >= len(sample))
    if not columns:
        raise InputError("it holds no columns of numbers")
    layout = TableLayout(delimiter, decimal_comma, 0, dict.fromkeys(columns, ""))
    first_data = _first_data_line(lines, layout)
    above = [split_cells(line, delimiter) for number, line in lines.items() if number < first_data]
    return TableLayout(delimiter, decimal_comma, first_data, _titles(above, columns))


def _first_data_line(lines: dict[int, str], layout: TableLayout) -> int:
    """Partly numeric lines are damaged data under a row of titles, and notes otherwise."""
    under_titles, after_titles = None, False
    for number, line in lines.items():
        missing = layout.numbers(line).count(None)
        if missing == len(layout.titles):
            under_titles, after_titles = (
                None,
                len(split_cells(line, layout.delimiter)) > max(layout.titles),
            )
        elif not missing:
            return number if under_titles is None else under_titles
        elif after_titles and under_titles is None:
            under_titles = number
    raise InputError("no line has a number in every column")


def _delimiter(lines: list[str], sample: list[str]) -> str:
    if all(DECIMAL_COMMA_NUMBER.fullmatch(line.strip()) for line in sample) and "," in "".join(
        sample
    ):
        return _comma_or_one_column(lines, sample)

    def splits_off_numbers(delimiter: str) -> bool:
        rows = [split_cells(line, delimiter) for line in sample]
        # ", " between columns also splits at the space, leaving "1," which is no number.
        good = [
            len(row) > 1 and any(_number(cell, "," in cell) is not None for cell in row)
            for row in rows
        ]
        return 2 * sum(good) > len(sample)

    return next(filter(splits_off_numbers, DELIMITERS), ";")


def _comma_or_one_column(lines: list[str], sample: list[str]) -> str:
    """'12,5' is one number with a decimal comma, or two whole numbers."""
    if any(re.search(r"^-0,|,0\d|[eE]", line.strip()) or "," not in line for line in sample):
        return ";"
    titles = list(takewhile(lambda line: not DECIMAL_COMMA_NUMBER.fullmatch(line.strip()), lines))
    if not titles:
        raise InputError(
            f"'{sample[0].strip()}' may be one number or two; add a line of column titles"
        )
    return "," if len(split_cells(titles[-1], ",")) > 1 else ";"


def _titles(rows_above: list[list[str]], columns: list[int]) -> dict[int, str]:
    """From the last full row above the data, and the one before it if that row is only units."""
    rows = [row for row in rows_above if len(row) > columns[-1]] or [[""] * (columns[-1] + 1)]
    last = rows[-1]
    if len(rows) > 1 and all(is_unit(last[index]) for index in columns):
        return {index: f"{rows[-2][index]} ({last[index].strip('()[]')})" for index in columns}
    return {index: last[index].lstrip("#% ") for index in columns}


def _number(cell: str, decimal_comma: bool) -> float | None:
    if decimal_comma and "." in cell:
        return None  # Either mark may then be a thousands separator.
    try:
        return float(
            (cell.replace(",", ".") if decimal_comma else cell).replace("\N{MINUS SIGN}", "-")
        )
    except ValueError:
        return None
