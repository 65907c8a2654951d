"""The E2B backend's limits, against a mock, and against the stand-in where a guest is needed."""

import base64
import json
import platform
import time

import pytest
from limit_rows import MIB, limit
from mock_api import after, answer, endless
from raw_mcp import error_text, wait_until
from test_serve_e2b_wire import frame

pytest_plugins = ["docker_fixtures", "e2b_backend_fixtures", "mock_api"]

CREATE = "POST /v2/sandboxes$"
SANDBOX = {"sandboxID": "s", "envdVersion": "0.6.0"}


def probed(handler):
    facts = base64.b64encode(f"machine {platform.machine()}\nuid 0\n".encode()).decode()
    handler.begin()
    for event in [{"data": {"stdout": facts}}, {"end": {}}]:
        handler.wfile.write(frame(json.dumps({"event": event}).encode()))


def hang_up(handler):
    handler.close_connection = True


@pytest.fixture
def e2b_failure(api, failure):
    api.on(CREATE, answer(201, SANDBOX))
    api.on("GET /sandboxes/s", answer(200, SANDBOX))
    api.on("/Start", probed)
    url = f"http://{api.address}"
    return lambda: failure("e2b", api_url=url, sandbox_url=url, api_key="e2b_key")


@limit("E2B", "Retries of a request")
@pytest.mark.parametrize(("status", "code"), [(429, "busy"), (503, "unavailable")])
def test_retries_end_after_a_minute(api, e2b_failure, clock, status, code):
    api.on(CREATE, after(clock, 25, answer(status, {})))
    said = e2b_failure()
    assert said.startswith(f"{code}: ")
    assert f"would not create a sandbox: status {status}" in said
    assert 2 <= api.count(CREATE) <= 3


@limit("E2B", "Retries of a request")
@pytest.mark.parametrize(
    ("action", "count", "code", "words"),
    [
        pytest.param(answer(429, {}), 10, "busy", "status 429", marks=pytest.mark.slow),
        (answer(429, {}, {"Retry-After": "61"}), 1, "busy", "status 429"),
        (hang_up, 5, "unavailable", "cannot reach E2B"),
    ],
    ids=["answers", "too late", "failures"],
)
def test_retries_are_counted(api, e2b_failure, action, count, code, words):
    api.on(CREATE, action)
    said = e2b_failure()
    assert said.startswith(f"{code}: ")
    assert words in said
    assert api.count(CREATE) == count


@limit("E2B", "One try")
@pytest.mark.parametrize(("path", "seconds"), [(CREATE, 61), ("POST /files", 301)])
def test_a_try_that_stalls_is_ended(api, e2b_failure, clock, path, seconds):
    api.on(path, after(clock, seconds))
    said = e2b_failure()
    assert said.startswith("unavailable: ")
    assert "no answer came in time" in said
    assert api.count(path) == 1


@limit("E2B", "One message from envd")
def test_a_message_that_is_too_large(api, e2b_failure):
    api.on("/Start", endless(b"\0" + (16 * MIB + 1).to_bytes(4)))
    said = e2b_failure()
    assert said.startswith("unavailable: ")
    assert "16 MiB" in said


# The rest need a guest, which is static, so that its clock cannot be changed.


def requests_to(cloud, end):
    return sum(request.path.endswith(end) for request in cloud.log)


@limit("E2B", "Silence on the output stream")
@pytest.mark.slow
@pytest.mark.parametrize("silent", ["output", "input"])
def test_a_call_outlasts_a_silence(backend, cloud, monkeypatch, silent):
    from stand_in.event_stream import EventStream

    serve, send = cloud.serve, EventStream.send

    def swallow_one(exchange):
        if not exchange.route.endswith("/SendInput"):
            return serve(exchange)
        cloud.serve = serve
        exchange.close_connection = True
        return exchange.rfile.read()

    with backend.mcp() as client:
        client.sh("true")
        if silent == "input":
            cloud.serve = swallow_one
        else:
            monkeypatch.setattr(
                EventStream, "send", lambda *both: requests_to(cloud, "/Connect") and send(*both)
            )
        assert client.sh("echo once >> runs; cat runs") == "once\n"


@limit("E2B", "Resuming the stream")
@pytest.mark.slow
@pytest.mark.timeout(200)
def test_a_stream_that_cannot_be_resumed_fails_its_calls(backend, cloud):
    from stand_in import Fault

    with backend.mcp() as client:
        client.start("execute_command", command="touch begun; sleep 150")
        wait_until(lambda: client.sh("ls") == "begun\n")
        cloud.faults.plan(Fault.UNAVAILABLE, "/Connect", times=100)
        cloud.drop_streams()
        while not client.has_unread():
            time.sleep(2)
        assert error_text(client.receive()["result"]).startswith("unavailable")


@limit("E2B", "A relay that hears nothing")
@limit("E2B", "A guest with no stream")
@pytest.mark.slow
@pytest.mark.timeout(800)
@pytest.mark.parametrize("left", ["relay", "guest"])
def test_what_a_killed_host_left_ends(backend, cloud, left):
    from stand_in.sandbox import InsideError

    sandbox = cloud.create("base", 3600)
    client = backend.mcp(sandbox_id=sandbox.id)
    pid = client.sh("sleep 1000 & echo $!").strip()
    client.process.kill()
    client.close()
    (relay,) = (process for process in sandbox.processes if not process.ended_at)

    def runs():
        try:
            sandbox.open(f"/proc/{pid}/stat", "root", "rb")[1].close()
        except InsideError:
            return False
        return True

    if left == "guest":
        relay.close_stdin()
    while runs() if left == "guest" else not relay.ended_at:
        time.sleep(2)
    assert relay.ended_at
    assert runs() == (left == "relay")
