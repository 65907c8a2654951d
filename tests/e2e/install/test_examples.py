"""examples/plugins, built outside the checkout against the installed SDK alone."""

import asyncio
import json
import os
import subprocess

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from openapi_spec_validator import validate
from plugin_author import assert_conforms, example
from private_sshd import ssh_command as ssh_command

# A cold compiler cache takes most of it.
pytestmark = pytest.mark.timeout(600)

plain_sh = example("plain_sh")
read_many = example("read_many")
via_command = example("via_command")

NOTES = {"a.md": "first\n", "docs/b.md": "second\n"}
READ_NOTES = {
    "files": [{"path": path, "content": text, "truncated": False} for path, text in NOTES.items()],
    "hasMore": False,
}


@pytest.fixture
def notes(tmp_path):
    (tmp_path / "docs").mkdir()
    for path, text in (NOTES | {"other.txt": "no"}).items():
        (tmp_path / path).write_text(text)
    return tmp_path


@pytest.fixture
def through(via_command, tmp_path):
    def configured(command, workspace=tmp_path / "far"):
        via_command.settings_file.write_text(f"""
            pipeline = ["checkpoint", "via_command"]
            plugin_path = ["build"]
            [via_command]
            command = {json.dumps(command)}
            workspace = "{workspace}"
        """)
        return via_command

    return configured


def test_the_c_backend_conforms(plain_sh):
    assert_conforms(plain_sh.envhost("conformance").stdout)


def test_the_c_backend_gets_files_and_undo_and_keeps_the_token(plain_sh, monkeypatch):
    monkeypatch.setenv("ENVHOST_TOKEN", "secret")
    plain_sh.envhost("exec", 'echo "hello$ENVHOST_TOKEN" > greeting')
    assert plain_sh.envhost("read", "greeting").stdout == "hello\n"
    plain_sh.envhost("undo")
    assert not list((plain_sh.folder / "workspace").iterdir())


def call_read_files(project, workspace, code=0, **arguments):
    done = project.envhost(
        "--workspace", workspace, "call", "read_files", json.dumps(arguments), code=code
    )
    return json.loads(done.stdout)


def test_an_added_operation_is_on_the_command_line(read_many, notes):
    assert call_read_files(read_many, notes, pattern="*.md") == READ_NOTES
    refused = call_read_files(read_many, notes, code=1, pattern="*.md", limit=0)
    assert refused["error"]["code"] == "invalid_argument"


def test_read_files_keeps_to_its_budget_and_goes_on_by_offset(read_many, notes):
    assert call_read_files(read_many, notes, pattern="*.md", maxBytes=3) == {
        "files": [{"path": "a.md", "content": "fir", "truncated": True}],
        "hasMore": True,
    }
    rest = call_read_files(read_many, notes, pattern="*.md", offset=1)
    assert rest["files"] == READ_NOTES["files"][1:]


def test_read_files_goes_on_after_a_file_that_cannot_be_read(read_many, notes):
    (notes / "0.md").symlink_to("nowhere")
    broken, *others = call_read_files(read_many, notes, pattern="*.md")["files"]
    assert broken.keys() == {"path", "error"}
    assert others == READ_NOTES["files"]


def test_an_added_operation_is_an_mcp_tool(read_many, notes):
    server = StdioServerParameters(
        command=str(read_many.program),
        args=["-c", str(read_many.settings_file), "--workspace", str(notes), "mcp"],
        env=dict(os.environ),
    )

    async def converse():
        async with Client(server, read_timeout_seconds=120) as client:
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            return tools["read_files"], await client.call_tool("read_files", {"pattern": "*.md"})

    tool, result = asyncio.run(converse())
    assert tool.input_schema["required"] == ["pattern"]
    assert tool.annotations.read_only_hint
    assert result.structured_content == READ_NOTES


def test_an_added_operation_is_an_http_route_in_openapi(read_many, notes, monkeypatch):
    token = "0123456789abcdef" * 2
    monkeypatch.setenv("ENVHOST_TOKEN", token)
    argv = [read_many.program, "-c", read_many.settings_file, "--workspace", notes]
    with subprocess.Popen(
        [*argv, "serve", "--listen", "127.0.0.1:0"], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            with httpx2.Client(
                base_url=server.stdout.readline().strip(),
                headers={"Authorization": f"Bearer {token}"},
                timeout=120,
                trust_env=False,
            ) as http:
                document = http.get("/openapi.json").json()
                made = http.post("/v1/environments").json()["id"]
                answer = http.post(f"/v1/environments/{made}/read_files", json={"pattern": "*.md"})
        finally:
            server.terminate()
    validate(document)
    assert "post" in document["paths"]["/v1/environments/{id}/read_files"]
    assert answer.json() == READ_NOTES


def test_the_backend_over_ssh_conforms(through, ssh_command):
    assert_conforms(through(ssh_command).envhost("conformance").stdout)


def test_undo_works_over_ssh(through, ssh_command):
    project = through(ssh_command)
    project.envhost("exec", 'echo "$SSH_CONNECTION" > note')
    project.envhost("exec", "rm note")
    project.envhost("undo")
    assert project.envhost("read", "note").stdout.startswith("127.0.0.1 ")


def test_undo_does_not_cross_from_one_command_to_another(through, ssh_command, tmp_path):
    through(ssh_command).envhost("exec", "touch note")
    through(["sh", "-c"]).envhost("undo", code=1)
    assert (tmp_path / "far" / "note").exists()


def test_a_refused_login_is_told_in_the_words_of_ssh(through, ssh_command):
    without_key = [*ssh_command, "-S", "none", "-o", "PubkeyAuthentication=no"]
    refused = through(without_key).envhost("exec", "true", code=125).stderr
    assert "exit code 255" in refused
    assert "Permission denied (publickey)" in refused


def test_a_command_that_fails_only_for_the_stream_is_quoted_too(through):
    script = 'case $0 in *" stdio"*) echo no more sessions >&2;; *) sh -c "$0";; esac'
    refused = through(["sh", "-c", script]).envhost("exec", "true", code=125).stderr
    assert "the command ended: no more sessions" in refused


@pytest.mark.parametrize(
    ("command", "workspace", "complaint"),
    [
        ([], "/work", "command is empty"),
        (["no-such-program"], "/work", 'cannot run "no-such-program"'),
        (["sh", "-c"], "work", "must be an absolute path"),
    ],
)
def test_a_wrong_setting_is_named(through, command, workspace, complaint):
    assert complaint in through(command, workspace).envhost("exec", "true", code=125).stderr
