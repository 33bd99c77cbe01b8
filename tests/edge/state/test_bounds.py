import numpy as np
import pytest

from edge.state import alarms, outbox, trends, waveforms
from edge.state.database import Database
from edge.state.pruning import make_room


@pytest.fixture
def database(tmp_path):
    return Database(tmp_path)


def trend_rows(times, rms_g=0.1):
    state = {"condition": "healthy", "alarm": "none", "wear_level": 0, "rms_g": rms_g}
    state |= {"velocity_mm_s": None, "rise_db": None}
    return [trends.added(trends.summary("pump", 0, time, [state])) for time in times]


def test_the_file_stays_under_its_cap_and_keeps_the_newest_and_what_stands(database):
    cap_bytes, raised = 2e6, []
    for day in range(60):
        raised.append(alarms.AlarmRecord(alarms.new_id(), "pump", 0, "envelope", "warning", "why"))
        statements = alarms.raised(raised[-1], {"result": {}, "plot": "x" * 20_000}, False)
        statements += alarms.cleared(raised[-1], "gone") if day else []
        statements += trend_rows(range(1000 * day, 1000 * day + 1000))
        make_room(database, cap_bytes, 200_000)
        database.write([*statements, waveforms.added(raised[-1].id, False, np.ones(25_000))])
        assert database.path.stat().st_size <= cap_bytes
    assert alarms.standing(database) == raised[:1]
    assert [len(waveforms.samples_of(database, each)) for each in (raised[0], raised[-1])] == [
        0,
        25_000,
    ]
    kept = trends.series(database, "pump", 0, 0, 100)
    assert 0 < kept[0]["time"] < 55_000 < kept[-1]["time"] == 59_999


def test_a_long_trend_is_thinned_without_losing_a_rise(database):
    database.write([*trend_rows(range(0, 3_000_000, 300)), *trend_rows([1_234_500], rms_g=7)])
    series = trends.series(database, "pump", 0, 0, 100)
    assert 99 <= len(series) <= 101
    assert sorted(each["rms_g"] for each in series)[-2:] == [0.1, 7]


def test_a_full_outbox_drops_old_trends_and_no_alarm(database, monkeypatch):
    monkeypatch.setitem(outbox.MOST_MESSAGES, outbox.TRENDS, 3)
    messages = [
        outbox.added(topic, {"id": f"{topic} {n}"})
        for n in range(5)
        for topic in ("trends", "alarms")
    ]
    database.write([*messages, *outbox.trimmed()])
    outbox.remove(database, ["alarms 0"])
    assert [each.id for each in outbox.waiting(database, 6)] == [
        *(f"alarms {n}" for n in range(1, 5)),
        *("trends 2", "trends 3"),
    ]
