import sqlite3

import pytest

from tests.support.commands import call
from tests.support.daemons import run_here, write_config


@pytest.fixture
def config(tmp_path):
    def write(seconds, limits=None, **motor):
        source = {
            "kind": "simulator",
            "paced": False,
            "rate_hz": 12000,
            "seconds": seconds,
            "seed": 100_000,
            **motor,
        }
        machine = {"name": "'; pump", "source": source, "rpm": 1797, "bearing": 6205, "learn_s": 20}
        return write_config(tmp_path, machine | {"limits": limits or {}})

    return write


def last_state(path):
    last = call("edge", "run", path).results[-1]
    return last["condition"], last["wear_level"], last["alarm"]


def test_a_fault_too_faint_for_one_block_still_warns(config):
    assert last_state(config(70, fault="outer_race", impact_g=0.12))[2] == "warning"


def test_baseline_wear_and_alarm_survive_restarts_until_a_reset(config, tmp_path):
    assert last_state(config(12)) == ("healthy", None, "none")
    assert last_state(config(12)) == ("healthy", 0, "none")
    assert last_state(config(65, fault="outer_race", impact_g=6)) == ("outer_race", 6, "alarm")
    assert last_state(config(1)) == ("abnormal", 6, "alarm")
    assert (
        "it has: ''; pump' channel 0"
        in call("edge", "reset", "fan", "--state", tmp_path / "state").error
    )
    assert (
        call("edge", "reset", "'; pump", "--state", tmp_path / "state", "--json").results[0][
            "channels_reset"
        ]
        == 1
    )
    assert last_state(config(1)) == ("healthy", None, "none")


def test_a_running_daemon_obeys_a_reset(config, tmp_path):
    levels, reset = [], []

    def publish(results):
        levels.extend(result["wear_level"] for result in results)
        if levels[-1] == 0 and not reset:
            reset.append(call("edge", "reset", "'; pump", "--state", tmp_path / "state").status)
            levels.clear()

    run_here(config(3600), publish, lambda: reset and None in levels)
    assert (reset, None in levels) == ([0], True)


@pytest.mark.parametrize(
    ("limits", "alarm", "word"),
    [
        ({"warning_g": 0.01, "alarm_g": 50}, "warning", "vibration is over"),
        ({"alarm_mm_s": 0.01}, "alarm", "velocity is over"),
    ],
)
def test_a_machine_has_its_own_limits(config, limits, alarm, word):
    last = call("edge", "run", config(6, limits | {"hold_s": 5})).results[-1]
    assert last["alarm"] == alarm
    assert word in last["alarm_reason"]


def test_state_of_a_newer_format_is_named_and_left_alone(config, tmp_path):
    last_state(config(1))
    sqlite3.connect(tmp_path / "state/state.sqlite3").execute(
        "PRAGMA user_version = 2"
    ).connection.close()
    assert "state format 2" in call("edge", "run", config(1)).error


@pytest.mark.parametrize("kept_bytes", [0, 4096])
def test_damaged_state_is_set_aside_and_monitoring_goes_on(config, tmp_path, kept_bytes):
    last_state(config(1))
    path = tmp_path / "state/state.sqlite3"
    path.write_bytes(damaged := path.read_bytes()[:kept_bytes].ljust(path.stat().st_size, b"x"))
    assert "is damaged" in call("edge", "alarms", "--state", path.parent).error
    results = []
    daemon = run_here(config(1), results.extend)
    (aside,) = path.parent.glob("damaged-*")
    assert (results[0]["condition"], aside.read_bytes()) == ("healthy", damaged)
    assert aside.name in daemon.board.problems.current()["history"]
