"""Units, as column titles and file headers write them."""

import re

STANDARD_GRAVITY_M_S2 = 9.80665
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
