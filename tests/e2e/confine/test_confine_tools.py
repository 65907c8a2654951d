"""With confine = true alone, a developer's tools and git work, and credentials stay hidden."""

import os
import pwd
import shutil

import pytest

pytest_plugins = ["confine_fixtures"]


def test_tools_on_the_path_work_and_their_credentials_are_hidden(machine, developer, monkeypatch):
    developer("""
        tool() { mkdir -p "${1%/*}"; printf '#!/bin/sh\\n%s\\n' "$2" > "$1"; chmod +x "$1"; }
        tool .pyenv/versions/3/bin/real 'echo pyenv'
        tool .pyenv/shims/a "$HOME/.pyenv/versions/3/bin/real"
        tool .cargo/bin/b 'cat $RUSTUP_HOME/name'; mkdir .rustup; echo rustup > .rustup/name
        tool conda/bin/c 'cat ${0%/*}/../share/name'; mkdir conda/conda-meta conda/share
        echo conda > conda/share/name
        python3 -m venv --without-pip .local/share/uv/tools/d; mkdir .local/bin
        tool .local/share/uv/tools/d/bin/d 'echo uv'; ln -s ../share/uv/tools/d/bin/d .local/bin
        tool .nvm/versions/node/v1/bin/e 'echo nvm'; mkdir .nvm/versions/node/v1/etc .ssh
        mkdir -p conda/etc/conda/activate.d
        for file in .cargo/credentials.toml conda/.condarc .nvm/versions/node/v1/etc/npmrc \\
          .ssh/key conda/etc/conda/activate.d/env_vars.sh \\
          .local/share/other .local/share/uv/tools/d/uv-receipt.toml; do echo secret > $file; done
        mkdir project/bin; ln -s ../../.ssh/key project/bin/planted; chmod +x .ssh/key""")
    folders = [".pyenv/shims", ".cargo/bin", "conda/bin", ".local/bin", ".nvm/versions/node/v1/bin"]
    path = [str(machine.home / folder) for folder in [*folders, "project/bin", ""]]
    monkeypatch.setenv("PATH", ":".join([*path, os.defpath]))
    assert machine.sh("a; b; c; d; e").split() == ["pyenv", "rustup", "conda", "uv", "nvm"]
    assert (
        machine.sh("grep -rs secret ~ bin/planted; touch ~/.cargo/bin/x || echo kept") == "kept\n"
    )
    shown = machine.run("check").stdout
    assert f"{machine.home}/.pyenv" in shown
    assert f"{machine.home}/conda/.condarc" in shown
    assert machine.run("exec", "a", tools=False).returncode == 127


@pytest.mark.parametrize(
    ("program", "script"),
    [
        ("pyenv", "python3 -m venv --without-pip v && v/bin/python -c 'import ssl'"),
        ("cargo", "cargo init -q --lib --name a && cargo test -q --offline"),
        ("go", "go mod init a && echo 'package a' > a.go && go vet"),
        ("uv", "uv venv -q --offline && .venv/bin/python -c 'import ssl'"),
    ],
)
def test_this_user_s_real_tools(machine, monkeypatch, program, script):
    if not shutil.which(program):
        pytest.skip(f"{program} is not on the PATH")
    monkeypatch.setenv("HOME", pwd.getpwuid(os.geteuid()).pw_dir)
    machine.sh(script)


def test_caches_last_and_are_private_to_the_workspace(machine, developer):
    developer("mkdir -p .cache other; echo secret > .cache/mine")
    machine.sh("echo 1 > ~/.cache/pip; echo 2 > ~/.cargo/registry/index; echo 3 > ~/elsewhere")
    assert machine.sh("cat ~/.cache/* ~/.cargo/registry/* ~/elsewhere; true") == "1\n2\n"
    assert machine.sh("ls ~/.cache/", workspace=machine.home / "other") == ""
    assert developer("ls .cache") == "mine\n"


def test_nothing_that_a_command_planted_is_run_or_followed(machine, developer, monkeypatch):
    developer("""mkdir private project/bin .local .local/bin; echo secret > private/key
        chmod +x private/key; ln -s project/turn turn; ln -s ~/private project/turn
        ln -s ~/project/tool .local/bin/tool; ln -s ~/private/key project/tool
        for name in git bwrap; do
          printf '#!/bin/sh\\ntouch ~/ran\\n' > project/bin/$name; chmod +x project/bin/$name
          ln -s ~/project/bin/$name .local/bin
        done""")
    path = [str(machine.home / folder) for folder in ["project/bin", "turn", ".local/bin"]]
    monkeypatch.setenv("PATH", ":".join([*path, os.defpath]))
    assert machine.sh("cat ~/private/key ~/turn/key 2>/dev/null; true") == ""
    assert not (machine.home / "ran").exists()


def test_a_write_beside_the_workspace_fails_where_it_would_vanish(machine, developer):
    developer("mkdir -p src/project; touch src/project/notes")
    done = machine.run("exec", "mv notes ../notes", workspace=machine.home / "src/project")
    assert "Read-only file system" in done.stderr


def test_file_tools_reach_what_a_command_wrote_in_tmp(machine, developer):
    with machine.mcp() as client:
        client.sh("echo log > /tmp/out.log")
        assert client.succeed("read_file", path="/tmp/out.log")["content"] == "log\n"


def test_a_workspace_that_is_made_anew_gets_the_writes(machine, developer):
    with machine.mcp() as client:
        client.sh("true")
        developer("mv project old")
        assert "moved or deleted" in client.fail("execute_command", command="touch a")
        developer("mkdir project")
        client.sh("touch b")
    assert developer("ls old project") == "old:\n\nproject:\nb\n"


FILTERED = """
import ctypes
libc = ctypes.CDLL(None, use_errno=True)
print(libc.unshare(0x10000000) == -1 and ctypes.get_errno())
print(libc.syscall(425, 0, 0) and ctypes.get_errno())
"""


def test_system_calls_are_filtered(machine):
    machine.leave_root()
    machine.file("home/project/probe.py", FILTERED)
    eperm, enosys = "1", "38"
    assert machine.sh("/usr/bin/python3 probe.py").split() == [eperm, enosys]
    assert machine.sh("/usr/bin/python3 probe.py", filter_calls=False).split()[0] == "False"


def test_limits_hold_in_sum_where_a_control_group_can_be_made(machine):
    if "in sum" not in machine.run("check", memory="100MiB").stdout:
        pytest.skip("this process has no control group of its own to divide")
    hold = "/usr/bin/python3 -c 'import time; x = bytes(1) * 40_000_000; time.sleep(1); print(1)'"
    assert machine.sh(hold, memory="100MiB") == "1\n"
    assert (
        machine.run("exec", f"{hold} & {hold} & {hold} & wait", memory="100MiB").stdout.count("1")
        < 3
    )
    many = "for n in $(seq 60); do sleep 1 & done"
    assert "fork" in machine.run("exec", "--", "sh", "-c", many, pids=32).stderr.lower()
