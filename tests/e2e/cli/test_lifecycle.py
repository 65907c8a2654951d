"""However the host ends, none of its commands is left."""

import contextlib
import json
import os
import select
import signal
import subprocess
import time

import pytest

PATIENCE_SECONDS = 30

# Each of these processes notes its pid, and all but the shell then become a sleep.
TREE = """
note='echo $$ >> pids; exec sleep 300'
sh -c "$note" &
(sh -c "$note" &)
setsid sh -c "$note" &
(setsid sh -c "trap '' HUP INT TERM; $note" >/dev/null 2>&1 &)
echo $$ >> pids
"""
TREE_SIZE = 5


class Watched:
    """Holds processes by pidfd, so that a reused pid is never taken for one of them."""

    def __init__(self, workspace):
        self.pid_file = workspace / "pids"
        self.pidfds = {}

    def wait_for(self, count):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while len(pids := self.noted()) < count:
            assert time.monotonic() < deadline, f"only {len(pids)} of {count} processes started"
            time.sleep(0.01)
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                self.pidfds[pid] = os.pidfd_open(pid)

    def noted(self):
        text = self.pid_file.read_text() if self.pid_file.exists() else ""
        return [int(word) for word in text.split()]

    def survivors(self, patience):
        deadline = time.monotonic() + patience
        return [
            pid
            for pid, pidfd in self.pidfds.items()
            if not select.select([pidfd], [], [], max(0, deadline - time.monotonic()))[0]
        ]

    def close(self):
        for pidfd in self.pidfds.values():
            with contextlib.suppress(ProcessLookupError):
                signal.pidfd_send_signal(pidfd, signal.SIGKILL)
            os.close(pidfd)


@pytest.fixture
def watched(tmp_path):
    with contextlib.closing(Watched(tmp_path)) as processes:
        yield processes


@pytest.fixture
def start_host(envhost_program, tmp_path, tmp_path_factory):
    settings = tmp_path_factory.mktemp("settings") / "envhost.toml"
    settings.write_text('pipeline = ["pdf", "local"]\n')
    with contextlib.ExitStack() as hosts:

        def start(*arguments):
            command = [envhost_program, "-c", settings, "--workspace", tmp_path, *arguments]
            host = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
            )
            hosts.enter_context(host)
            hosts.callback(host.kill)
            return host

        yield start


def send_call(host, call_id, tool, **arguments):
    meta = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    params = {"name": tool, "arguments": arguments, "_meta": meta}
    request = {"jsonrpc": "2.0", "id": call_id, "method": "tools/call", "params": params}
    host.stdin.write(json.dumps(request).encode() + b"\n")
    host.stdin.flush()


def kill_host(host):
    host.kill()


def kill_its_group(host):
    os.killpg(host.pid, signal.SIGKILL)


def close_its_input(host):
    host.stdin.close()


@pytest.mark.parametrize("end", [kill_host, kill_its_group])
def test_no_command_outlives_exec(start_host, watched, end):
    host = start_host("exec", TREE + "wait")
    watched.wait_for(TREE_SIZE)
    assert len(watched.survivors(patience=0)) == TREE_SIZE

    end(host)

    assert host.wait() == -signal.SIGKILL
    assert watched.survivors(PATIENCE_SECONDS) == []


@pytest.mark.parametrize("end", [kill_host, kill_its_group, close_its_input])
def test_no_command_outlives_the_mcp_server(start_host, watched, end):
    host = start_host("mcp")
    calls = [
        ("execute_command", {"command": TREE}),
        ("execute_command", {"command": TREE, "shellId": "lasting"}),
        ("start_process", {"command": TREE + "wait"}),
        ("start_process", {"command": TREE + "wait", "pty": True}),
    ]
    for call_id, (tool, arguments) in enumerate(calls):
        send_call(host, call_id, tool, **arguments)
        assert not json.loads(host.stdout.readline())["result"].get("isError")
    send_call(host, "in flight", "execute_command", command=TREE + "wait")
    started = TREE_SIZE * (len(calls) + 1)
    watched.wait_for(started)
    # Only the first call's shell has ended.
    assert len(watched.survivors(patience=0)) == started - 1

    end(host)

    assert watched.survivors(PATIENCE_SECONDS) == []
