"""Runs the installed commands, as real processes or, where start-up would dominate, in this one."""

import contextlib
import importlib.metadata
import io
import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str

    @property
    def results(self):
        assert self.status == 0, self.stderr
        return self.lines

    @property
    def lines(self):
        return [json.loads(line) for line in self.stdout.splitlines()]

    @property
    def error(self):
        assert self.status != 0
        assert "Traceback" not in self.stderr
        return self.stderr


def command_line(name, *arguments):
    return [str(Path(sys.executable).with_name(name)), *map(str, arguments)]


def spawn(name, *arguments, **options):
    done = subprocess.run(
        command_line(name, *arguments), capture_output=True, text=True, timeout=300, **options
    )
    return Outcome(done.returncode, done.stdout, done.stderr)


def call(name, *arguments):
    (entry,) = set(importlib.metadata.entry_points(group="console_scripts", name=name))
    stdout, stderr = io.StringIO(), io.StringIO()
    with (
        contextlib.redirect_stdout(stdout),
        contextlib.redirect_stderr(stderr),
        pytest.raises(SystemExit) as ended,
    ):
        entry.load()(list(map(str, arguments)))
    code = ended.value.code
    if isinstance(code, str):
        return Outcome(1, stdout.getvalue(), stderr.getvalue() + code)
    return Outcome(code or 0, stdout.getvalue(), stderr.getvalue())


def program(name):
    return shutil.which(name) or pytest.skip(f"needs {name}; .ci/run lists the system packages")
