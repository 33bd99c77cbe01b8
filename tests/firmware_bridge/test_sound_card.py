"""Through real PortAudio: an ALSA file device for exact samples, and PulseAudio for unplugging."""

import ctypes.util
import os
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml

from edge.recordings import ReadOptions, open_recording
from firmware_bridge.capture import Capture, frames_of
from firmware_bridge.digiducer import g_per_full_scale
from firmware_bridge.framed import FrameBlocks
from firmware_bridge.live import SensorError
from firmware_bridge.sound_card import sound_card_source
from tests.support.commands import program, spawn
from tests.support.sensors import joined, read_samples, read_until, wait_for_problem
from tests.support.signals import noise

CONDITIONER = "485B39 200159807943590799265210723"
SIGNAL = noise(96000, 2) / 8


@pytest.fixture
def alsa(tmp_path, monkeypatch):
    if not ctypes.util.find_library("portaudio"):
        pytest.skip("needs PortAudio; .ci/run lists the system packages")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    monkeypatch.setenv("PULSE_SERVER", f"unix:{tmp_path}/sock")
    (tmp_path / "in.raw").write_bytes(SIGNAL.tobytes())
    (tmp_path / ".asoundrc").write_text(
        f'pcm."{CONDITIONER}" {{ type file; slave.pcm {{ type null }}; file "/dev/null"; '
        f'infile "{tmp_path}/in.raw"; format "raw" }}\n'
        f'pcm.pluggable {{ type pulse; server "unix:{tmp_path}/sock"; device "daq.monitor" }}\n'
    )
    return tmp_path


@contextmanager
def pulseaudio(folder):
    modules = [
        f"module-native-protocol-unix socket={folder}/sock auth-anonymous=1",
        "module-null-sink sink_name=daq rate=48000 channels=2 format=float32le norewinds=1",
    ]
    options = (
        "-n --daemonize=no --exit-idle-time=-1 --use-pid-file=no --disable-shm=yes --realtime=no "
        "--high-priority=no"
    )
    command = [program("pulseaudio"), *options.split(), *(f"--load={each}" for each in modules)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            yield
        finally:
            server.terminate()


def test_digiducer_names():
    assert g_per_full_scale(CONDITIONER, 2, 100, None) == pytest.approx([105.6, 104.95], rel=1e-3)
    assert g_per_full_scale(CONDITIONER[:31] + ": Audio (hw:2,0)", 1, 100, None) == pytest.approx(
        [105.6], rel=1e-3
    )
    assert g_per_full_scale(CONDITIONER.replace(" 2", " 3"), 1, 100, None) == pytest.approx(
        [5.28], rel=1e-3
    )
    assert g_per_full_scale("333D01 10012343300066000210723", 2, None, None) == pytest.approx(
        [855400 / 33000, 855400 / 66000], rel=1e-5
    )
    assert g_per_full_scale("USB Audio", 2, 50, 2) == [40, 40]
    with pytest.raises(SensorError, match="give mv_per_g and full_scale_v"):
        g_per_full_scale("USB Audio", 1, 100, None)


def test_samples_arrive_exactly_and_in_g(alsa):
    with closing(sound_card_source("485B39", 48000, 2, 100, None)) as source:
        blocks = read_samples(source, 48000)
    scales = np.float32(g_per_full_scale(CONDITIONER, 2, 100, None))
    np.testing.assert_array_equal(joined(blocks)[:, :48000], (SIGNAL[:48000] * scales).T)


def test_an_overflow_and_a_slow_reader_become_gaps():
    capture, blocks_of = Capture(rate_hz=100), FrameBlocks(100, 1)

    def drain():
        while not capture.blocks.empty():
            capture.written_index, *rest = capture.blocks.get()
            yield from blocks_of(frames_of(capture.written_index, *rest, 100, [1]))

    for overflowed in (False, True, False, False):
        capture.callback(bytes(400), 100, None, SimpleNamespace(input_overflow=overflowed))
    blocks = list(drain())
    capture.callback(bytes(400), 100, None, SimpleNamespace(input_overflow=False))
    assert [(each.first_index, each.follows_loss) for each in [*blocks, *drain()]] == [
        (0, False),
        (100, True),
        (400, False),
    ]


def test_an_unplugged_card_is_a_fault_and_is_reopened(alsa):
    with closing(sound_card_source("pluggable", 48000, 2, 100, 1)) as source:
        assert "pluggable" in wait_for_problem(source) or "no samples" in source.problem
        for plugging in range(2):
            with pulseaudio(alsa):
                assert read_samples(source, 9600)[0].follows_loss == bool(plugging)
                assert source.problem is None
            assert wait_for_problem(source)


def test_a_starved_card_is_a_fault_and_does_not_hang(alsa):
    (alsa / "in.raw").unlink()
    os.mkfifo(alsa / "in.raw")
    feed = os.open(alsa / "in.raw", os.O_RDWR)
    os.write(feed, SIGNAL[:8192].tobytes())
    with closing(sound_card_source("485B39", 48000, 2, 100, None)) as source:
        read_samples(source, 1024)
        assert "no samples" in wait_for_problem(source)
        read_until(source, lambda blocks: source.fileno() is None)
    os.close(feed)


def test_from_sources_through_init_to_a_calibrated_recording(alsa):
    found = [
        each for each in spawn("edge", "sources", "--json").results if each["name"] == CONDITIONER
    ]
    assert [each["kind"] for each in found] == ["soundcard"]
    config = alsa / "device.yaml"
    assert spawn("edge", "init", config, "--source", "485B39").status == 0
    assert "already exists" in spawn("edge", "init", config).error
    assert "give mv_per_g" in spawn("edge", "record", config, "-o", alsa).error
    content = yaml.safe_load(config.read_text().replace("# mv_per_g", "mv_per_g"))
    content["machines"][0]["source"] |= {"rate_hz": 48000, "channels": 2}
    config.write_text(yaml.safe_dump(content))
    options = "--channel", 1, "--seconds", 0.25, "--count", 2, "--settle", 0.5, "--json"
    takes = spawn("edge", "record", config, "-o", alsa / "normal", *options).results
    recordings = [open_recording(Path(each["file"]), ReadOptions()) for each in takes]
    assert [(each.in_g, each.rate_hz) for each in recordings] == [(True, 48000)] * 2
    expected = SIGNAL[24000:48000, 1] * g_per_full_scale(CONDITIONER, 2, 100, None)[1]
    np.testing.assert_allclose(
        np.concatenate([each.read() for each in recordings]), expected, rtol=1e-6
    )
