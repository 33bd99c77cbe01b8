"""Every result, a line each."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

Publish = Callable[[list[dict[str, Any]]], None]
_encode = json.JSONEncoder(allow_nan=False, check_circular=False).encode


def json_lines(path: Path | None) -> Publish:
    """To standard output, or appended to a file that may be rotated or deleted at any time."""
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()

    def publish(results: list[dict[str, Any]]) -> None:
        text = "\n".join(map(_encode, results)) + "\n"
        if path:
            _append_whole(path, text.encode())
        else:
            sys.stdout.write(text)
            sys.stdout.flush()

    return publish


def _append_whole(path: Path, content: bytes) -> None:
    """A full disk leaves no half of a line."""
    with path.open("ab", buffering=0) as file:
        size = file.tell()
        if file.write(content) < len(content):
            file.truncate(size)
            raise OSError(f"{path} cannot grow; check the disk")
