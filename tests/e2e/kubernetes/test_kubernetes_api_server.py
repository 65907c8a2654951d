"""What a real API server does not do on demand, from a mock on loopback that has one pod."""

import base64
import hashlib
import json
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

POD = {
    "metadata": {"name": "p", "uid": "1"},
    "spec": {"containers": [{"name": "main"}]},
    "status": {
        "phase": "Running",
        "containerStatuses": [{"name": "main", "state": {"running": {}}}],
    },
}


def message(channel, text):
    return bytes([0x82, len(text) + 1, channel]) + text.encode()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        kind = "exec" if "/exec?" in self.path else "pod"
        self.server.seen.append((kind, time.monotonic(), self.path, self.headers))
        if kind in self.server.busy_once:
            self.server.busy_once.remove(kind)
            self.answer(429, {"message": "later"}, {"Retry-After": "1"})
        elif kind == "pod":
            self.answer(200, POD)
        elif self.server.exec_failures:
            self.answer(500, {"message": self.server.exec_failures.pop()})
        elif self.server.stream is None:
            self.answer(403, {"message": "no exec here"})
        else:
            self.upgrade()

    def answer(self, status, body, headers=None):
        self.send_response(status)
        for name, value in ({"Transfer-Encoding": "chunked"} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        text = json.dumps(body).encode()
        self.wfile.write(b"%x\r\n%s\r\n0\r\n\r\n" % (len(text), text))

    def upgrade(self, then=lambda: None):
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        self.wfile.write(
            b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            b"Sec-WebSocket-Protocol: v4.channel.k8s.io\r\nSec-WebSocket-Accept: %s\r\n\r\n%s"
            % (base64.b64encode(hashlib.sha1(key.encode()).digest()), self.server.stream)
        )
        then()
        self.rfile.read()
        self.close_connection = True

    def log_message(self, *_):
        pass


class Mock(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.seen = []
        self.busy_once = set()
        self.exec_failures = []
        self.stream = None


@pytest.fixture
def mock():
    with Mock() as server:
        yield server


@pytest.fixture
def complaint(mock, envhost, tmp_path):
    """Attaches to the mock's pod, which always fails, and returns the message."""

    def run(user=None, scheme="http", prefix=""):
        cluster = {"server": f"{scheme}://127.0.0.1:{mock.server_port}{prefix}"}
        if scheme == "https":
            command = "openssl req -x509 -nodes -newkey ed25519 -keyout key -out crt -subj /CN=mock"
            command += " -addext subjectAltName=IP:127.0.0.1"
            subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(tmp_path / "crt", tmp_path / "key")
            mock.socket = tls.wrap_socket(mock.socket, server_side=True)
            cluster["certificate-authority"] = "crt"
        config = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": cluster}],
            "users": [{"name": "u", "user": user}],
        }
        (tmp_path / "config").write_text(json.dumps(config))
        (tmp_path / "envhost.toml").write_text(
            f'pipeline = ["kubernetes"]\n[kubernetes]\npod = "p"\nkubeconfig = "{tmp_path}/config"'
        )
        threading.Thread(target=mock.serve_forever, args=[0.01]).start()
        try:
            return envhost("-c", "envhost.toml", "exec", "true", code=125).stderr.decode()
        finally:
            mock.shutdown()

    return run


def test_a_password_and_a_path_prefix_go_with_every_request(mock, complaint):
    assert "no exec here" in complaint({"username": "a", "password": "b"}, "https", "/k8s/c-1/")
    assert {kind for kind, *_ in mock.seen} == {"pod", "exec"}
    for _, _, path, headers in mock.seen:
        assert path.startswith("/k8s/c-1/api/v1/namespaces/")
        assert headers["Authorization"] == "Basic YTpi"


def test_a_certificate_that_cannot_be_used_is_asked_for_again(complaint, tmp_path):
    (tmp_path / "plugin").write_text(f"""
import json, os, sys
os.chdir({str(tmp_path)!r})
key = open("key").read() if os.path.exists("ran") else "half of a key"
open("ran", "w")
status = {{"clientCertificateData": open("crt").read(), "clientKeyData": key}}
print(json.dumps({{"apiVersion": sys.argv[1], "status": status}}))
""")
    version = "client.authentication.k8s.io/v1"
    plugin = {"apiVersion": version, "command": "python3", "args": [f"{tmp_path}/plugin", version]}
    assert "no exec here" in complaint({"exec": plugin}, "https")


def test_no_credential_is_sent_over_http(mock, complaint):
    assert "no credentials are sent over http" in complaint({"token": "secret"})
    assert {kind for kind, *_ in mock.seen} == {"pod", "exec"}
    assert not any("secret" in str(headers) for *_, headers in mock.seen)


@pytest.mark.parametrize("busy", ["pod", "exec"])
def test_a_429_is_tried_again_no_sooner_than_it_asks(mock, complaint, busy):
    mock.busy_once.add(busy)
    assert "no exec here" in complaint()
    first, second, *_ = (when for kind, when, *_ in mock.seen if kind == busy)
    assert second - first >= 1


def test_a_new_node_that_takes_no_exec_yet_is_waited_for(mock, complaint):
    mock.exec_failures = 2 * ["error dialing backend: remote error: tls: internal error"]
    assert "no exec here" in complaint()


def test_any_other_failure_of_an_exec_is_told_at_once(mock, complaint):
    mock.exec_failures = ["the runtime is broken"]
    assert "the runtime is broken" in complaint()


def test_a_server_with_only_v4_is_understood(mock, complaint):
    status = json.dumps({"status": "Failure", "message": "the runtime said no"})
    mock.stream = message(1, "") + message(3, status) + b"\x88\x00"
    assert "the runtime said no" in complaint()


def test_a_malformed_stream_is_an_error(mock, complaint):
    mock.stream = b"\x82\x7f" + 8 * b"\xff"
    assert "a message of over 16 MiB" in complaint()


def test_with_no_kubeconfig_the_message_says_where_it_looked(envhost, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ["KUBECONFIG", "KUBERNETES_SERVICE_HOST"]:
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "envhost.toml").write_text('pipeline = ["kubernetes"]\nkubernetes.pod = "p"')
    said = envhost("-c", "envhost.toml", "exec", "true", code=125).stderr.decode()
    assert f"no kubeconfig found at {tmp_path}/.kube/config; set `kubeconfig`" in said
