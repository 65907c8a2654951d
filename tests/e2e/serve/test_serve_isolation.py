"""One environment's operations cannot reach another's processes, history or files."""

import io
import json
import tarfile

import pytest
from docker_lab import tar_of
from raw_http import HELD, RawConnection
from raw_mcp import pid_in
from server_fixtures import body_of, refusal

pytest_plugins = ["server_fixtures"]


def test_process_ids_shells_and_calls_belong_to_one_environment(server):
    owner, other = server.create(), server.create()
    process = {"processId": server.call(owner, "start_process", argv=["cat"])["processId"]}
    assert server.call(other, "list_processes")["processes"] == []
    for operation, more in [
        ("process_status", {}),
        ("process_output", {}),
        ("write_to_process", {"input": "", "close": True}),
        ("terminate_process", {}),
    ]:
        assert refusal(server.post(other, operation, **process, **more)) == (404, "not_found")
    assert server.call(owner, "process_status", **process)["running"]

    server.sh(owner, "MINE=secret", shellId="shell")
    assert server.sh(other, "echo $MINE", shellId="shell") == "\n"

    path = f"/v1/environments/{owner}/execute_command"
    with RawConnection(server).post(path, {"command": HELD, "executionId": "held"}) as call:
        pid_in(server.workspace(owner) / "pid")
        assert refusal(server.post(other, "signal_command", target="held")) == (404, "not_found")
        (server.workspace(owner) / "go").touch()
        assert body_of(call.response())["exitCode"] == 0


@pytest.mark.parametrize("shared_store", [False, True])
def test_checkpoints_belong_to_one_environment(serve, tmp_path, shared_store):
    server = serve(f"[checkpoint]\nstore = '{tmp_path}/store'" if shared_store else "")
    owner, other = server.create(), server.create()
    server.sh(owner, "echo secret > file")
    checkpoint = server.call(owner, "create_checkpoint", label="mine")["id"]
    for session in [{}, {"session": owner}, {"session": "default"}, {"session": f"../{owner}"}]:
        assert checkpoint not in server.post(other, "list_checkpoints", **session).text
        for operation in ["diff_checkpoint", "restore_checkpoint"]:
            for name in [checkpoint, "mine"]:
                assert refusal(server.post(other, operation, id=name, **session))[0] in (400, 404)
    assert refusal(server.post(other, "fork", checkpoint=checkpoint)) == (404, "not_found")
    assert server.sh(other, "ls -A") == ""


def test_file_operations_stay_in_their_workspace(server):
    owner, other = server.create(), server.create()
    server.sh(owner, "echo secret > file")
    theirs = server.workspace(owner)
    server.sh(other, f"touch own; ln -s '{theirs}' link")
    base = f"/v1/environments/{other}"
    for folder in [str(theirs), f"../../{owner}/workspace", "link/."]:
        file = f"{folder}/file"
        for response in [
            server.post(other, "read_file", path=file),
            server.post(other, "stat_file", path=file),
            server.post(other, "write_file", path=file, content="changed"),
            server.post(other, "edit_file", path=file, search="secret", replace="changed"),
            server.post(other, "delete_file", path=file),
            server.post(other, "move_file", path=file, destination="taken"),
            server.post(other, "move_file", path="own", destination=f"{folder}/put"),
            server.post(other, "make_directory", path=f"{folder}/made"),
            server.post(other, "change_directory", path=folder),
            server.post(other, "list_files", path=folder),
            server.post(other, "find_files", path=folder, pattern="*"),
            server.post(other, "search_files", path=folder, pattern="secret"),
            server.http.get(f"{base}/files", params={"path": file}),
            server.http.put(f"{base}/files", params={"path": file}, content=b"changed"),
            server.http.get(f"{base}/archive", params={"path": folder}),
            server.http.put(f"{base}/archive", params={"path": folder}, content=tar_of({"a": b""})),
        ]:
            assert refusal(response) == (403, "outside_workspace"), response.request.url
        server.http.put(f"{base}/archive", content=tar_of({file: b"changed"}))
        assert {each.name: each.read_text() for each in theirs.iterdir()} == {"file": "secret\n"}
    token = server.post(other, "read_file", path=str(server.state / "token"))
    assert refusal(token) == (403, "outside_workspace")


def test_a_search_an_archive_a_fork_and_a_delete_follow_no_link(server):
    owner, other = server.create(), server.create()
    server.sh(owner, "echo secret > file")
    server.sh(other, f"ln -s '{server.workspace(owner)}' folder; ln -s folder/file file")
    assert server.call(other, "search_files", pattern="secret")["matches"] == []
    packed = server.http.get(f"/v1/environments/{other}/archive").content
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        assert sorted(each.name for each in archive if each.issym()) == ["file", "folder"]
    assert b"secret" not in packed
    [fork] = body_of(server.post(other, "fork"), 201)["environments"]
    assert refusal(server.post(fork["id"], "read_file", path="file")) == (403, "outside_workspace")
    for each in [other, fork["id"]]:
        assert server.http.delete(f"/v1/environments/{each}").status_code == 204
    assert server.sh(owner, "cat file") == "secret\n"


def test_an_id_is_never_taken_for_a_path(server):
    environment = server.create()
    for name in ["..", "%2e%2e", f"..%2fenvironments%2f{environment}", f"{environment}%00", "."]:
        with RawConnection(server).request("DELETE", f"/v1/environments/{name}") as connection:
            assert connection.response().status_code in (400, 404), name
    assert server.workspace(environment).is_dir()


def test_the_log_says_at_the_start_that_local_commands_are_not_kept_apart(server):
    server.stop()
    lines = [json.loads(line) for line in server.log().splitlines()]
    [warning] = [line for line in lines if "kept apart only in containers" in line["message"]]
    assert (warning["level"], warning["pipeline"]) == ("warning", "default")
