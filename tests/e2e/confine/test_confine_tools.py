"""With confine = true alone, a developer's tools and git work, and credentials stay hidden."""

import os
import pwd
import shutil

import pytest
from program_run import run

pytest_plugins = ["confine_fixtures"]

IDENTITY = '[user]\nname = "A \\"B\\" C"\nemail = a@a.test\n[http]\nextraHeader = secret\n'


@pytest.fixture(params=["this user", "plain user"])
def developer(request, machine, monkeypatch):
    """Runs shell text outside, in the home folder, as the user that envhost runs as."""
    if request.param == "plain user":
        machine.leave_root()
    monkeypatch.setenv("PATH", os.defpath)
    for name in [name for name in os.environ if name.startswith(("GIT_", "PYENV_", "RUSTUP_"))]:
        monkeypatch.delenv(name)
    machine.file("home/.gitconfig", IDENTITY)
    return lambda script: run("sh", "-ec", script, cwd=machine.home, **machine.process).stdout


def test_tools_on_the_path_work_and_their_credentials_are_hidden(machine, developer, monkeypatch):
    developer("""
        tool() { mkdir -p "${1%/*}"; printf '#!/bin/sh\\n%s\\n' "$2" > "$1"; chmod +x "$1"; }
        tool .pyenv/versions/3/bin/real 'echo pyenv'; tool .pyenv/shims/a "$HOME/.pyenv/versions/3/bin/real"
        tool .cargo/bin/b 'cat $RUSTUP_HOME/name'; mkdir .rustup; echo rustup > .rustup/name
        tool conda/bin/c 'cat ${0%/*}/../share/name'; mkdir conda/conda-meta conda/share
        echo conda > conda/share/name
        python3 -m venv --without-pip .local/share/uv/tools/d; mkdir .local/bin
        tool .local/share/uv/tools/d/bin/d 'echo uv'; ln -s ../share/uv/tools/d/bin/d .local/bin
        tool .nvm/versions/node/v1/bin/e 'echo nvm'; mkdir .nvm/versions/node/v1/etc .ssh
        for file in .cargo/credentials.toml conda/.condarc .nvm/versions/node/v1/etc/npmrc .ssh/key \\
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


@pytest.mark.parametrize("place", ["project", "project/sub", "linked", "linked/sub"])
def test_git_commits_in_worktrees_and_subfolders(machine, developer, place):
    developer("""cd project; git init -q; mkdir sub; touch top sub/a; git add .; git commit -qm first
        git worktree add -q ../linked""")
    workspace = machine.home / place
    script = "git status -s; touch new; git add new; git commit -qam second; git config http.extraHeader; true"
    assert machine.sh(script, workspace=workspace) == ""
    assert developer(f"git -C {place} show --format=%an --name-only").split("\n\n") == [
        'A "B" C',
        "sub/new\n" if "sub" in place else "new\n",
    ]
    git = machine.workspace / ".git"
    probes = [f"touch {git}/hooks/x", "git config core.fsmonitor x"] + ["touch ../x"] * (
        "sub" in place
    )
    for probe in probes:
        assert machine.run("exec", probe, workspace=workspace).returncode != 0, probe


def test_a_planted_git_file_opens_no_other_repository(machine, developer):
    developer("""git init -q other; cd other; git commit -q --allow-empty -m secret
        git worktree add -q ../linked""")
    for target in "other/.git", "other/.git/worktrees/linked":
        developer(f"echo gitdir: $HOME/{target} > project/.git")
        assert machine.sh("ls ~/other 2>/dev/null; true") == ""


def test_a_branch_that_cannot_track_is_explained(machine, developer):
    developer("""git init -q origin; git -C origin commit -q --allow-empty -m first
        git -C origin branch topic; git clone -q origin project""")
    assert ".git/config is read-only" in machine.run("exec", "git switch topic").stderr
    assert "note" not in machine.call("execute_command", {"command": "git status"})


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
print(libc.unshare(0x10000000) == -1 and ctypes.get_errno(), libc.syscall(425, 0, 0) and ctypes.get_errno())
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
