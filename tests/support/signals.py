import numpy as np

from edge.dsp.simulator import Motor, Simulator
from edge.recordings import ReadOptions, open_recording


def simulate(samples, rate_hz=48000, **motor):
    return Simulator(Motor(**{"seed": 100_000} | motor), rate_hz).generate(samples)


def windows_for(model, count, **motor):
    return simulate(count * model.window_samples, **motor).reshape(count, -1)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def recording_of(samples, rate_hz, folder):
    np.save(folder / "recording.npy", samples)
    return open_recording(folder / "recording.npy", ReadOptions(rate_hz=rate_hz))
