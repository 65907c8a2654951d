"""E2B's SDK runs commands and terminals."""

import hashlib
import json
import struct

import e2b
import pytest
from e2b import PtySize
from e2b_sdk_fixtures import HOME, sh
from e2b_sdk_flavours import needs
from raw_http import RawConnection
from raw_mcp import wait_until

pytest_plugins = ["docker_fixtures", "e2b_sdk_fixtures"]

# One child is in a session of its own and another has lost its parent.
TREE = """
python3 -Sc 'import os; os.setsid(); os.execlp("sleep", "sleep", "601")' &
sleep 601 & (sleep 601 &); sleep 601
"""
SIZE = PtySize(rows=24, cols=80)


def sleepers(box):
    return sh(box, r"cat /proc/[0-9]*/cmdline 2>/dev/null; true").count("sleep\x00601\x00")


def pids(box):
    return [each.pid for each in box.commands.list()]


def test_output_reaches_the_result_and_the_callbacks(box):
    out, err = [], []
    result = box.commands.run("echo é✓; echo bad >&2", on_stdout=out.append, on_stderr=err.append)
    assert (result.exit_code, result.stdout, result.stderr) == (0, "é✓\n", "bad\n")
    assert not result.error
    assert ("".join(out), "".join(err)) == ("é✓\n", "bad\n")


@pytest.mark.parametrize(("ending", "code"), [("exit 3", 3), ("no-such-program", 127)])
def test_a_failure_carries_its_code_and_output(box, ending, code):
    with pytest.raises(e2b.CommandExitException) as failure:
        sh(box, f"echo out; echo err >&2; {ending}")
    assert (failure.value.exit_code, failure.value.stdout) == (code, "out\n")
    assert failure.value.stderr.startswith("err\n")
    assert failure.value.error == f"exit status {code}"


def test_a_command_starts_in_the_folder_it_names(box):
    box.files.make_dir("sub dir")
    for given in ["sub dir", "~/sub dir", f"{HOME}/sub dir"]:
        assert sh(box, "pwd", cwd=given) == f"{HOME}/sub dir\n"
    assert sh(box, "pwd", cwd="/tmp") == "/tmp\n"
    with pytest.raises(e2b.InvalidArgumentException, match="missing"):
        sh(box, "pwd", cwd="/missing")


def test_a_commands_variables_win_over_the_sandboxes_and_do_not_last(box):
    assert sh(box, 'echo "$SHARED|$OWN"', envs={"OWN": "$a 'b'"}) == "by all|$a 'b'\n"
    assert sh(box, "echo $SHARED", envs={"SHARED": "mine"}) == "mine\n"
    assert sh(box, 'echo "$SHARED|$OWN"') == "by all|\n"


def test_a_command_runs_as_the_user_it_names(box):
    assert sh(box, "id -un", user="root", cwd="/") == "root\n"
    assert sh(box, "id -un", user="nobody", cwd="/") == "nobody\n"
    assert sh(box, "id -u", user="user") == sh(box, "id -u")
    with pytest.raises(e2b.AuthenticationException, match="stranger"):
        sh(box, "true", user="stranger")


def test_a_timeout_ends_the_whole_tree(box):
    with pytest.raises(e2b.TimeoutException):
        sh(box, TREE, timeout=0.5)
    wait_until(lambda: sleepers(box) == 0 and pids(box) == [])


def test_a_kill_ends_the_whole_tree(box):
    handle = box.commands.run(TREE, background=True, timeout=0)
    wait_until(lambda: sleepers(box) == 4)
    assert box.commands.kill(handle.pid) is True
    with pytest.raises(e2b.CommandExitException) as failure:
        handle.wait()
    assert (failure.value.exit_code, failure.value.error) == (-1, "signal: killed")
    wait_until(lambda: sleepers(box) == 0)
    assert handle.kill() is False


def test_a_command_ends_though_a_child_holds_its_output(box):
    assert sh(box, "sleep 602 & echo done") == "done\n"


def test_a_background_command_is_listed_while_it_runs(box):
    command = "read -r _; echo $$"
    handle = box.commands.run(command, background=True, stdin=True, envs={"A": "b"}, cwd="/tmp")
    (listed,) = box.commands.list()
    assert (listed.pid, listed.cmd, listed.args) == (handle.pid, "/bin/bash", ["-l", "-c", command])
    assert (listed.envs, listed.cwd) == ({"A": "b"}, "/tmp")
    handle.send_stdin("\n")
    assert handle.wait().stdout == f"{handle.pid}\n"
    assert pids(box) == []


