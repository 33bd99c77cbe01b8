"""The words that every result uses."""

from typing import Literal

Fault = Literal["inner_race", "outer_race", "ball"]
Condition = Literal["healthy", Fault, "abnormal", "unknown", "stopped", "sensor_fault"]
AlarmLevel = Literal["none", "warning", "alarm"]
