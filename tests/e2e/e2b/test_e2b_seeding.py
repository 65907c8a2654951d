"""A session's new sandbox starts from its last checkpoint."""

import json
import shutil

import pytest
from docker_lab import Client
from program_run import run

pytest_plugins = ["docker_fixtures", "e2b_backend_fixtures"]

PIPELINE = ["checkpoint", "e2b"]


def expire(client, cloud):
    sandbox = client.succeed("environment_status")["sandboxId"]
    cloud.expire(sandbox)
    client.await_status("disconnected")
    assert "expired" in client.fail("stat_file", path="."), "one call is told of the loss"
    return sandbox


@pytest.fixture
def client(backend):
    with Client([*backend.command(PIPELINE), "mcp", "--operator-tools"]) as client:
        yield client


def test_the_first_read_after_an_expiry_finds_the_files(client, cloud):
    client.sh("mkdir d; echo one > d/a; chmod 751 d/a; ln -s d/a link")
    old = expire(client, cloud)
    assert client.succeed("stat_file", path="d/a")["mode"] == "0751"
    assert client.succeed("environment_status")["sandboxId"] != old
    assert client.sh("cat link") == "one\n"


def test_a_change_that_dies_with_its_sandbox_is_not_reported_as_done(client, cloud, monkeypatch):
    from stand_in import envd

    send_input, request_type = envd.UNARY["/process.Process/SendInput"]
    heard = bytearray()

    def expire_while_the_change_is_saved(sandbox, request):
        heard.extend(request.input.input.value)
        if b"read_workspace" in heard.partition(b"doomed")[2]:
            heard.clear()
            cloud.expire(sandbox.id)
            raise envd.RpcError("not_found", "the sandbox has ended")
        return send_input(sandbox, request)

    client.sh("echo saved > a")
    route = (expire_while_the_change_is_saved, request_type)
    monkeypatch.setitem(envd.UNARY, "/process.Process/SendInput", route)
    # The file is too large to come back with the reply.
    command = "echo doomed; head -c 1M /dev/zero > a"
    assert "execute_command has run, but" in client.fail("execute_command", command=command)
    assert client.sh("cat a") == "saved\n"


def test_undo_and_redo_lead_where_they_did_in_the_old_sandbox(client, cloud):
    for word in ["one", "two", "three"]:
        client.sh(f"echo {word} > a")
    client.succeed("undo")
    expire(client, cloud)
    client.succeed("redo")
    assert client.sh("cat a") == "three\n"
    for word in ["two", "one"]:
        client.succeed("undo")
        assert client.sh("cat a") == f"{word}\n"


def test_a_stopped_environment_is_not_started_for_seeding(client, cloud):
    client.sh("echo one > a")
    client.succeed("stop_environment", remove=True)
    assert "start_environment" in client.fail("stat_file", path="a")
    assert cloud.sandboxes == {}
    client.succeed("start_environment")
    assert client.sh("cat a") == "one\n"


def test_the_next_run_has_the_files_of_its_own_project_and_session_only(backend, cloud):
    project = backend.command(PIPELINE)
    other = [*project[:-1], shutil.copy(project[-1], backend.folder / "other.toml")]
    run(*project, "exec", "echo one > a")
    assert json.loads(run(*project, "call", "stat_file", '{"path": "a"}').stdout)["size"] == 4
    assert run(*other, "exec", "ls").stdout == ""
    assert run(*project, "--session", "other", "exec", "ls").stdout == ""
    requests = len(cloud.log)
    assert "into a new sandbox" in run(*project, "log").stdout
    assert len(cloud.log) == requests, "reading the history needs no sandbox"


def test_a_read_and_a_small_change_take_one_round_trip_each(client, cloud):
    def round_trips(operation, **arguments):
        before = len(cloud.log)
        client.succeed(operation, **arguments)
        return sum(request.path.endswith("/SendInput") for request in cloud.log[before:])

    client.sh("echo one > a")
    expire(client, cloud)
    client.sh("true")
    assert round_trips("read_file", path="a") == 1
    assert round_trips("edit_file", path="a", search="one", replace="two") == 1
    assert round_trips("execute_command", command="echo three > b") == 1
