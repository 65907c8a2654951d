"""How the e2b backend stops and starts again, and copes with sandboxes that offer less."""

import pytest

pytest_plugins = ["docker_fixtures", "e2b_backend_fixtures"]

SLEEPER = "sleep 1000 >/dev/null 2>&1 & echo $! >/tmp/pid"
IS_ALIVE = "kill -0 $(cat /tmp/pid) 2>/dev/null && echo alive || echo ended"


@pytest.mark.parametrize("heard_while_idle", [True, False])
def test_after_an_expiry_one_call_fails_and_the_next_gets_a_new_sandbox(
    backend, cloud, heard_while_idle
):
    with backend.mcp() as client:
        client.sh("mkdir deep")
        client.succeed("change_directory", path="deep")
        old = client.succeed("environment_status")["sandboxId"]
        cloud.expire(old)
        if heard_while_idle:
            client.await_status("disconnected")
        assert f"{old} has expired" in client.fail("execute_command", command="true")
        assert client.sh("pwd; ls") == "/workspace\n"
        assert [client.succeed("environment_status")["sandboxId"]] == list(cloud.sandboxes)


def test_a_later_run_hears_once_that_a_kept_sandbox_has_expired(backend, cloud):
    backend.sh("true", auto_remove=False)
    (old,) = cloud.sandboxes
    cloud.expire(old)
    with backend.mcp(auto_remove=False) as client:
        client.succeed("environment_status")
        assert f"{old} has expired" in client.fail("execute_command", command="true")
        assert client.sh("echo new") == "new\n"


@pytest.mark.parametrize(("freeze", "fate"), [(False, "ended\n"), (True, "alive\n")])
def test_a_stop_pauses_and_only_a_freeze_keeps_processes(backend, cloud, freeze, fate):
    with backend.mcp() as client:
        client.sh(SLEEPER)
        client.succeed("stop_environment", freeze=freeze)
        (sandbox,) = cloud.sandboxes.values()
        assert sandbox.paused
        client.succeed("start_environment")
        assert client.sh(IS_ALIVE) == fate


def test_a_stop_ends_the_processes_of_an_earlier_run(backend, cloud):
    backend.sh(SLEEPER, auto_remove=False)
    assert backend.sh(IS_ALIVE, auto_remove=False) == "alive\n"
    backend.run("call", "stop_environment", auto_remove=False)
    assert backend.sh(IS_ALIVE, auto_remove=False) == "ended\n"
    assert len([request for request in cloud.log if request.path.startswith("/files")]) == 1


def test_without_root_the_guest_runs_from_a_private_folder(backend, cloud, monkeypatch):
    from stand_in import envd

    monkeypatch.setattr(envd, "USERS", ["user"])
    said = backend.sh("stat -c '%U %a' /tmp/envhost-$(id -u)", workspace="/home/user/work")
    assert said == "user 700\n"


def test_an_old_envd_gets_the_guest_as_a_form(backend, cloud, monkeypatch):
    from stand_in import control_plane

    identity = control_plane.identity
    old = {"envd_version": "0.5.6"}
    monkeypatch.setattr(control_plane, "identity", lambda sandbox: identity(sandbox) | old)
    assert backend.sh("id -un") == "user\n"
    (upload,) = [request for request in cloud.log if request.path.startswith("/files")]
    assert upload.headers["content-type"].startswith("multipart/form-data")
