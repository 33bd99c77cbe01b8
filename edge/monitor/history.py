"""Block analysis over time: wear against the baseline, and alarms. It uses only the past."""

import math
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from edge.monitor.alarms import LEVELS, Alarm, severity, wear_severity
from edge.monitor.blocks import Analysis
from edge.monitor.facts import MachineFacts
from edge.monitor.verdict import Verdict
from edge.monitor.wear import RISE_DB_OF_LEVEL, STOPPED_DROP_DB, Wear

PERSISTENCE_S, LEAST_PERSISTENCE = 60, 5


def persistence_blocks(interval_s: float | None) -> int:
    return (
        max(math.ceil(PERSISTENCE_S / interval_s), LEAST_PERSISTENCE)
        if interval_s
        else LEAST_PERSISTENCE
    )


class History(BaseModel):
    """One channel's memory: all that must survive a restart, and all that a new bearing resets."""

    wear: Wear = Wear()
    fault_alarm: Alarm = Alarm()
    velocity_alarm: Alarm = Alarm()

    def update(
        self, analysis: Analysis, facts: MachineFacts, learn_blocks: int, persistence: int
    ) -> dict[str, Any]:
        """The block's result, in the light of those before it."""
        verdict, fields, rise_db = analysis.verdict, analysis.fields(facts), None
        if analysis.spectrum and (levels_db := analysis.levels_db):
            baseline = self.wear.baseline(facts.rpm, analysis.spectrum.rate_hz)
            if baseline.reference_db and levels_db[0] < baseline.reference_db[0] - STOPPED_DROP_DB:
                verdict = Verdict(
                    "stopped",
                    verdict.rms_g,
                    reason="the vibration is far below this machine's running level",
                )
            else:
                rise_db = baseline.rise_db(levels_db) if baseline.frozen else None
                self.wear.update(
                    baseline, levels_db, bool(severity(verdict)), learn_blocks, persistence
                )
                self._update_alarms(analysis, fields, facts, persistence)
                verdict = self._in_context(verdict)
            learning = not baseline.frozen
        else:
            learning = not any(each.frozen for each in self.wear.baselines)
        level, reason = self._alarm()
        return {
            **replace(verdict, wear_level=self.wear.level).fields(),
            "alarm": LEVELS[level],
            "alarm_reason": reason,
            "learning": learning,
            "rise_db": None if rise_db is None else round(rise_db, 2),
            **fields,
        }

    def _update_alarms(
        self, analysis: Analysis, fields: dict[str, Any], facts: MachineFacts, persistence: int
    ) -> None:
        verdict = analysis.verdict
        # Signs too faint to judge break a run of findings, but do not clear a standing alarm.
        if verdict.judged or (analysis.evidence and not self.fault_alarm.severity):
            self.fault_alarm.update(severity(verdict), str(verdict.reason), persistence)
        # The zones depend on the machine's class, so an assumed class raises no alarm.
        if zone := fields["iso_zone"]:
            reason = (
                f"the velocity is in zone {zone} of ISO 20816-3 (now "
                f"{fields['velocity_mm_s']:.1f} mm/s)"
            )
            self.velocity_alarm.update(
                {"C": 1, "D": 2}.get(zone, 0) * bool(facts.iso_class), reason, persistence
            )

    def _in_context(self, verdict: Verdict) -> Verdict:
        """One block neither condemns a bearing nor clears it."""
        if severity(verdict) and self.fault_alarm.severity:
            return verdict
        if standing := self.fault_alarm.reason or self._wear_reason():
            return Verdict("abnormal", verdict.rms_g, reason=standing)
        if severity(verdict):
            return Verdict("unknown", verdict.rms_g, reason=f"not yet confirmed: {verdict.reason}")
        return verdict

    def _alarm(self) -> tuple[int, str | None]:
        causes = [
            (self.fault_alarm.severity, self.fault_alarm.reason),
            (wear_severity(self.wear.level), self._wear_reason()),
            (self.velocity_alarm.severity, self.velocity_alarm.reason),
        ]
        return max(level for level, _ in causes), " ".join(why for _, why in causes if why) or None

    def _wear_reason(self) -> str | None:
        if not (level := self.wear.level) or not wear_severity(level):
            return None
        times = 10 ** (RISE_DB_OF_LEVEL[level - 1] / 20)
        return (
            f"The vibration has held at over {times:.1f} times its healthy baseline: wear level "
            f"{level} of 6."
        )
