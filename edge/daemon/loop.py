"""The daemon: one thread that reads every source and judges what is due."""

import logging
import time
from collections.abc import Callable
from functools import cached_property

from edge.daemon.block_watch import BlockWatch, Result
from edge.daemon.config import DaemonConfig, Machine
from edge.daemon.feed import Feed
from edge.daemon.sources import OpenSource, open_source, wait_for
from edge.daemon.state import StateStore
from edge.models.loading import load_model
from edge.models.model import Model
from edge.monitor.pipeline import Stream, WindowPipeline

log = logging.getLogger(__name__)


class Daemon:
    def __init__(self, config: DaemonConfig) -> None:
        self._config = config
        self._models: dict[str, Model] = {}
        self._pipelines: dict[str, WindowPipeline] = {}
        self._block_watches: list[BlockWatch] = []
        self._feeds: list[Feed] = []
        for machine in config.machines:
            opened = open_source(machine.source)
            watches = [self._watch(machine, opened, name) for name in dict.fromkeys(machine.models)]
            self._feeds.append(Feed(machine.name, opened.source, watches))

    def run(self, publish: Callable[[list[Result]], None], stopping: Callable[[], bool]) -> None:
        """Until every source has ended, or `stopping` says so."""
        published = 0
        # Window models are judged first, as they are the ones in a hurry.
        judges = [each.judge_due for each in self._pipelines.values()]
        judges += [watch.judge_due for watch in self._block_watches]
        try:
            while (
                live := [feed for feed in self._feeds if not feed.source.finished]
            ) and not stopping():
                wait_for([feed.source for feed in live])
                for step in (*(feed.read for feed in live), *judges):
                    if results := step():
                        now = {"time": round(time.time(), 3)}
                        publish([now | result for result in results])
                        published += len(results)
        finally:
            for feed in self._feeds:
                feed.source.close()
            for watch in self._block_watches:
                watch.save()
        rings = [watch.ring for feed in self._feeds for watch in feed.watches]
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

    def _watch(self, machine: Machine, opened: OpenSource, name: str) -> Stream | BlockWatch:
        if name not in self._models:
            model = self._models[name] = load_model(
                name, self._config.backend, self._config.precision
            )
            log.info("%s runs on %s in %s (%s)", name, model.backend, model.precision, model.choice)
        model, source = self._models[name], opened.source
        if model.manifest.task == "envelope":
            machine = machine.completed(opened.rpm, opened.orders)
            self._block_watches.append(BlockWatch(machine, source, model, self._store, opened.in_g))
            return self._block_watches[-1]
        if name not in self._pipelines:
            self._pipelines[name] = WindowPipeline(model)
        return self._pipelines[name].add_stream(
            machine.name, source.rate_hz, source.channels, machine.overlap
        )
