"""HTTP on a bare socket, for stalling, hanging up and saying what no real client would."""

import contextlib
import http.client
import json
import socket

import httpx2
from raw_mcp import PATIENCE_S, pid_in

STREAM = {"Accept": "text/event-stream"}
HELD = "echo $$ > pid; until [ -e go ]; do sleep 0.02; done; echo once >> runs; echo released"


class RawConnection:
    def __init__(self, server):
        self.socket = socket.create_connection(("127.0.0.1", server.port), PATIENCE_S)
        self._usual = {"Host": f"127.0.0.1:{server.port}"} | server.authorization

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.socket.close()

    def send(self, data):
        self.socket.sendall(data)
        return self

    def head(self, method, path, headers=None):
        """A header whose value is None is left out."""
        fields = (self._usual | (headers or {})).items()
        lines = [f"{name}: {value}" for name, value in fields if value is not None]
        return self.send("\r\n".join([f"{method} {path} HTTP/1.1", *lines, "", ""]).encode())

    def request(self, method, path, body=b"", headers=None):
        return self.head(method, path, {"Content-Length": len(body)} | (headers or {})).send(body)

    def post(self, path, message, headers=None):
        headers = {"Content-Type": "application/json"} | (headers or {})
        # The same bytes as from httpx, so that either can repeat the other's request.
        body = json.dumps(message, separators=(",", ":")).encode()
        return self.request("POST", path, body, headers)

    def execute(self, environment, command, headers=None):
        path = f"/v1/environments/{environment}/execute_command"
        return self.post(path, {"command": command}, headers)

    def response(self):
        with http.client.HTTPResponse(self.socket) as answer:
            answer.begin()
            return httpx2.Response(
                answer.status, headers=answer.getheaders(), content=answer.read()
            )

    def read_to_end(self):
        """Returns once the server has closed the connection."""
        received = bytearray()
        with contextlib.suppress(ConnectionResetError):
            while part := self.socket.recv(1 << 20):
                received += part
        return bytes(received)


class HeldCall(RawConnection):
    """A command that runs, by the time that this is made, until it is released."""

    def __init__(self, server, environment, headers=None):
        super().__init__(server)
        self.workspace = server.workspace(environment)
        (self.workspace / "pid").unlink(missing_ok=True)
        self.execute(environment, HELD, headers)
        self.pid = pid_in(self.workspace / "pid")

    def release(self):
        (self.workspace / "go").touch()


def events_of(response):
    assert response.status_code == 200, response.read()
    return iter(httpx2.EventSource(response))
