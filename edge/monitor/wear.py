"""Wear from 0 to 6, as the rise in vibration over the machine's own healthy baseline."""

import bisect
import math

import numpy as np
from pydantic import BaseModel
from scipy.ndimage import median_filter

from edge.dsp.resample import same_rate

RISE_DB_OF_LEVEL = (2.5, 4.5, 6.5, 9, 12, 15)
# While it is still learning, a change of load must not pass for wear.
CLEAR_RISE_DB, LEAST_READINGS = 12, 10
STOPPED_DROP_DB = 14
SPEED_BAND = 0.07
RUN_IN_SHARE = 1 / 3
MOST_READINGS = 240


class Baseline(BaseModel):
    """For one speed and rate. Once `readings` is emptied, `reference_db` is frozen."""

    rpm: float | None
    rate_hz: float
    seen: int = 0
    readings: list[list[float]] = []
    reference_db: list[float] | None = None

    @property
    def frozen(self) -> bool:
        return self.reference_db is not None and not self.readings

    def suits(self, rpm: float | None, rate_hz: float) -> bool:
        same_speed = (
            abs(math.log(rpm / self.rpm)) <= SPEED_BAND if rpm and self.rpm else rpm == self.rpm
        )
        return same_speed and same_rate(rate_hz, self.rate_hz)

    def learn(self, levels_db: list[float], learn_blocks: int) -> None:
        self.seen += 1
        finished = self.seen >= learn_blocks
        if finished or self.seen % math.ceil(learn_blocks / MOST_READINGS) == 0:
            self.readings.append(levels_db)
            if finished or len(self.readings) >= LEAST_READINGS:
                # The top of what is normal once run in, less any single knock.
                settled = np.array(self.readings[int(RUN_IN_SHARE * len(self.readings)) :])
                self.reference_db = np.quantile(
                    median_filter(settled, (3, 1)), 0.9, axis=0
                ).tolist()
        if finished:
            self.readings = []

    def rise_db(self, levels_db: list[float]) -> float | None:
        """Of the whole level, or of the bands' mean if a quiet band has risen a long way."""
        if self.reference_db is None:
            return None
        whole, *bands = (now - then for now, then in zip(levels_db, self.reference_db, strict=True))
        return max(whole, sum(bands) / max(len(bands), 1))


class Wear(BaseModel):
    """`level` is None until there is a baseline, and never falls."""

    baselines: list[Baseline] = []
    recent_rises_db: list[float] = []
    level: int | None = None

    def baseline(self, rpm: float | None, rate_hz: float) -> Baseline:
        if not (suited := [each for each in self.baselines if each.suits(rpm, rate_hz)]):
            suited = [Baseline(rpm=rpm, rate_hz=rate_hz)]
            self.baselines += suited
        return suited[0]

    def update(
        self,
        baseline: Baseline,
        levels_db: list[float],
        faulty: bool,
        learn_blocks: int,
        persist_blocks: int,
    ) -> None:
        """A rise counts once it has held for `persist_blocks` running blocks."""
        rise_db = baseline.rise_db(levels_db) or 0.0
        if not baseline.frozen and rise_db < CLEAR_RISE_DB:
            rise_db = 0.0
            if not faulty:
                baseline.learn(levels_db, learn_blocks)
        self.recent_rises_db = [*self.recent_rises_db, round(rise_db, 2)][-persist_blocks:]
        held_db = min(self.recent_rises_db) if len(self.recent_rises_db) == persist_blocks else 0
        if (level := bisect.bisect(RISE_DB_OF_LEVEL, held_db)) or baseline.frozen:
            self.level = max(level, self.level or 0)
