"""The daemon's YAML file. Relative paths in it start from the file's own folder."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PositiveFloat, ValidationInfo, field_validator

from edge.backends.base import BackendName, Precision
from edge.daemon.source_config import SourceSettings
from edge.models.bundle import shipped_names
from edge.monitor.facts import MachineFacts
from edge.settings import ConfigPath, Settings, beside_config


def _model_beside_config(name: str, info: ValidationInfo) -> str:
    return name if name in shipped_names() else str(beside_config(Path(name), info))


ModelName = Annotated[str, AfterValidator(_model_beside_config)]


class Machine(MachineFacts):
    """`overlap` is the share of each window that the next one repeats, for window models.

    Block analysis takes `block_s` at a time, and learns its baseline over `learn_s` of running.
    """

    name: str = Field(min_length=1)
    source: SourceSettings
    models: list[ModelName] = Field(["envelope"], min_length=1)
    overlap: float = Field(0, ge=0, le=0.95)
    block_s: float = Field(1, ge=0.1, le=60)
    learn_s: PositiveFloat = 86400


class DaemonConfig(Settings):
    """Results are appended to `output`, or written to standard output if there is none."""

    machines: list[Machine] = Field(min_length=1)
    backend: BackendName | Literal["auto"] = "auto"
    precision: Precision | Literal["auto"] = "auto"
    output: ConfigPath | None = None
    state: ConfigPath = Field(Path("state"), validate_default=True)

    @field_validator("machines")
    @classmethod
    def _names_differ(cls, machines: list[Machine]) -> list[Machine]:
        name, count = Counter(machine.name for machine in machines).most_common(1)[0]
        if count > 1:
            raise ValueError(f"two machines are named '{name}'")
        return machines
