"""One machine's source, and the watches that its samples go to."""

import logging
import time
from collections.abc import Sequence

from edge.daemon.block_watch import BlockWatch, Result
from edge.monitor.pipeline import Stream
from edge.monitor.verdict import Verdict
from firmware_bridge import Source

log = logging.getLogger(__name__)
REPEAT_FAULT_S = 1.0


class Feed:
    def __init__(
        self, machine: str, source: Source, watches: Sequence[Stream | BlockWatch]
    ) -> None:
        self.source, self.watches = source, watches
        self._machine, self._reported_s = machine, 0.0
        self._problem: str | None = None

    def read(self) -> list[Result]:
        """Passes samples on. With none to pass, the sensor's fault is repeated each second."""
        blocks = self.source.read()
        for block in blocks:
            for watch in self.watches:
                watch.write(block, last=self.source.finished and block is blocks[-1])
        problem, now_s = self.source.problem, time.monotonic()
        if problem != self._problem:
            log.warning("%s: %s", self._machine, problem or "the sensor is back")
            self._problem = problem
        if problem is None or now_s - self._reported_s < REPEAT_FAULT_S:
            return []
        self._reported_s, fault = now_s, Verdict("sensor_fault", None, reason=problem)
        return [result for watch in self.watches for result in watch.without_samples(fault)]
