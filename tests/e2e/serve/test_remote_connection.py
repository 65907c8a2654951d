"""The remote backend against a stand-in server, which can fail at a chosen moment."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

OPERATIONS = [
    {"name": "change"},
    {"name": "look", "readOnly": True},
]


class HangsUpOnce(BaseHTTPRequestHandler):
    """Closes, unanswered, on the first call, which comes on the connection of the listing."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.tokens.append(self.headers["Authorization"])
        self.answer({"operations": OPERATIONS})

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.calls += 1
        if self.server.calls == 1:
            self.close_connection = True
        else:
            self.answer({"done": True})

    def answer(self, fields):
        body = json.dumps(fields).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def stand_in(monkeypatch):
    monkeypatch.delenv("ENVHOST_TOKEN", raising=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), HangsUpOnce) as server:
        server.calls, server.tokens = 0, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_call_that_changes_things_is_never_sent_twice(stand_in, envhost):
    answer = json.loads(envhost("--server", stand_in.url, "call", "change", code=1).stdout)
    assert answer["error"]["code"] == "unavailable"
    assert "may have run" in answer["error"]["message"]
    assert stand_in.calls == 1


def test_a_call_that_only_looks_is_sent_again(stand_in, envhost):
    assert json.loads(envhost("--server", stand_in.url, "call", "look").stdout) == {"done": True}
    assert stand_in.calls == 2


def test_the_local_token_goes_to_loopback_alone(stand_in, envhost, monkeypatch):
    token = "t" * 40
    (Path(os.environ["ENVHOST_STATE_DIR"]) / "token").write_text(token)
    (Path(os.environ["ENVHOST_STATE_DIR"]) / "token").chmod(0o600)
    # As a proxy, the stand-in gets what is meant for another machine.
    monkeypatch.setenv("http_proxy", stand_in.url)
    monkeypatch.delenv("no_proxy", raising=False)
    monkeypatch.delenv("NO_PROXY", raising=False)
    for url in [stand_in.url, "http://127.0.0.1.invalid"]:
        envhost("--server", url, "operations")
    assert stand_in.tokens == [f"Bearer {token}", None]
