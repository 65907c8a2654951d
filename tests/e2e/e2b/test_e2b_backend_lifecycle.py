"""How the e2b backend makes, finds, keeps and ends sandboxes, and what it says when it cannot."""

import signal
import time

import pytest
from raw_mcp import wait_until

pytest_plugins = ["docker_fixtures", "e2b_backend_fixtures"]


def test_it_creates_a_sandbox_with_a_workspace_of_the_default_users_and_kills_it(backend, cloud):
    with backend.mcp(env={"COLOUR": "red"}) as client:
        assert client.sh("echo $COLOUR $PWD $(id -un)") == "red /workspace user\n"
        assert client.sh("test ! -w / && touch made && stat -c %U . made") == "user\nuser\n"
        (sandbox,) = cloud.sandboxes.values()
        assert sandbox.template == "base"
        assert sandbox.token, "anyone who knows its id could use it"
        assert sandbox.end_at - sandbox.started_at == pytest.approx(3600, abs=60)
    assert cloud.sandboxes == {}


def test_it_leaves_an_attached_sandbox_with_its_life_unshortened(backend, cloud):
    sandbox = cloud.create("base", 7200)
    end_at = sandbox.end_at
    backend.sh("echo kept > note", sandbox_id=sandbox.id, timeout=60, workspace="/srv/a/b")
    assert list(cloud.sandboxes) == [sandbox.id]
    assert sandbox.end_at == end_at
    with sandbox.open("/srv/a/b/note", "user", "rb")[1] as note:
        assert note.read() == b"kept\n"


def test_it_resumes_a_paused_sandbox(backend, cloud):
    sandbox = cloud.create("base", 600)
    backend.sh("echo kept > note", sandbox_id=sandbox.id)
    cloud.pause(sandbox.id)
    assert backend.sh("cat note", sandbox_id=sandbox.id) == "kept\n"
    assert not sandbox.paused


def test_a_sandbox_in_use_outlasts_its_timeout(backend, cloud):
    cloud.shortest_refresh = 0
    with backend.mcp(timeout=3) as client:
        client.sh("echo kept > /tmp/note")
        (sandbox,) = cloud.sandboxes.values()
        wait_until(lambda: time.time() > sandbox.started_at + 3.5)
        assert list(cloud.sandboxes) == [sandbox.id]
        assert sandbox.end_at < time.time() + 60, "it would long outlive a host that died"
        assert client.sh("cat /tmp/note") == "kept\n"


def test_without_auto_remove_the_next_run_finds_the_sandbox(backend, cloud):
    backend.sh("echo kept > /tmp/note", auto_remove=False)
    assert backend.sh("cat /tmp/note", auto_remove=False) == "kept\n"
    assert len(cloud.sandboxes) == 1
    backend.run("call", "stop_environment", '{"remove": true}', auto_remove=False)
    assert cloud.sandboxes == {}


def test_the_old_routes_are_enough(backend, cloud):
    cloud.old_routes_only = True
    with backend.mcp() as client:
        client.sh("echo kept > note")
        (sandbox,) = cloud.sandboxes.values()
        assert sandbox.token, "the old route issues a token only if asked"
        assert backend.sh("cat note", sandbox_id=sandbox.id) == "kept\n"


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"api_key": "e2b_0123abcd"}, ["key", "E2B_API_KEY"]),
        ({"template": "absent"}, ["template", "absent"]),
        ({"sandbox_id": "igone"}, ["sandbox", "igone"]),
    ],
    ids=["bad key", "unknown template", "unknown sandbox"],
)
def test_a_refused_start_has_its_own_message_and_event(backend, cloud, keys, words):
    with backend.mcp(**keys) as client:
        message = client.fail("execute_command", command="true")
        event = client.await_status("error")
    assert event["environmentType"] == "e2b"
    for word in words:
        assert word in message
        assert word in event["message"]
    assert "0123abcd" not in message + event["message"]
    assert cloud.sandboxes == {}


def test_expiry_fails_the_call_in_flight_and_is_an_event(backend, cloud):
    sandbox = cloud.create("base", 600)
    with backend.mcp(sandbox_id=sandbox.id) as client:
        client.sh("true")
        client.start("execute_command", command="sleep 100")
        cloud.expire(sandbox.id)
        result = client.receive()["result"]
        assert result["isError"]
        assert "expired" in result["content"][0]["text"]
        assert "expired" in client.await_status("disconnected")["message"]
        assert sandbox.id in client.fail("execute_command", command="true")
    assert cloud.sandboxes == {}, "it must not put a new sandbox in place of the one named"


def test_a_dead_guest_is_replaced_in_the_same_sandbox(backend, cloud):
    with backend.mcp() as client:
        guest = int(client.sh("echo kept > /tmp/note; sed -n 's/^PPid://p' /proc/$PPID/status"))
        (sandbox,) = cloud.sandboxes.values()
        sandbox.signal(guest, signal.SIGKILL)
        assert "guest" in client.await_status("disconnected")["message"]
        assert client.sh("cat /tmp/note") == "kept\n"


def test_no_secret_reaches_a_log_a_file_or_the_sandbox(backend, cloud, monkeypatch):
    monkeypatch.setenv("ENVHOST_LOG", "debug")
    monkeypatch.setenv("ENVHOST_STATE_DIR", str(backend.folder / "state"))
    good = backend.run("exec", "env", auto_remove=False)
    (sandbox,) = cloud.sandboxes.values()
    bad = backend.run("call", "start_environment", template="absent", code=1)
    assert sandbox.id in good.stdout
    said = good.stdout + good.stderr + bad.stdout + bad.stderr
    assert cloud.api_key not in said
    assert sandbox.token not in said
    for file in filter(lambda path: path.is_file(), backend.folder.rglob("*")):
        assert cloud.api_key.encode() not in file.read_bytes(), file
    to_envd = [request for request in cloud.log if "e2b-sandbox-id" in request.headers]
    assert to_envd
    assert cloud.api_key not in str([(request.headers, request.body) for request in to_envd])
