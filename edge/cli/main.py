"""The `edge` command."""

from pathlib import Path
from typing import Annotated, cast

from typer import Argument, Option

from edge.cli import daemon, operating, options
from edge.cli.console import App, print_json, print_report
from edge.cli.options import Json
from edge.cli.update import update
from edge.errors import EdgeError, InputError

app = App("Watch bearings from the device beside the motor.")


app.command()(daemon.demo)
app.command()(daemon.run)
app.command()(operating.status)


@app.command()
def diagnose(
    files: Annotated[list[Path], Argument(help="Recordings.")],
    model: Annotated[str, Option(help="A shipped model's name, or a bundle.")] = "envelope",
    rpm: options.Rpm = None,
    bearing: options.Bearing = None,
    orders: options.Orders = None,
    dimensions: options.Dimensions = None,
    iso_class: options.IsoClass = None,
    rate: options.Rate = None,
    channel: options.Channel = None,
    scale: options.Scale = None,
    backend: options.BackendOption = "auto",
    precision: options.PrecisionOption = "auto",
    report: options.Report = None,
    json: Json = False,
) -> None:
    """Give one verdict for each recording."""
    from edge.cli.findings import diagnose_files
    from edge.models.loading import load_model

    facts = options.machine_facts(rpm, bearing, orders, dimensions, iso_class)
    reading = options.read_options(rate, channel, scale)
    diagnose_files(files, reading, facts, load_model(model, backend, precision), report, json)


@app.command()
def trend(
    folder: Annotated[
        Path, Argument(help="One sensor's snapshots, whose names sort in time order.")
    ],
    interval: Annotated[
        float | None, Option(metavar="SECONDS", min=0.01, max=1e9, help="Between snapshots.")
    ] = None,
    learn: Annotated[int, Option(min=1, help="How many running snapshots make the baseline.")] = 50,
    rpm: options.Rpm = None,
    bearing: options.Bearing = None,
    orders: options.Orders = None,
    dimensions: options.Dimensions = None,
    iso_class: options.IsoClass = None,
    rate: options.Rate = None,
    channel: options.Channel = None,
    scale: options.Scale = None,
    report: options.Report = None,
    json: Json = False,
) -> None:
    """Follow wear and alarms through a folder of snapshots, using only the past."""
    from edge.cli.findings import trend_folder
    from edge.models.loading import load_model

    facts = options.machine_facts(rpm, bearing, orders, dimensions, iso_class)
    reading = options.read_options(rate, channel, scale)
    trend_folder(folder, reading, facts, load_model("envelope"), interval, learn, report, json)


@app.command()
def sources(json: Json = False) -> None:
    """List the attached sound cards, USB serial ports and IIO accelerometers."""
    from edge.cli.sensors import attached_sources

    found = [{"kind": each.kind, "name": each.name} for each in attached_sources()]
    if json:
        for each in found:
            print_json(each)
    elif found:
        print_report({"Attached": [["Kind", "Name"], *(list(each.values()) for each in found)]})
    else:
        print("No sensor is attached.")


@app.command()
def init(
    config: Annotated[Path, Argument(help="The file to write.")] = Path("device.yaml"),
    source: Annotated[str, Option(help="Only sources with this in their name.")] = "",
    json: Json = False,
) -> None:
    """Write a commented config for the attached sensors."""
    from edge.cli.sensors import write_config

    count = write_config(config, source)
    if json:
        print_json({"config": str(config), "sensors": count})
    else:
        what = f"{count} sensor(s)" if count else "the simulator, as no sensor is attached"
        print(f"Wrote {config} for {what}. Check the lines marked 'set'.")


@app.command()
def record(
    config: Annotated[Path, Argument(help="The daemon's config. Stop the daemon first.")],
    output: Annotated[Path, Option("--output", "-o", help="A folder, such as recordings/normal.")],
    machine: Annotated[str | None, Option(help="Its name, if the config has several.")] = None,
    channel: Annotated[int, Option(min=0)] = 0,
    seconds: Annotated[float, Option(min=0.1, max=3600, help="Of each recording.")] = 10,
    count: Annotated[int, Option(min=1, help="How many, one after another.")] = 1,
    settle: Annotated[float, Option(min=0, max=600, help="Seconds to skip at the start.")] = 2,
    json: Json = False,
) -> None:
    """Save unbroken recordings in g, which every other command reads with no options."""
    from edge.cli.sensors import record
    from edge.daemon.config import DaemonConfig
    from edge.settings import read_settings

    machines = read_settings(config, DaemonConfig).machines
    chosen = [each for each in machines if machine in (None, each.name)]
    if len(chosen) != 1:
        raise InputError(f"choose with --machine from: {', '.join(each.name for each in machines)}")
    for take in record(chosen[0], channel, seconds, count, settle, output):
        if json:
            print_json(take)
        else:
            print(f"{take['file']}: {take['rms_g']:.3g} g RMS")


for command in (
    operating.alarms,
    operating.evidence,
    operating.acknowledge,
    operating.shelve,
    operating.reset,
    update,
):
    app.command()(command)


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
