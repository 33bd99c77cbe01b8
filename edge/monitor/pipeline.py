"""Blocks in, verdicts out, for one window model and any number of streams."""

import math
import time
from collections import deque
from typing import Any, NamedTuple

import numpy as np

from edge.dsp.resample import Resampler
from edge.dsp.ring import RingBuffer
from edge.errors import InputError
from edge.models.model import Model
from edge.monitor.verdict import Verdict
from edge.monitor.windows import WindowJudge
from firmware_bridge import Block, merged

BACKLOG_S = 2.0
# Small blocks are gathered for this long at most, since each pass has a fixed cost.
GATHER_S = 0.1
# Resampling cannot bring back bands that were never recorded.
LEAST_RATE_FRACTION = 0.5
Result = dict[str, Any]


class TooSlow(InputError):
    """The signal's rate is too low for the model."""


class Finding(NamedTuple):
    """`fields` says what was judged and by what. `cost_us` is this window's share of the work."""

    verdict: Verdict
    fields: Result
    cost_us: float


class Stream:
    """One machine's channels on their way into a model."""

    def __init__(
        self, machine: str, rate_hz: float, channels: int, model: Model, overlap: float = 0
    ) -> None:
        if rate_hz < LEAST_RATE_FRACTION * model.rate_hz:
            raise TooSlow(
                f"a rate of {rate_hz:g} Hz is too slow for {model.manifest.name}, which trained at "
                f"{model.rate_hz:g} Hz; use a model that was trained at this rate"
            )
        hop_samples = max(round(model.window_samples * (1 - overlap)), 1)
        backlog_windows = math.ceil(BACKLOG_S * model.rate_hz / hop_samples) + 1
        self.machine, self.channels, self._rate_hz = machine, channels, rate_hz
        self._model, self._model_fields, self._overlap = model, model_fields(model), overlap
        self.ring = RingBuffer(channels, model.window_samples, hop_samples, backlog_windows)
        self.arrivals_ns: deque[int] = deque(maxlen=backlog_windows)
        self._resampler = Resampler(rate_hz, model.rate_hz, channels)
        self._gathered: list[Block] = []
        self._unfinished: deque[Block] = deque()
        self._pass_on_at = 0.0

    def write(self, block: Block, arrived_ns: int = 0, last: bool = False) -> None:
        self._gathered.append(block)
        if block.end_index < self._pass_on_at and not last:
            return
        ring, runs, self._gathered = self.ring, merged(self._gathered), []
        cut_before = ring.cut_count
        for run in runs:
            resampled = self._resampler(run, last and run is runs[-1])
            ring.write(resampled.samples, resampled.first_index, resampled.follows_loss)
        self.arrivals_ns += [arrived_ns] * (ring.cut_count - cut_before)
        ratio = self._resampler.ratio
        self._pass_on_at = min(
            (ring.next_start + ring.window_samples) / ratio,
            block.end_index + GATHER_S * self._rate_hz,
        )
        self._unfinished += runs
        while self._unfinished and self._unfinished[0].end_index <= ring.next_start / ratio:
            self._unfinished.popleft()

    def successor(self, model: Model) -> "Stream":
        """A stream whose first window begins where the next one of this stream would have."""
        stream = Stream(self.machine, self._rate_hz, self.channels, model, self._overlap)
        start = round(self.ring.next_start / self._resampler.ratio)
        for block in (*self._unfinished, *self._gathered):
            if (skipped := max(start - block.first_index, 0)) < block.samples.shape[1]:
                rest = block.samples[:, skipped:]
                stream.write(
                    block._replace(samples=rest, first_index=block.first_index + skipped),
                    time.monotonic_ns(),
                )
        stream.ring.gaps, stream.ring.overrun_windows = self.ring.gaps, self.ring.overrun_windows
        return stream

    def fields(self, channel: int, start: int | None, latency_ns: int = 0) -> Result:
        """For the window from `start`, or for no window at all."""
        return {
            "machine": self.machine,
            "channel": channel,
            **self._model_fields,
            **window_fields(self.ring, self._model.rate_hz, start, latency_ns),
        }


class WindowPipeline:
    def __init__(self, model: Model, streams: list[Stream]) -> None:
        self.model, self.streams = model, streams
        self._judge = WindowJudge(model)
        self.behind = False

    def judge_due(self, most_each: int | None = None) -> list[Finding]:
        """The windows that are due, from all streams and channels, go to the model as one batch."""
        due = [(each, *each.ring.take(most_each)) for each in self.streams if each.arrivals_ns]
        if not due:
            return []
        window_samples, started_ns = self.model.window_samples, time.monotonic_ns()
        batch = np.concatenate([each[1] for each in due], None) if due[1:] else due[0][1]
        verdicts = self._judge.judge(batch.reshape(-1, window_samples))
        judged_ns, places = time.monotonic_ns(), []
        for stream, _, starts in due:
            for start in starts:
                latency_ns = judged_ns - stream.arrivals_ns.popleft()
                places += [stream.fields(n, start, latency_ns) for n in range(stream.channels)]
        self.behind = any(stream.arrivals_ns for stream, _, _ in due)
        cost_us = (judged_ns - started_ns) / 1e3 / len(verdicts)
        return [Finding(*each, cost_us) for each in zip(verdicts, places, strict=True)]

    def successor(self, model: Model) -> "WindowPipeline":
        return WindowPipeline(model, [stream.successor(model) for stream in self.streams])


def window_fields(ring: RingBuffer, rate_hz: float, start: int | None, latency_ns: int) -> Result:
    """The part of a result that says which samples it is of."""
    return {
        "time_s": None if start is None else round((start + ring.window_samples) / rate_hz, 6),
        "rate_hz": rate_hz,
        "samples": 0 if start is None else ring.window_samples,
        "latency_us": None if start is None else latency_ns // 100 / 10,
        "gaps": ring.gaps,
        "overrun_windows": ring.overrun_windows,
    }


def model_fields(model: Model) -> Result:
    """The part of a result that says what judged it."""
    return {
        "model": model.manifest.name,
        "sha256": model.bundle.sha256,
        "backend": model.backend,
        "precision": model.precision,
    }
