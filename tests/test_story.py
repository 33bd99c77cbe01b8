"""The README's story, by its commands: record, train, export, publish, update, alarm."""

from tests.support.broker import Mosquitto, Reader
from tests.support.commands import call
from tests.support.daemons import motor, running, write_config
from tests.support.fleet import sha256, web_server


def record(folder, label, fault, seed):
    config = write_config(folder, motor(fault=fault, source={"paced": False, "seed": seed}))
    options = "--count", 4, "--seconds", 2, "--json"
    assert call("edge", "record", config, "-o", folder / "recordings" / label, *options).results


def learn(folder, run):
    bundle = folder / "pump.bundle"
    done = call("edge-learn", folder / "recordings", "-o", bundle, "--epochs", 1, "--json")
    assert done.results[0]["run"] == str(folder / run)
    return bundle


def test_a_fault_that_only_the_updated_model_knows_is_named_in_an_alarm(tmp_path):
    record(tmp_path, "normal", None, seed=1)
    record(tmp_path, "outer", "outer_race", seed=2)
    first = learn(tmp_path, "pump-run").rename(tmp_path / "on-the-device.bundle")
    record(tmp_path, "inner", "inner_race", seed=3)
    second = learn(tmp_path, "pump-run-2")
    repo, keys = tmp_path / "repo", ("--keys", tmp_path / "keys", "--json")
    assert call("edge-fleet", "init", repo, *keys).results

    with Mosquitto(tmp_path) as broker, Reader(broker.port) as plant, web_server(repo) as server:
        updates = {"repo": server.url, "root": str(repo / "metadata/root.json")}
        updates |= {"every_s": 0.5, "shadow_s": 1, "probation_s": 1}
        settings = {"mqtt": {"url": broker.url}, "updates": updates}

        with running(write_config(tmp_path, motor(models=[first]), **settings)) as daemon:
            daemon.wait_for(condition="healthy", sha256=sha256(first))
            daemon.until(lambda: plant.of("box/status"))
            assert call("edge-fleet", "publish", repo, second, *keys).results
            automatic = "--auto", "--broker", broker.url, "--stage-limit", 120
            assert call("edge-fleet", "rollout", repo, *automatic, *keys).results
            daemon.wait_for(condition="healthy", sha256=sha256(second))
            daemon.stop()
        assert not plant.of("box/alarms")

        failing = motor(models=[first], fault="inner_race")
        with running(write_config(tmp_path, failing, **settings)) as daemon:
            (raised,) = daemon.until(lambda: plant.of("box/alarms"))
            result = raised["result"]
            assert (result["condition"], result["sha256"]) == ("inner_race", sha256(second))
            state = "--state", daemon.state, "--json"
            assert call("edge", "acknowledge", raised["alarm_id"], *state).results
            daemon.until(lambda: plant.of("box/alarms")[-1]["event"] == "acknowledged")
            daemon.until(lambda: plant.of("box/status")[-1]["warnings"])
            (device,) = call("edge-fleet", "status", "--broker", broker.url, "--json").results
            assert (device["warnings"], device["models"]["pump"]["sha256"]) == (1, sha256(second))
            daemon.stop()
