"""A confined command's processes, network, variables and limits, each beside an unconfined one."""

import os
import secrets
import shlex
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from raw_mcp import has_ended, wait_until

pytest_plugins = ["confine_fixtures"]


def python(program):
    return f"/usr/bin/python3 -c {shlex.quote(program)}"


def test_the_hosts_processes_are_neither_seen_nor_signalled(machine, confined):
    with subprocess.Popen(["sleep", "654"]) as ours:
        probes = [f"grep -a 654 /proc/{ours.pid}/cmdline", f"kill -0 {ours.pid}"]
        try:
            assert machine.succeeding(probes) == ([] if confined else probes)
        finally:
            ours.kill()


@pytest.mark.parametrize("keys", [{}, {"network": True}, {"confine": False}], ids=str)
def test_listeners_are_reached_only_with_the_network(machine, keys):
    name = f"\0envhost-test-{secrets.token_hex(8)}"
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.create_server(name, family=socket.AF_UNIX),
    ):
        probes = [
            python(f"import socket; socket.create_connection({tcp.getsockname()})"),
            python(f"import socket; socket.socket(socket.AF_UNIX).connect({name!r})"),
        ]
        assert machine.succeeding(probes, **keys) == (probes if keys else [])


def test_with_no_network_there_is_still_a_loopback(machine):
    listen = "import socket; own = socket.create_server(('127.0.0.1', 0))"
    machine.sh(python(f"{listen}; socket.create_connection(own.getsockname())"))


def test_only_named_variables_are_inherited(machine, confined, monkeypatch):
    for name in ["NAMED", "UNNAMED"]:
        monkeypatch.setenv(name, name.lower())
    keys = {"inherit_env": ["NAMED", "NEVER_SET"], "env": {"GIVEN": "given"}, "tools": False}
    lines = set(machine.sh("env", **keys).splitlines())
    assert {"NAMED=named", "GIVEN=given", f"HOME={machine.home}"} <= lines
    assert ("UNNAMED=unnamed" in lines) != confined
    if confined:
        names = {line.partition("=")[0] for line in lines} - {"PWD", "OLDPWD", "SHLVL", "_"}
        unattended = ("EDITOR", "VISUAL", "PAGER", "GIT_", "GCM_", "SSH_ASK", "SUDO_ASK", "DEBIAN_")
        assert {name for name in names if not name.startswith(unattended)} == {
            "PATH",
            "HOME",
            "LANG",
            "NAMED",
            "GIVEN",
        }


def test_envhosts_own_secrets_reach_no_command(machine, confined, monkeypatch):
    names = ["ENVHOST_TOKEN", "E2B_API_KEY", "ORDINARY"]
    for name in names:
        monkeypatch.setenv(name, f"made-up-value-of-{name}")
    # Unconfined, the first process is the machine's own; the parent is envhost's.
    processes = "1,$PPID,$$" if confined else "$PPID,$$"
    script = f"env; grep -aho 'made-up-value-of-[A-Z0-9_]*' /proc/{{{processes}}}/environ; true"
    seen = machine.sh(script, inherit_env=names, shell="/bin/bash")
    assert [name for name in names if f"made-up-value-of-{name}" in seen] == ["ORDINARY"]


def test_a_command_has_no_capability_and_gains_none(machine):
    status = machine.sh("cat /proc/self/status")
    assert "CapEff:\t0000000000000000" in status
    assert "NoNewPrivs:\t1" in status


def test_memory_limits_each_process_and_private_folder(machine, confined):
    # The guest counts toward the limit too, and a sanitized one is large.
    fill = f"head -c 320M /dev/zero > {machine.home}/big"
    probes = [python("bytearray(8 << 20)"), python("bytearray(320 << 20)"), fill]
    assert machine.succeeding(probes, memory="256MiB") == (probes[:1] if confined else probes)


def test_pids_limits_a_user_who_is_not_root(machine, confined):
    machine.leave_root()
    start = "import threading as t; [t.Thread(target=t.Event().wait, daemon=True).start() for _ in"
    probes = [python(f"{start} range({count})]") for count in [4, 100]]
    assert machine.succeeding(probes, pids=64) == (probes[:1] if confined else probes)


def descendants_of(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for file in lists for child in file.read_text().split()]
    return children + [below for child in children for below in descendants_of(child)]


def test_nothing_outlives_a_killed_envhost(machine):
    client = machine.mcp()
    try:
        stubborn = "trap '' TERM HUP; setsid sh -c 'touch ready; exec sleep 600' & wait"
        client.succeed("start_process", command=stubborn)
        wait_until((machine.workspace / "ready").exists)
        processes = descendants_of(client.process.pid)
        assert any(b"600" in Path(f"/proc/{pid}/cmdline").read_bytes() for pid in processes)
    finally:
        client.process.kill()
        client.close()
    wait_until(lambda: all(map(has_ended, processes)))


def test_a_killed_guest_is_replaced_by_a_confined_one(machine):
    key = machine.file("home/.ssh/key")
    with machine.mcp() as client:
        client.succeed("start_process", argv=["sleep", "600"])
        processes = descendants_of(client.process.pid)
        os.kill(descendants_of(processes[0])[0], signal.SIGKILL)
        client.await_status("disconnected")
        wait_until(lambda: all(map(has_ended, processes)))
        assert client.sh(f"test ! -e {key} && echo again") == "again\n"
