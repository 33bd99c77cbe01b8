"""Prometheus and Modbus, each read by a program of someone else's."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support.commands import call, program
from tests.support.daemons import http

RULES = Path(__file__).parents[3] / "configs/prometheus/alerts.yaml"


def promtool(*arguments, **options):
    done = subprocess.run(
        [program("promtool"), *arguments], capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_example_rules_fire_on_the_daemons_own_metrics(plant, tmp_path):
    text = http(plant.url + "metrics")[1].decode()
    promtool("check", "metrics", input=text)
    promtool("check", "rules", RULES)
    samples = [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]
    series = [{"series": name, "values": f"{value}+0x30"} for name, value in samples]

    def firing(alert, *machines):
        found = [{"labels": f"{{machine={json.dumps(each)}}}", "value": 1} for each in machines]
        query = f'count by (machine) (ALERTS{{alertname=~"{alert}", alertstate="firing"}})'
        return {"expr": query, "eval_time": "20m", "exp_samples": found}

    down = {
        "expr": 'count(ALERTS{alertname="MonitorDown"})',
        "eval_time": "20m",
        "exp_samples": [{"value": 1}],
    }
    checks = [
        firing("Bearing.*", plant.names[1]),
        firing("MachineNotWatched", *plant.names[2:]),
        down,
    ]
    test = {"interval": "1m", "input_series": series, "promql_expr_test": checks}
    (tmp_path / "test.yaml").write_text(
        yaml.safe_dump({"rule_files": [str(RULES)], "tests": [test]})
    )
    promtool("test", "rules", tmp_path / "test.yaml")


def test_a_measure_that_is_not_known_is_absent(plant):
    families = text_string_to_metric_families(http(plant.url + "metrics")[1].decode())
    (levels,) = (each for each in families if each.name == "bearing_edge_acceleration_rms_g")
    assert [each.labels["machine"] for each in levels.samples] == plant.names[:2]


def mbpoll(plant, *options, write=()):
    command = [
        program("mbpoll"),
        "-1",
        "-0",
        "-p",
        plant.modbus_port,
        *options,
        "127.0.0.1",
        *write,
    ]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    return done.stderr or [
        float(each) for each in re.findall(r"^\[\d+\]:\s+(\S+)", done.stdout, re.M)
    ]


@pytest.mark.parametrize("table", [3, 4], ids=["input", "holding"])
def test_a_plc_reads_quality_condition_and_alarm(plant, table):
    version, heartbeat, channels = mbpoll(plant, "-t", table, "-r", 0, "-c", 3)
    assert (version, channels) == (1, 4)
    plant.until(lambda: mbpoll(plant, "-t", table, "-r", 1)[0] > heartbeat)
    words = mbpoll(plant, "-t", table, "-r", 100, "-c", 80)
    assert (words[0::20], words[2::20], words[3::20]) == (
        [3, 3, 1, 0],
        [1, 2, 7, 0],
        [0, words[23], 0, 0],
    )
    assert words[23] > 0
    assert words[61] >= 5
    assert mbpoll(plant, "-t", f"{table}:float", "-B", "-r", 112) == [pytest.approx(1797, abs=5)]


def test_a_plc_can_write_nothing(plant):
    assert "Illegal function" in mbpoll(plant, "-t", 4, "-r", 123, write=[0])
    assert "Illegal function" in mbpoll(plant, "-t", 0, "-r", 1, write=[1])
    assert "Illegal data address" in mbpoll(plant, "-t", 3, "-r", 180)


def test_status_says_the_same(plant):
    status = plant.status()
    assert [each["quality"] for each in status["machines"]] == ["good", "good", "bad", "stale"]
    assert status["problems"] == ["a/#: sensor fault", "ended: no verdicts"]
    assert status["models"]["envelope"] == plant.result(model="envelope")["sha256"]
    table = call("edge", "status", "--state", plant.state).stdout
    assert all(name in table for name in plant.names)
