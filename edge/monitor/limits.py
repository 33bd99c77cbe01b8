from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from edge.settings import Settings


class Limits(Settings):
    """When one machine warns and alarms. A limit that is None is not watched.

    Block analysis must find the same for `hold_s` to raise an alarm. Any alarm stands until its
    cause has been absent for `clear_s` of signal that could be judged.
    """

    warning_wear: int = Field(2, ge=1, le=6)
    alarm_wear: int = Field(5, ge=1, le=6)
    warning_mm_s: PositiveFloat | None = None
    alarm_mm_s: PositiveFloat | None = None
    warning_g: PositiveFloat | None = None
    alarm_g: PositiveFloat | None = None
    hold_s: float = Field(60, ge=1, le=3600)
    clear_s: NonNegativeFloat = 300

    @model_validator(mode="after")
    def _warnings_come_first(self) -> "Limits":
        for unit in ("wear", "mm_s", "g"):
            warning, alarm = getattr(self, f"warning_{unit}"), getattr(self, f"alarm_{unit}")
            if warning and alarm and warning > alarm:
                raise ValueError(f"warning_{unit} is over alarm_{unit}")
        return self

    def of_wear(self, level: int | None) -> int:
        """An index into the alarm levels, as are the other severities."""
        return _severity(level, self.warning_wear, self.alarm_wear)

    def of_velocity(self, velocity_mm_s: float) -> int:
        return _severity(velocity_mm_s, self.warning_mm_s, self.alarm_mm_s)

    def of_level(self, rms_g: float | None) -> int:
        return _severity(rms_g, self.warning_g, self.alarm_g)


USUAL_LIMITS = Limits()


def _severity(value: float | None, warning: float | None, alarm: float | None) -> int:
    if value is None:
        return 0
    return 2 if alarm and value >= alarm else int(bool(warning and value >= warning))
