"""Options that mean the same in every command."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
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
BackendOption = Annotated[str, Option("--backend", help="auto, native, tensorrt or onnxruntime.")]
PrecisionOption = Annotated[str, Option("--precision", help="auto, int8, fp16 or fp32.")]


def read_options(rate: float | None, channel: str | None, scale: float | None) -> "ReadOptions":
    from edge.recordings import ReadOptions
    from edge.settings import check_settings

    given = {"rate_hz": rate, "channel": channel, "g_per_unit": scale}
    return check_settings(given, ReadOptions, "--rate or --scale")
