"""The daemon: one thread that reads every source and judges what is due."""

import logging
import time
from collections.abc import Callable
from functools import cached_property

from edge.daemon.block_watch import BlockWatch, Result
from edge.daemon.config import DaemonConfig, Machine
from edge.daemon.sources import GeneratedSource, open_source
from edge.daemon.state import StateStore
from edge.models.loading import load_model
from edge.models.model import Model
from edge.monitor.pipeline import Stream, WindowPipeline
from firmware_bridge import Source

log = logging.getLogger(__name__)
LONGEST_SLEEP_S = 0.05


class Daemon:
    def __init__(self, config: DaemonConfig) -> None:
        self._config = config
        self._models: dict[str, Model] = {}
        self._pipelines: dict[str, WindowPipeline] = {}
        self._block_watches: list[BlockWatch] = []
        self._feeds: list[tuple[Source, list[Stream | BlockWatch]]] = []
        for machine in config.machines:
            source = open_source(machine.source)
            self._feeds.append(
                (
                    source,
                    [self._watch(machine, source, name) for name in dict.fromkeys(machine.models)],
                )
            )

    def run(self, publish: Callable[[list[Result]], None], stopping: Callable[[], bool]) -> None:
        """Until every source has ended, or `stopping` says so."""
        published, rings = 0, [watch.ring for _, watches in self._feeds for watch in watches]
        # Window models go first, as they are the ones in a hurry.
        judges: list[WindowPipeline | BlockWatch] = [
            *self._pipelines.values(),
            *self._block_watches,
        ]
        try:
            while self._feeds and not stopping():
                self._read_sources()
                for judge in judges:
                    if results := judge.judge_due():
                        now = {"time": round(time.time(), 3)}
                        publish([now | result for result in results])
                        published += len(results)
                if wait_s := min((source.wait_s() for source, _ in self._feeds), default=0):
                    time.sleep(min(wait_s, LONGEST_SLEEP_S))
        finally:
            for watch in self._block_watches:
                watch.save()
        gaps, overruns = (
            sum(ring.gaps for ring in rings),
            sum(ring.overrun_windows for ring in rings),
        )
        log.info(
            "stopped after %d results, %d gaps and %d windows overrun", published, gaps, overruns
        )

    @cached_property
    def _store(self) -> StateStore:
        return StateStore(self._config.state)

    def _watch(self, machine: Machine, source: GeneratedSource, name: str) -> Stream | BlockWatch:
        if name not in self._models:
            model = self._models[name] = load_model(
                name, self._config.backend, self._config.precision
            )
            log.info("%s runs on %s in %s (%s)", name, model.backend, model.precision, model.choice)
        model = self._models[name]
        if model.manifest.task == "envelope":
            machine = machine.completed(source.rpm, source.orders)
            self._block_watches.append(BlockWatch(machine, source, model, self._store, source.in_g))
            return self._block_watches[-1]
        if name not in self._pipelines:
            self._pipelines[name] = WindowPipeline(model)
        return self._pipelines[name].add_stream(
            machine.name, source.rate_hz, source.channels, machine.overlap
        )

    def _read_sources(self) -> None:
        for source, watches in self._feeds:
            if block := source.read():
                for watch in watches:
                    watch.write(block, last=source.finished)
        self._feeds = [(source, watches) for source, watches in self._feeds if not source.finished]
