import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from edge.daemon.block_watch import Result

Publish = Callable[[list[Result]], None]


@contextmanager
def json_lines(path: Path | None) -> Iterator[Publish]:
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="ascii") if path else nullcontext(sys.stdout) as file:

        def publish(results: list[Result]) -> None:
            file.write("".join(json.dumps(result, allow_nan=False) + "\n" for result in results))
            file.flush()

        yield publish
