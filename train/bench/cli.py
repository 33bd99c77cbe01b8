from collections.abc import Iterator
from enum import Enum
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from edge.cli.console import App, Rows, print_json, print_report
from edge.cli.options import BackendOption, Json, PrecisionOption
from edge.errors import EdgeError, InputError

if TYPE_CHECKING:
    from edge.arrays import Floats
    from edge.bench.timing import Subject
    from edge.models.bundle import Bundle

app = App()
Row = dict[str, Any]
COLUMNS = {
    "backend": "Back end",
    "precision": "Precision",
    "calls": "Calls",
    "p50_us": "p50",
    "p90_us": "p90",
    "p99_us": "p99",
    "p999_us": "p99.9",
    "peak_us": "At peak",
    "times_fastest_peer": "x best peer",
    "enqueue_us": "Enqueue",
    "copy_in_us": "Copy in",
    "compute_us": "Compute",
    "copy_out_us": "Copy out",
    "form": "Peer's form",
}


class What(str, Enum):
    models = "models"
    blocks = "blocks"
    train = "train"


@app.command()
def bench(
    what: Annotated[What, Argument(help="Inference, block analysis, or training.")] = What.models,
    model: Annotated[
        list[str] | None, Option(help="A model or bundle; may be repeated.  [default: all shipped]")
    ] = None,
    batch: Annotated[
        list[int] | None, Option(min=1, max=4096, help="May be repeated.  [default: 1, 64]")
    ] = None,
    backend: BackendOption = "auto",
    precision: PrecisionOption = "auto",
    peers: Annotated[
        bool, Option("--peers", help="Add PyTorch, ONNX Runtime and OpenVINO.")
    ] = False,
    seconds: Annotated[
        float, Option(min=0.01, max=3600, help="For each row; paced rows share three times this.")
    ] = 0.5,
    budget_us: Annotated[
        float | None, Option(help="Fail if a model's best paced p99 is over this.")
    ] = None,
    json: Json = False,
) -> None:
    """Measure latency as a Python caller sees it, from raw windows to probabilities."""
    from edge.hardware import describe_hardware

    hardware = describe_hardware()
    if budget_us is not None and what is not What.models:
        raise InputError(f"--budget-us checks models; leave it out for `{what.value}`")
    if what is What.train:
        _bench_training(batch or [64], seconds, hardware, json)
        return
    if what is What.blocks:
        from edge.bench.blocks import bench_blocks

        row = bench_blocks(4 * seconds, backend, precision)
        if json:
            print_json(row | {"hardware": hardware})
        else:
            print_report(
                {"Block analysis of 1 s at 48 kHz (us)": _rows([row])}, [_one_line(hardware)]
            )
        return
    from edge.bench.models import PAPER_US, Plan, bench_bundle
    from edge.models.bundle import read_bundle, shipped_names

    plan = Plan(batch or [1, 64], seconds, backend, precision, _peer_forms if peers else None)
    rows = []
    for bundle in [read_bundle(name) for name in model or shipped_names()]:
        for row in bench_bundle(bundle, plan):
            rows.append(row | {"bundle": str(bundle.path)})
            if json:
                print_json(row | {"hardware": hardware})
    if not json:
        paper = "The fault paper's 1-D CNN takes {} to {} us a sample on an RTX 2080 Ti.".format(
            *PAPER_US
        )
        print_report(_tables(rows), [paper, _one_line(hardware)])
    if budget_us is not None:
        _check_budget(rows, min(plan.batches), budget_us)


def _peer_forms(bundle: "Bundle", inputs: "Floats", batch: int) -> Iterator["Subject"]:
    from edge.bench.peer_graphs import peer_graphs
    from edge.bench.peers import onnxruntime_forms, openvino_forms
    from train.bench.pytorch import pytorch_forms

    graphs = list(peer_graphs(bundle.network("fp32"), inputs, batch))
    yield from pytorch_forms(bundle.network("fp32"), batch)
    yield from onnxruntime_forms(graphs)
    yield from openvino_forms(graphs)


def _bench_training(batches: list[int], seconds: float, hardware: Row, json: bool) -> None:
    from train.bench.training import bench_training

    for batch in batches:
        row = bench_training(max(batch, 2), steps=max(round(60 * seconds), 1))
        if json:
            print_json(row | {"hardware": hardware})
        else:
            print(
                "{model} trains at {sample_us} us a sample, in batches of {batch}, on {device}. "
                "The paper: {paper_us[0]} to {paper_us[1]} us on an RTX 2080 Ti.".format(**row)
            )


def _tables(rows: list[Row]) -> dict[str, Rows]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        title = f"{row['model']}, batch {row['batch']}, {row['mode'].replace('_', ' ')} (us a call)"
        groups.setdefault(title, []).append(row)
    return {title: _rows(group) for title, group in groups.items()}


def _rows(group: list[Row]) -> Rows:
    keys = [key for key in COLUMNS if any(row.get(key) not in (None, "") for row in group)]
    return [
        [COLUMNS[key] for key in keys],
        *([str(row.get(key, "")) for key in keys] for row in group),
    ]


def _one_line(hardware: Row) -> str:
    return "; ".join(f"{name}: {value}" for name, value in hardware.items() if value)


def _check_budget(rows: list[Row], batch: int, budget_us: float) -> None:
    best: dict[str, Row] = {}
    for row in sorted(rows, key=lambda row: row["p99_us"]):
        if row["batch"] == batch and row["mode"] == "paced" and not row["peer"]:
            best.setdefault(row["bundle"], row)
    over = [
        f"{row['model']} takes {row['p99_us']} us"
        for row in best.values()
        if not row["p99_us"] <= budget_us
    ]
    if over:
        raise EdgeError(
            f"over the budget of {budget_us:g} us (paced p99, batch {batch}): {', '.join(over)}"
        )
