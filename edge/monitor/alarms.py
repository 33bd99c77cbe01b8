from collections import deque

from edge.conditions import AlarmLevel
from edge.monitor.verdict import Verdict

LEVELS: tuple[AlarmLevel, ...] = ("none", "warning", "alarm")
WARNING_WEAR_LEVEL, ALARM_WEAR_LEVEL = 2, 5
RAISE_SHARE, CLEAR_SHARE = 0.7, 0.2


def severity(verdict: Verdict) -> int:
    """An index into LEVELS. A fault found by a classifier has no size, so it only warns."""
    if verdict.wear_level is not None:
        return (verdict.wear_level >= WARNING_WEAR_LEVEL) + (verdict.wear_level >= ALARM_WEAR_LEVEL)
    return int(verdict.judged and verdict.condition != "healthy")


class Alarm:
    """Rises when most recent verdicts call for it, and clears only when few do.

    A signal that cannot be judged leaves the level where it is.
    """

    def __init__(self, memory_verdicts: int) -> None:
        self._recent = deque([0] * memory_verdicts, maxlen=memory_verdicts)
        self._level = 0

    def update(self, verdict: Verdict) -> AlarmLevel:
        if verdict.judged:
            self._recent.append(severity(verdict))
            while self._level and self._share(self._level) <= CLEAR_SHARE:
                self._level -= 1
            while self._share(self._level + 1) >= RAISE_SHARE:
                self._level += 1
        return LEVELS[self._level]

    def _share(self, level: int) -> float:
        return sum(map(self._recent.count, range(level, len(LEVELS)))) / len(self._recent)
