"""A motor's vibration from physics: a defect is struck, and the housing rings."""

import numpy as np
from pydantic import Field, PositiveFloat

from edge.arrays import Doubles, Floats
from edge.conditions import Fault
from edge.dsp.geometry import BEARING_6205, FaultOrders
from edge.errors import InputError
from edge.settings import Settings

RING_DOWN_S = 0.006
SHAFT_HARMONICS = np.arange(1, 5)


class Motor(Settings):
    """Wear grows from 0 at `onset_s` to 1 over `growth_s`, and impacts grow with its square."""

    rpm: float = Field(1797, gt=0, le=60_000)
    orders: FaultOrders = BEARING_6205
    fault: Fault | None = None
    onset_s: float = Field(0, ge=0)
    growth_s: float = Field(0, ge=0)
    impact_g: float = Field(2, ge=0)
    resonances_hz: list[PositiveFloat] = Field([3100, 5200], min_length=1)
    damping_ratio: float = Field(0.05, gt=0, lt=1)
    slip: float = Field(0.01, ge=0, le=0.1)
    shaft_g: float = Field(0.04, ge=0)
    noise_g: float = Field(0.06, ge=0)
    seed: int = Field(0, ge=0)

    def wear(self, time_s: float) -> float:
        if self.fault is None or time_s < self.onset_s:
            return 0.0
        return min((time_s - self.onset_s) / self.growth_s, 1.0) if self.growth_s else 1.0


class Simulator:
    """An endless signal in g. It is the same however it is cut into blocks."""

    def __init__(self, motor: Motor, rate_hz: float) -> None:
        self._motor, self._rate_hz = motor, rate_hz
        self._shaft_hz = motor.rpm / 60
        seeds = np.random.SeedSequence(motor.seed).spawn(3)
        self._impacts, self._roughness, self._hiss = map(np.random.default_rng, seeds)
        self._shaft_phases = self._impacts.uniform(0, 2 * np.pi, len(SHAFT_HARMONICS))
        self._ring_down = _ring_down(motor, rate_hz)
        self._past_force = self._rolling_force(len(self._ring_down) - 1)
        self._next_index = 0
        self._next_impact_s = self._impacts.uniform(0, 1 / self._shaft_hz)

    def generate(self, count: int) -> Floats:
        motor = self._motor
        force = np.concatenate(
            [self._past_force, self._rolling_force(count) + self._strikes(count)]
        )
        self._past_force = force[count:]
        time_s = np.arange(self._next_index, self._next_index + count) / self._rate_hz
        self._next_index += count
        angles = 2 * np.pi * self._shaft_hz * np.outer(time_s, SHAFT_HARMONICS) + self._shaft_phases
        signal = (
            np.convolve(force, self._ring_down, "valid")
            + np.sin(angles) @ (motor.shaft_g / SHAFT_HARMONICS)
            + self._hiss.normal(0, motor.noise_g / np.sqrt(2), count)
        )
        return np.asarray(signal, np.float32)

    def _rolling_force(self, count: int) -> Doubles:
        """Half of the noise's power is surface roughness, which the housing colours."""
        deviation = self._motor.noise_g / np.sqrt(2 * np.sum(self._ring_down**2))
        return self._roughness.normal(0, deviation, count)

    def _strikes(self, count: int) -> Doubles:
        motor, force = self._motor, np.zeros(count)
        if motor.fault is None:
            return force
        # An outer-race defect stays in the load zone; the others pass through it as they turn.
        order, load_zone_order = {
            "outer_race": (motor.orders.bpfo, 0.0),
            "inner_race": (motor.orders.bpfi, 1.0),
            "ball": (2 * motor.orders.bsf, motor.orders.cage),
        }[motor.fault]
        while (offset := int(self._next_impact_s * self._rate_hz) - self._next_index) < count:
            time_s = self._next_impact_s
            load = 0.65 + 0.35 * np.cos(2 * np.pi * load_zone_order * self._shaft_hz * time_s)
            scatter, slip = self._impacts.normal(1, (0.1, motor.slip))
            force[offset] += motor.impact_g * motor.wear(time_s) ** 2 * load * scatter
            self._next_impact_s += slip / (order * self._shaft_hz)
        return force


def _ring_down(motor: Motor, rate_hz: float) -> Doubles:
    """The housing's answer to a unit impact, peaking at 1. The sensor's filter stops aliasing."""
    audible_hz = np.array([hz for hz in motor.resonances_hz if hz < rate_hz / 2])
    if not len(audible_hz):
        raise InputError(f"no resonance lies below {rate_hz / 2:g} Hz: raise rate_hz")
    angles = 2 * np.pi * np.outer(np.arange(2 + RING_DOWN_S * rate_hz) / rate_hz, audible_hz)
    response = np.sum(np.exp(-motor.damping_ratio * angles) * np.sin(angles), axis=1)
    return np.asarray(response / np.abs(response).max())
