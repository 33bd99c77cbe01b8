"""One verdict for a whole recording, from those of its windows."""

import math
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from edge.arrays import Floats
from edge.models.model import Model
from edge.monitor.alarms import LEVELS, severity
from edge.monitor.pipeline import BACKLOG_S, TooSlow, WindowPipeline, model_fields
from edge.monitor.signal_check import signal_faults
from edge.monitor.verdict import Verdict
from firmware_bridge import Block

# Of the windows. Recorders often begin or end with a moment of silence.
TOLERATED_DEAD_SHARE = 0.1
TOLERATED_FAULTY_SHARE = 0.1
LEAST_JUDGED_SHARE = 0.5
LEAST_AGREEMENT = 0.8


def diagnose(blocks: Iterable[Floats], rate_hz: float, model: Model) -> dict[str, Any]:
    """Takes the signal a block at a time, so that its length does not matter."""
    level, tally = _Level(), Counter[Verdict]()
    measured = map(level.add, blocks)
    try:
        # Only what windows can have in common is kept, so that the tally stays small.
        tally.update(
            replace(each, rms_g=None, probability=None)
            for each in _verdicts(measured, rate_hz, model)
        )
        too_little = f"it is shorter than one window, {model.window_samples / model.rate_hz:.3g} s"
    except TooSlow as error:
        too_little = str(error)
        deque(measured, maxlen=0)
    if fault := level.fault:
        verdict = Verdict("sensor_fault", None, reason=fault)
    else:
        verdict = _overall(tally) if tally else Verdict("unknown", None, reason=too_little)
    windows = Counter[str]()
    for each, count in tally.items():
        windows[each.label or each.condition] += count
    return {
        "condition": verdict.condition,
        "label": verdict.label,
        "wear_level": verdict.wear_level,
        "alarm": LEVELS[severity(verdict)],
        "reason": verdict.reason,
        "rms_g": level.rms_g,
        "rate_hz": rate_hz,
        "samples": level.count,
        "windows": dict(windows.most_common()),
        **model_fields(model),
    }


def _verdicts(blocks: Iterable[Floats], rate_hz: float, model: Model) -> Iterator[Verdict]:
    pipeline = WindowPipeline(model)
    stream = pipeline.add_stream("", rate_hz, channels=1)
    index, step = 0, math.ceil(rate_hz * BACKLOG_S / 4)
    for block in blocks:
        for first in range(0, len(block), step):
            stream.write(Block(block[None, first : first + step], index + first))
            yield from (each.verdict for each in pipeline.judge_due())
        index += len(block)
    stream.write(Block(np.empty((1, 0), np.float32), index), last=True)
    yield from (each.verdict for each in pipeline.judge_due())


def _overall(tally: Counter[Verdict]) -> Verdict:
    def those(keep: Callable[[Verdict], bool]) -> Counter[Verdict]:
        return Counter({verdict: count for verdict, count in tally.items() if keep(verdict)})

    def commonest(verdicts: Counter[Verdict]) -> Verdict:
        return verdicts.most_common(1)[0][0]

    dead, judged = (
        those(lambda each: each.condition == "sensor_fault"),
        those(lambda each: each.judged),
    )
    if dead.total() > TOLERATED_DEAD_SHARE * tally.total():
        return commonest(dead)
    if judged.total() <= LEAST_JUDGED_SHARE * tally.total():
        return commonest(tally - judged)
    if commonest(judged).wear_level is not None:
        return sorted(judged.elements(), key=lambda each: each.wear_level or 0)[judged.total() // 2]
    faulty = those(lambda each: each.judged and each.condition != "healthy")
    if faulty.total() <= TOLERATED_FAULTY_SHARE * judged.total():
        # A fault that comes and goes may be just the windows that the model did not know.
        doubted = tally - judged - dead
        too_many = (doubted + faulty).total() > TOLERATED_FAULTY_SHARE * tally.total()
        return commonest(doubted) if doubted and too_many else commonest(judged - faulty)
    agreeing = those(lambda each: each.condition == commonest(faulty).condition)
    if agreeing.total() < LEAST_AGREEMENT * faulty.total():
        return Verdict("abnormal", None, reason="the windows point at different parts")
    return commonest(agreeing)


class _Level:
    """The extremes and the deviation of a signal that is seen a block at a time."""

    def __init__(self) -> None:
        self.count = 0
        self._mean = self._squares = 0.0
        self._lowest, self._highest = np.inf, -np.inf

    def add(self, block: Floats) -> Floats:
        with np.errstate(all="ignore"):
            shift, before = float(block.mean(dtype=float)) - self._mean, self.count
            self.count += len(block)
            self._mean += shift * len(block) / self.count
            self._squares += len(block) * (
                float(block.var(dtype=float)) + shift**2 * before / self.count
            )
        self._lowest = np.minimum(self._lowest, block.min())
        self._highest = np.maximum(self._highest, block.max())
        return block

    @property
    def rms_g(self) -> float | None:
        return (
            math.sqrt(self._squares / self.count)
            if self.count and math.isfinite(self._squares)
            else None
        )

    @property
    def fault(self) -> str | None:
        return (
            signal_faults(np.array([[self._lowest, self._highest]])).get(0) if self.count else None
        )
