"""The daemon: one thread that reads every source and judges what is due."""

import logging
import time
from collections.abc import Callable
from typing import Any

from edge.daemon.config import DaemonConfig
from edge.daemon.sources import open_source
from edge.models.loading import load_model
from edge.monitor.pipeline import Judgement, Stream, WindowPipeline, model_fields
from firmware_bridge import Source

log = logging.getLogger(__name__)
Result = dict[str, Any]
LONGEST_SLEEP_S = 0.05


class Daemon:
    def __init__(self, config: DaemonConfig) -> None:
        self.pipelines: dict[str, WindowPipeline] = {}
        self._feeds: list[tuple[Source, list[Stream]]] = []
        for machine in config.machines:
            source, streams = open_source(machine.source), []
            for name in dict.fromkeys(machine.models):
                if name not in self.pipelines:
                    model = load_model(name, config.backend, config.precision)
                    log.info(
                        "%s runs on %s in %s (%s)",
                        name,
                        model.backend,
                        model.precision,
                        model.choice,
                    )
                    self.pipelines[name] = WindowPipeline(model)
                pipeline = self.pipelines[name]
                streams.append(
                    pipeline.add_stream(
                        machine.name, source.rate_hz, source.channels, machine.overlap
                    )
                )
            self._feeds.append((source, streams))

    def run(self, publish: Callable[[list[Result]], None], stopping: Callable[[], bool]) -> None:
        """Until every source has ended, or `stopping` says so."""
        published = 0
        while self._feeds and not stopping():
            self._read_sources()
            for pipeline in self.pipelines.values():
                if judgements := pipeline.judge_due():
                    publish([_result(each, pipeline) for each in judgements])
                    published += len(judgements)
            if wait_s := min((source.wait_s() for source, _ in self._feeds), default=0):
                time.sleep(min(wait_s, LONGEST_SLEEP_S))
        rings = [stream.ring for each in self.pipelines.values() for stream in each.streams]
        gaps, overruns = (
            sum(ring.gaps for ring in rings),
            sum(ring.overrun_windows for ring in rings),
        )
        log.info(
            "stopped after %d results, %d gaps and %d windows overrun", published, gaps, overruns
        )

    def _read_sources(self) -> None:
        for source, streams in self._feeds:
            if block := source.read():
                for stream in streams:
                    stream.write(block, last=source.finished)
        self._feeds = [(source, streams) for source, streams in self._feeds if not source.finished]


def _result(judgement: Judgement, pipeline: WindowPipeline) -> Result:
    return {
        "machine": judgement.machine,
        "channel": judgement.channel,
        "time": round(time.time(), 3),
        "time_s": round(judgement.time_s, 6),
        **vars(judgement.verdict),
        "alarm": judgement.alarm,
        "rate_hz": pipeline.model.rate_hz,
        "samples": pipeline.model.window_samples,
        **model_fields(pipeline.model),
        "latency_us": round(judgement.latency_us, 1),
        "gaps": judgement.gaps,
        "overrun_windows": judgement.overrun_windows,
    }
