"""`edge-fleet status`, for people and for programs. What devices say is not trusted."""

import json
import time
from collections.abc import Iterator
from typing import Any

from export.fleet.census import Device

TITLES = [
    "Device",
    "Group",
    "Model",
    "Bundle",
    "Back end",
    "Latency",
    "Update",
    "Alarms",
    "Contact",
]
WIDEST_CELL, WIDEST_NOTE = 32, 200


def record(device: Device) -> dict[str, Any]:
    # By way of JSON, which turns a device's NaN into null.
    report = json.loads(device.report.model_dump_json()) if device.report else {}
    contact = {"online": device.online, "last_contact": device.heard_s or None}
    return report | contact | {"device": device.name, "unreadable": device.unreadable}


def lines(devices: list[Device]) -> list[str]:
    """Laid out here, since rich takes many seconds over 10,000 rows."""
    rows = [[*TITLES, "Notes"], *(row for device in devices for row in _rows(device))]
    widths = [max(len(row[column]) for row in rows) for column in range(len(TITLES))]
    return ["  ".join(map(str.ljust, row, [*widths, 0])).rstrip() for row in rows]


def printable(text: str, widest: int = WIDEST_NOTE) -> str:
    """Escape sequences in a device's text would reach the operator's terminal."""
    text = text if len(text) <= widest else f"{text[: widest - 3]}..."
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)


def _rows(device: Device) -> Iterator[list[str]]:
    name, report = printable(device.name, 2 * WIDEST_CELL), device.report
    if not report:
        note = "its report cannot be read" if device.unreadable else "it has not reported"
        yield [name, *"-" * (len(TITLES) - 1), note]
        return
    counts = {"alarm": report.alarms, "warning": report.warnings}
    alarms = ", ".join(f"{count} {what}" for what, count in counts.items() if count) or "none"
    contact = _age(time.time() - device.heard_s) + (", offline" if device.online is False else "")
    for model in report.models | report.update.releases or ["-"]:
        serving, release = report.models.get(model), report.update.releases.get(model)
        cells = [
            report.group,
            model,
            serving and serving.sha256[:8],
            serving and serving.backend and f"{serving.backend} {serving.precision}",
            serving and serving.latency_us and f"{serving.latency_us:.0f} us",
            release and f"{release.release} {release.stage}",
            alarms,
            contact,
        ]
        notes = [release.reason if release else None, report.update.problem, *report.problems]
        yield [
            name,
            *(printable(str(cell or "-"), WIDEST_CELL) for cell in cells),
            printable("; ".join(filter(None, notes))),
        ]


def _age(age_s: float) -> str:
    for unit, unit_s in (("d", 86_400), ("h", 3600), ("min", 60)):
        if age_s >= 2 * unit_s:
            return f"{age_s // unit_s:.0f} {unit} ago"
    return f"{age_s:.0f} s ago"
