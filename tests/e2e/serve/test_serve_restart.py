"""Stopping a server, and what the next one brings back."""

import signal
import socket
import subprocess

import pytest
from raw_http import HeldCall, RawConnection, events_of
from raw_mcp import PATIENCE_S, has_ended, wait_until
from server_fixtures import body_of, refusal

pytest_plugins = ["server_fixtures"]

PATIENT = "[server]\ndrain_timeout = 600\nclient_timeout = 600"


def begin_drain(server, number=signal.SIGTERM):
    def is_closed():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", server.port)) != 0

    server.process.send_signal(number)
    wait_until(is_closed)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=lambda each: each.name)
def test_a_drain_ends_event_streams_and_lets_a_call_finish(serve, number):
    server = serve(PATIENT)
    with (
        HeldCall(server, server.create()) as call,
        RawConnection(server) as idle,
        server.http.stream("GET", "/v1/events") as stream,
    ):
        assert idle.head("GET", "/healthz").response().status_code == 200
        begin_drain(server, number)
        assert list(events_of(stream))
        call.release()
        assert body_of(call.response())["stdout"] == "released\n"
        assert server.wait() == 0


@pytest.mark.parametrize("cause", ["timeout", "second signal"])
def test_what_outlasts_the_drain_is_cancelled(serve, cause):
    server = serve("[server]\ndrain_timeout = 1" if cause == "timeout" else PATIENT)
    with HeldCall(server, server.create()) as call:
        begin_drain(server)
        if cause == "second signal":
            server.process.terminate()
        assert refusal(call.response()) == (409, "cancelled")
    assert server.wait() == 0
    assert has_ended(call.pid)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=lambda each: each.name)
def test_ids_files_and_history_are_back_after_a_restart(serve, number):
    server = serve("[pipelines.bare]\npipeline = ['local']")
    worked, bare, deleted = server.create(), server.create("bare"), server.create()
    server.sh(worked, "mkdir sub; echo one > file")
    server.sh(worked, "echo two > file", executionId="second")
    [fork] = body_of(server.post(worked, "fork"), 201)["environments"]
    server.call(worked, "change_directory", path="sub")
    process = server.call(bare, "start_process", argv=["sleep", "600"])
    server.http.delete(f"/v1/environments/{deleted}")

    def described():
        keys = ["id", "pipeline", "created", "forkedFrom"]
        listed = body_of(server.http.get("/v1/environments"))["environments"]
        return [[each.get(key) for key in keys] for each in listed]

    before = described()
    server.restart(number)
    assert described() == before
    wait_until(lambda: has_ended(process["pid"]))
    assert server.call(bare, "list_processes")["processes"] == []
    for each in [worked, fork["id"]]:
        assert server.call(each, "read_file", path="file")["content"] == "two\n"
    history = server.call(worked, "list_checkpoints")["checkpoints"]
    assert "second" in {step["executionId"] for step in history}
    server.call(worked, "undo")
    assert server.sh(worked, "cat file") == "one\n"


def test_an_environment_whose_pipeline_is_gone_keeps_its_files(serve):
    without = "pipeline = ['pdf', 'checkpoint', 'local']"
    settings = f"{without}\n[pipelines.extra]\npipeline = ['local']"
    server = serve(settings)
    kept, deleted, usual = server.create("extra"), server.create("extra"), server.create()
    server.sh(kept, "echo kept > file")
    server.settings_file.write_text(without)
    server.restart()

    described = body_of(server.http.get(f"/v1/environments/{kept}"))
    assert described["status"] == "error"
    assert "extra" in described["message"]
    assert refusal(server.post(kept, "list_files")) == (503, "unavailable")
    assert server.sh(usual, "echo fine") == "fine\n"
    assert server.http.delete(f"/v1/environments/{deleted}").status_code == 204
    assert not server.workspace(deleted).exists()

    server.settings_file.write_text(settings)
    server.restart()
    assert server.sh(kept, "cat file") == "kept\n"


def test_a_damaged_record_costs_no_files_and_no_other_environment(server):
    damaged, sound = server.create(), server.create()
    server.sh(damaged, "touch file")
    server.stop()
    (server.workspace(damaged).parent / "environment.json").write_text('{"form')
    server.start()
    assert server.sh(sound, "echo fine") == "fine\n"
    assert (server.workspace(damaged) / "file").exists()


def test_a_second_server_on_the_same_state_is_refused(server):
    environment = server.create()
    second = subprocess.run(
        server.argv, env=server.env, capture_output=True, timeout=PATIENCE_S, check=False
    )
    assert second.returncode > 0
    assert second.stdout == b""
    assert str(server.state) in second.stderr.decode()
    assert server.sh(environment, "echo fine") == "fine\n"
