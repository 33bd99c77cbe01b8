"""The columns of a table that hold its time."""

from dataclasses import dataclass

import numpy as np

from edge.arrays import Doubles
from edge.errors import InputError
from edge.recordings.channel import even_rate_hz
from edge.recordings.units import TIME_TITLE, seconds_per_unit

GAP_STEPS = 3
HOUR_MINUTE_SECOND_MICROSECOND = (3600, 60, 1, 1e-6)


@dataclass(frozen=True)
class Clock:
    """The time is the sum of `columns`, each times its weight."""

    columns: tuple[int, ...]
    weights: tuple[float, ...]
    rate_hz: float | None

    def times(self, rows: Doubles) -> Doubles:
        return np.asarray(rows[:, self.columns] @ self.weights)


def find_clock(titles: list[str], rows: Doubles) -> Clock | None:
    """By its title or, in a file with none, as leading columns that only rise."""
    if len(rows) < 2:
        return None
    if len(titles) == 1:
        if TIME_TITLE.match(titles[0]) and (np.diff(rows[:, 0]) >= 0).all():
            raise InputError(
                f"only its column '{titles[0]}' holds numbers; save the samples as plain numbers"
            )
        return None
    for column, title in enumerate(titles):
        if TIME_TITLE.match(title):
            if not np.isfinite(rows[:, column]).all():
                raise InputError(f"the column '{title}' holds NaN or infinity; fix those rows")
            if not rows[-1, column] > rows[0, column]:
                raise InputError(f"the column '{title}' does not rise; sort the rows oldest first")
            return Clock((column,), (1,), even_rate_hz(rows[:, column], seconds_per_unit(title)))
    if any(titles):
        return None
    for weights in (HOUR_MINUTE_SECOND_MICROSECOND, (1,)):
        leading = rows[:, : len(weights)]
        if len(weights) < len(titles) and (len(weights) == 1 or (leading[:, :3] % 1 == 0).all()):
            steps = np.diff(times := leading @ weights)
            if (steps >= 0).all() and steps.any():
                return Clock(tuple(range(len(weights))), weights, even_rate_hz(times, unit_s=None))
    return None


def check_steps(times: Doubles) -> None:
    steps = np.diff(times)
    if (steps > 0).any():
        even = (steps >= 0) & (steps <= GAP_STEPS * np.median(steps[steps > 0]))
        for at in np.flatnonzero(~even):
            raise InputError(
                f"its time jumps from {times[at]:g} to {times[at + 1]:g}; split the file there"
            )
