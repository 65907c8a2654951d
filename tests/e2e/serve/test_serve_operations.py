"""Operations over HTTP: statuses, live output and cancellation."""

import base64
import json

import pytest
from raw_http import STREAM, HeldCall, RawConnection, events_of
from raw_mcp import has_ended, wait_until
from server_fixtures import body_of, refusal

pytest_plugins = ["server_fixtures"]

AWAIT_GO = "until [ -e go ]; do sleep 0.02; done"


def live(server, environment, command, **query):
    path = f"/v1/environments/{environment}/execute_command"
    return server.http.stream("POST", path, json={"command": command}, params=query, headers=STREAM)


def text_of(events, name):
    return "".join(event.json()["text"] for event in events if event.event == name)


def test_each_error_has_its_status(server):
    environment = server.create()
    server.sh(environment, "mkdir folder; echo twice twice > file; truncate -s 65M huge")
    edit = {"path": "file", "replace": ""}
    for operation, arguments, expected in [
        ("read_file", {}, (400, "invalid_argument")),
        ("read_file", {"path": 1}, (400, "invalid_argument")),
        ("read_file", {"path": "file", "pth": "x"}, (400, "invalid_argument")),
        ("execute_command", {}, (400, "invalid_argument")),
        ("read_file", {"path": "../other"}, (403, "outside_workspace")),
        ("stat_file", {"path": "missing"}, (404, "not_found")),
        ("no_such_operation", {}, (404, "unsupported")),
        ("make_directory", {"path": "folder"}, (409, "already_exists")),
        ("read_file", {"path": "folder"}, (409, "is_directory")),
        ("change_directory", {"path": "file"}, (409, "not_directory")),
        ("edit_file", edit | {"search": "never"}, (409, "no_match")),
        ("edit_file", edit | {"search": "twice"}, (409, "ambiguous_match")),
        ("edit_file", edit | {"search": "x", "path": "huge"}, (413, "too_large")),
    ]:
        assert refusal(server.post(environment, operation, **arguments)) == expected, arguments


def test_a_body_that_is_no_json_object_is_refused(server):
    path = f"/v1/environments/{server.create()}/list_files"
    for body in [b"{", b"[]", b"null", b"{} {}", b'{"path": "\xff"}', b"[" * 100_000]:
        assert refusal(server.http.post(path, content=body))[0] in (400, 413), body[:20]


def test_a_body_is_json_whatever_type_curl_gives_it_and_may_be_missing(server):
    path = f"/v1/environments/{server.create()}"
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    body_of(server.http.post(f"{path}/make_directory", content=b'{"path": "a"}', headers=form))
    assert body_of(server.http.post(f"{path}/list_files"))["entries"][0]["name"] == "a"


def test_a_wrong_method_or_path_is_refused(server):
    wrong = server.http.get(f"/v1/environments/{server.create()}/execute_command")
    assert refusal(wrong) == (405, "unsupported")
    assert wrong.headers["allow"] == "POST"
    assert refusal(server.http.put("/v1/environments")) == (405, "unsupported")
    assert refusal(server.http.get("/v2/environments")) == (404, "not_found")


def test_a_command_that_fails_or_times_out_is_a_result(server):
    environment = server.create()
    failed = server.call(environment, "execute_command", command="echo why >&2; exit 3")
    assert (failed["status"], failed["exitCode"], failed["stderr"]) == ("error", 3, "why\n")
    late = server.call(environment, "execute_command", command="sleep 600", timeoutMs=50)
    assert late["status"] == "timeout"


def test_a_stopped_environment_is_a_conflict_until_it_is_started(server):
    environment = server.create()
    server.call(environment, "stop_environment")
    assert body_of(server.http.get(f"/v1/environments/{environment}"))["status"] == "disconnected"
    assert refusal(server.post(environment, "list_files")) == (409, "unavailable")
    server.call(environment, "start_environment")
    assert server.sh(environment, "echo back") == "back\n"


def test_a_header_changes_how_much_text_a_result_holds(server):
    path = f"/v1/environments/{server.create()}/execute_command"
    limit = {"Envhost-Output-Limit": "1000"}
    assert not body_of(server.http.post(path, json={"command": "seq 20000"}))["truncated"]
    result = body_of(server.http.post(path, json={"command": "seq 20000"}, headers=limit))
    assert result["truncated"]
    assert len(result["stdout"]) < 1200


def test_output_arrives_before_the_command_ends(server):
    environment = server.create()
    with live(server, environment, f"printf early; {AWAIT_GO}; printf late >&2; exit 4") as stream:
        events = events_of(stream)
        first = next(events)
        assert (first.event, first.json()) == ("stdout", {"text": "early"})
        (server.workspace(environment) / "go").touch()
        *rest, last = events
    assert text_of(rest, "stderr") == "late"
    assert (last.event, last.json()["exitCode"], last.json()["stdout"]) == ("result", 4, "early")


def test_live_text_is_cut_between_characters(server):
    environment = server.create()
    with live(server, environment, rf"printf 'a\342\202'; {AWAIT_GO}; printf '\254b'") as stream:
        events = events_of(stream)
        assert next(events).json() == {"text": "a"}
        (server.workspace(environment) / "go").touch()
        assert text_of(events, "stdout") == "€b"


def test_live_output_can_be_exact_bytes_or_left_out(server):
    environment = server.create()
    content = bytes(range(256)) * 500
    (server.workspace(environment) / "bytes").write_bytes(content)
    with live(server, environment, "cat bytes", output="base64") as stream:
        *parts, _ = events_of(stream)
    assert b"".join(base64.b64decode(part.json()["base64"]) for part in parts) == content
    with live(server, environment, "echo quiet", output="none") as stream:
        [only] = events_of(stream)
    assert (only.event, only.json()["stdout"]) == ("result", "quiet\n")


def test_an_early_error_is_plain_and_a_late_one_is_the_last_event(server):
    environment = server.create()
    path = f"/v1/environments/{environment}"
    early = server.http.post(f"{path}/execute_command", json={}, headers=STREAM)
    assert refusal(early) == (400, "invalid_argument")
    with live(server, environment, "echo started; sleep 600") as stream:
        events = events_of(stream)
        next(events)
        server.http.delete(path)
        [last] = events
    assert (last.event, last.json()["code"]) == ("error", "cancelled")


def test_input_and_output_flow_at_the_same_time(server):
    path = f"/v1/environments/{server.create()}/execute_command"
    arguments = json.dumps({"command": "cat"}).encode()
    headers = STREAM | {
        "Content-Type": "application/octet-stream",
        "Envhost-Arguments-Length": len(arguments),
        "Content-Length": len(arguments) + len(b"ping-pong"),
    }
    with RawConnection(server).head("POST", path, headers).send(arguments + b"ping") as connection:
        for expected, reply in [(b'"ping"', b"-pong"), (b'"ping-pong"', b"")]:
            seen = b""
            while expected not in seen:
                part = connection.socket.recv(4096)
                assert part, seen
                seen += part
            connection.send(reply)


@pytest.mark.parametrize("headers", [{}, STREAM], ids=["plain", "live"])
def test_hanging_up_kills_the_command(server, headers):
    environment = server.create()
    with HeldCall(server, environment, headers) as call:
        assert not has_ended(call.pid)
    wait_until(lambda: has_ended(call.pid))
    assert server.sh(environment, "ls") == "pid\n"
