"""The shaft's true speed, from its harmonics, given a figure that may be off a nameplate."""

import math

import numpy as np

from edge.dsp.envelope import Envelopes
from edge.dsp.spectrum import MAINS_HZ, Spectrum, near_multiples

NAMEPLATE_ERROR = 0.056  # A figure 5% low is 5.3% from the truth.
HARMONICS = np.arange(1, 11)
ENVELOPE_HARMONICS = 3  # Higher ones could be a defect's line.
LEAST_SCORE, LEAST_LEAD, RIVAL_DISTANCE = 4.0, 1.5, 0.012


def refine_shaft_hz(
    spectrum: Spectrum, envelopes: Envelopes, given_hz: float
) -> tuple[float | None, bool]:
    """The likeliest speed, if any shows, and whether it stands clear of all others."""
    seconds = spectrum.seconds
    step = min(0.25 / (HARMONICS[-1] * given_hz * seconds), 0.001)
    speeds_hz = given_hz * (1 + np.arange(-NAMEPLATE_ERROR, NAMEPLATE_ERROR, step))
    places = np.outer(HARMONICS, speeds_hz * seconds)
    count = min(math.ceil(places.max()) + 1, len(spectrum.lines))
    # Logarithms, so that several harmonics outvote one loud tone from something else.
    tones = np.log((spectrum.tapered_power[:count] / spectrum.floor[:count] ** 2).clip(min=8) / 8)
    for mains_hz in MAINS_HZ:
        tones[near_multiples(count, mains_hz * seconds, drift=0.001)] *= 0.25
    turns = envelopes.significance[:, :count].max(axis=0)
    scores = np.interp(places, np.arange(count), tones.clip(max=5), right=0).T @ HARMONICS**-0.25
    modulation = 2 * np.log(turns.clip(min=3.5) / 3.5)
    scores += np.interp(places[:ENVELOPE_HARMONICS], np.arange(len(turns)), modulation).sum(axis=0)
    best = scores.argmax()
    apart = max(RIVAL_DISTANCE * given_hz, 0.75 / seconds)
    rival = scores[np.abs(speeds_hz - speeds_hz[best]) > apart].max(initial=0)
    if scores[best] < LEAST_SCORE:
        return None, False
    peak = (scores >= 0.9 * scores[best]) & (np.abs(speeds_hz - speeds_hz[best]) <= apart)
    return float(speeds_hz[peak].mean()), bool(scores[best] >= LEAST_LEAD * rival)
