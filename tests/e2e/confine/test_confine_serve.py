"""`envhost serve` with no settings file: confined, and enough for E2B's SDK."""

import contextlib
import os

import e2b
import pytest
from e2b_sdk_flavours import Sync
from protected_probes import succeeding
from server_fixtures import Server

pytest_plugins = ["confine_fixtures"]


@contextlib.contextmanager
def serving(machine, settings=None):
    server = Server(machine.program, machine.folder, settings or "", {}, (), None)
    if settings is None:
        server.argv = [word for word in server.argv if word not in ("-c", server.settings_file)]
    server.start()
    with contextlib.closing(server):
        yield server


@pytest.fixture
def bare(machine, monkeypatch):
    for name in list(os.environ):
        if name.startswith("E2B_") or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    with serving(machine) as server:
        # Should the SDK ever ignore the URLs, it finds no host.
        monkeypatch.setenv("E2B_DOMAIN", "envhost.invalid")
        monkeypatch.setenv("E2B_API_URL", server.url)
        monkeypatch.setenv("E2B_SANDBOX_URL", server.url)
        monkeypatch.setenv("E2B_API_KEY", server.token)
        yield server


def reach(server):
    return f"bash -c ': <>/dev/tcp/127.0.0.1/{server.port}'"


def test_by_default_environments_are_kept_from_each_other_and_the_token(machine, confined):
    with serving(machine, None if confined else 'pipeline = ["local"]') as server:
        first, second = server.create(), server.create()
        server.sh(first, "echo mine > file")
        probes = [
            reach(server),
            f"cat {server.workspace(first)}/file",
            f"cat {server.state}/token",
            f"kill -0 {server.process.pid}",
        ]
        worked = succeeding(lambda script: server.sh(second, script), probes)
        assert worked == ([] if confined else probes)


def test_the_sdk_runs_commands(bare):
    box = e2b.Sandbox.create(envs={"GIVEN": "given"})
    assert box.commands.run("pwd; echo ~ $GIVEN").stdout == "/home/user\n/home/user given\n"
    assert box.commands.run("pwd", cwd="/tmp").stdout == "/tmp\n"
    with pytest.raises(e2b.CommandExitException) as failure:
        box.commands.run("echo no >&2; exit 3")
    assert (failure.value.exit_code, failure.value.stderr) == (3, "no\n")
    assert box.commands.run("sleep 600", background=True).kill() is True
    assert box.kill() is True


def test_the_sdk_opens_a_terminal(bare):
    box = e2b.Sandbox.create()
    handle, expect = Sync().terminal(box.pty.create, e2b.PtySize(rows=24, cols=80))
    box.pty.send_stdin(handle.pid, b'echo "$PWD $(stty size)"\n')
    expect("/home/user 24 80")
    box.pty.send_stdin(handle.pid, b"exit 0\n")
    assert handle.wait().exit_code == 0


@pytest.mark.parametrize("folder", ["/home/user", "/tmp"])
def test_the_sdk_works_with_files(bare, folder):
    box, other = e2b.Sandbox.create(), e2b.Sandbox.create()
    assert box.files.make_dir(f"{folder}/made") is True
    box.files.write(f"{folder}/made/a", "text")
    box.commands.run(f"cp {folder}/made/a {folder}/made/b")
    box.files.rename(f"{folder}/made/b", f"{folder}/made/c")
    box.files.remove(f"{folder}/made/a")
    assert [entry.path for entry in box.files.list(f"{folder}/made")] == [f"{folder}/made/c"]
    assert box.files.read(f"{folder}/made/c") == "text"
    assert not other.files.exists(f"{folder}/made")
    assert not box.files.exists(f"{bare.state}/token")


@pytest.mark.parametrize("allowed", [True, False])
def test_the_sdk_can_take_the_network_away(bare, allowed):
    box = e2b.Sandbox.create(allow_internet_access=allowed)
    bare.call(box.sandbox_id, "set_network_rules", allow=[f"localhost:{bare.port}"])
    probe = f"curl -s {bare.url}/healthz"
    worked = succeeding(lambda script: box.commands.run(script).stdout, [probe])
    assert bool(worked) == allowed
