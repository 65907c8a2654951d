"""The command line, as a person at a terminal uses it."""

import fcntl
import json
import os
import random
import select
import signal
import struct
import subprocess
import termios

import pytest
from raw_mcp import wait_until


class Terminal:
    def __init__(self, command, folder):
        self.master, self.slave = os.openpty()
        self.resize(30, 100)
        self.first_mode = self.mode()
        self.unread = b""
        self.process = subprocess.Popen(
            ["env", "--default-signal", "setsid", "--ctty", *command],
            stdin=self.slave,
            stdout=self.slave,
            stderr=self.slave,
            cwd=folder,
            env={**os.environ, "TERM": "vt100", "HOME": os.environ["XDG_CONFIG_HOME"]},
        )

    def mode(self):
        return termios.tcgetattr(self.slave)

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.master, keys)

    def expect(self, text):
        while text not in self.unread:
            assert select.select([self.master], [], [], 30)[0], (text, self.unread)
            self.unread += os.read(self.master, 4096)
        before, self.unread = self.unread.split(text, 1)
        return before

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.master)
        os.close(self.slave)


@pytest.fixture
def open_terminal(envhost_program, tmp_path):
    terminals = []

    def run(*arguments):
        terminals.append(Terminal([envhost_program, *arguments], tmp_path))
        return terminals[-1]

    yield run
    for terminal in terminals:
        terminal.close()


@pytest.fixture
def shell(open_terminal):
    terminal = open_terminal("shell")
    terminal.type(b'echo "$TERM $(stty size)"\n')
    terminal.expect(b"vt100 30 100")
    assert terminal.mode() != terminal.first_mode
    return terminal


def test_the_shell_gives_its_exit_code_and_the_terminal_back(shell):
    shell.type(b"exit 5\r")
    assert shell.process.wait(30) == 5
    assert shell.mode() == shell.first_mode


def test_a_terminated_shell_gives_the_terminal_back(shell):
    shell.process.terminate()
    assert shell.process.wait(30) == 128 + signal.SIGTERM
    assert shell.mode() == shell.first_mode


def test_each_command_in_the_shell_is_a_step(shell, envhost, tmp_path):
    def latest_steps():
        listed = json.loads(envhost("log", "--json").stdout)["checkpoints"]
        return [step["summary"] for step in listed if "step" in step]

    commands = ["touch one", "sleep 0.3; touch two"]
    for count, command in enumerate(commands, 1):
        shell.type(command.encode() + b"\r")
        wait_until(lambda count=count: len(latest_steps()) == count)
    (tmp_path / "persons").touch()
    shell.type(b"exit\r")
    assert shell.process.wait(30) == 0
    assert latest_steps() == ["", *reversed(commands)]
    envhost("undo")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["one", "persons"]


def test_ctrl_c_ends_the_job_and_not_the_shell(shell):
    shell.type(b"sh -c 'echo $((6 * 7))x; exec sleep 600'\r")
    shell.expect(b"42x")
    shell.type(b"\x03")
    shell.expect(b"^C")
    shell.type(b"echo code $?\r")
    shell.expect(b"code 130")


def test_the_shell_follows_the_window_size(shell):
    shell.resize(41, 131)
    shell.type(b"until [ \"$(stty size)\" = '41 131' ]; do sleep 0.02; done; echo $((6 * 7))x\r")
    shell.expect(b"42x")


def test_a_slow_call_shows_progress_until_ctrl_c(open_terminal, envhost_program, tmp_path):
    plugins = envhost_program.parents[1] / "test-lib" / "plugins"
    if not (plugins / "mirror.so").exists():
        pytest.skip("this program has no test plugins beside it: build the target core_tests")
    (tmp_path / "a.toml").write_text(f"plugin_path = ['{plugins}']\npipeline = ['mirror']")
    terminal = open_terminal("-c", "a.toml", "call", "hold")
    terminal.expect(b"[##########          ] 50% holding")
    terminal.type(b"\x03")
    assert terminal.process.wait(30) == 130


@pytest.mark.parametrize(
    ("no_color", "line"),
    [("", b"\x1b[32m+\\x1b[2J\\x0d\x1b[m\r\n"), ("1", b"\n+\\x1b[2J\\x0d\r\n")],
)
def test_a_diff_is_coloured_and_cannot_steer_the_terminal(
    envhost, open_terminal, monkeypatch, no_color, line
):
    envhost("write", "a", "\x1b[2J\r\n")
    monkeypatch.setenv("NO_COLOR", no_color)
    assert (b"\x1b" in open_terminal("diff").expect(line)) == (not no_color)


def test_a_long_first_snapshot_shows_a_bar_that_goes_before_the_command_runs(
    open_terminal, tmp_path
):
    # Hex text is slow to compress, so this outlasts the bar's delay.
    text = random.Random(1).randbytes(500_000).hex()
    for number in range(60 * len(os.sched_getaffinity(0))):
        (tmp_path / str(number)).write_text(f"{number}{text}")
    terminal = open_terminal("exec", "read -r _; echo $((6 * 7))x")
    terminal.expect(b"% Saving a checkpoint")
    while not terminal.unread.endswith(b"\r\x1b[K"):
        assert select.select([terminal.master], [], [], 30)[0], terminal.unread
        terminal.unread += os.read(terminal.master, 4096)
    terminal.type(b"\r")
    assert terminal.expect(b"42x").rpartition(b"\r\x1b[K")[2].strip() == b""
