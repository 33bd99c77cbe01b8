import pytest

from tests.support.broker import Mosquitto
from tests.support.fleet import Fleet, vet_in_process


@pytest.fixture
def fleet(tmp_path, monkeypatch):
    vet_in_process(monkeypatch)
    return Fleet(tmp_path)


@pytest.fixture
def mosquitto(tmp_path):
    with Mosquitto(tmp_path) as broker:
        yield broker
