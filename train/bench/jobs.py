"""The time and memory of a command or some Python, in a process of its own."""

import json
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edge.errors import EdgeError

# A child inherits its parent's peak memory, so the parent must be a small process and not this one.
METER = """
import json, resource, subprocess, sys, time
started_s = time.perf_counter()
done = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE)
seconds = time.perf_counter() - started_s
peak_kib = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(json.dumps([seconds, peak_kib, done.stdout[-100:].decode(errors="replace")]))
sys.exit(done.returncode)
"""
TIMER = "import sys, timeit; print(timeit.timeit(sys.argv[2], sys.argv[1], number=1))"


@dataclass(frozen=True)
class Job:
    """`input` describes what it works on. The quickest of `runs` counts."""

    input: str
    line: list[str]
    runs: int = 1
    prints_its_seconds: bool = False

    def run(self) -> dict[str, Any]:
        seconds, peak_kib = min(self._run_once() for _ in range(self.runs))
        return {
            "input": self.input,
            "seconds": float(f"{seconds:.3g}"),
            "peak_mb": round(peak_kib * 1024 / 1e6),
        }

    def _run_once(self) -> tuple[float, int]:
        done = subprocess.run(
            [sys.executable, "-c", METER, *self.line], capture_output=True, text=True
        )
        if done.returncode:
            raise EdgeError(f"`{' '.join(self.line)}` failed: {done.stderr.strip()[-2000:]}")
        seconds, peak_kib, output = json.loads(done.stdout)
        return float(output) if self.prints_its_seconds else seconds, peak_kib


def command(input: str, name: str, *arguments: object, runs: int = 1) -> Job:
    """An installed command, from start to finish."""
    return Job(input, [str(Path(sysconfig.get_path("scripts"), name)), *map(str, arguments)], runs)


def python(input: str, setup: str, statement: str, runs: int = 1) -> Job:
    """The time leaves out `setup`; the memory is the whole process's."""
    return Job(input, [sys.executable, "-c", TIMER, setup, statement], runs, True)
