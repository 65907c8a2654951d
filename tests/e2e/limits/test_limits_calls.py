"""The limits on every call, and on the waits for a guest."""

import contextlib
import json
import os
import resource
import selectors
import shutil
import signal
import subprocess

import pytest
from capped_environment import PRINT_GUEST_PID, assert_error, make_sparse
from docker_lab import Client
from limit_rows import MIB, limit
from raw_http import RawConnection
from raw_mcp import PATIENCE_S, pid_in, stop_process

pytest_plugins = ["capped_environment"]

TRUE = {"command": "true"}
DAY_MS = 86_400_000


def error_of(done):
    return json.loads(done.stdout)["error"]


@limit("Calls", "Arguments or a result")
@pytest.mark.memory(400, threads=2)
def test_endless_arguments(envhost_program):
    with open("/dev/zero", "rb") as endless:
        argv = [envhost_program, "call", "write_file", "-"]
        done = subprocess.run(argv, stdin=endless, capture_output=True, check=False)
    assert_error(error_of(done), "too_large: 160 MiB")


@limit("Calls", "Arguments or a result")
@pytest.mark.parametrize("levels", [65, 1_000_000])
def test_deep_arguments(envhost, levels):
    text = b'{"path":' * levels + b"1" + b"}" * levels
    done = envhost("call", "stat_file", "-", stdin=text, code=1)
    assert_error(error_of(done), "invalid_argument: more than 64 levels deep")


@limit("Calls", "Arguments or a result")
@pytest.mark.memory(512)
def test_a_result_that_grows_sixfold_as_json(env, tmp_path):
    make_sparse(tmp_path / "zeros", 100 * MIB)
    env.refuses("too_large: 160 MiB", "read_file", path="zeros", maxBytes=100 * MIB)


@limit("Calls", "A byte stream")
def test_streams_larger_than_the_cap(envhost_program, tmp_path):
    script = f'head -c {300 * MIB} /dev/zero | "$0" exec cat | wc -c'
    assert int(subprocess.check_output(["sh", "-c", script, envhost_program], cwd=tmp_path)) == (
        300 * MIB
    )


@limit("Calls", "Calls in flight")
@pytest.mark.memory(threads=1040)
def test_calls_in_flight(open_environment):
    resource.setrlimit(resource.RLIMIT_NOFILE, resource.getrlimit(resource.RLIMIT_NOFILE)[1:] * 2)
    env = open_environment("server = { max_calls = 2000, max_calls_per_environment = 1024 }")
    env.sh("true")
    waiting = {"after": env("wait_events")["nextAfter"], "waitMs": 600_000}
    with contextlib.ExitStack() as stack, selectors.DefaultSelector() as answers:
        for _ in range(1025):
            call = stack.enter_context(RawConnection(env.server))
            call.post("/v1/environments/default/wait_events", waiting)
            answers.register(call.socket, selectors.EVENT_READ, call)
        ((answered, _),) = answers.select(PATIENCE_S)
        assert_error(answered.data.response().json(), "busy: 1024")


@limit("Calls", "`executionId`")
@pytest.mark.parametrize("name", ["executionId", "shellId"])
def test_ids(env, name):
    env.sh("true", **{name: "x" * 256})
    env.refuses("invalid_argument: 256 bytes", "execute_command", **TRUE, **{name: "x" * 257})


@limit("Calls", "`timeoutMs`")
@limit("Calls", "`waitMs`")
@pytest.mark.parametrize(
    ("operation", "others", "name", "most"),
    [
        ("execute_command", TRUE, "timeoutMs", 30 * DAY_MS),
        ("start_process", TRUE, "timeoutMs", 30 * DAY_MS),
        ("process_output", {"processId": "p"}, "waitMs", 600_000),
        ("watch_events", {"watchId": "w"}, "waitMs", 600_000),
        ("wait_events", {}, "waitMs", 600_000),
        ("terminate_process", {"processId": "p"}, "graceMs", 600_000),
    ],
)
def test_times(env, operation, others, name, most):
    env.refuses(f"invalid_argument: {most}", operation, **others, **{name: most + 1})


@limit("Calls", "Events kept")
def test_events(envhost_program, tmp_path):
    with Client([envhost_program, "--workspace", tmp_path, "mcp"]) as client:
        for _ in range(4100):
            client.succeed("make_directory", path=".", existOk=True)
        page = client.succeed("wait_events")
        assert page["dropped"] > 0
        last = client.succeed("wait_events", after=page["events"][0]["sequence"] + 4094)
        assert (len(last["events"]), last["hasMore"]) == (1, False)


class TestASilentGuest:
    @pytest.fixture
    def uncapped_program(self, uncapped_program, tmp_path_factory):
        prefix = tmp_path_factory.mktemp("prefix")
        (prefix / "bin").mkdir()
        (library := prefix / "lib/envhost").mkdir(parents=True)
        (library / "plugins").symlink_to(uncapped_program.parents[1] / "lib/envhost/plugins")
        (library / "envhost-guest").write_text("#!/bin/sh\nwhile read -r line; do :; done\n")
        (library / "envhost-guest").chmod(0o755)
        return shutil.copy(uncapped_program, prefix / "bin")

    @limit("Calls", "Wait for a guest's greeting")
    @pytest.mark.fast_clock(100)
    def test_the_greeting(self, envhost):
        done = envhost("call", "list_files", code=1)
        assert_error(error_of(done), "unavailable: the guest did not start")


@limit("Calls", "Wait for a guest that takes no bytes")
def test_a_guest_that_takes_no_bytes(clock, envhost_program, tmp_path):
    with Client([envhost_program, "--workspace", tmp_path, "mcp"]) as client:
        guest = int(client.sh(PRINT_GUEST_PID))
        stop_process(guest)
        clock.hasten(200)
        try:
            message = client.fail("read_file", path="x" * (4 * MIB))
        finally:
            clock.hasten(1)
            with contextlib.suppress(ProcessLookupError):
                os.kill(guest, signal.SIGKILL)
        assert message.startswith("unavailable: the guest has stopped answering")
        assert int(client.sh(PRINT_GUEST_PID)) != guest


@limit("Calls", "Wait for a guest to confirm")
def test_a_guest_that_confirms_no_cancellation(clock, envhost_program, tmp_path):
    (tmp_path / "envhost.toml").write_text('pipeline = ["local"]')
    # The guest's other threads run on until the one that got the signal has had its turn.
    stopped = "until grep -q '^State:.T' /proc/$guest/status; do sleep 0.01; done"
    command = f"guest=$({PRINT_GUEST_PID}); kill -STOP $guest; {stopped}; echo $guest > pid"
    argv = [envhost_program, "-c", "envhost.toml", "call", "execute_command"]
    with subprocess.Popen([*argv, json.dumps({"command": command})], cwd=tmp_path) as run:
        try:
            pid_in(tmp_path / "pid")
            clock.hasten(100)
            run.terminate()
            assert run.wait(PATIENCE_S) == 128 + signal.SIGTERM
        finally:
            run.kill()
