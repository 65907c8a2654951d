"""A server's environments: kept apart, limited through E2B's API, and reached at their ports."""

import hashlib
import os
import signal
import subprocess

import e2b
import pytest
from docker_lab import PYTHON, fetch, free_port
from raw_mcp import wait_until
from server_fixtures import body_of, refusal
from websockets.sync.client import connect

pytest_plugins = ["server_fixtures", "confine_fixtures", "docker_fixtures"]

# It listens on loopback alone, tells what it was sent, and echoes one WebSocket frame.
APP = """
import base64, hashlib, json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
class App(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    def do_GET(self):
        if key := self.headers["Sec-WebSocket-Key"]:
            digest = hashlib.sha1((key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11").encode()).digest()
            self.wfile.write(b"HTTP/1.1 101 OK\\r\\nUpgrade: websocket\\r\\n"
                b"Connection: Upgrade\\r\\n"
                b"Sec-WebSocket-Accept: %s\\r\\n\\r\\n" % base64.b64encode(digest))
            size, mask = self.rfile.read(2)[1] & 127, self.rfile.read(4)
            text = bytes(byte ^ mask[at % 4] for at, byte in enumerate(self.rfile.read(size)))
            self.wfile.write(bytes([0x81, size]) + text)
            self.close_connection = True
            return
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        while self.headers["Transfer-Encoding"] and (size := int(self.rfile.readline(), 16)):
            body += self.rfile.read(size + 2)[:-2]
        told = {"path": self.path, "headers": dict(self.headers), "name": open("name").read(),
                "body": hashlib.sha256(body).hexdigest()}
        text = json.dumps(told).encode()
        self.wfile.write(b"HTTP/1.1 200 OK\\r\\nContent-Length: %d\\r\\n\\r\\n" % len(text) + text)
    do_POST = do_GET
server = ThreadingHTTPServer(("127.0.0.1", 8000), App)
print("ready", flush=True)
server.serve_forever()
"""


def start_app(server, environment, name):
    server.call(environment, "write_file", path="name", content=name)
    process = server.call(environment, "start_process", argv=["python3", "-c", APP])["processId"]
    output = server.call(environment, "process_output", processId=process, waitMs=60_000)
    assert output["stdout"].startswith("ready"), output


@pytest.fixture
def bare(serve, bubblewrap):
    return serve(as_written=True)


def test_environments_reach_neither_each_other_nor_the_host(bare):
    environments = {name: bare.create() for name in "AB"}
    for name, environment in environments.items():
        start_app(bare, environment, name)
    for name, environment in environments.items():
        assert f'"name": "{name}"' in bare.sh(environment, "curl -s localhost:8000")
        probe = bare.call(environment, "execute_command", command=f"curl {bare.url}/healthz")
        assert probe["exitCode"] != 0
        assert bare.call(environment, "set_network_rules")["allow"] == ["public"]


@pytest.mark.parametrize("backend", ["confined", "docker"])
def test_a_port_is_forwarded_with_no_restart(request, serve, bubblewrap, envhost_program, backend):
    settings = ""
    if backend == "docker":
        request.getfixturevalue("engine_host")
        settings = f'pipeline = ["docker"]\ndocker.image = "{PYTHON}"'
    server = serve(settings, as_written=True)
    environment = server.create()
    start_app(server, environment, "A")
    port = server.call(environment, "forward_port", port=8000)["hostPort"]
    assert '"name": "A"' in fetch(port)
    assert server.call(environment, "forward_port", port=8000)["hostPort"] == port
    assert refusal(server.post(environment, "forward_port", port=1, hostPort=port))[1] == "busy"

    port = free_port()
    argv = [
        envhost_program,
        "--server",
        server.url,
        "--environment",
        environment,
        "forward",
        "8000",
        str(port),
    ]
    with subprocess.Popen(argv, env=server.env, stdout=subprocess.PIPE, text=True) as forward:
        assert forward.stdout.readline() == f"127.0.0.1:{port}\n"
        assert '"name": "A"' in fetch(port)
        forward.send_signal(signal.SIGINT)
    assert forward.returncode == 0


