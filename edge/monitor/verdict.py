from dataclasses import dataclass

from edge.conditions import Condition


@dataclass(frozen=True)
class Verdict:
    """What one stretch of signal shows. `rms_g` has the mean removed, and is None if not finite.

    `reason` says why whenever the condition is not a finding about the bearing.
    """

    condition: Condition
    rms_g: float | None
    label: str | None = None
    probability: float | None = None
    wear_level: int | None = None
    reason: str | None = None

    @property
    def judged(self) -> bool:
        return self.condition not in ("unknown", "stopped", "sensor_fault")
