"""The sources that need no hardware: replay and the simulator."""

import itertools
import math
import sys
import time
from collections.abc import Iterator

import numpy as np

from edge.daemon.config import Replay, Simulation
from edge.dsp.simulator import Simulator
from edge.errors import InputError
from edge.recordings import Recording, open_recording
from firmware_bridge import Block

PACED_BLOCK_S, UNPACED_BLOCK_S = 0.01, 0.25
# How far a paced source lets its reader fall behind before it loses samples, as a sensor would.
SENSOR_BUFFER_S = 1.0


class GeneratedSource:
    """Hands out ready-made blocks, if `paced` no sooner than a sensor would have them."""

    def __init__(self, blocks: Iterator[Block], rate_hz: float, channels: int, paced: bool) -> None:
        self.rate_hz, self.channels = rate_hz, channels
        self._blocks, self._paced = blocks, paced
        self._next = next(blocks, None)
        self._started_s: float | None = None
        # What a recording states about itself.
        self.in_g = True
        self.rpm: float | None = None
        self.orders: list[float] | None = None

    @property
    def finished(self) -> bool:
        return self._next is None

    def read(self) -> Block | None:
        while self._next is not None and (early_s := self._early_s(self._next)) <= 0:
            block, self._next = self._next, next(self._blocks, None)
            if early_s > -SENSOR_BUFFER_S or self._next is None:
                return block
        return None

    def wait_s(self) -> float:
        return max(self._early_s(self._next), 0) if self._next else 0

    def _early_s(self, block: Block) -> float:
        if not self._paced:
            return 0
        # The clock starts at the first read, not while the models are still loading.
        self._started_s = self._started_s or time.monotonic()
        ready_s: float = (block.first_index + block.samples.shape[1]) / self.rate_hz
        return self._started_s + ready_s - time.monotonic()


def open_source(settings: Replay | Simulation) -> GeneratedSource:
    block_s = PACED_BLOCK_S if settings.paced else UNPACED_BLOCK_S
    if isinstance(settings, Simulation):
        blocks = _simulated(settings, math.ceil(block_s * settings.rate_hz))
        return GeneratedSource(blocks, settings.rate_hz, settings.channels, settings.paced)
    recording = open_recording(settings.path, settings)
    blocks = _replayed(recording, math.ceil(block_s * recording.rate_hz), settings.repeat)
    source = GeneratedSource(blocks, recording.rate_hz, 1, settings.paced)
    source.in_g, source.rpm, source.orders = recording.in_g, recording.rpm, recording.orders
    return source


def _simulated(settings: Simulation, block_samples: int) -> Iterator[Block]:
    motors = (
        settings.model_copy(update={"seed": settings.seed + nth})
        for nth in range(settings.channels)
    )
    simulators = [Simulator(motor, settings.rate_hz) for motor in motors]
    total = round(settings.seconds * settings.rate_hz) if settings.seconds else sys.maxsize
    for first in range(0, total, block_samples):
        count = min(block_samples, total - first)
        yield Block(np.stack([simulator.generate(count) for simulator in simulators]), first)


def _replayed(recording: Recording, block_samples: int, repeat: bool) -> Iterator[Block]:
    index = 0
    for _ in itertools.count() if repeat else range(1):
        began_at = index
        for samples in recording.blocks():
            for first in range(0, len(samples), block_samples):
                piece = samples[None, first : first + block_samples]
                # The end of a recording does not run on into its start.
                yield Block(piece, index, follows_loss=0 < index == began_at)
                index += piece.shape[1]
        if index == began_at:
            raise InputError(f"{recording.path} holds no samples")
