"""Whether a block is the vibration of a running machine, asked before anything is read from it."""

import numpy as np

from edge.arrays import Floats
from edge.dsp.spectrum import MAINS_HZ, Spectrum, near_multiples, piece_medians

STOPPED_G = 0.005
STUCK_S, LEAST_STUCK_SAMPLES = 0.002, 32
CLIPPED_SHARE = 0.01
DRIFT_SHARE = 0.5
TRIMMED_SHARE = 0.1
COLOUR_RATIO, TONE_RATIO = 1.6, 100
# Orthonormal columns that span the cubics through 16 points.
CUBICS, _ = np.linalg.qr(np.vander(np.arange(16.0), 4))


def too_quiet(rms_g: float) -> str:
    return f"the vibration is only {rms_g:.2g} g RMS; if the machine runs, check sensor and scale"


def without_silent_ends(samples: Floats) -> Floats:
    """Recorders often begin or end with a moment of digital silence."""
    most = int(TRIMMED_SHARE * len(samples)) + 1
    lead, tail = (int(np.argmax(end[:most] != end[0])) for end in (samples, samples[::-1]))
    return samples[lead * (lead > 1) : len(samples) - tail * (tail > 1)]


def drift_share(centred: Floats) -> float:
    """How much of the power is a slow swing of the bias, as after a shock or switching on."""
    pieces = len(CUBICS)
    fitted = centred[: len(centred) // pieces * pieces].reshape(pieces, -1).mean(axis=1) @ CUBICS
    return float(fitted @ fitted) / pieces * len(centred) / (float(centred @ centred) + 1e-30)


def stuck_s(samples: Floats, rate_hz: float) -> float:
    """The longest time at one value, if that is too long for vibration; otherwise 0."""
    repeats = np.flatnonzero(samples[1:] == samples[:-1])
    # Within one run, a repeat's place less its rank does not change.
    _, lengths = np.unique(repeats - np.arange(len(repeats)), return_counts=True)
    longest = int(lengths.max(initial=0)) + 1
    return longest / rate_hz if longest >= max(STUCK_S * rate_hz, LEAST_STUCK_SAMPLES) else 0


def clipped_share(samples: Floats) -> float:
    """The share of samples that stay at the highest or lowest value, rather than just touch it."""
    at_rail = (samples == samples.min()) | (samples == samples.max())
    return np.count_nonzero(at_rail[1:] & at_rail[:-1]) / len(samples)


def shows_a_machine(spectrum: Spectrum) -> bool:
    """Unplugged, or on a still machine, a sensor gives white noise and mains hum at most."""
    middle = spectrum.magnitude[spectrum.bins(0.025 * spectrum.rate_hz, 0.35 * spectrum.rate_hz)]
    levels = piece_medians(middle[None], len(middle) // 8)[0, :8]
    if levels.max() > COLOUR_RATIO * levels.min():
        return True
    tones = spectrum.tapered_power > TONE_RATIO * spectrum.floor**2
    for mains_hz in MAINS_HZ:
        tones &= ~near_multiples(len(tones), mains_hz * spectrum.seconds, drift=0.002, reach=2.1)
    return bool(tones[spectrum.bins(2, 0.35 * spectrum.rate_hz)].any())
