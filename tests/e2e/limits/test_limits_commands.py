"""The limits on commands and background processes."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from capped_environment import assert_error
from limit_rows import KIB, MIB, limit
from raw_mcp import wait_until

pytest_plugins = ["capped_environment"]

SECTION = "Commands and processes"


def printing(size):
    return f"head -c {size} /dev/zero | tr '\\0' x"


def run_to_end(env, command):
    process = env("start_process", command=command)["processId"]
    wait_until(lambda: not env("process_status", processId=process)["running"])
    return process


def printed_by(env, process):
    """Counts as a read, but takes only the first bytes."""
    return env("process_output", processId=process, maxBytes=8)


@limit(SECTION, "Shell text")
def test_shell_text(env):
    assert env.sh("echo ok #".ljust(MIB, "x")) == "ok\n"
    env.refuses("too_large: 1 MiB", "execute_command", command="x" * (MIB + 1))


@limit(SECTION, "`argv` and environment")
@pytest.mark.parametrize(
    "arguments",
    [
        {"argv": ["true", "x" * (128 * KIB)]},
        {"argv": ["true", *["x" * (100 * KIB)] * 21]},
        {"argv": ["true"], "env": {"A": "x" * (128 * KIB)}},
    ],
    ids=["one", "all", "variable"],
)
def test_argv_and_environment(env, arguments):
    env.refuses("too_large: more than the system takes", "execute_command", **arguments)


@limit(SECTION, "Output in a command's result")
def test_output_larger_than_the_cap(env):
    result = env("execute_command", command=f"echo start; {printing(300 * MIB)}; echo end")
    assert (result["truncated"], result["stdoutBytes"]) == (True, 300 * MIB + 10)
    assert (result["stdout"][:7], result["stdout"][-5:]) == ("start\nx", "xend\n")
    assert abs(len(result["stdout"]) - 10 * MIB) < KIB
    too_much = {"command": "true", "maxOutputBytes": 100 * MIB + 1}
    env.refuses(f"invalid_argument: {100 * MIB}", "execute_command", **too_much)


@limit(SECTION, "Commands with a process still alive")
@pytest.mark.slow
@pytest.mark.memory(threads=2060)
def test_commands_that_leave_a_process(env):
    with ThreadPoolExecutor(8) as clients:
        list(clients.map(env.sh, ["sleep 1000 &"] * 2048))
    env.refuses("busy: 2048 commands", "execute_command", command="true")


@limit(SECTION, "Lasting shells")
@pytest.mark.memory(threads=270)
def test_lasting_shells(env):
    for number in range(256):
        env.sh("true", shellId=str(number))
    env.refuses("busy: 256 lasting shells", "execute_command", command="true", shellId="more")
    env.sh("exit", shellId="0")
    env.sh("true", shellId="more")


@limit(SECTION, "Streamed stdin")
def test_endless_stdin_for_a_lasting_shell(envhost):
    arguments = json.dumps({"command": "wc -c", "shellId": "a"})
    done = envhost("call", "execute_command", arguments, "--input", "/dev/zero", code=1)
    assert_error(json.loads(done.stdout)["error"], "too_large: 100 MiB")


@limit(SECTION, "Running background processes")
@pytest.mark.memory(threads=270)
def test_running_processes(env):
    started = [env("start_process", argv=["sleep", "1000"])["processId"] for _ in range(256)]
    env.refuses("busy: 256 background processes", "start_process", command="true")
    env("terminate_process", processId=started[0])
    env("start_process", command="true")


@limit(SECTION, "Output kept of a background process")
def test_background_output_larger_than_the_cap(env):
    process = run_to_end(env, f"head -c {300 * MIB} /dev/zero; {printing(5 * MIB)} >&2")
    assert printed_by(env, process)["droppedBytes"] == (296 + 1) * MIB


@limit(SECTION, "Unread output of a `paced` process")
def test_a_paced_process_waits_for_its_reader(env):
    process = env("start_process", command=printing(20 * MIB), paced=True)["processId"]
    offset = 0
    while offset < 20 * MIB:
        page = env("process_output", processId=process, stdoutOffset=offset, waitMs=60_000)
        assert page["droppedBytes"] == 0
        offset = page["stdoutOffset"]


@limit(SECTION, "Unread output of a `paced` process")
@pytest.mark.slow
def test_a_paced_process_goes_on_with_no_reader(env):
    process = env("start_process", command=printing(20 * MIB), paced=True)["processId"]
    wait_until(lambda: not env("process_status", processId=process)["running"])
    assert printed_by(env, process)["droppedBytes"] == 16 * MIB


@limit(SECTION, "Ended processes remembered")
@pytest.mark.parametrize(("command", "most"), [("true", 256), (f"head -c {4 * MIB} /dev/zero", 16)])
def test_ended_processes(env, command, most):
    first, second = (run_to_end(env, command) for _ in range(2))
    for _ in range(most - 1):
        env("start_process", command=command)
    wait_until(lambda: not any(each["running"] for each in env("list_processes")["processes"]))
    env("start_process", command="cat")
    env.refuses("not_found: has expired", "process_status", processId=first)
    assert env("process_status", processId=second)["exitCode"] == 0


@limit(SECTION, "Ended processes remembered")
def test_a_long_process_outlasts_those_that_ended_before_it(env):
    long = env("start_process", command="cat")["processId"]
    short = [run_to_end(env, f"head -c {4 * MIB} /dev/zero") for _ in range(16)]
    env("write_to_process", processId=long, input="last words", close=True)
    wait_until(lambda: not env("process_status", processId=long)["running"])
    run_to_end(env, "true")
    run_to_end(env, "true")
    env.refuses("not_found: has expired", "process_status", processId=short[0])
    assert env("process_output", processId=long)["stdout"] == "last words"


@limit(SECTION, "Wait for a process that reads no input")
@pytest.mark.slow
def test_a_process_that_reads_no_input(env):
    process = env("start_process", argv=["sleep", "1000"])["processId"]
    env.refuses("busy: it took 65536 bytes", "write_to_process", processId=process, input="x" * MIB)


@limit(SECTION, "A terminal's rows")
@pytest.mark.parametrize("side", ["rows", "columns"])
def test_a_terminals_size(env, side):
    largest = {"rows": 10_000, "columns": 10_000}
    process = env("start_process", command="cat", pty=True, **largest)["processId"]
    larger = largest | {side: 10_001}
    env.refuses("invalid_argument: 10000", "start_process", command="cat", pty=True, **larger)
    env.refuses("invalid_argument: 10000", "resize_process", processId=process, **larger)
