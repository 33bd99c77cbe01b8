"""Blocks in, verdicts out, for one window model and any number of streams."""

import math
import time
from typing import Any

import numpy as np

from edge.dsp.resample import Resampler
from edge.dsp.ring import RingBuffer
from edge.errors import InputError
from edge.models.model import Model
from edge.monitor.alarms import Alarm, severity
from edge.monitor.verdict import Verdict
from edge.monitor.windows import WindowJudge
from firmware_bridge import Block

BACKLOG_S = 2.0
PERSISTENCE_WINDOWS = 30
# Resampling cannot bring back bands that were never recorded.
LEAST_RATE_FRACTION = 0.5


class TooSlow(InputError):
    """The signal's rate is too low for the model."""


class Stream:
    """One machine's channels on their way into a model."""

    def __init__(
        self, machine: str, rate_hz: float, channels: int, model: Model, overlap: float
    ) -> None:
        if rate_hz < LEAST_RATE_FRACTION * model.rate_hz:
            raise TooSlow(
                f"a rate of {rate_hz:g} Hz is too slow for {model.manifest.name}, which trained at "
                f"{model.rate_hz:g} Hz; use a model that was trained at this rate"
            )
        hop_samples = max(round(model.window_samples * (1 - overlap)), 1)
        backlog_windows = math.ceil(BACKLOG_S * model.rate_hz / hop_samples) + 1
        self._machine, self._model = machine, model
        self.ring = RingBuffer(channels, model.window_samples, hop_samples, backlog_windows)
        self._alarms = [Alarm() for _ in range(channels)]
        self._written_ns = 0
        self._resampler = Resampler(rate_hz, model.rate_hz, channels)

    def write(self, block: Block, last: bool = False) -> None:
        self._written_ns = time.perf_counter_ns()
        block = self._resampler(block, last)
        self.ring.write(block.samples, block.first_index, block.follows_loss)

    def result(
        self, channel: int, verdict: Verdict, start: int | None, judged_ns: int
    ) -> dict[str, Any]:
        """For the window from `start`, or for no window at all."""
        alarm, model = self._alarms[channel], self._model
        if verdict.judged:
            alarm.update(
                severity(verdict),
                f"the model found a fault (now '{verdict.label}')",
                PERSISTENCE_WINDOWS,
            )
        return {
            "machine": self._machine,
            "channel": channel,
            **verdict.fields(),
            "alarm": alarm.level,
            "alarm_reason": alarm.reason,
            **model_fields(model),
            **window_fields(self.ring, model.rate_hz, start, judged_ns - self._written_ns),
        }

    def without_samples(self, verdict: Verdict) -> list[dict[str, Any]]:
        return [self.result(channel, verdict, None, 0) for channel in range(len(self._alarms))]


class WindowPipeline:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.streams: list[Stream] = []
        self._judge = WindowJudge(model)

    def add_stream(self, machine: str, rate_hz: float, channels: int, overlap: float = 0) -> Stream:
        self.streams.append(Stream(machine, rate_hz, channels, self.model, overlap))
        return self.streams[-1]

    def judge_due(self) -> list[dict[str, Any]]:
        """The windows that are due, from all streams and channels, go to the model as one batch."""
        due = [(stream, *stream.ring.take()) for stream in self.streams if stream.ring.due_count]
        if not due:
            return []
        window_samples = self.model.window_samples
        batch = np.concatenate([windows.reshape(-1, window_samples) for _, windows, _ in due])
        verdicts, judged_ns = self._judge.judge(batch), time.perf_counter_ns()
        places = (
            (stream, channel, start)
            for stream, windows, starts in due
            for start in starts.tolist()
            for channel in range(windows.shape[1])
        )
        return [
            stream.result(channel, verdict, start, judged_ns)
            for (stream, channel, start), verdict in zip(places, verdicts, strict=True)
        ]


def window_fields(
    ring: RingBuffer, rate_hz: float, start: int | None, latency_ns: int
) -> dict[str, Any]:
    """The part of a result that says which samples it is of."""
    return {
        "time_s": None if start is None else round((start + ring.window_samples) / rate_hz, 6),
        "rate_hz": rate_hz,
        "samples": 0 if start is None else ring.window_samples,
        "latency_us": None if start is None else round(latency_ns / 1e3, 1),
        "gaps": ring.gaps,
        "overrun_windows": ring.overrun_windows,
    }


def model_fields(model: Model) -> dict[str, Any]:
    """The part of a result that says what judged it."""
    return {"model": model.manifest.name, "backend": model.backend, "precision": model.precision}
