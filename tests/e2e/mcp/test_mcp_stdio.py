"""Calls in flight, and the life of the server's process."""

import json
import os
import select
import signal
import subprocess
from pathlib import Path

import pytest
from raw_mcp import MODERN_META, PATIENCE_S, RawClient, error_text, has_ended, pid_in, wait_until

LINGER = "echo $$ > pid; exec sleep 600"


@pytest.fixture
def argv(envhost_program, tmp_path):
    return [envhost_program, "--workspace", tmp_path, "mcp"]


@pytest.fixture
def client(argv):
    with RawClient(argv) as client:
        yield client


def call_line(number, name, **arguments):
    params = {"name": name, "arguments": arguments, "_meta": MODERN_META}
    return json.dumps({"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params})


def test_a_later_call_runs_beside_an_earlier_one(client):
    waiting = client.start("execute_command", command="until [ -e go ]; do sleep 0.01; done")
    freeing = client.start("write_file", path="go", content="")
    replies = [client.receive(), client.receive()]
    assert {reply["id"] for reply in replies} == {waiting, freeing}
    assert not any(reply["result"]["isError"] for reply in replies)


def test_a_cancelled_call_is_killed_and_never_answered(client, tmp_path):
    call = client.start("execute_command", command=LINGER)
    pid = pid_in(tmp_path / "pid")
    client.notify("notifications/cancelled", requestId=call)
    wait_until(lambda: has_ended(pid))
    assert client.succeed("execute_command", command="echo on")["stdout"] == "on\n"
    client.close()
    assert client.unread() == []


def start_endless_calls(client, count):
    # Any event would end them, so the start and its first checkpoint must be over.
    client.succeed("create_checkpoint")
    after = client.succeed("wait_events")["nextAfter"]
    return [client.start("wait_events", after=after, waitMs=600_000) for _ in range(count)]


def test_an_id_in_use_is_refused(client):
    (call,) = start_endless_calls(client, 1)
    client.write(call_line(call, "environment_status").encode() + b"\n")
    assert client.receive()["error"]["code"] == -32600
    client.notify("notifications/cancelled", requestId=call)


def test_calls_are_bounded_and_their_threads_end(client):
    def threads():
        return len(os.listdir(f"/proc/{client.process.pid}/task"))

    calls = start_endless_calls(client, 256)
    assert client.fail("environment_status").startswith("busy: ")
    assert client.tools()
    assert threads() > 256
    for call in calls:
        client.notify("notifications/cancelled", requestId=call)
    wait_until(lambda: threads() < 10)
    client.succeed("environment_status")


def test_progress_is_valid_text_that_rises_and_is_rate_limited(client):
    command = r"for i in $(seq 50); do printf '\303'; sleep 0.005; printf '\251'; done"
    arguments = {"command": command}
    meta = {"progressToken": "t"}
    client.send(
        client.message("tools/call", name="execute_command", arguments=arguments, _meta=meta)
    )
    notes = []
    while "id" not in (message := client.receive()):
        notes.append(message["params"])
    assert {note["progressToken"] for note in notes} == {"t"}
    assert set("".join(note["message"] for note in notes)) == {"é"}
    steps = [note["progress"] for note in notes]
    assert steps == sorted(set(steps))
    assert 1 <= len(notes) <= message["result"]["structuredContent"]["durationMs"] / 100 + 5


def test_a_silent_command_sends_heartbeats_and_held_output_is_sent(client, tmp_path):
    arguments = {"command": "echo a; sleep 0.01; echo b; until [ -e go ]; do sleep 0.1; done"}
    meta = {"progressToken": 1}
    client.send(
        client.message("tools/call", name="execute_command", arguments=arguments, _meta=meta)
    )
    heard = ""
    while "still running" not in heard:
        heard += client.receive()["params"]["message"]
    assert heard.startswith("a\nb\nstill running after 1")
    (tmp_path / "go").touch()
    assert not client.receive()["result"]["isError"]


def test_a_number_from_before_a_restart_is_told_of_the_gap(argv):
    with RawClient(argv) as client:
        client.succeed("create_checkpoint")
        first = client.succeed("wait_events")
    assert (first["dropped"], first.get("restarted")) == (0, None)
    with RawClient(argv) as client:
        client.succeed("create_checkpoint")
        page = client.succeed("wait_events", after=first["nextAfter"])
        assert (page["dropped"], page["restarted"]) == (1, True)
        assert page["events"][0]["status"] == "initializing"
        assert client.succeed("wait_events", after=page["nextAfter"])["dropped"] == 0


@pytest.mark.parametrize("ending", [None, signal.SIGTERM, signal.SIGINT])
def test_the_server_ends_and_takes_its_commands_along(client, tmp_path, ending):
    client.start("execute_command", command=LINGER)
    pid = pid_in(tmp_path / "pid")
    if ending:
        client.process.send_signal(ending)
        client.process.wait(PATIENCE_S)
    assert client.close() == 0
    assert error_text(client.receive()["result"]).startswith("cancelled: ")
    wait_until(lambda: has_ended(pid))


def test_requests_in_a_regular_file_are_answered(argv, tmp_path):
    requests = tmp_path / "requests"
    requests.write_text("\n".join(call_line(n, "stat_file", path=".") for n in range(20)))
    with requests.open() as file:
        ran = subprocess.run(argv, stdin=file, capture_output=True, timeout=PATIENCE_S, check=True)
    replies = [json.loads(line) for line in ran.stdout.splitlines()]
    assert sorted(reply["id"] for reply in replies) == list(range(20))
    assert not any(reply["result"]["isError"] for reply in replies)


def test_a_client_that_stops_reading_can_still_cancel_and_leave(argv, tmp_path):
    (tmp_path / "large").write_bytes(b"x" * 2**21)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(argv, text=True, bufsize=1, **pipes) as server:
        print(call_line(1, "read_file", path="large", maxBytes=2**21), file=server.stdin)
        assert select.select([server.stdout], [], [], PATIENCE_S)[0]
        print("an error that cannot be sent yet", file=server.stdin)
        print(call_line(2, "execute_command", command=LINGER), file=server.stdin)
        pid = pid_in(tmp_path / "pid")
        cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 2}}
        print(json.dumps(cancel), file=server.stdin)
        wait_until(lambda: has_ended(pid))
        server.stdin.close()
        assert server.wait(PATIENCE_S) == 0


def test_the_protocol_is_off_the_standard_descriptors(client):
    client.tools()
    descriptors = Path(f"/proc/{client.process.pid}/fd")
    assert (descriptors / "0").readlink() == Path("/dev/null")
    assert (descriptors / "1").readlink() == (descriptors / "2").readlink()
