import logging
import math
import time
from collections.abc import Iterator
from typing import Any

from edge.daemon.config import Machine
from edge.daemon.state import StateStore
from edge.dsp.ring import RingBuffer
from edge.errors import EdgeError
from edge.models.model import Model
from edge.monitor.blocks import analyse, block_seconds
from edge.monitor.history import persistence_blocks
from edge.monitor.pipeline import BACKLOG_S, model_fields
from firmware_bridge import Block, Source

log = logging.getLogger(__name__)
Result = dict[str, Any]
SAVE_EVERY_S = 60


class BlockWatch:
    """Block analysis of one machine's channels, each with its own history."""

    def __init__(
        self, machine: Machine, source: Source, model: Model, store: StateStore, in_g: bool
    ) -> None:
        self._machine, self._model, self._store, self._in_g = machine, model, store, in_g
        self._rate_hz, block_s = source.rate_hz, block_seconds(machine, machine.block_s)
        block_samples = round(block_s * source.rate_hz)
        self.ring = RingBuffer(
            source.channels, block_samples, block_samples, math.ceil(BACKLOG_S / block_s) + 1
        )
        self._learn_blocks = math.ceil(machine.learn_s / block_s)
        self._persistence = persistence_blocks(block_s)
        self._histories = [store.load(machine.name, channel) for channel in range(source.channels)]
        self._announced: dict[int, tuple[Any, ...]] = {}
        self._saved_s, self._written_ns = time.monotonic(), 0

    def write(self, block: Block, last: bool = False) -> None:
        self._written_ns = time.perf_counter_ns()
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

    def _results(self) -> Iterator[Result]:
        for channels, start in zip(*self.ring.take(), strict=True):
            for channel, (samples, (history, _)) in enumerate(
                zip(channels, self._histories, strict=True)
            ):
                analysis = analyse(samples, self._rate_hz, self._machine, self._model, self._in_g)
                yield {
                    "machine": self._machine.name,
                    "channel": channel,
                    "time_s": round((int(start) + len(samples)) / self._rate_hz, 6),
                    **history.update(
                        analysis, self._machine, self._learn_blocks, self._persistence
                    ),
                    "rate_hz": self._rate_hz,
                    "samples": len(samples),
                    **model_fields(self._model),
                    "latency_us": round((time.perf_counter_ns() - self._written_ns) / 1e3, 1),
                    "gaps": self.ring.gaps,
                    "overrun_windows": self.ring.overrun_windows,
                }
