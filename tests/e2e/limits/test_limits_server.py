"""The limits of `envhost serve` that no setting changes."""

import contextlib
import fcntl
import json
import os
import resource
import select
import subprocess
import time

import pytest
from limit_rows import KIB, MIB, limit
from raw_http import RawConnection
from raw_mcp import PATIENCE_S, wait_until
from server_fixtures import body_of, refusal
from test_serve_events import listening
from test_serve_operating import limit_descriptors
from test_serve_warm import figures

pytest_plugins = ["server_fixtures"]

LOCAL = 'pipeline = ["local"]\n'
CREATE = "/v1/environments"


def complaint(response, status):
    assert refusal(response)[0] == status, response.text
    return response.json()["message"]


@limit("Server", "JSON bodies in memory")
@pytest.mark.memory(1024 + 128, threads=32)
def test_large_bodies_are_refused_at_1_gib_and_small_ones_are_served(serve):
    server = serve(LOCAL + "[server]\nclient_timeout = 600")
    with contextlib.ExitStack() as stack:
        # Room is made by doubling, so each of these holds 64 MiB.
        held = [stack.enter_context(RawConnection(server)) for _ in range(17)]
        for connection in held:
            with contextlib.suppress(ConnectionError):
                connection.head("POST", CREATE, {"Content-Length": 64 * MIB})
                connection.send(b" " * (32 * MIB + 1))
        answered, _, _ = select.select([each.socket for each in held], [], [], PATIENCE_S)
        refused = next(each for each in held if each.socket in answered)
        assert "take 1 GiB" in complaint(refused.response(), 429)
        body_of(server.http.post(CREATE, content=b"{}".ljust(60 * KIB)), 201)
    wait_until(lambda: server.http.post(CREATE, content=b"{}".ljust(MIB)).status_code == 201)


@limit("Server", "The pace of a body")
def test_a_body_that_trickles_is_cut_off(serve):
    server = serve(LOCAL + "[server]\nclient_timeout = 1")
    with RawConnection(server).head("POST", CREATE, {"Content-Length": MIB}) as connection:
        while not select.select([connection.socket], [], [], 0.1)[0]:
            connection.send(b" " * 50)
        assert "client_timeout" in complaint(connection.response(), 408)


@limit("Server", "Forks in one call")
@limit("Server", "Depth of a workspace")
def test_too_many_forks_or_too_deep_a_one_leave_nothing(serve):
    server = serve(LOCAL)
    source = server.create()
    assert "1000" in complaint(server.post(source, "fork", count=1001), 400)
    server.sh(source, f"mkdir -p {'d/' * 513}")
    assert "512" in complaint(server.post(source, "fork"), 413)
    assert [each.name for each in server.workspace(source).parents[1].iterdir()] == [source]


def make_events(server, environment, count):
    """Each process's end is one."""
    start = server.call(environment, "wait_events", waitMs=0)["nextAfter"]
    while (
        server.call(environment, "wait_events", after=1 << 52, waitMs=0)["nextAfter"]
        < start + count
    ):
        for _ in range(100):
            server.call(environment, "start_process", argv=["true"])


@limit("Server", "Events kept for a created")
@pytest.mark.memory(threads=300)
def test_an_environment_keeps_its_last_512_events(serve):
    server = serve(LOCAL)
    environment = server.create()
    make_events(server, environment, 512)
    page = server.call(environment, "wait_events", after=0, waitMs=0)
    assert len(page["events"]) == 512
    assert page["dropped"] > 0


@limit("Server", "Events kept for `/v1/events`")
@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.memory(threads=300)
def test_the_server_keeps_its_last_8192_events(serve):
    server = serve(LOCAL)
    environment = server.create()
    make_events(server, environment, 8192)
    with listening(server, after=0) as events:
        gap, first = next(events).json(), next(events).json()
    assert gap["type"] == "events_dropped"
    assert first["sequence"] == gap["through"] + 1


@limit("Server", "An `Idempotency-Key`")
def test_a_long_key_is_refused_and_a_long_answer_is_not_kept(serve):
    server = serve(LOCAL)
    path = f"{CREATE}/{server.create()}/execute_command"

    def post(key):
        return server.http.post(
            path, json={"command": "seq 200000"}, headers={"Idempotency-Key": key}
        )

    assert "255 characters" in complaint(post("k" * 256), 400)
    assert len(body_of(post("k" * 255))["stdout"]) > MIB
    assert "was not kept" in complaint(post("k" * 255), 409)


def is_replayed(server):
    response = server.http.post(CREATE, headers={"Idempotency-Key": "first"})
    body_of(response, 201)
    return "idempotent-replayed" in response.headers


@limit("Server", "Keys kept")
def test_a_key_is_forgotten_after_a_day(serve, clock):
    server = serve(LOCAL + "[server]\nclient_timeout = 200000")
    assert not is_replayed(server)
    clock.jump(23 * 3600)
    assert is_replayed(server)
    clock.jump(3601)
    assert not is_replayed(server)


