"""What the audit plugin writes down."""

import base64
import hashlib
import json
import os
from datetime import datetime
from pathlib import Path

from audit_fixtures import SECRET, records_in
from server_fixtures import body_of

pytest_plugins = ["audit_fixtures", "server_fixtures"]


def digest(content):
    return {"size": len(content), "sha256": hashlib.sha256(content).hexdigest()}


def test_each_operation_has_one_line_with_its_outcome(audited):
    client = audited.mcp()
    client.succeed("execute_command", command="exit 3", executionId="first")
    client.succeed("list_files")
    client.fail("read_file", path="missing", user="nobody")
    client.fail("delete_file", path="missing")
    process = client.succeed("start_process", argv=["true"])["processId"]
    command, listing, read, delete, start = audited.records()
    assert datetime.fromisoformat(command.pop("time")).tzinfo
    assert command.pop("durationMs") >= 0
    assert command.pop("environment") == listing["environment"] != ""
    assert command.pop("session") == listing["session"] != ""
    assert command == {
        "executionId": "first",
        "user": None,
        "operation": "execute_command",
        "arguments": {"command": "exit 3"},
        "outcome": "ok",
        "exitCode": 3,
    }
    assert (listing["operation"], listing["outcome"]) == ("list_files", "ok")
    assert (read["user"], read["outcome"]) == ("nobody", "permission_denied")
    assert delete["outcome"] == "not_found"
    assert "missing" in delete["message"]
    assert start["processId"] == process
    assert audited.log.stat().st_mode & 0o777 == 0o600


def test_a_failed_edit_logs_no_line_of_the_file(audited):
    client = audited.mcp()
    client.succeed("write_file", path="a", content="private line")
    assert "private" in client.fail("edit_file", path="a", search="private lime", replace="x")
    assert "private" in client.fail("apply_patch", patch="*** Begin Patch\nprivate")
    assert "private" not in audited.log.read_text()


def test_contents_stand_as_size_and_hash(audited, envhost):
    client = audited.mcp()
    client.succeed("write_file", path="a", content="private")
    client.succeed("edit_file", path="a", search="private", replace="hidden")
    client.succeed("write_file", path="b", content="AP8=", encoding="base64")
    client.succeed("execute_command", command="cat", stdin="private", env={"A": "hidden"})
    process = client.succeed("start_process", command="cat")["processId"]
    client.succeed("write_to_process", processId=process, input="private")
    streamed = os.urandom(300_000)
    envhost(*audited.options(), "write", "c", stdin=streamed)
    write, edit, binary, command, _, typed, stream = audited.records()
    private, hidden = digest(b"private"), digest(b"hidden")
    assert write["arguments"] == {"path": "a", "content": private}
    assert edit["arguments"] == {"path": "a", "search": private, "replace": hidden}
    assert binary["arguments"]["content"] == digest(base64.b64decode("AP8="))
    assert command["arguments"] == {"command": "cat", "stdin": private, "env": {"A": hidden}}
    assert typed["arguments"]["input"] == private
    assert stream["stream"] == digest(streamed)


def test_huge_arguments_and_messages_make_one_bounded_line(audited):
    client = audited.mcp()
    many = {f"V{number}": "x" for number in range(2000)}
    long = f"echo start; : {'x' * 100_000}; echo end"
    client.sh(long, env=many)
    client.fail("delete_file", path="\x01é" * 50_000, executionId="\x01" * 256)
    command, delete = audited.records()
    summary = command["arguments"]["command"]
    excerpt = summary.pop("excerpt")
    assert excerpt.startswith("echo start")
    assert excerpt.endswith("echo end")
    assert summary == digest(long.encode())
    assert delete["outcome"] != "started"
    assert max(map(len, audited.log.read_bytes().splitlines())) <= 65536


def test_secrets_are_in_no_record(audited, monkeypatch):
    own = {"ENVHOST_TOKEN": "token-" + "t" * 32, "E2B_API_KEY": "e2b_0123456789"}
    for name, value in own.items():
        monkeypatch.setenv(name, value)
    client = audited.mcp()
    for secret in [SECRET, *own.values()]:
        result = client.succeed(
            "execute_command", argv=["echo", secret], env={secret: "x"}, executionId=secret
        )
        assert result["stdout"] == "[redacted]\n"
        client.fail("read_file", path=secret, user=secret)
        client.fail("read_file", path=secret)
        assert secret not in audited.log.read_text()
    assert audited.records()[0]["arguments"]["argv"] == ["echo", "[redacted]"]


def test_a_short_secret_is_refused_without_being_shown(audited, envhost):
    done = envhost(*audited.options(redact=["long enough", "q7z"]), "call", "list_files", code=1)
    assert b"value 2 must have 4 to" in done.stdout + done.stderr
    assert b"q7z" not in done.stdout + done.stderr


def test_the_log_is_in_the_state_folder_unless_it_is_set(audited, envhost, tmp_path):
    assert envhost(*audited.options(file=None), "exec", "true").stderr == b""
    [log] = Path(os.environ["ENVHOST_STATE_DIR"]).rglob("audit.jsonl")
    assert "execute_command" in [record["operation"] for record in records_in(log)]
    inside = envhost(*audited.options(file=tmp_path / "logs" / "a.jsonl"), "exec", "true")
    assert b"lies in the workspace" in inside.stderr


def test_a_served_log_outlasts_its_environments_and_shows_forks(serve):
    server = serve('pipeline = ["audit", "checkpoint", "local"]')
    environment = server.create()
    server.sh(environment, "touch a")
    checkpoint = server.call(environment, "create_checkpoint")["id"]
    for body in [{}, {"checkpoint": checkpoint}]:
        body_of(server.http.post(f"/v1/environments/{environment}/fork", json=body), 201)
    assert server.http.delete(f"/v1/environments/{environment}").status_code == 204
    records = records_in(server.state / "audit.jsonl")
    operations = {each["operation"] for each in records if each["environment"] == environment}
    assert operations >= {"execute_command", "locate_workspace", "export_checkpoint"}
    assert not operations & {"describe", "prepare", "scan_workspace"}, json.dumps(records)


def test_a_patch_stands_as_its_hash_and_paths_and_edits_as_a_hash(audited):
    client = audited.mcp()
    patch = "*** Begin Patch\n*** Add File: a\n+private\n*** End Patch"
    client.succeed("apply_patch", patch=patch)
    client.succeed("edit_file", path="a", edits=[{"search": "private", "replace": "hidden"}])
    patched, edited = audited.records()
    assert patched["arguments"] == {"patch": digest(patch.encode()) | {"paths": ["a"]}}
    assert edited["arguments"]["edits"].keys() == {"size", "sha256"}
