"""Options that mean the same in every command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
    from edge.monitor.facts import MachineFacts
    from edge.recordings import ReadOptions

Json = Annotated[
    bool, Option("--json", help="Write JSON Lines, and nothing else, on standard output.")
]
Rate = Annotated[
    float | None, Option(metavar="HZ", help="The sample rate, if the file does not state it.")
]
Channel = Annotated[
    str | None, Option(metavar="NAME_OR_INDEX", help="The channel; indices count from 0.")
]
Scale = Annotated[
    float | None, Option(metavar="G_PER_UNIT", help="What one unit in the file is in g.")
]
Rpm = Annotated[float | None, Option(help="The shaft's speed; a nameplate figure will do.")]
Bearing = Annotated[str | None, Option(metavar="DESIGNATION", help="Such as 6205.")]
Orders = Annotated[str | None, Option(metavar="BPFO,BPFI,BSF", help="As multiples of shaft speed.")]
Dimensions = Annotated[
    str | None,
    Option(metavar="N,D,PITCH[,ANGLE]", help="Rolling elements, their diameter, pitch diameter."),
]
IsoClass = Annotated[str | None, Option(help="1-rigid, 1-flexible, 2-rigid or 2-flexible.")]
Report = Annotated[
    Path | None, Option(metavar="OUT.html", help="Also write a page with the evidence.")
]
BackendOption = Annotated[str, Option("--backend", help="auto, native, tensorrt or onnxruntime.")]
PrecisionOption = Annotated[str, Option("--precision", help="auto, int8, fp16 or fp32.")]


def read_options(rate: float | None, channel: str | None, scale: float | None) -> "ReadOptions":
    from edge.recordings import ReadOptions
    from edge.settings import check_settings

    given = {"rate_hz": rate, "channel": channel, "g_per_unit": scale}
    return check_settings(given, ReadOptions, "--rate or --scale")


def machine_facts(
    rpm: float | None,
    bearing: str | None,
    orders: str | None,
    dimensions: str | None,
    iso_class: str | None,
) -> "MachineFacts":
    from edge.monitor.facts import MachineFacts
    from edge.settings import check_settings

    lists = {"orders": orders, "dimensions": dimensions}
    given = {name: text.split(",") for name, text in lists.items() if text is not None}
    return check_settings(
        {"rpm": rpm, "bearing": bearing, "iso_class": iso_class, **given}, MachineFacts, "options"
    )
