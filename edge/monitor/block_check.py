"""Whether a block is the vibration of a running machine, asked before anything is read from it."""

import numpy as np

from edge.arrays import Floats
from edge.dsp.spectrum import MAINS_HZ, Spectrum, near_multiples

STOPPED_G = 0.005
STUCK_S, LEAST_STUCK_SAMPLES = 0.002, 32
CLIPPED_SHARE = 0.01
DRIFT_SHARE = 0.5
TRIMMED_SHARE = 0.1
COLOUR_RATIO, TONE_RATIO = 1.6, 100


def too_quiet(rms_g: float) -> str:
    return f"the vibration is only {rms_g:.2g} g RMS; if the machine runs, check sensor and scale"


def without_silent_ends(samples: Floats) -> Floats:
    """Recorders often begin or end with a moment of digital silence."""
    most = int(TRIMMED_SHARE * len(samples)) + 1
    lead, tail = (int(np.argmax(end[:most] != end[0])) for end in (samples, samples[::-1]))
    return samples[lead * (lead > 1) : len(samples) - tail * (tail > 1)]


def drift_share(centred: Floats) -> float:
    """How much of the power is a slow swing of the bias, as after a shock or switching on."""
    means = centred[: len(centred) // 16 * 16].reshape(16, -1).mean(axis=1)
    curve = np.polyval(np.polyfit(np.arange(16), means, 3), np.arange(16))
    return float(np.mean(curve**2)) * len(centred) / (float(centred.dot(centred)) + 1e-30)


def stuck_s(samples: Floats, rate_hz: float) -> float:
    """The longest time at one value, if that is too long for vibration; otherwise 0."""
    changes = np.flatnonzero(samples[1:] != samples[:-1])
    longest = int(np.diff(changes, prepend=-1, append=len(samples) - 1).max())
    return longest / rate_hz if longest >= max(STUCK_S * rate_hz, LEAST_STUCK_SAMPLES) else 0


def clipped_share(samples: Floats) -> float:
    """The share of samples that stay at the highest or lowest value, rather than just touch it."""
    at_rail = (samples == samples.min()) | (samples == samples.max())
    return np.count_nonzero(at_rail[1:] & at_rail[:-1]) / len(samples)


def shows_a_machine(spectrum: Spectrum) -> bool:
    """Unplugged, or on a still machine, a sensor gives white noise and mains hum at most."""
    middle = spectrum.magnitude[spectrum.bins(0.025 * spectrum.rate_hz, 0.35 * spectrum.rate_hz)]
    levels = np.median(middle[: len(middle) // 8 * 8].reshape(8, -1), axis=1)
    if levels.max() > COLOUR_RATIO * levels.min():
        return True
    tones = spectrum.tapered_power > TONE_RATIO * spectrum.floor**2
    for mains_hz in MAINS_HZ:
        tones &= ~near_multiples(len(tones), mains_hz * spectrum.seconds, drift=0.002, reach=2.1)
    return bool(tones[spectrum.bins(2, 0.35 * spectrum.rate_hz)].any())
