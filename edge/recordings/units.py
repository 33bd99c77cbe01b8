"""Units, as column titles and file headers write them."""

import re

from firmware_bridge.source import STANDARD_GRAVITY_M_S2

# A superscript two that was not saved as UTF-8 arrives as the replacement character.
SQUARED = r"(?:/s(?:ec)?(?:\^?2|\*\*2|²|/s|\ufffd)|[ ._]?s\^?-2|ps2|_?s2)"
G_PER_UNIT = {
    rf"mm{SQUARED}": 1e-3 / STANDARD_GRAVITY_M_S2,
    rf"m{SQUARED}": 1 / STANDARD_GRAVITY_M_S2,
    rf"in{SQUARED}": 0.0254 / STANDARD_GRAVITY_M_S2,
    "mg": 1e-3,
    "g": 1.0,
}
SECONDS_PER_UNIT = {
    "ns": 1e-9,
    "[uµμ\ufffd]s|microseconds": 1e-6,
    "ms|msec|milliseconds": 1e-3,
    "s|sec|secs|seconds": 1.0,
}
TIME_TITLE = re.compile(r"(t|(elapsed[ _]?)?time([ _]?stamp)?|seconds|zeit)(\W|_|$)", re.IGNORECASE)


def g_per_unit(title: str) -> float | None:
    return _factor(title, G_PER_UNIT)


def seconds_per_unit(title: str) -> float | None:
    return _factor(title, SECONDS_PER_UNIT)


def _factor(title: str, factors: dict[str, float]) -> float | None:
    """A unit stands alone or ends the title: 'x (m/s^2)', 'x [g]', 'x_g', 'x in g'."""
    for unit, factor in factors.items():
        if re.search(rf"(?:^|[\s(\[_])(?:{unit})\s*[)\]]?\s*$", title, re.IGNORECASE):
            return factor
    return None


def is_unit(text: str) -> bool:
    units = "|".join([*G_PER_UNIT, *SECONDS_PER_UNIT, "m?v", "rpm", "hz", "-", ""])
    return re.fullmatch(rf"[(\[]?(?:{units})[)\]]?", text, re.IGNORECASE) is not None


def unit_in(title: str) -> str:
    """The unit that a column's title ends with, if it is of acceleration or plainly not."""
    other = re.search(
        r"[(\[_ ](m?v|volts?|pa|n|counts?|lsb|(mm|m|in)/s)[)\]]?$", title, re.IGNORECASE
    )
    return title if other or g_per_unit(title) else ""
