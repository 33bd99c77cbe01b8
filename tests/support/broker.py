"""A real Mosquitto on loopback."""

import getpass
import json
import shutil
import socket
import subprocess
import threading
import time

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.support.commands import program


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def eventually(check, limit_s=60):
    """The first true value that `check` gives."""
    deadline_s = time.monotonic() + limit_s
    while not (value := check()):
        assert time.monotonic() < deadline_s, "timed out"
        time.sleep(0.02)
    return value


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def make_certificate(folder):
    """For loopback, and its own authority: ca.pem and key.pem."""
    options = (
        "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 "
        "-keyout key.pem -out ca.pem"
    )
    subprocess.run([program("openssl"), *options.split()], cwd=folder, check=True)


class Mosquitto:
    """It keeps its port, sessions and retained messages over `stop` and `start`."""

    def __init__(self, folder, settings="allow_anonymous true"):
        self.port, self._folder = free_port(), folder
        self.url = f"mqtt://127.0.0.1:{self.port}"
        (folder / "mosquitto.conf").write_text(
            f"user {getpass.getuser()}\npersistence true\npersistence_location {folder}/\n"
            f"listener {self.port} 127.0.0.1\n{settings}\n"
        )

    def start(self):
        binary = shutil.which("/usr/sbin/mosquitto") or program("mosquitto")
        with (self._folder / "mosquitto.log").open("a") as log:
            self.process = subprocess.Popen(
                [binary, "-c", self._folder / "mosquitto.conf"], stdout=log, stderr=log
            )
        eventually(lambda: listening(self.port))
        return self

    def stop(self, *_):
        self.process.terminate()
        self.process.wait()

    __enter__, __exit__ = start, stop


class Reader:
    """A subscriber whose session the broker keeps while either of them is away."""

    def __init__(self, port, name="reader", prepare=lambda client: None):
        self.messages, subscribed = [], threading.Event()
        self.client = Client(CallbackAPIVersion.VERSION2, name, clean_session=False)
        prepare(self.client)
        self.client.on_connect = lambda client, *_: client.subscribe("bearing-edge/#", 1)
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.on_message = lambda _, __, message: self.messages.append(message)
        self.client.reconnect_delay_set(max_delay=1)
        self.client.connect("127.0.0.1", port)
        self.client.loop_start()
        assert subscribed.wait(30)

    def of(self, topic):
        chosen = (each for each in self.messages if each.topic == f"bearing-edge/{topic}")
        return [json.loads(each.payload or "null") for each in chosen]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.disconnect()
        self.client.loop_stop()
