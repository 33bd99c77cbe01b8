"""Broadband velocity and its zone, as in ISO 20816-3."""

import bisect
import math
from typing import Literal

import numpy as np

from edge.dsp.spectrum import Spectrum
from firmware_bridge.source import STANDARD_GRAVITY_M_S2

# Group 1 is over 300 kW and group 2 from 15 to 300 kW; the second word is the support.
IsoClass = Literal["1-rigid", "1-flexible", "2-rigid", "2-flexible"]
ZONE_LIMITS_MM_S: dict[IsoClass, tuple[float, float, float]] = {
    "1-rigid": (2.3, 4.5, 7.1),
    "1-flexible": (3.5, 7.1, 11.0),
    "2-rigid": (1.4, 2.8, 4.5),
    "2-flexible": (2.3, 4.5, 7.1),
}
ASSUMED_CLASS: IsoClass = "2-rigid"
HIGHEST_HZ, SLOW_BELOW_RPM = 1000, 600
LEAST_CYCLES = 8  # Of the band's lowest frequency.


def velocity_rms_mm_s(spectrum: Spectrum, rpm: float | None) -> float | None:
    """None if the block is too short or too slow to cover the band."""
    lowest_hz = 2 if rpm and rpm < SLOW_BELOW_RPM else 10
    if spectrum.seconds * lowest_hz < LEAST_CYCLES or spectrum.rate_hz < 2 * HIGHEST_HZ:
        return None
    band = spectrum.bins(lowest_hz, HIGHEST_HZ)
    power_g2 = spectrum.tapered_power[band]
    radians_per_s = 2 * np.pi * (band.start + np.arange(len(power_g2))) / spectrum.seconds
    return 1000 * STANDARD_GRAVITY_M_S2 * math.sqrt(np.sum(power_g2 / radians_per_s**2))


def iso_zone(velocity_mm_s: float, iso_class: IsoClass) -> str:
    return "ABCD"[bisect.bisect_left(ZONE_LIMITS_MM_S[iso_class], velocity_mm_s)]