def test_served_containers_are_kept_apart_and_publish_nothing(lab, serve):
    server = serve(f'pipeline = ["docker"]\ndocker.image = "{PYTHON}"')
    one, other = server.create(), server.create()
    assert server.call(one, "list_ports")["ports"] == []
    server.call(one, "start_process", command="python3 -m http.server 8000")
    address = server.sh(
        one, "python3 -c 'import socket as s; print(s.gethostbyname(s.gethostname()))'"
    )
    probe = (
        f"""python3 -c 'import socket; socket.create_connection(("{address.strip()}", 8000), 1)'"""
    )
    wait_until(lambda: server.call(one, "execute_command", command=probe)["exitCode"] == 0)
    assert "timed out" in server.call(other, "execute_command", command=probe)["stderr"]


def test_the_proxy_needs_a_token_and_passes_none_on(bare):
    one, other = bare.create(), bare.create()
    start_app(bare, one, "A")
    link = body_of(bare.http.get(f"/v1/environments/{one}/ports/8000"))
    host = f"8000-{one}.localhost:{bare.port}"
    assert link["url"] == f"http://{host}/?envhost_token={link['token']}"
    wrong = body_of(bare.http.get(f"/v1/environments/{other}/ports/8000"))["token"]
    with bare.client({"Host": host, "Accept": "text/html"}) as page:
        assert page.get("/").status_code == 401
        assert page.get("/", params={"envhost_token": wrong}).status_code == 401
        entry = page.get(f"{bare.url}//elsewhere.test/a?b=1&envhost_token={link['token']}")
        assert (entry.status_code, entry.headers["location"]) == (303, "/elsewhere.test/a?b=1")
        cookie = {"Cookie": f"mine=1; {entry.headers['set-cookie'].partition(';')[0]}"}
        for headers in cookie, bare.authorization:
            told = page.get("/v1/environments?x=%20", headers=headers)
            assert body_of(told)["path"] == "/v1/environments?x=%20"
            assert link["token"] not in told.text
            assert bare.token not in told.text
        assert body_of(page.get("/", headers=cookie))["headers"]["cookie"] == "mine=1"
        stranger = {"Origin": f"http://8000-{other}.localhost:{bare.port}"}
        assert page.post("/", headers=cookie | stranger).status_code == 401
        for referer, status in [
            (stranger["Origin"], 401),
            (f"http://8000-{one}.localhost:1/a", 401),
            (f"http://1-{one}.localhost:{bare.port}/a", 200),
        ]:
            neighbour = {"Sec-Fetch-Site": "same-site", "Referer": referer}
            assert page.get("/", headers=cookie | neighbour).status_code == status
        page.cookies.clear()
        assert page.post(f"/?envhost%5Ftoken={link['token']}").status_code == 401
        body = os.urandom(5_000_000)
        for content in body, iter([body[:10], body[10:]]):
            told = body_of(page.post("/", headers=cookie, content=content))
            assert told["body"] == hashlib.sha256(body).hexdigest()
    assert (
        bare.http.get("/v1/environments", headers={"Origin": f"http://{host}"}).status_code == 403
    )
    with bare.client({"Authorization": f"Bearer {link['token']}"}) as client:
        assert client.get("/v1/environments").status_code == 401
    closed = bare.http.get("/", headers={"Host": f"8001-{one}.localhost"})
    assert (closed.status_code, "nothing listens" in closed.text) == (502, True)