def test_stdin_takes_text_and_bytes_until_it_is_closed(box):
    handle = box.commands.run("od -An -tx1", background=True, stdin=True)
    box.commands.send_stdin(handle.pid, "é")
    handle.send_stdin(b"\x00\xff")
    box.commands.close_stdin(handle.pid)
    assert handle.wait().stdout.split() == ["c3", "a9", "00", "ff"]


def test_without_stdin_a_command_reads_nothing_and_takes_nothing(box):
    assert sh(box, "cat; echo end") == "end\n"
    handle = box.commands.run("sleep 600", background=True)
    with pytest.raises(e2b.SandboxException, match="input"):
        box.commands.send_stdin(handle.pid, "x")


def test_streamed_input_arrives_whole_and_in_order(sdk, box):
    needs(box.commands, "stream_input")
    chunks = [bytes([number]) * 50_000 for number in range(20)]
    handle = box.commands.run("sha256sum", background=True, stdin=True)
    sdk.stream_input(box.commands, handle.pid, chunks)
    handle.close_stdin()
    assert handle.wait().stdout.split()[0] == hashlib.sha256(b"".join(chunks)).hexdigest()


def test_a_reconnect_gets_what_was_printed_meanwhile(box):
    command = "read -r _; echo unheard; touch printed; read -r _; echo heard"
    first = box.commands.run(command, background=True, stdin=True)
    first.disconnect()
    box.commands.send_stdin(first.pid, "\n")
    wait_until(lambda: box.files.exists("printed"))
    second = box.commands.connect(first.pid)
    second.send_stdin("\n")
    assert second.wait().stdout == "unheard\nheard\n"


def test_an_unknown_pid_is_not_found(box):
    assert box.commands.kill(999_999) is False
    for call in [box.commands.connect, lambda pid: box.commands.send_stdin(pid, "x")]:
        with pytest.raises(e2b.NotFoundException):
            call(999_999)


def test_30_mb_arrive_whole_beside_a_reader_that_has_stalled(box, stand_in):
    handle = box.commands.run("read -r _; seq -f %0999.0f 30000", background=True, stdin=True)
    message = json.dumps({"process": {"pid": handle.pid}}).encode()
    headers = box.connection_config.sandbox_headers | {
        "Authorization": None,
        "Content-Type": "application/connect+json",
    }
    with RawConnection(stand_in) as stalled:
        framed = struct.pack(">BI", 0, len(message)) + message
        stalled.request("POST", "/process.Process/Connect", framed, headers)
        received = b""
        while b'"start"' not in received:
            received += (part := stalled.socket.recv(4096))
            assert part, received
        handle.send_stdin("\n")
        result = handle.wait()
    assert (len(result.stdout), result.stderr) == (30_000_000, "")
    assert [int(line) for line in result.stdout.splitlines()] == list(range(1, 30_001))


def test_a_terminal_takes_input_and_a_new_size_and_ends_with_its_shell(sdk, box):
    handle, expect = sdk.terminal(box.pty.create, SIZE, cwd="/tmp", envs={"OWN": "mine"})
    box.pty.send_stdin(handle.pid, b'echo "$OWN $TERM $PWD $(stty size)"\n')
    expect("mine xterm-256color /tmp 24 80")
    box.pty.resize(handle.pid, PtySize(rows=50, cols=132))
    box.pty.send_stdin(handle.pid, b"stty size\n")
    expect("50 132")
    box.pty.send_stdin(handle.pid, b"exit 7\n")
    with pytest.raises(e2b.CommandExitException) as failure:
        handle.wait()
    assert failure.value.exit_code == 7


def test_a_terminal_is_reconnected_and_killed_with_its_jobs(sdk, box):
    first, expect = sdk.terminal(box.pty.create, SIZE)
    box.pty.send_stdin(first.pid, b"kept=41; sleep 601 & echo set$kept\n")
    expect("set41")
    first.disconnect()
    second, expect = sdk.terminal(box.pty.connect, first.pid)
    box.pty.send_stdin(first.pid, b"echo got$((kept + 1))\n")
    expect("got42")
    wait_until(lambda: sleepers(box) == 1)
    assert box.pty.kill(first.pid) is True
    with pytest.raises(e2b.CommandExitException):
        second.wait()
    wait_until(lambda: sleepers(box) == 0)
    assert box.pty.kill(first.pid) is False


def test_a_terminal_takes_streamed_input(sdk, box):
    needs(box.pty, "stream_input")
    handle, expect = sdk.terminal(box.pty.create, SIZE)
    sdk.stream_input(box.pty, handle.pid, [b"echo got$((6", b" * 7))\n"])
    expect("got42")
