import logging
import math
import statistics
import time
from collections.abc import Iterator
from itertools import dropwhile
from typing import Any

from edge.daemon.config import Machine
from edge.daemon.state import StateStore
from edge.dsp.ring import RingBuffer
from edge.errors import EdgeError
from edge.models.model import Model
from edge.monitor.blocks import Analysis, block_seconds
from edge.monitor.history import persistence_blocks
from edge.monitor.long_look import STEADY_SPEED, LongLook
from edge.monitor.pipeline import BACKLOG_S, model_fields, window_fields
from edge.monitor.verdict import Verdict
from firmware_bridge import Block, Source

log = logging.getLogger(__name__)
Result = dict[str, Any]
SAVE_EVERY_S = 60


class BlockWatch:
    """Block analysis of one machine's channels, each with its own history."""

    def __init__(
        self, machine: Machine, source: Source, model: Model, store: StateStore, in_g: bool
    ) -> None:
        self._machine, self._model, self._store = machine, model, store
        self._rate_hz, block_s = source.rate_hz, block_seconds(machine, machine.block_s)
        block_samples = round(block_s * source.rate_hz)
        self.ring = RingBuffer(
            source.channels, block_samples, block_samples, math.ceil(BACKLOG_S / block_s) + 1
        )
        self._backlog_samples = block_samples + BACKLOG_S * source.rate_hz
        self._speeds: list[tuple[int, float]] = []
        self._learn_blocks = math.ceil(machine.learn_s / block_s)
        self._persistence = persistence_blocks(block_s)
        self._histories = [store.load(machine.name, channel) for channel in range(source.channels)]
        self._looks = [LongLook(source.rate_hz, model, in_g) for _ in range(source.channels)]
        self._announced: dict[int, tuple[Any, ...]] = {}
        self._saved_s, self._written_ns = time.monotonic(), 0

    def write(self, block: Block, last: bool = False) -> None:
        self._written_ns = time.perf_counter_ns()
        if block.rpm:
            # Old speeds are dropped here too, in case gaps let no block complete.
            oldest = block.first_index - self._backlog_samples
            self._speeds = [
                *dropwhile(lambda each: each[0] < oldest, self._speeds),
                (block.first_index, block.rpm),
            ]
        self.ring.write(block.samples, block.first_index, block.follows_loss)

    def judge_due(self) -> list[Result]:
        if not self.ring.due_count:
            return []
        results = list(self._results())
        states = {
            each["channel"]: (each["alarm"], each["wear_level"], each["learning"])
            for each in results
        }
        # Saved before it is announced, so that no restart takes back an alarm.
        if states != self._announced or time.monotonic() - self._saved_s > SAVE_EVERY_S:
            self._announced = states
            self.save()
        return results

    def save(self) -> None:
        name, self._saved_s = self._machine.name, time.monotonic()
        try:
            for channel, (history, resets) in enumerate(self._histories):
                if not self._store.save(name, channel, history, resets):
                    log.info(
                        "%s channel %d was reset, and learns its baseline again", name, channel
                    )
                    self._histories[channel] = self._store.load(name, channel)
        except EdgeError as error:  # Monitoring matters more than remembering.
            log.warning("%s", error)

    def without_samples(self, verdict: Verdict) -> list[Result]:
        return [
            self._result(channel, Analysis(verdict), self._machine, None)
            for channel in range(len(self._histories))
        ]

    def _results(self) -> Iterator[Result]:
        for channels, start in zip(*self.ring.take(), strict=True):
            facts, steady = self._facts_until(start + self.ring.window_samples)
            for channel, samples in enumerate(channels):
                if steady:
                    analysis = self._looks[channel].analyse(samples, int(start), facts)
                else:
                    analysis = Analysis(Verdict("unknown", None, reason="the speed is changing"))
                yield self._result(channel, analysis, facts, int(start))

    def _facts_until(self, end: int) -> tuple[Machine, bool]:
        """With any tachometer's speed over the block, and whether that was steady."""
        speeds = [rpm for index, rpm in self._speeds if index < end]
        self._speeds = self._speeds[len(speeds) :]
        if not speeds:
            return self._machine, True
        rpm = statistics.fmean(speeds)
        measured = self._machine.model_copy(update={"rpm": None}).completed(rpm, None)
        return measured, max(speeds) - min(speeds) <= STEADY_SPEED * rpm

    def _result(
        self, channel: int, analysis: Analysis, facts: Machine, start: int | None
    ) -> Result:
        history, _ = self._histories[channel]
        return {
            "machine": facts.name,
            "channel": channel,
            **history.update(analysis, facts, self._learn_blocks, self._persistence),
            **model_fields(self._model),
            **window_fields(
                self.ring, self._rate_hz, start, time.perf_counter_ns() - self._written_ns
            ),
        }
