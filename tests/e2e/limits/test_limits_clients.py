"""The limits of the command line and of Python, where they talk to a server."""

import contextlib
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import envhost as client
import pytest
from capped_environment import assert_error
from limit_rows import KIB, MIB, limit

pytest_plugins = ["capped_environment"]


class StandIn(BaseHTTPRequestHandler):
    """Serves one empty environment, except that `server.fault` answers `server.method`."""

    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with contextlib.suppress(ConnectionError):
            if self.command == self.server.method:
                self.server.fault(self)
            else:
                self.start_json()
                self.wfile.write(b'{"id": "e", "operations": []}')

    do_GET = do_POST = do_DELETE = answer

    def start_json(self):
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: application/json\r\n\r\n")

    def stay_silent(self):
        self.rfile.read()

    def send_endless_headers(self):
        self.wfile.write(b"HTTP/1.0 200 OK\r\n")
        while True:
            self.wfile.write(b"Filler: " + b"x" * KIB + b"\r\n")

    def send_endless_json(self):
        self.start_json()
        while True:
            self.wfile.write(b" " * MIB)


@pytest.fixture
def against(envhost, tmp_path):
    def run(method, fault, code=1):
        server.method, server.fault = method, fault
        settings = f'pipeline = ["remote"]\nremote.url = "http://127.0.0.1:{server.server_port}"'
        (tmp_path / "envhost.toml").write_text(settings)
        return envhost("-c", "envhost.toml", "--json", "operations", code=code)

    with ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield run
        server.shutdown()


def error_of(done):
    return json.loads(done.stdout)["error"]


@limit("Command line", "Waiting for a server")
@pytest.mark.fast_clock(50)
def test_a_server_that_never_connects(envhost, url_that_never_connects):
    done = envhost("--server", url_that_never_connects, "--json", "ls", code=1)
    assert_error(error_of(done), "unavailable: cannot talk to")


@limit("Command line", "Waiting for a server")
@pytest.mark.parametrize(("method", "times"), [("POST", 5000), ("GET", 200), ("DELETE", 400)])
def test_a_silent_server(clock, against, method, times):
    def stay_silent(handler):
        clock.hasten(times)
        handler.stay_silent()

    if method == "DELETE":
        assert b"cannot delete the environment" in against(method, stay_silent, code=0).stderr
    else:
        assert_error(error_of(against(method, stay_silent)), "unavailable: in time")


@limit("Command line", "A server's answer")
def test_endless_headers(against):
    assert_error(error_of(against("GET", StandIn.send_endless_headers)), "unavailable: 256 KiB")


@limit("Command line", "A server's answer")
@pytest.mark.memory(400, threads=2)
def test_endless_json(against):
    assert_error(
        error_of(against("GET", StandIn.send_endless_json)), f"too_large: over {160 * MIB}"
    )


@limit("Python", "Connecting to a server")
def test_python_gives_up_connecting(clock, url_that_never_connects, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(client.__file__).parents[1]))
    clock.hasten(100)
    script = f"import envhost; envhost.Host.connect({url_that_never_connects!r}, 'token').list()"
    done = subprocess.run(
        [*clock.prefix(), sys.executable, "-c", script], capture_output=True, check=False
    )
    last_line = done.stderr.decode().splitlines()[-1]
    assert "UnavailableError" in last_line
    assert "30 s" in last_line


@limit("Python", "`stdin` as bytes")
@pytest.mark.parametrize(("size", "heard"), [(32 * KIB, "live"), (32 * KIB + 1, "at the end")])
def test_stdin_beside_live_output(env, size, heard):
    with client.Host.connect(env.server.url, env.server.token) as host:
        pieces = []
        # Only live output is whole when the result's is cut.
        result = host.get("default").execute(
            "cat", stdin=b"x" * size, on_stdout=pieces.append, max_output_bytes=100
        )
    assert result.stdout_bytes == size
    assert "".join(pieces) == ("x" * size if heard == "live" else result.stdout)
