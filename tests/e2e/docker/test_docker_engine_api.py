"""What other engines, and the proxies before them, may answer."""

import contextlib
import http.server
import json
import platform
import socket
import threading

import docker_proxy
import pytest
from docker_lab import Lab

pytest_plugins = ["docker_fixtures"]


class Handler(http.server.BaseHTTPRequestHandler):
    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, body = self.server.answer_to(self.path.partition("?")[0])
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Api-Version", self.server.newest)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PUT = do_DELETE = answer

    def log_message(self, *_):
        pass


class ScriptedEngine(http.server.HTTPServer):
    """Checks versions in the words of Docker's, and has only what `routes` names."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.oldest, self.newest = "1.12", "1.41"
        self.routes = {}
        self.versions = []

    def answer_to(self, path):
        if path == "/_ping":
            return 200, b"OK"
        version, _, route = path.removeprefix("/v").partition("/")
        self.versions.append(version)
        if version < self.oldest:
            why = f"too old. Minimum supported API version is {self.oldest}, please upgrade"
        elif version > self.newest:
            why = f"too new. Maximum supported API version is {self.newest}"
        else:
            return self.routes.get(route, (404, {"message": "no such thing"}))
        return 400, {"message": f"client version {version} is {why}"}


@pytest.fixture
def engine():
    with ScriptedEngine() as server:
        server.routes["images/thing/json"] = 500, {"message": "it was asked"}
        thread = threading.Thread(target=server.serve_forever, args=[0.02])
        thread.start()
        yield server
        server.shutdown()
        thread.join()


@pytest.fixture
def scripted(envhost_program, engine, tmp_path, monkeypatch):
    """A lab that needs no real engine."""
    for name in ["DOCKER_API_VERSION", "DOCKER_TLS", "DOCKER_TLS_VERIFY"]:
        monkeypatch.delenv(name, raising=False)
    host = f"tcp://127.0.0.1:{engine.server_port}"
    monkeypatch.setenv("DOCKER_HOST", host)
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    return Lab(envhost_program, tmp_path, host)


@pytest.mark.parametrize(
    ("oldest", "newest", "spoken"), [("1.12", "1.40", "1.40"), ("1.44", "1.56", "1.52")]
)
def test_the_newest_shared_version_is_spoken(scripted, engine, oldest, newest, spoken):
    engine.oldest, engine.newest = oldest, newest
    assert scripted.refusal(image="thing").endswith("it was asked")
    assert set(engine.versions) == {spoken}


@pytest.mark.parametrize(
    ("before", "after"),
    [(("1.12", "1.41"), ("1.44", "1.52")), (("1.44", "1.52"), ("1.12", "1.41"))],
    ids=["upgraded", "downgraded"],
)
def test_an_engine_that_is_replaced_is_asked_its_version_again(scripted, engine, before, after):
    with scripted.mcp(image="thing", auto_start=False) as client:
        for versions in [before, after]:
            engine.oldest, engine.newest = versions
            assert "it was asked" in client.fail("start_environment")
            assert engine.versions[-1] == engine.newest


@pytest.mark.parametrize(
    ("oldest", "newest", "pinned", "words"),
    [
        ("1.12", "1.39", "", ["API 1.40 or later", "upgrade it"]),
        ("1.60", "1.70", "", ["Minimum supported API version is 1.60", "Upgrade envhost"]),
        ("1.44", "1.52", "1.41", ["is too old", "unset DOCKER_API_VERSION"]),
        ("1.12", "1.41", "1.44", ["is too new", "unset DOCKER_API_VERSION"]),
    ],
)
def test_no_shared_version_names_the_fix(
    scripted, engine, monkeypatch, oldest, newest, pinned, words
):
    engine.oldest, engine.newest = oldest, newest
    monkeypatch.setenv("DOCKER_API_VERSION", pinned)
    refusal = scripted.refusal(image="thing")
    assert refusal.startswith("unavailable: ")
    assert [part for part in words if part not in refusal] == []


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ((302, b""), "status 302"),
        ((200, b"<html>Sign in</html>"), "is not JSON"),
        ((200, b""), "is not JSON"),
        ((502, b"Bad Gateway\n"), ": Bad Gateway"),
    ],
)
def test_a_gateways_answer_is_not_taken_for_the_engines(scripted, engine, answer, words):
    engine.routes["images/thing/json"] = answer
    refusal = scripted.refusal(image="thing")
    assert refusal.startswith("unavailable: ")
    assert words in refusal


def test_a_null_list_is_an_empty_one(scripted, engine, tmp_path, monkeypatch):
    (tmp_path / "docker").write_text("#!/bin/sh\n")  # a Compose that does nothing
    (tmp_path / "docker").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    engine.routes["containers/json"] = engine.routes["networks"] = 200, None
    refusal = scripted.refusal(compose={"project_root": scripted.workspace, "service": "web"})
    assert refusal.startswith("not_found: Compose started no container")


@pytest.mark.parametrize(
    ("last_line", "code", "words"),
    [
        ({"errorDetail": {"message": "no space left"}}, "unavailable", "no space left"),
        ({"error": "manifest unknown"}, "not_found", "Check its name and tag"),
        ({"error": "toomanyrequests: slow down"}, "unavailable", "limits pulls"),
        ({"status": "Extracting"}, "unavailable", "ended early"),
    ],
)
def test_a_pull_can_fail_under_status_200(scripted, engine, last_line, code, words):
    lines = b'{"status": "Pulling fs layer", "id": "a"}\r\n' + json.dumps(last_line).encode()
    engine.routes = {"images/create": (200, lines)}
    refusal = scripted.refusal(image="thing")
    assert refusal.startswith(f"{code}: ")
    assert words in refusal


@pytest.mark.parametrize("error", [None, {"Message": "device or resource busy"}])
def test_a_removal_that_another_began_is_followed_to_its_end(scripted, engine, error):
    labels = {"envhost.name": "kept", "envhost.workspace": str(scripted.workspace)}
    engine.routes = {
        "containers/kept/json": (200, {"Id": "1", "Name": "/kept", "Config": {"Labels": labels}}),
        "containers/1": (409, {"message": "removal of container 1 is already in progress"}),
        "containers/1/wait": (200, {"StatusCode": 137, "Error": error}),
    }
    keys = {"container_name": "kept", "auto_remove": False, "auto_start": False}
    answer = scripted.call("stop_environment", {"remove": True}, code=1 if error else 0, **keys)
    assert ("device or resource busy" in json.dumps(answer)) == bool(error)


def test_no_proxy_is_used_for_the_engine(scripted, engine, monkeypatch):
    for name in ["no_proxy", "NO_PROXY"]:
        monkeypatch.delenv(name, raising=False)
    host = f"tcp://127.1:{engine.server_port}"  # loopback, but not spelt as the client knows it
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        assert scripted.refusal(image="thing", host=host).endswith("it was asked")


@pytest.mark.parametrize("status", [101, 200])
def test_output_may_come_in_one_piece_with_an_execs_head(lab, proxy, monkeypatch, status):
    heads = []

    async def pour(source, sink):
        with contextlib.closing(sink), contextlib.suppress(OSError):
            while data := await source.read(1 << 16):
                if status == 200:
                    data = data.replace(b"Upgrade: tcp\r\n", b"")
                if data.startswith(b"HTTP/") and b"application/vnd.docker." in data:
                    heads.append(int(data.split()[1]))
                    if data.endswith(b"\r\n\r\n"):
                        data += await source.read(1 << 16)
                sink.write(data)
                await sink.drain()

    monkeypatch.setattr(docker_proxy, "_pour", pour)
    assert lab.sh("echo up", host=proxy.host, direct_socket=False) == "up\n"
    assert heads == [status]


def test_a_container_that_goes_while_it_starts_is_no_missing_file(scripted, engine, envhost):
    architecture = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
    gone = 404, {"message": "No such container: gone"}
    engine.routes = {
        "info": (200, {}),
        "containers/json": (200, []),
        "images/thing/json": (200, {"Id": "thing", "Os": "linux", "Architecture": architecture}),
        "containers/create": (201, {"Id": "gone"}),
        "containers/gone/archive": gone,
        "containers/gone/start": gone,
    }
    (scripted.folder / "box.toml").write_text('pipeline = ["docker"]\ndocker.image = "thing"')
    done = envhost("-c", "box.toml", "call", "list_files", "{}", code=1)
    error = json.loads(done.stdout)["error"]
    assert "No such container: gone" in error["message"]
    assert error["code"] == "unavailable"
