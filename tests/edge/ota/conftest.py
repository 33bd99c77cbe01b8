import pytest

from tests.support.fleet import Device, web_server


@pytest.fixture
def server(fleet):
    with web_server(fleet.repo) as server:
        yield server


@pytest.fixture
def device(fleet, server):
    """It follows the web server, and release 1 has passed its probation there."""
    device, release = Device(fleet, server.url).declare(), fleet.sign()
    assert device.update().results
    device.installed.confirm(release.model)
    assert device.serving() == release.sha256
    return device
