"""What the commands share: output for people and programs, and one way to fail."""

import json
import logging
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import typer

from edge.errors import EdgeError

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress
    from rich.table import Table

Rows = list[list[str]]
EXTRA_OF_MODULE = {"openvino": "bench"} | dict.fromkeys(("torch", "sklearn", "libarchive"), "train")


class App(typer.Typer):
    """Ends a failure with one message on standard error and exit status 1."""

    def __init__(self, help: str | None = None) -> None:
        super().__init__(
            help=help, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
        )

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        logging.basicConfig(format="%(message)s")
        try:
            return super().__call__(*arguments, **options)
        except EdgeError as error:
            message = str(error)
        except OSError as error:
            message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        except MemoryError:
            message = "this computer's memory ran out; give fewer or shorter recordings"
        except ModuleNotFoundError as error:
            if (extra := EXTRA_OF_MODULE.get(str(error.name).partition(".")[0])) is None:
                raise
            message = (
                f"this needs {error.name}; in the project's folder, run: pip install '.[{extra}]'"
            )
        sys.exit(f"error: {message}")


def print_json(record: Mapping[str, Any]) -> None:
    print(json.dumps(record, allow_nan=False), flush=True)


def console(stderr: bool = False) -> "Console":
    """Markup is off, since file names and labels are the user's text."""
    from rich.console import Console

    piped = not (sys.stderr if stderr else sys.stdout).isatty()
    return Console(
        stderr=stderr, markup=False, highlight=False, emoji=False, width=200 if piped else None
    )


def _table(rows: Rows) -> "Table":
    """The first row holds the column titles."""
    from rich import box
    from rich.table import Table

    result = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for column in rows[0]:
        result.add_column(column, overflow="fold")
    for row in rows[1:]:
        result.add_row(*row)
    return result


def table_rows(records: Sequence[Mapping[str, Any]], titles: Mapping[str, str]) -> Rows:
    """`titles` is by key. A column that would be empty is left out."""
    keys = [key for key in titles if any(record.get(key) for record in records)]
    return [
        [titles[key] for key in keys],
        *([str(record.get(key) or "") for key in keys] for record in records),
    ]


def figure_rows(figures: Mapping[str, Any]) -> Rows:
    return [["Figure", "Value"], *_figures(figures, "")]


def _figures(figures: Mapping[str, Any], prefix: str) -> Iterator[list[str]]:
    for name, value in figures.items():
        if isinstance(value, Mapping):
            yield from _figures(value, f"{prefix}{name}: ")
        else:
            yield [f"{prefix}{name}", str(value)]


def print_report(tables: Mapping[str, Rows], notes: Sequence[str] = ()) -> None:
    out = console()
    for title, rows in tables.items():
        out.print(title, style="bold")
        out.print(_table(rows))
    for note in notes:
        out.print(note, soft_wrap=True)


def progress_bar() -> "Progress":
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeRemainingColumn()
    return Progress(*columns, console=console(stderr=True), redirect_stdout=False)
