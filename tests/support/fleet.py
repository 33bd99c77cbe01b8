"""A signed repository, a web server for it that can misbehave, and a device that follows it."""

import functools
import hashlib
import json
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from edge.models.bundle import find_bundle, read_bundle
from edge.ota.installed import Installed, Need
from export.fleet import releases
from export.fleet.keys import Keys
from export.fleet.repository import Repository
from tests.support.bundles import edited_bundle
from tests.support.commands import call

MODEL = "envelope"


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def wrong_answers(members):
    for name in ("fp32", "fp16", "int8"):
        members[f"self-test/{name}.f32"] = bytes(len(members[f"self-test/{name}.f32"]))


class Fleet:
    """The operator's folders. `root` is the copy that devices were given."""

    def __init__(self, folder):
        self.folder, self.repo, self.keys = folder, folder / "repo", folder / "keys"
        assert call("edge-fleet", "init", self.repo, "--keys", self.keys, "--json").results
        self.root, self._bundles = folder / "root.json", 0
        self.root.write_bytes((self.repo / "metadata/root.json").read_bytes())

    def command(self, name, *arguments):
        return call("edge-fleet", name, self.repo, *arguments, "--keys", self.keys, "--json")

    def opened(self):
        return Repository.opened(self.repo, Keys(self.keys, self.keys))

    def bundle(self, edit=lambda members: None, name=MODEL):
        """The shipped bundle with a hash of its own."""
        self._bundles += 1

        def mark(members):
            members["manifest.json"]["provenance"]["edition"] = self._bundles
            edit(members)

        return edited_bundle(self.folder / f"{self._bundles}.bundle", mark, name=name)

    def sign(self, bundle=None, percent=100, name=MODEL):
        """Without the checks of `edge-fleet publish`, which would stop a bad bundle sooner."""
        content = (bundle or self.bundle(name=name)).read_bytes()
        with self.opened() as repository:
            release = releases.publish(repository, name, content, percent, [])
            repository.commit()
        return release

    def served(self, release):
        return self.repo / "targets" / f"{release.sha256}.{release.target}"


class Device:
    def __init__(self, fleet, repo=None, name="motor"):
        self.name, self.state = name, fleet.folder / name
        self.arguments = ["--repo", repo or fleet.repo, "--root", fleet.root, "--state", self.state]
        self.arguments += ["--device", name, "--json"]
        self.installed = Installed(self.state)

    def declare(self, name=MODEL, rate_hz=48000, group=None):
        """As a daemon does. ONNX Runtime starts soonest."""
        task, factory = read_bundle(name).manifest.task, sha256(find_bundle(name))
        needs = {name: Need(task, factory, rate_hz, "onnxruntime", "fp32")}
        self.installed.declare(self.name, group, needs)
        return self

    def update(self, *options, run=call, **settings):
        return run("edge", "update", *self.arguments, *options, **settings)

    def serving(self, name=MODEL):
        """The hash of the bundle that a daemon would load, having read it whole."""
        return read_bundle(Installed(self.state).active().get(name, name)).sha256

    def latest(self, name=MODEL):
        return self.installed.report().releases[name]


def vet_in_process(monkeypatch):
    """The same checks without a child's second of start-up, for tests that are not about it."""
    from edge.ota import vetting

    def run(command, **_):
        finding = vetting.examine(*command[-2:])
        return subprocess.CompletedProcess(command, 0, finding.model_dump_json(), "")

    monkeypatch.setattr(vetting, "run", run)


@contextmanager
def web_server(folder, tls=None):
    """Serves the folder. `tricks` maps the end of a path to a function that answers instead."""

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            trick = next((act for end, act in server.tricks.items() if self.path.endswith(end)), 0)
            with suppress(ConnectionError):
                trick(self) if trick else super().do_GET()

        def log_message(self, *_):
            pass

    handler = functools.partial(Handler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.url, server.requests = f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}", []
        server.tricks, server.closing = {}, threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


KILLER = """
import json, os, signal, sys
from importlib import import_module

module, step, arguments = json.loads(sys.argv[1])
app, steps = import_module(module).app, 0

def counted(operation):
    def run(*arguments, **options):
        global steps
        if (steps := steps + 1) == step:
            os.kill(os.getpid(), signal.SIGKILL)
        return operation(*arguments, **options)
    return run

for name in ("fsync", "replace", "remove", "symlink"):
    setattr(os, name, counted(getattr(os, name)))
app(arguments)
"""


def killed_at(step, module, *arguments):
    """Runs a command that gets SIGKILL just before its nth sync, rename, link or removal.

    False if it ended sooner.
    """
    request = json.dumps([module, step, list(map(str, arguments))])
    done = subprocess.run([sys.executable, "-c", KILLER, request], capture_output=True, text=True)
    assert done.returncode in (0, -9), done.stderr
    return bool(done.returncode)
