"""An engine, a cloud or an API server on loopback that misbehaves as a test tells it to."""

import contextlib
import json
import os
import re
import threading

import pytest
import test_kubernetes_api_server as kubernetes_mock
from docker_lab import toml
from limit_rows import MIB
from scripts_on_path import scripts_on_path


class Handler(kubernetes_mock.Handler):
    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        line = f"{self.command} {self.path}"
        self.server.requests.append(line)
        matching = (action for pattern, action in self.server.rules if re.search(pattern, line))
        next(matching, answer(404, {"message": "no such thing", "reason": "NotFound"}))(self)

    do_POST = do_DELETE = do_GET

    def begin(self):
        self.close_connection = True
        self.wfile.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")


class Mock(kubernetes_mock.Mock):
    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = Handler
        self.address = f"127.0.0.1:{self.server_port}"
        self.rules, self.requests = [], []

    def on(self, pattern, action):
        """Matched against "METHOD /path". A later rule wins."""
        self.rules.insert(0, (pattern, action))

    def count(self, pattern):
        return sum(bool(re.search(pattern, line)) for line in self.requests)


def answer(status, body, headers=None):
    return lambda handler: handler.answer(status, body, headers)


def endless(start):
    def pour(handler):
        handler.begin()
        handler.wfile.write(start)
        while True:
            handler.wfile.write(b"x" * MIB)

    return pour


def stall(handler):
    """Half an answer wakes the client, so that it sees a jump of its clock."""
    handler.close_connection = True
    handler.wfile.write(b"HTTP/1.1 200 OK\r\n")
    handler.rfile.read()


def after(clock, seconds, action=stall):
    def late(handler):
        clock.jump(seconds)
        action(handler)

    return late


@pytest.fixture
def api(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("E2B_", "DOCKER_", "KUBE")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    with Mock() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def failure(envhost, tmp_path):
    """The "code: message" with which a backend that has these keys fails a command."""

    def run(backend, **keys):
        (tmp_path / "envhost.toml").write_text(
            f'pipeline = ["{backend}"]\n{backend} = {toml(keys)}'
        )
        done = envhost("-c", "envhost.toml", "call", "execute_command", '{"command": ":"}', code=1)
        return "{code}: {message}".format(**json.loads(done.stdout)["error"])

    return run


@pytest.fixture
def program_named(tmp_path, monkeypatch):
    return scripts_on_path(tmp_path / "path", monkeypatch)