@limit("Server", "Keys kept")
@pytest.mark.timeout(600)
@pytest.mark.parametrize(("count", "size"), [(100_000, 0), (1024, MIB)])
def test_the_oldest_key_makes_room(serve, count, size):
    server = serve(LOCAL)
    assert not is_replayed(server)
    server.stop()
    folder = server.state / "server" / "requests"
    (oldest,) = folder.iterdir()
    os.utime(oldest, (time.time() - 60,) * 2)
    for number in range(count):
        # Links are quicker to make than files.
        if number % 10_000 == 0:
            with open(original := f"{folder}/{number}", "wb") as file:
                file.truncate(size)
        else:
            os.link(original, f"{folder}/{number}")
    server.start()
    assert len(server.ids()) == 1
    assert len(os.listdir(folder)) == count
    assert not is_replayed(server)


@limit("Server", "The token")
@limit("Server", "`warm`")
@pytest.mark.parametrize(
    ("settings", "words"),
    [(f'server.token = "{"t" * 513}"', "1 to 512"), ("warm = 1001", "1000")],
    ids=["token", "warm"],
)
def test_a_setting_beyond_its_limit(envhost, tmp_path, settings, words):
    (tmp_path / "envhost.toml").write_text(settings)
    said = envhost("-c", "envhost.toml", "serve", "--listen", "127.0.0.1:0", code=1).stderr.decode()
    assert "envhost.toml:1: " in said
    assert words in said
    assert "ttt" not in said


@limit("Server", "Open files")
@pytest.mark.memory(threads=100)
def test_environments_that_hold_many_descriptors_leave_room_for_calls(serve, tmp_path):
    far = serve(LOCAL, env={"ENVHOST_STATE_DIR": tmp_path})
    settings = f'pipeline = ["remote"]\nremote = {{url = "{far.url}", token = "{far.token}"}}'
    server = serve(settings, preexec_fn=limit_descriptors(128, 128))
    while (response := server.http.post(CREATE)).status_code == 201:
        server.sh(body_of(response, 201)["id"], "true")
    assert "of at most 128 open files" in complaint(response, 429)
    for environment in server.ids():
        server.sh(environment, "true")
    for environment in server.ids()[:3]:
        server.http.delete(f"{CREATE}/{environment}")
    server.create()


@limit("Server", "Open files")
@pytest.mark.memory(threads=100)
def test_a_warm_pool_leaves_descriptors_for_clients(serve, tmp_path):
    far = serve(LOCAL, env={"ENVHOST_STATE_DIR": tmp_path})
    remote = f'pipeline = ["remote"]\nremote = {{url = "{far.url}", token = "{far.token}"}}\n'
    settings = f"{remote}[pipelines.pooled]\nwarm = 100\n{remote}"
    server = serve(settings, preexec_fn=limit_descriptors(256, 256))
    wait_until(lambda: figures(server, "pooled")["failures"])
    server.sh(server.create(), "true")


@limit("Server", "Private servers")
def test_private_servers_on_one_state_folder(envhost):
    with contextlib.ExitStack() as stack:
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if hard < 5000:
            pytest.skip("holding the locks takes 5000 open files")
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 5000), hard))
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))
        for number in range(1, 4097):
            os.mkdir(folder := f"{os.environ['ENVHOST_STATE_DIR']}/private-{number}")
            fcntl.flock(stack.enter_context(open(f"{folder}/lock", "w")), fcntl.LOCK_EX)
        said = envhost("serve", "--private", code=1).stderr.decode()
    assert "4096 private servers are using the state folder" in said


@limit("Server", "Log lines waiting")
def test_a_log_that_nobody_reads_loses_lines_and_holds_up_nothing(serve):
    server = serve(LOCAL)
    server.stop()
    path = "/" + '"' * 250
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(server.argv, cwd=server.cwd, env=server.env, **pipes) as process:
        try:
            server.port = int(process.stdout.readline().rpartition(b":")[2])
            # Their lines take 3 MB: more than waits, is being written, and fits the pipe.
            fields = f"Host: localhost\r\nAuthorization: Bearer {server.token}"
            request = f"GET {path} HTTP/1.1\r\n{fields}\r\n\r\n".encode()
            for _ in range(50):
                with RawConnection(server).send(request * 100) as connection:
                    connection.head("GET", "/healthz", {"Connection": "close"})
                    assert connection.read_to_end().count(b"HTTP/1.1 404 ") == 100
        finally:
            process.terminate()
        lines = process.stderr.readlines()
    paths = [json.loads(line).get("path") for line in lines if line.endswith(b"\n")]
    assert 0 < paths.count(path) < 5000
    assert sum(map(len, lines)) < 2 * MIB + 128 * KIB


@limit("Server", "Unused sign-in links")
def test_a_tokens_oldest_link_and_oldest_session_go_after_100(server):
    def new_code():
        return body_of(server.http.post("/v1/page-links"), 201)["url"].partition("#code=")[2]

    def sign_in(code):
        return server.http.post("/ui/session", content=code)

    def status_of(session):
        headers = {"Authorization": f"Bearer {body_of(session, 201)['token']}"}
        return server.http.get(CREATE, headers=headers).status_code

    oldest, *codes = (new_code() for _ in range(101))
    assert sign_in(oldest).status_code == 401
    sessions = [*map(sign_in, codes), sign_in(new_code())]
    assert [status_of(session) for session in sessions] == [401] + [200] * 100
