"""How operations look and answer as tools."""

import json

import pytest
from raw_mcp import RawClient


@pytest.fixture
def server(envhost_program, tmp_path):
    return [envhost_program, "--workspace", tmp_path, "mcp"]


@pytest.fixture
def client(server):
    with RawClient(server) as client:
        yield client


def test_tools_have_schemas_and_annotations(client):
    tools = client.tools()
    for tool in tools.values():
        assert tool["description"]
        assert tool["inputSchema"]["type"] == tool["outputSchema"]["type"] == "object"
    hints = {name: tool["annotations"] for name, tool in tools.items()}
    assert hints["read_file"]["readOnlyHint"]
    assert not hints["read_file"]["destructiveHint"]
    assert hints["delete_file"]["destructiveHint"]
    assert not hints["delete_file"]["openWorldHint"]
    assert hints["execute_command"]["openWorldHint"]


def test_what_is_for_operators_is_hidden_and_refused(client):
    tools = client.tools()
    for name in ("stop_environment", "describe"):
        assert name not in tools
        assert client.request("tools/call", name=name)["error"]["code"] == -32602
    assert "raw" not in tools["read_file"]["inputSchema"]["properties"]
    assert client.fail("read_file", path="a", raw=True).startswith('invalid_argument: "raw"')


def test_operator_tools_are_offered_on_request(envhost_program, tmp_path):
    with RawClient([envhost_program, "--workspace", tmp_path, "mcp", "--operator-tools"]) as client:
        assert client.tools().keys().isdisjoint({"describe", "export_archive"})
        assert client.succeed("start_environment")["status"] == "connected"


def test_errors_start_with_their_code(client):
    assert client.fail("read_file", path="none").startswith("not_found: ")
    assert client.fail("read_file").startswith("invalid_argument: ")


def test_output_is_cut_to_fit_a_model(client, tmp_path):
    result = client.succeed("execute_command", command="seq 100000 | tee numbers")
    assert result["truncated"]
    assert len(result["stdout"]) < 31_000
    page = client.succeed("read_file", path="numbers")
    assert page["hasMore"]
    assert 29_000 < len(page["content"]) <= 30_000


def test_no_reply_is_too_heavy_for_a_client(client, tmp_path):
    (tmp_path / "text").write_bytes(b"x" * 2**24)
    for size in (2**24, 1e7):
        page = client.succeed("read_file", path="text", maxBytes=size, encoding="base64")
        assert page["nextByteOffset"] == 3 * 2**20
    (tmp_path / "escapes").write_bytes(b"\1" * 2**21)
    assert client.fail("read_file", path="escapes", maxBytes=2**21).startswith("too_large: ")


def listed_bytes(tools):
    parts = [
        {key: t[key] for key in ("name", "description", "inputSchema")} for t in tools.values()
    ]
    return len(json.dumps(parts, separators=(",", ":")))


def test_the_list_is_short_and_the_core_set_leaves_the_rest_callable(client, server):
    assert listed_bytes(client.tools()) <= 11_000
    with RawClient([*server, "--core-tools"]) as core:
        assert listed_bytes(core.tools()) <= 5000
        assert "undo" in core.tools()
        assert "stat_file" not in core.tools()
        assert core.succeed("stat_file", path=".")["type"] == "directory"


def test_unlisted_arguments_work_and_unknown_ones_are_refused(client):
    for tool in client.tools().values():
        assert tool["inputSchema"]["properties"].keys().isdisjoint({"executionId", "user"})
    client.succeed("execute_command", argv=["touch", "a"], executionId="mine")
    assert client.succeed("undo", step="mine")["changed"] == ["a"]
    assert 'did you mean "timeoutMs"' in client.fail("execute_command", command=":", timeout=1)


def test_user_is_listed_where_one_is_allowed(envhost_program, tmp_path):
    (tmp_path / "envhost.toml").write_text('[local]\nallow_users = ["nobody"]\n')
    with RawClient([envhost_program, "-c", tmp_path / "envhost.toml", "mcp"]) as client:
        assert "user" in client.tools()["read_file"]["inputSchema"]["properties"]


def test_other_tools_state_their_defaults_in_words(server):
    with RawClient([*server, "--operator-tools"]) as client:
        signal = client.tools()["signal_command"]["inputSchema"]["properties"]["signal"]
    assert signal["description"].endswith('Default "SIGINT".')


def test_quoted_numbers_flags_and_lists_are_taken_as_meant(client):
    done = client.succeed("execute_command", command="sleep 9", timeoutMs="50", cwd="")
    assert done["status"] == "timeout"
    assert client.succeed("execute_command", argv='["echo", "5"]')["stdout"] == "5\n"
    client.succeed("write_file", path="1", content="true")
    assert client.succeed("find_files", pattern="1", includeIgnored="true")["paths"] == ["1"]
    assert "whole number" in client.fail("execute_command", command=":", timeoutMs="soon")


@pytest.mark.parametrize(
    ("name", "flags", "is_structured"),
    [
        ("claude-code", [], False),
        ("codex-mcp-client", [], False),
        ("codex-mcp-client", ["--results", "structured"], True),
        ("another", [], True),
        ("another", ["--results", "text"], False),
    ],
)
def test_a_client_that_would_hide_the_text_gets_text_alone(server, name, flags, is_structured):
    meta = {"io.modelcontextprotocol/clientInfo": {"name": name, "version": "1"}}
    with RawClient([*server, *flags]) as client:
        tools = client.request("tools/list", _meta=meta)["result"]["tools"]
        result = client.request("tools/call", name="list_files", _meta=meta)["result"]
    assert ("outputSchema" in tools[0]) == ("structuredContent" in result) == is_structured


def test_commands_and_waits_end_within_the_longest_call(server):
    with RawClient([*server, "--longest-call", "200ms"]) as client:
        for timeout in ({}, {"timeoutMs": 0}, {"timeoutMs": 900_000}):
            text = client.text("execute_command", command="echo a; sleep 600", **timeout)
            assert text.startswith("a\n[timed out after ")
        process = client.succeed("start_process", command="sleep 600")["processId"]
        assert client.text("process_output", processId=process, waitMs=600_000) == "[running]"
