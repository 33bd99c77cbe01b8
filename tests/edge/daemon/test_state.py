import sqlite3

import pytest
import yaml

from edge.daemon import block_watch
from edge.daemon.config import DaemonConfig
from edge.daemon.loop import Daemon
from edge.settings import read_settings
from tests.support.commands import call


@pytest.fixture
def config(tmp_path):
    def write(seconds, **motor):
        source = {
            "kind": "simulator",
            "paced": False,
            "rate_hz": 12000,
            "seconds": seconds,
            "seed": 100_000,
            **motor,
        }
        machine = {"name": "'; pump", "source": source, "rpm": 1797, "bearing": 6205, "learn_s": 20}
        (tmp_path / "device.yaml").write_text(yaml.safe_dump({"machines": [machine]}))
        return tmp_path / "device.yaml"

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


def test_a_running_daemon_obeys_a_reset(config, tmp_path, monkeypatch):
    monkeypatch.setattr(block_watch, "SAVE_EVERY_S", 0)
    levels = []

    def publish(results):
        levels.extend(result["wear_level"] for result in results)
        if len(levels) == 25:
            call("edge", "reset", "'; pump", "--state", tmp_path / "state")

    Daemon(read_settings(config(30), DaemonConfig)).run(publish, lambda: False)
    assert (levels[24], levels[-1]) == (0, None)


def test_state_that_is_newer_or_damaged_is_named_and_left_alone(config, tmp_path):
    last_state(config(1))
    path = tmp_path / "state/state.sqlite3"
    sqlite3.connect(path).execute("PRAGMA user_version = 2").connection.close()
    assert "state format 2" in call("edge", "run", config(1)).error
    path.write_bytes(b"not a database" * 100)
    assert "state.sqlite3 cannot be used" in call("edge", "run", config(1)).error
    assert path.read_bytes() == b"not a database" * 100
