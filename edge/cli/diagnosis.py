from typing import Any


def describe(result: dict[str, Any]) -> str:
    """A diagnosis in a few lines, for people."""
    label = f" ({result['label']})" if result["label"] else ""
    level = "" if result["rms_g"] is None else f"{result['rms_g']:.3g} g RMS, "
    lines = [
        f"{result['file']}: {result['condition']}{label}",
        result["reason"],
        ", ".join(f"{count} x {name}" for name, count in result["windows"].items()),
        f"{level}{result['samples'] / result['rate_hz']:.3g} s at {result['rate_hz']:g} Hz; "
        f"{result['model']} on {result['backend']} in {result['precision']}",
    ]
    return "\n  ".join(filter(None, lines))
