"""Diagnosis of several blocks as one, for faults too faint to show in each."""

from dataclasses import replace

import numpy as np

from edge.arrays import Floats
from edge.models.model import Model
from edge.monitor.alarms import severity
from edge.monitor.blocks import Analysis, analyse
from edge.monitor.facts import MachineFacts

LONG_LOOK_S = 5
STEADY_SPEED = 0.03


class LongLook:
    """One channel's. What it finds stands until the next look, a gap, or a change of speed."""

    def __init__(self, rate_hz: float, in_g: bool) -> None:
        self._rate_hz, self._in_g = rate_hz, in_g
        self._held: list[Floats] = []
        self._finding: Analysis | None = None
        self._next_start, self._rpm = -1, 0.0

    def analyse(self, samples: Floats, start: int, facts: MachineFacts, model: Model) -> Analysis:
        """The block's own analysis, unless the latest look found more than it does."""
        block = analyse(samples, self._rate_hz, facts, model, self._in_g)
        if not (facts.rpm and _diagnosed(block)) or len(samples) >= LONG_LOOK_S * self._rate_hz:
            return block
        if start != self._next_start or abs(facts.rpm - self._rpm) > STEADY_SPEED * facts.rpm:
            self._held, self._finding, self._rpm = [], None, facts.rpm
        self._next_start = start + len(samples)
        self._held.append(samples.copy())
        if len(self._held) >= LONG_LOOK_S * self._rate_hz / len(samples):
            joined, self._held = np.concatenate(self._held), []
            look = analyse(joined, self._rate_hz, facts, model, self._in_g)
            self._finding = (
                look if _diagnosed(look) and look.verdict.condition != "healthy" else None
            )
        if self._finding is None or severity(block.verdict):
            return block
        verdict = replace(self._finding.verdict, rms_g=block.verdict.rms_g)
        return replace(block, verdict=verdict, evidence=self._finding.evidence)


def _diagnosed(analysis: Analysis) -> bool:
    return bool(analysis.evidence and analysis.levels_db)
