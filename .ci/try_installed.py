"""Run by wheel-check, with the Python of an environment that holds only the base install."""

import importlib.metadata
import importlib.util
import json
import pkgutil
import subprocess
import sys
from pathlib import Path

import typer

import edge
from edge.dsp.simulator import Motor, Simulator
from edge.recordings.audio import write_in_g


def run(command, *arguments, status=0):
    line = [Path(sys.executable).with_name(command), *arguments]
    done = subprocess.run(line, capture_output=True, text=True, timeout=300)
    assert done.returncode == status, f"{line} ended with {done.returncode}:\n{done.stderr}"
    return done


def results(*line):
    return [json.loads(each) for each in run(*line, "--json").stdout.splitlines()]


assert Path(edge.__file__).is_relative_to(sys.prefix), f"{edge.__file__} is not the installed one"
assert not importlib.util.find_spec("torch"), "the base install brought torch"
for module in pkgutil.walk_packages(edge.__path__, "edge."):
    if not module.name.endswith(".__main__"):  # Importing one would run it.
        importlib.import_module(module.name)

for entry in importlib.metadata.distribution("bearing-edge").entry_points:
    subcommands = getattr(typer.main.get_command(entry.load()), "commands", [])
    for words in [[], *([name] for name in subcommands)]:
        assert "Usage:" in run(entry.name, *words, "--help").stdout

demo = results("edge", "demo", "--seconds", "5")
assert {"healthy", "outer_race"} <= {each.get("condition") for each in demo}

motor = Motor(fault="outer_race")
write_in_g(Path("motor.wav"), Simulator(motor, 48000).generate(4 * 48000), 48000)
facts = "--rpm", str(motor.rpm), "--bearing", "6205"
(diagnosis,) = results("edge", "diagnose", "motor.wav", *facts, "--report", "motor.html")
assert diagnosis["condition"] == "outer_race", diagnosis
assert "data:image/png" in Path("motor.html").read_text()

timings = results("edge-bench", "--model", "cnn1d", "--batch", "1", "--seconds", "0.05")
assert {"native", "onnxruntime"} <= {each["backend"] for each in timings}, timings

assert "'.[train]'" in run("edge-learn", ".", "-o", "motor.bundle", status=1).stderr
