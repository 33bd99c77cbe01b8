"""The daemon's YAML file. Relative paths in it start from the file's own folder."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PositiveFloat, ValidationInfo, field_validator

from edge.backends.base import BackendName, Precision
from edge.dsp.simulator import Motor
from edge.models.bundle import shipped_names
from edge.monitor.facts import MachineFacts
from edge.recordings import ReadOptions
from edge.settings import Settings


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path.expanduser()


def _model_beside_config(name: str, info: ValidationInfo) -> str:
    return name if name in shipped_names() else str(_beside_config(Path(name), info))


ConfigPath = Annotated[Path, AfterValidator(_beside_config)]
ModelName = Annotated[str, AfterValidator(_model_beside_config)]


class Replay(ReadOptions):
    """A recording, at its own pace or as fast as it can be judged."""

    kind: Literal["replay"]
    path: ConfigPath
    paced: bool = True
    repeat: bool = False


class Simulation(Motor):
    kind: Literal["simulator"]
    rate_hz: float = Field(48000, ge=1000, le=1_000_000)
    channels: int = Field(1, ge=1, le=256)
    seconds: PositiveFloat | None = None
    paced: bool = True


class Machine(MachineFacts):
    """`overlap` is the share of each window that the next one repeats, for window models.

    Block analysis takes `block_s` at a time, and learns its baseline over `learn_s` of running.
    """

    name: str = Field(min_length=1)
    source: Annotated[Replay | Simulation, Field(discriminator="kind")]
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
