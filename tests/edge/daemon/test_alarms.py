import numpy as np
import pytest
import soundfile

from edge.recordings.audio import write_in_g
from tests.support.commands import call
from tests.support.daemons import motor, run_here, write_config
from tests.support.signals import simulate

SOUND, FAULTY, DEAD = simulate(48000), simulate(48000, fault="ball"), np.zeros(48000, np.float32)


@pytest.fixture
def replay(tmp_path):
    """Runs the daemon over seconds of signal, and gives the results."""

    def run(*seconds, clear_s=300, **storage):
        write_in_g(tmp_path / "pump.wav", np.concatenate(seconds), 48000)
        source = {"kind": "replay", "path": "pump.wav", "paced": False}
        machine = {
            "name": "pump",
            "source": source,
            "models": ["cnn1d-demo"],
            "limits": {"clear_s": clear_s},
        }
        return call("edge", "run", write_config(tmp_path, machine, storage=storage)).results

    return run


@pytest.fixture
def edge(tmp_path):
    return lambda *arguments: call("edge", *arguments, "--state", tmp_path / "state", "--json")


def test_only_judged_signal_clears_an_alarm_even_over_a_restart(replay, edge):
    alarm_id = replay(FAULTY)[-1]["alarm_id"]
    last = replay(*[DEAD] * 5, SOUND, clear_s=2)[-1]
    assert (last["condition"], last["alarm"], last["alarm_id"]) == ("healthy", "warning", alarm_id)
    assert replay(SOUND, SOUND, SOUND, clear_s=2)[-1]["alarm"] == "none"
    (alarm,) = edge("alarms").results
    assert alarm["cleared"] > alarm["raised"]


def test_a_fault_that_comes_and_goes_is_one_alarm(replay, edge):
    replay(*[FAULTY, SOUND, SOUND, SOUND, SOUND] * 3)
    assert len(edge("alarms").results) == 1


def test_the_waveform_around_an_alarm_is_kept_with_the_hashes(replay, edge, tmp_path):
    signal = [SOUND, SOUND, FAULTY, FAULTY[::-1], FAULTY]
    first = next(each for each in replay(*signal, waveform_s=1) if each["alarm_id"])
    (found,) = edge("evidence", first["alarm_id"][:8], "-o", tmp_path / "alarm.wav").results
    assert (found["result"]["sha256"], len(found["config_sha256"])) == (first["sha256"], 64)
    assert (found["before_s"], first["time_s"]) == (1, 2.7)
    kept, whole = soundfile.read(tmp_path / "alarm.wav")[0], np.concatenate(signal)
    start = whole.tobytes().index(kept.astype(np.float32).tobytes()) // whole.itemsize
    # The alarm comes with the block that holds its window.
    assert (len(kept), 0 <= start / 48000 + 1 - first["time_s"] < 0.25) == (96000, True)
    assert (
        "already exists" in edge("evidence", first["alarm_id"], "-o", tmp_path / "alarm.wav").error
    )


def test_past_the_days_budget_alarms_are_kept_without_waveforms(replay, edge, tmp_path):
    for _ in range(2):
        replay(
            *[FAULTY, SOUND, SOUND, SOUND, SOUND] * 2,
            clear_s=0,
            waveform_s=1,
            waveform_mb_per_day=1,
        )
    alarms = edge("alarms").results
    assert [bool(each["waveform_bytes"]) for each in alarms] == [False, False, True, True]
    assert "budget" in edge("evidence", alarms[0]["id"], "-o", tmp_path / "alarm.wav").error


def test_acknowledging_and_shelving_outlast_a_restart_and_a_reset_clears(replay, edge, tmp_path):
    def state():
        (machine,) = run_here(
            write_config(tmp_path, motor(source={"seconds": 0.2}))
        ).board.machines()
        return machine["alarm"], machine["unacknowledged"], bool(machine["shelved_until"])

    alarm_id = replay(FAULTY)[-1]["alarm_id"]
    assert state() == ("warning", True, False)
    assert edge("acknowledge", alarm_id).results[0]["acknowledged"]
    assert edge("shelve", "pump").results[0]["until"]
    assert state() == ("warning", False, True)
    assert edge("shelve", "pump", "--hours", 1e-9).status == edge("reset", "pump").status == 0
    assert state() == ("none", False, False)
    assert "not the id of one alarm" in edge("acknowledge", "").error


def test_an_alarm_that_nothing_watches_any_more_is_cleared(replay, edge, tmp_path):
    replay(FAULTY)
    run_here(write_config(tmp_path, motor("fan", source={"seconds": 0.1})))
    assert edge("status").results[0]["alarms"] == []