def test_a_port_s_cookie_reaches_no_other_environment_and_is_no_token(bare):
    one, other = bare.create(), bare.create()
    start_app(bare, one, "A")
    start_app(bare, other, "B")
    token = body_of(bare.http.get(f"/v1/environments/{one}/ports/8000"))["token"]
    name = f"8000-{one}.localhost"
    with bare.client({"Host": f"{name}:{bare.port}", "Accept": "text/html"}) as page:
        cookie = page.get(f"/?envhost_token={token}").headers["set-cookie"].partition(";")[0]
        page.cookies.clear()
        assert page.get("/", headers={"Cookie": cookie}).status_code == 200
        assert page.get(f"/?{cookie}").status_code == 401
        for headers in [
            {"Authorization": f"Bearer {cookie.partition('=')[2]}"},
            {"Cookie": cookie, "Host": f"8001-{one}.localhost:{bare.port}"},
            {"Cookie": cookie, "Origin": f"http://{name}:1"},
        ]:
            assert page.get("/", headers=headers).status_code == 401, headers

    port = bare.call(other, "forward_port", port=8000)["hostPort"]
    with bare.client({"Cookie": cookie}) as browser:
        for path in "", "long" * 15_000:
            for host in name, "80-default.localhost":
                url = f"http://127.0.0.1:{port}/{path}"
                answer = browser.get(url, headers={"Host": f"{host}:{port}"})
                assert (answer.status_code, "127.0.0.1" in answer.text) == (421, True)
        mine = browser.get(f"http://127.0.0.1:{port}/", headers={"Host": f"1-app.localhost:{port}"})
        assert body_of(mine)["name"] == "B"


@pytest.fixture
def sandboxes(bare, monkeypatch):
    for name in list(os.environ):
        if name.startswith("E2B_") or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    for name in "E2B_API_URL", "E2B_SANDBOX_URL":
        monkeypatch.setenv(name, bare.url)
    monkeypatch.setenv("E2B_API_KEY", bare.token)
    return e2b.Sandbox


def test_e2b_s_host_and_headers_reach_http_and_websockets(bare, sandboxes):
    sandbox = sandboxes.create()
    start_app(bare, sandbox.sandbox_id, "A")
    token = {"e2b-traffic-access-token": sandbox.traffic_access_token}
    named = {"E2b-Sandbox-Id": sandbox.sandbox_id, "E2b-Sandbox-Port": "8000"}
    with bare.client() as client:
        for route in named, {"Host": sandbox.get_host(8000)}:
            assert body_of(client.get("/", headers=route | token))["name"] == "A"
            assert client.get("/", headers=route).status_code == 401
    url = f"ws://{sandbox.get_host(8000)}/"
    with connect(
        url, additional_headers=token, address=("127.0.0.1", bare.port), proxy=None
    ) as link:
        link.send("there and back")
        assert link.recv(60) == "there and back"


def limit_of(server, environment):
    return server.call(environment, "set_network_rules")["limit"]


def test_e2b_s_rules_last_through_forks_and_restarts(bare, sandboxes):
    rules = {"allow_out": ["*.allowed.test"], "deny_out": ["0.0.0.0/0"]}
    sandbox = sandboxes.create(network=rules)
    limit = {"allow": ["*.allowed.test"], "deny": ["0.0.0.0/0"]}
    [fork] = body_of(bare.post(sandbox.sandbox_id, "fork"), 201)["environments"]
    offline = sandboxes.create(allow_internet_access=False)
    offline.update_network({"deny_out": ["203.0.113.0/24"]})
    with pytest.raises(e2b.SandboxException, match="address or a block"):
        sandboxes.create(network={"deny_out": ["a.test"]})
    bare.restart(signal.SIGKILL)
    assert limit_of(bare, sandbox.sandbox_id) == limit_of(bare, fork["id"]) == limit
    assert limit_of(bare, offline.sandbox_id) == {"allow": [], "deny": ["203.0.113.0/24"]}
    refused = bare.call(fork["id"], "execute_command", command="curl -s refused.test")
    assert "own limit" in refused["note"]


def test_a_sandbox_that_was_made_offline_stays_so_under_rules(serve, bubblewrap):
    server = serve("local = {confine = true, network = true}", as_written=True)
    wanted = {"templateID": "base", "allow_internet_access": False, "timeout": 600}
    with server.client({"X-API-Key": server.token}) as client:
        sandbox = body_of(client.post("/sandboxes", json=wanted), 201)["sandboxID"]
    server.settings_file.write_text("")
    server.restart()
    assert limit_of(server, sandbox)["deny"] == ["0.0.0.0/0"]
