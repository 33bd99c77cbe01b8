"""Where derived files live, and how a file is replaced safely."""

import os
import uuid
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    """Holds engines and back-end choices. Everything in it can be made again."""
    return Path(os.environ.get("EDGE_CACHE") or user_cache_path("bearing-edge"))


def write_atomically(path: Path, content: bytes) -> None:
    """A crash or power cut leaves the old file or the new one, never a part of either."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        with partial.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
