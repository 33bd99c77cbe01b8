"""JSON documents that carry the version of their format."""

import json
from typing import TypeVar

from pydantic import BaseModel

from edge.errors import EdgeError

FORMAT_VERSION = 1
Self = TypeVar("Self", bound="Stored")


class Stored(BaseModel):
    format_version: int = FORMAT_VERSION

    @classmethod
    def parse(cls: type[Self], content: bytes, origin: object) -> Self:
        """Raises EdgeError for a newer format, and ValueError for damage."""
        fields = json.loads(content)
        version = fields.get("format_version") if isinstance(fields, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise EdgeError(
                f"{origin} is in format {version}, and this release reads format "
                f"{FORMAT_VERSION}; upgrade bearing-edge"
            )
        return cls.model_validate(fields)

    def dump(self) -> bytes:
        return self.model_dump_json().encode()
