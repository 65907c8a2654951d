"""Making, listing and deleting served environments."""

import json
from datetime import datetime

import pytest
from raw_http import HeldCall
from raw_mcp import has_ended, pid_in, wait_until
from server_fixtures import body_of, refusal

pytest_plugins = ["server_fixtures"]

BARE = '[pipelines.bare]\npipeline = ["local"]\nlocal = { env = { KIND = "bare" } }\n'


def operations(server, environment):
    return body_of(server.http.get(f"/v1/environments/{environment}/operations"))["operations"]


def test_an_environment_is_created_listed_inspected_and_deleted(server):
    assert server.ids() == []
    first = body_of(server.http.post("/v1/environments"), 201)
    assert (first["pipeline"], first["status"]) == ("default", "connected")
    assert datetime.fromisoformat(first["created"]).tzinfo
    later = [server.create() for _ in range(4)]
    assert server.ids() == [first["id"], *later]
    path = f"/v1/environments/{first['id']}"
    assert body_of(server.http.get(path)) == first

    server.sh(first["id"], "touch made")
    deleted = server.http.delete(path)
    assert (deleted.status_code, deleted.content) == (204, b"")
    assert not server.workspace(first["id"]).parent.exists()
    assert server.ids() == later
    for gone in [server.http.get(path), server.http.delete(path), server.post(first["id"], "undo")]:
        assert refusal(gone) == (404, "not_found")


def test_an_environment_starts_empty_whatever_the_current_directory_holds(server):
    (server.cwd / "private").touch()
    assert server.sh(server.create(), "ls -A") == ""


def test_a_configured_workspace_is_copied_and_left_alone(serve, tmp_path):
    (tmp_path / "seed").write_text("original")
    server = serve(f"[local]\nworkspace = '{tmp_path}'")
    first = server.create()
    assert server.sh(first, "cat seed; echo changed > seed; touch new") == "original"
    assert server.sh(server.create(), "ls; cat seed") == "seed\noriginal"
    server.http.delete(f"/v1/environments/{first}")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"seed": "original"}


def test_a_named_pipeline_brings_its_settings_and_operations(serve):
    server = serve(BARE)
    usual, bare = server.create(), server.create("bare")
    assert body_of(server.http.get(f"/v1/environments/{bare}"))["pipeline"] == "bare"
    assert [server.sh(each, "echo $KIND") for each in (usual, bare)] == ["\n", "bare\n"]
    assert "undo" in {each["name"] for each in operations(server, usual)}
    assert "undo" not in {each["name"] for each in operations(server, bare)}
    assert refusal(server.post(bare, "undo")) == (404, "unsupported")


def test_the_pipeline_option_chooses_the_default_pipeline(serve):
    server = serve(BARE, args=["--pipeline", "bare"])
    assert server.sh(server.create("default"), "echo $KIND") == "bare\n"


def test_an_unknown_pipeline_is_refused_by_name(server):
    response = server.http.post("/v1/environments", json={"pipeline": "nosuch"})
    assert refusal(response) in [(400, "invalid_argument"), (404, "not_found")]
    assert "nosuch" in response.json()["message"]
    assert server.ids() == []


def test_a_client_can_give_no_path_mount_or_plugin(server, tmp_path):
    folder = str(tmp_path)
    source = server.create()
    for body in [
        {"workspace": folder},
        {"volumes": {folder: "/mnt"}},
        {"local": {"workspace": folder}},
        {"plugin_path": [folder]},
        {"pipeline": ["local"]},
    ]:
        for path in ["/v1/environments", f"/v1/environments/{source}/fork"]:
            assert refusal(server.http.post(path, json=body)) == (400, "invalid_argument"), body
    assert server.ids() == [source]


@pytest.mark.parametrize("configured", [True, False])
def test_the_default_environment_works_in_place_and_keeps_its_files(serve, tmp_path, configured):
    server = serve(f"[local]\nworkspace = '{tmp_path}'" if configured else "")
    folder = tmp_path if configured else server.cwd
    assert server.ids() == []
    process = server.call("default", "start_process", argv=["sleep", "600"])
    server.sh("default", "echo kept > file")
    assert server.ids() == ["default"]

    assert server.http.delete("/v1/environments/default").status_code == 204
    assert has_ended(process["pid"])
    assert server.ids() == []
    assert (folder / "file").read_text() == "kept\n"
    assert server.call("default", "undo")["changed"] == ["file"]


def test_deleting_cancels_calls_and_ends_processes(server):
    environment = server.create()
    process = server.call(environment, "start_process", argv=["sleep", "600"])
    server.sh(environment, "sleep 600 & echo $! > child")
    child = pid_in(server.workspace(environment) / "child")
    with HeldCall(server, environment) as call:
        assert server.http.delete(f"/v1/environments/{environment}").status_code == 204
        assert [pid for pid in (call.pid, process["pid"], child) if not has_ended(pid)] == []
        assert refusal(call.response()) == (409, "cancelled")


def test_an_idle_environment_is_deleted_and_one_with_a_running_call_is_not(serve):
    server = serve("[server]\nidle_timeout = 2")
    busy = server.create()
    with HeldCall(server, busy) as call:
        idle = server.create()
        process = server.call(idle, "start_process", argv=["sleep", "600"])
        wait_until(lambda: idle not in server.ids())
        assert server.ids() == [busy]
        call.release()
        assert body_of(call.response())["stdout"] == "released\n"
    wait_until(lambda: has_ended(process["pid"]) and not server.workspace(idle).exists())


def test_the_operations_are_those_that_the_command_line_prints(server, envhost):
    printed = json.loads(envhost("operations", "--json").stdout)
    listed = printed["operations"] if isinstance(printed, dict) else printed
    assert operations(server, server.create()) == listed


def test_a_plugins_own_operation_is_listed_documented_and_served(serve, envhost_program):
    plugins = envhost_program.parents[1] / "test-lib" / "plugins"
    if not (plugins / "mirror.so").exists():
        pytest.skip("this program has no test plugins beside it: build the target core_tests")
    server = serve(f"plugin_path = ['{plugins}']\npipeline = ['mirror']")
    environment = server.create()
    names = {each["name"] for each in operations(server, environment)}
    assert "look" in names
    assert any(path.endswith("/look") for path in server.http.get("/openapi.json").json()["paths"])
    assert server.call(environment, "look", lineCount=3)["arguments"]["lineCount"] == 3
    assert refusal(server.post(environment, "look", lineCount=11)) == (400, "invalid_argument")
    # It is internal.
    assert "batch" not in names
    assert refusal(server.post(environment, "batch")) == (404, "unsupported")
