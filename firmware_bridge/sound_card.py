"""Sound cards and USB IEPE inputs."""

import json
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from typing import IO, cast

from firmware_bridge.framed import FrameBlocks
from firmware_bridge.live import Decode, LiveSource, SensorError
from firmware_bridge.source import Block


def sound_card_source(
    device: str, rate_hz: float, channels: int, mv_per_g: float | None, full_scale_v: float | None
) -> LiveSource:
    settings = {
        "device": device,
        "rate_hz": rate_hz,
        "channels": channels,
        "mv_per_g": mv_per_g,
        "full_scale_v": full_scale_v,
    }

    def connect(resources: ExitStack) -> tuple[int, Decode]:
        # A file, since ALSA can write enough to fill a pipe that nobody is reading.
        messages = resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        command = [sys.executable, "-m", "firmware_bridge.capture", json.dumps(settings)]
        # In its own session, so that Ctrl-C stops the daemon and is not taken for a lost sensor.
        child = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=messages,
            cwd="/",
            start_new_session=True,
        )
        resources.callback(child.poll)
        resources.callback(child.kill)
        output, blocks_of = (
            resources.enter_context(cast(IO[bytes], child.stdout)),
            FrameBlocks(rate_hz, channels),
        )

        def decode(data: bytes) -> list[Block]:
            if not data:
                messages.seek(0)
                last_lines = messages.read().decode(errors="replace").splitlines()[-1:]
                raise SensorError(*last_lines or ["capture from the sound card has stopped"])
            return blocks_of(data)

        return output.fileno(), decode

    return LiveSource(connect, rate_hz, channels)


def attached_sound_cards() -> list[tuple[str, float]]:
    """Each input's name and usual rate. Raises OSError without PortAudio."""
    import sounddevice

    inputs = [each for each in sounddevice.query_devices() if each["max_input_channels"]]
    return [(each["name"], each["default_samplerate"]) for each in inputs]
