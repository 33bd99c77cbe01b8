"""The real daemon, as `edge run` starts it: its capacity, latency, start-up and memory."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from edge.bench.timing import percentiles
from edge.daemon.config import MOST_CHANNELS
from edge.dsp.simulator import Motor, Simulator
from edge.errors import EdgeError
from edge.recordings.audio import write_in_g

RATE_HZ = 48000
USUAL_MODELS = ("cnn1d", "wear-compact")
PACED_CHANNELS, FIRST_TRIED_CHANNELS, MOST_TRIES = 8, 64, 5
BUSIEST_SHARE = 0.97  # Any busier, and a backlog could be growing unseen.
SETTLE_S = 2
Row = dict[str, Any]


@dataclass(frozen=True)
class Rig:
    """Each channel is a machine of its own, which is the dearest way to have them."""

    folder: Path
    models: Sequence[str]
    seconds: float
    backend: str
    precision: str

    @contextmanager
    def running(
        self, channels: int, core: int | None = None, paced: bool = True, **more: Any
    ) -> Iterator[psutil.Popen]:
        source = {"kind": "replay", "path": "motor.wav", "paced": paced, "repeat": not paced}
        machine = {
            "source": source,
            "models": [*self.models, "envelope"],
            "rpm": Motor().rpm,
            "bearing": 6205,
        }
        config = {
            "machines": [{"name": f"motor {nth}", **machine} for nth in range(channels)],
            "state": tempfile.mkdtemp(dir=self.folder),
            "output": "results.jsonl",
            "web": {"port": 0},
            "backend": self.backend,
            "precision": self.precision,
        }
        (self.folder / "device.yaml").write_text(json.dumps(config | more))
        self.results_path.write_text("")
        command = [sys.executable, "-m", "edge", "run", str(self.folder / "device.yaml")]
        pinned = [] if core is None else ["taskset", "--cpu-list", str(core)]
        with psutil.Popen([*pinned, *command], stderr=subprocess.PIPE, text=True) as daemon:
            try:
                while not self.results_path.stat().st_size:
                    if daemon.poll() is not None:
                        raise EdgeError(f"the daemon did not start: {daemon.stderr.read().strip()}")
                    time.sleep(0.005)
                yield daemon
            finally:
                if daemon.poll() is None:
                    daemon.terminate()

    @property
    def results_path(self) -> Path:
        return self.folder / "results.jsonl"

    def results(self) -> list[Row]:
        with self.results_path.open() as file:
            return list(map(json.loads, file))


@contextmanager
def rig(models: Sequence[str], seconds: float, backend: str, precision: str) -> Iterator[Rig]:
    with tempfile.TemporaryDirectory() as folder:
        samples = Simulator(Motor(), RATE_HZ).generate(round((seconds + SETTLE_S + 1) * RATE_HZ))
        write_in_g(Path(folder, "motor.wav"), samples, RATE_HZ)
        made = Rig(Path(folder), models, seconds, backend, precision)
        with made.running(1):  # Chooses back ends and builds engines, which happens only once.
            pass
        yield made


def bench_paced(rig: Rig) -> Row:
    started_s = time.monotonic()
    with rig.running(PACED_CHANNELS) as daemon:
        first_verdict_s = time.monotonic() - started_s
        time.sleep(SETTLE_S + rig.seconds)
        memory = _memory_mb(daemon)
    windows = [each for each in rig.results() if each["model"] != "envelope"]
    return {
        "paced_channels": PACED_CHANNELS,
        "windows": len(windows),
        **percentiles([each["latency_us"] for each in windows]),
        "first_verdict_s": round(first_verdict_s, 2),
        **memory,
    }


def bench_capacity(rig: Rig) -> Row:
    """The most channels that a run on one core did keep up with; nothing is extrapolated."""
    kept, failed, channels, tried = 0, MOST_CHANNELS + 1, FIRST_TRIED_CHANNELS, dict[int, Row]()
    while kept < channels < failed and len(tried) < MOST_TRIES:
        share, lost = _load(rig, channels)
        keeps_up = share <= BUSIEST_SHARE and not lost
        tried[channels] = {"core_share": round(share, 2), "lost": lost}
        kept, failed = (channels, failed) if keeps_up else (kept, channels)
        guess = int(channels * 0.94 / share) if keeps_up else int(channels * 0.85)
        channels = guess if kept < guess < failed else (kept + failed) // 2 * (not keeps_up)
    return {"realtime_channels": kept, "tried": tried}


def bench_endurance(rig: Rig, channels: int, hours: float) -> Row:
    """Unpaced, with a batch written every second, so that the database works as fast."""
    memory_mb, reached_s = [], 0.0
    with rig.running(channels, paced=False, storage={"trend_s": 1}) as daemon:
        while reached_s < 3600 * hours:
            time.sleep(1)
            if daemon.poll() is not None:
                raise EdgeError(f"the daemon stopped: {daemon.stderr.read().strip()}")
            taken = rig.results_path.rename(rig.folder / "taken.jsonl")
            rig.results_path.touch()
            for line in taken.read_bytes()[-4000:].split(b"\n")[1:-1]:
                reached_s = json.loads(line)["time_s"]
            memory_mb.append(_memory_mb(daemon)["resident_mb"])
    tenths = [memory_mb[(len(memory_mb) - 1) * tenth // 10] for tenth in range(1, 11)]
    return {
        "endurance_channels": channels,
        "hours": round(reached_s / 3600, 2),
        "resident_mb_by_tenth": tenths,
    }


def _load(rig: Rig, channels: int) -> tuple[float, int]:
    """The share of the core that both processes use, and the count of gaps and shed windows."""
    with rig.running(channels, core=max(os.sched_getaffinity(0))) as daemon:
        processes = [daemon, *daemon.children()]
        time.sleep(SETTLE_S)
        before_s, started_s = _busy_s(processes), time.monotonic()
        time.sleep(rig.seconds)
        share = (_busy_s(processes) - before_s) / (time.monotonic() - started_s)
    latest = {(each["machine"], each["model"]): each for each in rig.results()}
    silent = channels * (len(rig.models) + 1) - len(latest)
    return share, silent + sum(each["gaps"] + each["overrun_windows"] for each in latest.values())


def _busy_s(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def _memory_mb(daemon: psutil.Process) -> dict[str, int]:
    """The sum of both processes' resident sets, and the same with shared pages counted once."""
    usage = [process.memory_full_info() for process in (daemon, *daemon.children())]
    return {
        "resident_mb": round(sum(each.rss for each in usage) / 1e6),
        "proportional_mb": round(sum(each.pss for each in usage) / 1e6),
    }
