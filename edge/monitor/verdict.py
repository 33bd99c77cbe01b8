from dataclasses import dataclass
from typing import Any

from edge.conditions import Condition


@dataclass(frozen=True)
class Verdict:
    """What one stretch of signal shows. `rms_g` has the mean removed, and is None if not finite.

    `severe` marks a fault that calls for an alarm rather than a warning.
    """

    condition: Condition
    rms_g: float | None
    label: str | None = None
    probability: float | None = None
    wear_level: int | None = None
    reason: str | None = None
    severe: bool = False

    @property
    def judged(self) -> bool:
        return self.condition not in ("unknown", "stopped", "sensor_fault")

    def fields(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "severe"}
