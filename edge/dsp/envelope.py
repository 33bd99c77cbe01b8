"""Envelope spectra of many bands: whichever resonance a defect rings, some band will hold it."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter1d

from edge.arrays import Floats
from edge.dsp.spectrum import Spectrum, running_median

LOWEST_HZ, HIGHEST_HZ = 350, 24_000
# (ratio of a band's edges, ratio between one band and the next)
BAND_SETS = ((2, 2**0.5), (4, 2))
# Gears and drives make tones that beat in the envelope. Two tones that are cut down to the fourth
# root of a band's bins, times the floor, beat no louder than its noise does.
TONE_LIMIT, TYPICAL_BAND_HZ = 0.6, 2000
# Tones this many times louder still are removed with their skirts; impacts make fainter ones too.
LOUD_TONE, LOUD_TONE_SKIRT_BINS = 4.5, np.arange(-12, 13)
LINE_WIDTH_ORDERS, FLOOR_WIDTH_ORDERS = 0.02, 1.5


@dataclass(frozen=True)
class Envelopes:
    """A row for each band, in bins of 1 / `seconds` Hz.

    `power` is that of the envelope over its mean, so its root is a depth of modulation.
    `significance` is its rise above the floor, in standard deviations of noise.
    """

    bands_hz: list[tuple[float, float]]
    seconds: float
    power: Floats
    significance: Floats
    line_bins: int
    kurtosis: Floats


def envelopes(spectrum: Spectrum, shaft_hz: float, top_hz: float) -> Envelopes:
    seconds, bands_hz = spectrum.seconds, candidate_bands(spectrum.rate_hz)
    limit = TONE_LIMIT * (TYPICAL_BAND_HZ * seconds) ** 0.25
    whitened = spectrum.lines * (1 / np.maximum(spectrum.magnitude / limit, spectrum.floor))
    loud = np.flatnonzero(spectrum.magnitude > LOUD_TONE * limit * spectrum.floor)
    whitened.put(loud[:, None] + LOUD_TONE_SKIRT_BINS, 0, mode="clip")
    top = math.ceil(top_hz * seconds)
    power, kurtosis = (
        np.empty((len(bands_hz), top), np.float32),
        np.empty(len(bands_hz), np.float32),
    )
    for row, edges_hz in enumerate(bands_hz):
        band = whitened[spectrum.bins(*edges_hz)]
        # Moved down to 0 Hz, a band needs only enough samples for its own width.
        envelope = np.abs(fft.ifft(band, fft.next_fast_len(max(len(band), top) + top, real=True)))
        lines = fft.rfft(envelope)[:top]
        power[row] = np.abs(lines / lines[0]) ** 2 * 4
        envelope *= envelope
        kurtosis[row] = envelope.dot(envelope) * len(envelope) / envelope.sum() ** 2
    power[:, 0] = power[:, 1]
    floor = running_median(power, max(int(FLOOR_WIDTH_ORDERS * shaft_hz * seconds), 32)) / math.log(
        2
    )
    line_bins = max(round(LINE_WIDTH_ORDERS * shaft_hz * seconds), 1)
    # The cube root of a mean of noise powers is close to normal (Wilson and Hilferty).
    roots = np.cbrt(uniform_filter1d(power / floor, line_bins))
    significance = (roots - (1 - 1 / (9 * line_bins))) * (3 * math.sqrt(line_bins))
    return Envelopes(bands_hz, seconds, power, significance, line_bins, kurtosis)


def candidate_bands(rate_hz: float) -> list[tuple[float, float]]:
    bands = []
    for span, step in BAND_SETS:
        high_hz = min(0.49 * rate_hz, HIGHEST_HZ)
        while high_hz / span >= LOWEST_HZ:
            bands.append((high_hz / span, high_hz))
            high_hz /= step
    return bands
