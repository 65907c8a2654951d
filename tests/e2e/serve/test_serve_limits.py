"""Each limit of [server] refuses what is beyond it, and only that."""

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from raw_http import HeldCall, RawConnection
from raw_mcp import wait_until
from server_fixtures import body_of, refusal

pytest_plugins = ["server_fixtures"]

TOO_LARGE = (413, "too_large")


def assert_busy(response):
    assert refusal(response) == (429, "busy")
    assert int(response.headers["retry-after"]) >= 0


def test_max_environments_holds_when_clients_race(serve):
    server = serve("[server]\nmax_environments = 3")
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: server.http.post("/v1/environments"), range(8)))
    assert sorted(answer.status_code for answer in answers) == [201] * 3 + [429] * 5
    assert_busy(server.http.post("/v1/environments"))
    server.http.delete(f"/v1/environments/{server.ids()[0]}")
    server.create()


def test_max_calls_counts_all_environments(serve):
    server = serve("[server]\nmax_calls = 2")
    first, second, third = (server.create() for _ in range(3))
    with HeldCall(server, first), HeldCall(server, second):
        assert_busy(server.post(third, "list_files"))
        assert server.http.get("/healthz").status_code == 200
    wait_until(lambda: server.post(third, "list_files").status_code == 200)


def test_max_calls_per_environment_spares_the_others_and_a_delete(serve):
    server = serve("[server]\nmax_calls_per_environment = 2")
    full, other = server.create(), server.create()
    with HeldCall(server, full), HeldCall(server, full):
        assert_busy(server.post(full, "list_files"))
        assert server.sh(other, "echo served") == "served\n"
        assert server.http.delete(f"/v1/environments/{full}").status_code == 204


def is_asleep(pid):
    threads = Path(f"/proc/{pid}/task").glob("*/stat")
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return all(file.read_text().rpartition(") ")[2].startswith("S") for file in threads)


def test_at_max_connections_the_longest_idle_one_makes_room(serve):
    server = serve("[server]\nmax_connections = 3\nclient_timeout = 600")
    with contextlib.ExitStack() as stack:
        connections = []
        for _ in range(4):
            connections.append(stack.enter_context(RawConnection(server)))
            assert connections[-1].head("GET", "/metrics").response().status_code == 200
            # A connection counts as idle only once its thread is done with the answer.
            wait_until(lambda: is_asleep(server.process.pid))
        oldest, *others = connections
        assert oldest.read_to_end() == b""
        for connection in others:
            assert connection.head("GET", "/metrics").response().status_code == 200


def test_at_max_connections_with_none_idle_a_new_one_is_refused(serve):
    server = serve("[server]\nmax_connections = 2")
    environment = server.create()
    with HeldCall(server, environment) as first, HeldCall(server, environment) as second:
        with RawConnection(server).head("GET", "/v1/environments") as third:
            assert_busy(third.response())
        first.release()
        assert [body_of(each.response())["exitCode"] for each in (first, second)] == [0, 0]


def test_max_header_size(serve):
    server = serve('[server]\nmax_header_size = "4KiB"')
    assert server.http.get("/metrics", headers={"X-Filler": "x" * 3000}).status_code == 200
    assert refusal(server.http.get("/metrics", headers={"X-Filler": "x" * 5000})) == TOO_LARGE
    assert refusal(server.http.get("/metrics?" + "x" * 5000)) == TOO_LARGE


@pytest.mark.parametrize("framed", [bytes, lambda body: iter([body])], ids=["sized", "chunked"])
def test_max_body_size_and_max_upload_size_are_exact(serve, framed):
    server = serve('[server]\nmax_body_size = "4KiB"\nmax_upload_size = "64KiB"')
    base = f"/v1/environments/{server.create()}"
    body = json.dumps({"path": "."}).encode()
    body_of(server.http.post(f"{base}/list_files", content=framed(body.ljust(4096))))
    over = server.http.post(f"{base}/list_files", content=framed(body.ljust(4097)))
    assert refusal(over) == TOO_LARGE
    assert server.http.post(f"{base}/mcp", content=framed(body.ljust(4097))).status_code == 413

    url = f"{base}/files?path=file"
    body_of(server.http.put(url, content=framed(b"a" * 65536)))
    assert refusal(server.http.put(url, content=framed(b"b" * 65537))) == TOO_LARGE
    assert server.http.get(url).content == b"a" * 65536


def test_arguments_at_the_start_of_a_stream_are_held_to_max_body_size(serve):
    server = serve('[server]\nmax_body_size = "4KiB"')
    arguments = json.dumps({"path": "file"}).encode().ljust(5000)
    headers = {"Content-Type": "application/octet-stream", "Envhost-Arguments-Length": "5000"}
    path = f"/v1/environments/{server.create()}/write_file"
    assert refusal(server.http.post(path, content=arguments, headers=headers)) == TOO_LARGE


def test_what_is_not_http_is_refused_and_the_server_goes_on(server):
    for junk in [
        b"\0\1\2\r\n\r\n",
        b"GET /healthz HTTP/1.1\r\nno colon\r\n\r\n",
        b"POST /healthz HTTP/1.1\r\nHost: localhost\r\nContent-Length: -1\r\n\r\n",
    ]:
        with RawConnection(server).send(junk) as connection:
            assert connection.read_to_end().startswith(b"HTTP/1.1 400 "), junk
    assert server.ids() == []
