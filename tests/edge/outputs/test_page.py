import base64
import json
import re
import signal
import socket

import pytest
from playwright.sync_api import expect, sync_playwright

from edge.state import alarms
from edge.state.database import Database
from tests.support.broker import free_port
from tests.support.commands import call, program
from tests.support.daemons import http, motor, running, write_config

QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
TOKEN = "a-token-for-this-test"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)


@pytest.mark.parametrize("width", [1280, 360])
def test_every_machine_and_plot_shows_with_nothing_from_elsewhere(plant, browser, width):
    page, errors, fetched = browser.new_page(viewport={"width": width, "height": 800}), [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(plant.url)
    expect(page.locator("#machines b")).to_have_text(plant.names)
    expect(page.locator("#machines strong")).to_have_text(
        ["healthy", "outer race", "sensor fault", "no fresh verdict"]
    )
    page.locator("#machines a").nth(1).click()
    expect(page.locator("#models tr")).to_have_count(2)
    expect(page.locator("#models")).to_contain_text(re.compile(r"\d [µm]s"))
    for plot in ("waveform", "envelope", "trend"):
        expect(page.locator(f"#{plot} .js-line").first).to_be_attached()
    expect(page.locator("#envelope")).to_contain_text("BPFO")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert (page.title(), errors) == ("bearing-edge", [])
    assert all(url.startswith(plant.url) for url in fetched)
    page.close()


def test_an_operator_sees_the_evidence_acknowledges_and_shelves(plant, browser, tmp_path):
    page = browser.new_page()
    page.goto(plant.url)
    page.locator("#machines a").nth(1).click()
    alarm_id = plant.result(model="cnn1d-demo", alarm="warning")["alarm_id"]
    alarm = page.locator(f"#alarm-{alarm_id}")
    alarm.get_by_text("Evidence").click()
    expect(page.locator("#evidence-waveform .js-line").first).to_be_attached()
    expect(page.locator("#evidence-facts")).to_contain_text(plant.status()["models"]["cnn1d-demo"])
    with page.expect_download() as download:
        page.get_by_text("Save as WAV").click()
    download.value.save_as(tmp_path / "alarm.wav")
    (found,) = call(
        "edge", "diagnose", tmp_path / "alarm.wav", "--rpm", 1797, "--bearing", 6205, "--json"
    ).results
    assert (found["condition"], found["in_g"]) == ("outer_race", True)
    page.get_by_text("Close").click()
    alarm.get_by_role("button", name="Acknowledge").click()
    expect(alarm).to_contain_text("acknowledged")
    page.locator("#shelve").click()
    expect(page.locator("#machines a").nth(1)).to_contain_text("shelved")
    page.get_by_role("button", name="Unshelve").click()
    expect(page.locator("#machines a").nth(1)).not_to_contain_text("shelved")
    page.close()


def test_a_daemon_that_hangs_or_dies_never_leaves_a_healthy_page(browser, tmp_path):
    with running(write_config(tmp_path, motor(), web={"port": 0})) as daemon:
        page = browser.new_page()
        page.goto(daemon.url)
        expect(page.locator("#machines strong")).to_have_text("healthy")
        daemon.process.send_signal(signal.SIGSTOP)
        expect(page.locator("#machines strong")).to_have_text("no fresh verdict")
        expect(page.locator("#problems")).to_contain_text("does not answer")
        page.close()


def test_another_site_cannot_make_a_browser_change_anything(plant, browser):
    page, content = browser.new_page(), json.dumps({"machine": "ended", "hours": 1})
    page.route("http://127.0.0.1:9/", lambda route: route.fulfill(body="another site"))
    page.goto("http://127.0.0.1:9/")
    attempt = "([url, options]) => fetch(url, options).catch(() => null)"
    for options in ({"mode": "no-cors"}, {"headers": {"Content-Type": "application/json"}}):
        page.evaluate(
            attempt, [plant.url + "api/shelve", {"method": "POST", "body": content} | options]
        )
    page.close()
    shelve = plant.url + "api/shelve"
    assert http(shelve, content.encode(), Origin="http://elsewhere.test")[0] == 403
    assert http(shelve, content.encode(), Content_Type="text/plain")[0] == 403
    assert (
        http(shelve, content.encode(), Host="rebound.test", Origin="http://rebound.test")[0] == 403
    )
    assert http(plant.url + "api/status", Host="rebound.test")[0] == 403
    assert "ended" not in alarms.shelves(Database(plant.state))


@pytest.mark.parametrize(
    ("path", "content", "status", "word"),
    [
        ("api/live?machine=none", None, 400, "no such machine"),
        ("api/live?machine=ended&channel=-1", None, 400, "no such machine"),
        ("api/trend?machine=ended&days=x", None, 400, "days"),
        ("api/evidence?id=%25", None, 400, "not the id of one alarm"),
        ("api/shelve", {"machine": "ended", "hours": 1e9}, 400, "0 to 720 hours"),
        ("api/shelve", {"machine": "none", "hours": 1}, 400, "no such channel"),
        ("api/acknowledge", [], 400, "top level"),
        ("api/acknowledge", b"[" * 10_000, 400, "not JSON"),
        ("api/acknowledge", b" " * 20_000, 413, "16384"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_named(plant, path, content, status, word):
    answer = http(plant.url + path, content)
    assert (answer[0], word in answer[1].decode()) == (status, True)


def test_a_token_guards_everything_and_a_busy_port_is_tried_again(tmp_path):
    (tmp_path / "token").write_text(TOKEN + "\n")
    config = write_config(
        tmp_path, motor(), web={"port": (port := free_port()), "token_file": "token"}
    )
    with socket.create_server(("127.0.0.1", port)) as squatter, running(config) as daemon:
        daemon.wait_for(condition="healthy")
        assert "already in use" in daemon.problems()
        squatter.close()
        basic = "Basic " + base64.b64encode(f"anyone:{TOKEN}".encode()).decode()
        for url in (daemon.url + path for path in ("", "metrics", "api/status")):
            assert http(url)[0] == http(url, Authorization="Bearer nearly")[0] == 401
            assert (
                http(url, Authorization=f"Bearer {TOKEN}")[0]
                == http(url, Authorization=basic)[0]
                == 200
            )
    (tmp_path / "token").write_text("\n")
    assert "16 characters or more" in call("edge", "run", config).error
