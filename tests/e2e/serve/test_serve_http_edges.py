"""What unusual clients and proxies send."""

import pytest
from raw_http import STREAM, HeldCall, RawConnection
from server_fixtures import body_of, refusal

pytest_plugins = ["server_fixtures"]


@pytest.mark.parametrize("pieces", [[b"2\r\nab", b"\r\n"], [b"2\r\nab\r\n", b"5\r\n"]])
def test_output_flows_while_a_chunk_is_half_sent(server, pieces):
    environment = server.create()
    headers = STREAM | {"Content-Type": "application/octet-stream", "Transfer-Encoding": "chunked"}
    command = "head+-c2;until+test+-e+go;do+sleep+.02;done;echo+done"
    with RawConnection(server) as raw:
        raw.head(
            "POST", f"/v1/environments/{environment}/execute_command?command={command}", headers
        )
        heard = b""
        for piece, awaited in zip(pieces, [b'"ab"', b"event: result"], strict=True):
            raw.send(piece)
            if heard:
                (server.workspace(environment) / "go").touch()
            while awaited not in heard:
                heard += raw.socket.recv(4096) or pytest.fail(f"closed after {heard}")


def test_a_command_s_answer_does_not_wait_for_input_that_it_left_unread(server):
    headers = {"Content-Type": "application/octet-stream", "Transfer-Encoding": "chunked"}
    url = f"/v1/environments/{server.create()}/execute_command?command=head+-c2"
    with RawConnection(server) as raw:
        raw.head("POST", url, headers)
        raw.send(b"2\r\nab\r\n")
        raw.socket.settimeout(10)
        assert body_of(raw.response())["stdout"] == "ab"


@pytest.mark.parametrize(
    "header",
    [
        {"Content-Range": "bytes 5-9/10"},
        {"If-None-Match": "*"},
        {"Content-Encoding": "gzip"},
        {"Content-Type": "multipart/form-data; boundary=x"},
    ],
)
def test_an_upload_that_means_something_else_is_refused(server, header):
    environment = server.create()
    server.call(environment, "write_file", path="a", content="0123456789")
    url = f"/v1/environments/{environment}/files?path=a"
    assert refusal(server.http.put(url, content=b"56789", headers=header))[0] == 400
    assert server.http.get(url).text == "0123456789"


def test_a_cut_download_over_http_1_0_ends_in_a_reset(server):
    environment = server.create()
    server.sh(environment, "truncate -s 1G big")
    with RawConnection(server) as raw:
        raw.send(
            f"GET /v1/environments/{environment}/files?path=big HTTP/1.0\r\nHost: localhost\r\n"
            f"Authorization: Bearer {server.token}\r\n\r\n".encode()
        )
        assert raw.socket.recv(12) == b"HTTP/1.1 200"
        assert server.http.delete(f"/v1/environments/{environment}").status_code == 204
        with pytest.raises(ConnectionResetError):
            while raw.socket.recv(1 << 20):
                pass


def test_a_whole_url_and_a_stray_line_break_are_taken_but_no_host_is_not(server):
    with RawConnection(server) as raw:
        answer = raw.send(b"\r\n").head("GET", f"{server.url}/v1/environments").response()
        assert (answer.status_code, answer.headers["date"][-3:]) == (200, "GMT")
        assert raw.head("GET", "http://other.example/v1/environments").response().status_code == 403
        assert raw.head("GET", "/v1/environments", {"Host": None}).response().status_code == 400


def test_a_refused_call_frees_its_key(server):
    environment = server.create()
    url, key = f"/v1/environments/{environment}", {"Idempotency-Key": "k"}
    assert server.http.post(f"{url}/undo", json={"x": 1}, headers=key).status_code == 400
    with HeldCall(server, environment) as held:
        assert refusal(server.http.post(f"{url}/undo", headers=key)) == (429, "busy")
        held.release()
        held.response()
    assert "runs" in body_of(server.http.post(f"{url}/undo", headers=key))["changed"]


def test_a_repeated_create_has_the_same_location(server):
    first, again = (
        server.http.post("/v1/environments", headers={"Idempotency-Key": "k"}) for _ in range(2)
    )
    assert again.headers["location"] == first.headers["location"]


def test_a_delete_that_cannot_be_recorded_says_so_and_keeps_the_environment(server):
    environment = server.create()
    obstacle = server.workspace(environment).parent / "unfinished.json"
    obstacle.mkdir()
    assert server.http.delete(f"/v1/environments/{environment}").is_error
    assert server.sh(environment, "echo alive") == "alive\n"
    obstacle.rmdir()


def test_event_streams_leave_room_for_other_requests(serve):
    server = serve("[server]\nmax_connections = 4")
    with RawConnection(server) as one, RawConnection(server) as two:
        for stream in (one, two):
            assert stream.head("GET", "/v1/events").socket.recv(12) == b"HTTP/1.1 200"
        assert refusal(server.http.get("/v1/events")) == (429, "busy")
        assert server.ids() == []


@pytest.mark.parametrize(
    "mistake",
    [
        "port = 80",
        'idle_timeout = "2 hours"',
        'token = ""',
        'allowed_origins = ["app.example"]',
        'listen = "127.0.0.1:1"\npipelines.a.local.shel = "sh"',
    ],
)
def test_check_finds_what_would_stop_a_server(envhost, tmp_path, mistake):
    first, *rest = mistake.split("\n")
    (tmp_path / "a.toml").write_text("\n".join([f"server.{first}", *rest]))
    assert f"a.toml:{1 + len(rest)}:" in envhost("-c", "a.toml", "check", code=1).stderr.decode()
