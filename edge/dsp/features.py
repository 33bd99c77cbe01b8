"""Features of windows, which lie along the last axis."""

import numpy as np
from scipy.fft import rfft

from edge.arrays import Doubles, Floats

STATISTICS = (
    "RMS",
    "Kurtosis",
    "Skewness",
    "Peak to peak",
    "Crest factor",
    "Shape factor",
    "Impulse factor",
    "Margin factor",
)


def statistics(windows: Floats) -> Doubles:
    """The wear paper's eight features, in the order of `STATISTICS`. RMS keeps the mean."""
    values = windows.astype(np.float64)
    magnitude = np.abs(values)
    peak, mean_magnitude = magnitude.max(-1), magnitude.mean(-1)
    rms = np.sqrt(np.mean(values**2, -1))
    standard = (values - values.mean(-1, keepdims=True)) / values.std(-1, keepdims=True)
    squared = standard**2
    columns = (
        rms,
        np.mean(squared**2, -1),
        np.mean(squared * standard, -1),
        np.ptp(values, axis=-1),
        peak / rms,
        rms / mean_magnitude,
        peak / mean_magnitude,
        peak / np.sqrt(magnitude).mean(-1) ** 2,
    )
    return np.stack(columns, axis=-1)


class BandPowers:
    """Mean-square acceleration (g^2) in equal bands from just above 0 Hz to half the rate."""

    def __init__(self, window_samples: int, bands: int) -> None:
        bins = window_samples // 2
        # Bin 0 is the sensor's offset, and the Hann taper spreads that into bin 1.
        edges = np.linspace(0, bins, bands + 1).round().astype(np.intp).clip(min=2)
        self._starts = 2 * edges[:-1]
        taper = np.hanning(window_samples + 1)[:-1]
        self._taper = (taper / np.sqrt(bins * np.sum(taper**2))).astype(np.float32)

    def __call__(self, windows: Floats) -> Floats:
        parts = rfft(windows * self._taper, overwrite_x=True).view(np.float32)
        parts *= parts
        powers: Floats = np.add.reduceat(parts, self._starts, axis=-1)
        return powers
