"""The `edge` command."""

import logging
from pathlib import Path
from typing import Annotated, cast

from typer import Argument, Option

from edge.cli.console import App, console, print_json, print_report
from edge.cli.options import (
    BackendOption,
    Channel,
    Json,
    PrecisionOption,
    Rate,
    Scale,
    read_options,
)
from edge.errors import EdgeError, InputError

app = App("Watch bearings from the device beside the motor.")


@app.command()
def demo(
    seconds: Annotated[float, Option(min=0.1, max=86400, help="How long the motor lasts.")] = 20,
    json: Json = False,
) -> None:
    """Run the daemon on a simulated motor that wears out."""
    from edge.daemon.stopping import StopSignals

    stopping = StopSignals()
    from edge.cli.demo import demo_config, show_live
    from edge.daemon.json_lines import json_lines
    from edge.daemon.loop import Daemon

    daemon = Daemon(demo_config(seconds))
    if json:
        with json_lines(None) as publish:
            daemon.run(publish, stopping)
    else:
        show_live(daemon, seconds, stopping)


@app.command()
def run(
    config: Annotated[Path, Argument(help="A YAML file; see configs/device.")],
    json: Annotated[
        bool, Option("--json", help="Write to standard output, whatever the config says.")
    ] = False,
) -> None:
    """Run the daemon until its sources end, or until SIGTERM. Results are JSON Lines."""
    from edge.daemon.stopping import StopSignals

    stopping = StopSignals()
    from edge.daemon.config import DaemonConfig
    from edge.daemon.json_lines import json_lines
    from edge.daemon.loop import Daemon
    from edge.settings import read_settings

    logging.getLogger("edge").setLevel(logging.INFO)
    settings = read_settings(config, DaemonConfig)
    daemon = Daemon(settings)
    with json_lines(None if json else settings.output) as publish:
        daemon.run(publish, stopping)


@app.command()
def diagnose(
    files: Annotated[list[Path], Argument(help="Recordings.")],
    model: Annotated[str, Option(help="A shipped model's name, or a bundle.")],
    rate: Rate = None,
    channel: Channel = None,
    scale: Scale = None,
    backend: BackendOption = "auto",
    precision: PrecisionOption = "auto",
    json: Json = False,
) -> None:
    """Give one verdict for each recording."""
    from edge.cli.diagnosis import describe
    from edge.models.loading import load_model
    from edge.monitor.recording import diagnose
    from edge.recordings import open_recording

    options, loaded = read_options(rate, channel, scale), load_model(model, backend, precision)
    unread = []
    for path in files:
        try:
            recording = open_recording(path, options)
            result = {"file": str(path), **diagnose(recording.blocks(), recording.rate_hz, loaded)}
        except InputError as error:  # One bad file must not cost the others their results.
            unread.append(str(error))
            continue
        if json:
            print_json(result)
        else:
            console().print(describe(result))
    if unread:
        raise InputError("\n".join(unread))


@app.command("compile")
def compile_engine(
    bundle: Annotated[str, Argument(help="A bundle, or a shipped model's name.")],
    precision: Annotated[str, Option(help="int8, fp16 or fp32.")] = "fp16",
    json: Json = False,
) -> None:
    """Build a TensorRT engine ahead of time, self-test it, and list each layer's precision."""
    from edge.backends.tensorrt.backend import TensorRtBackend
    from edge.models.loading import load_model

    model = load_model(bundle, "tensorrt", precision)
    engine = cast(TensorRtBackend, model.runner)
    layers = engine.layers()
    reformats = sum(layer.kind == "Reformat" for layer in layers)
    if json:
        summary = {
            "model": model.manifest.name,
            "precision": model.precision,
            "engine": str(engine.engine_path),
        }
        print_json(
            summary
            | {
                "cuda_graph": engine.uses_graphs,
                "reformats": reformats,
                "layers": list(map(vars, layers)),
            }
        )
        return
    rows = [
        [each.name, each.kind, ", ".join(each.inputs), ", ".join(each.outputs)] for each in layers
    ]
    print_report(
        {f"{model.manifest.name} in {model.precision}": [["Layer", "Kind", "In", "Out"], *rows]},
        [
            f"The self-test passed on {engine.gpu.name}. Reformat layers: {reformats}.",
            str(engine.engine_path),
        ],
    )


@app.command()
def doctor(json: Json = False) -> None:
    """Say what this device is, what it can run, and how to fix what it cannot."""
    from edge.cli.doctor import examine, report_tables

    report = examine()
    if json:
        print_json(report)
    else:
        print_report(report_tables(report))
    if failed := sum(test["result"] == "failed" for test in report["self_tests"]):
        raise EdgeError(
            f"{failed} self-test(s) failed; please send us the output of `edge doctor --json`"
        )
