"""Both generations of the protocol, and bad messages, on raw pipes."""

import json

import pytest
from raw_mcp import LEGACY, MODERN, MODERN_META, VERSION_KEY, RawClient, error_text


@pytest.fixture
def argv(envhost_program, tmp_path):
    return [envhost_program, "--workspace", tmp_path, "mcp"]


@pytest.fixture(params=[MODERN, LEGACY[0]])
def client(request, argv):
    with RawClient(argv, request.param) as client:
        yield client


@pytest.mark.parametrize("version", LEGACY)
def test_initialize_echoes_a_known_version(argv, version):
    with RawClient(argv, version) as client:
        assert client.introduction["protocolVersion"] == version
        assert client.introduction["serverInfo"]["name"] == "envhost"
        assert client.introduction["capabilities"] == {"tools": {}}
        assert "start_process" in client.introduction["instructions"]
        assert client.request("ping")["result"] == {}
        assert list(client.request("tools/list")["result"]) == ["tools"]


def test_initialize_offers_the_newest_legacy_version_for_an_unknown_one(argv):
    with RawClient(argv, None) as client:
        assert client.initialize("1999-01-01")["protocolVersion"] == LEGACY[0]


def test_modern_results_carry_their_marks(argv):
    with RawClient(argv) as client:
        called = client.call("environment_status")
        found, listed = (client.request(m)["result"] for m in ("server/discover", "tools/list"))
        assert client.request("ping")["error"]["code"] == -32601
    assert found["supportedVersions"] == [MODERN]
    for result in (found, listed):
        assert result["ttlMs"] >= 0
        assert result["cacheScope"] == "private"
    for result in (called, found, listed):
        assert result["resultType"] == "complete"
        assert result["_meta"]["io.modelcontextprotocol/serverInfo"]["name"] == "envhost"


def test_a_modern_request_must_state_a_known_version_and_capabilities(argv):
    with RawClient(argv, None) as client:
        assert client.request("tools/list")["error"]["code"] == -32602
        assert client.request("tools/list", _meta={VERSION_KEY: MODERN})["error"]["code"] == -32602
        error = client.request("tools/list", _meta=MODERN_META | {VERSION_KEY: "2099"})["error"]
    assert error["code"] == -32022
    assert error["data"] == {"supported": [MODERN], "requested": "2099"}


def test_unknown_methods_and_tools_are_protocol_errors(client):
    assert client.request("resources/list")["error"]["code"] == -32601
    assert client.request("tools/call", name="nothing")["error"]["code"] == -32602
    assert client.request("tools/call", name="read_file", arguments=[])["error"]["code"] == -32602


def test_only_2025_03_26_takes_batches(argv, client):
    client.send([client.message("tools/list")])
    assert client.receive()["error"]["code"] == -32600
    with RawClient(argv, "2025-03-26") as old:
        note = {"jsonrpc": "2.0", "method": "notifications/initialized"}
        call = old.message("tools/call", name="execute_command", arguments={"command": "echo hi"})
        ping = old.message("ping")
        old.send([note])
        old.send([call, note, ping, 7])
        replies = {reply["id"]: reply for reply in old.receive()}
        assert replies.keys() == {call["id"], ping["id"], None}
        assert replies[call["id"]]["result"]["structuredContent"]["stdout"] == "hi\n"
        for batch in ([], [ping] * 65):
            old.send(batch)
            assert old.receive()["error"]["code"] == -32600


def test_a_batch_cannot_change_the_version(argv):
    with RawClient(argv, "2025-03-26") as client:
        initialize = client.message("initialize", protocolVersion=LEGACY[0])
        client.send([initialize, client.message("tools/list", _meta=MODERN_META)])
        assert [reply["error"]["code"] for reply in client.receive()] == [-32600, -32600]
        client.send([client.message("ping")])
        assert client.receive()[0]["result"] == {}


def test_tools_come_in_one_page_and_no_cursor_is_valid(client):
    for none in (None, ""):
        assert "nextCursor" not in client.request("tools/list", cursor=none)["result"]
    for cursor in ("next", 2, {}):
        assert client.request("tools/list", cursor=cursor)["error"]["code"] == -32602


@pytest.mark.parametrize(
    ("line", "code", "found_id"),
    [
        (b"hello", -32700, None),
        (b'{"jsonrpc":"2.0","id":"a,\\"}","method":', -32700, 'a,"}'),
        (b'{"params":{"id":1,"x":' + b"[" * 9999 + b"]" * 9999 + b'},"id": 2}', -32600, 2),
        (b"42", -32600, None),
        (b'{"id":3,"method":"tools/list"}', -32600, 3),
        (b'{"jsonrpc":"2.0","id":null,"method":"tools/list"}', -32600, None),
        (b'{"jsonrpc":"2.0","id":4,"method":"tools/list","params":5}', -32602, 4),
    ],
    ids=["text", "cut", "deep", "number", "no_jsonrpc", "null_id", "bad_params"],
)
def test_a_bad_message_gets_an_error_and_the_server_goes_on(client, line, code, found_id):
    client.write(line + b"\n")
    reply = client.receive()
    assert (reply["error"]["code"], reply["id"]) == (code, found_id)
    assert ("at line 1, column" in reply["error"]["message"]) == (code == -32700)
    assert client.tools()


def test_blank_lines_responses_and_unknown_notifications_get_no_reply(client):
    client.write(b'\n \r\n{"jsonrpc":"2.0","id":1,"result":{}}\r\n')
    client.notify("notifications/novel")
    client.notify("notifications/cancelled", requestId=99)
    assert client.tools()


def test_a_message_over_the_limit_is_skipped_and_keeps_its_id(argv):
    with RawClient(argv) as client:
        client.write(b'{"jsonrpc":"2.0","method":"tools/call","params":{"content":"')
        for _ in range(161):
            client.write(b"x" * 2**20)
        client.write(b'"},"id":"last"}\n')
        reply = client.receive()
        assert reply["id"] == "last"
        assert "160 MiB" in reply["error"]["message"]
        assert client.tools()


@pytest.mark.parametrize("bad", [rb"\ud83d", rb"\ude00", rb"\ud83d\ud83d\ude00", b"\xff", b"\xc3"])
def test_broken_text_keeps_its_id_and_writes_nothing(client, tmp_path, bad):
    (tmp_path / "a").write_text("old")
    call = client.message("tools/call", name="write_file", arguments={"path": "a", "content": "@"})
    client.write(json.dumps(call).encode().replace(b"@", bad) + b"\n")
    reply = client.receive()
    assert reply["id"] == call["id"]
    assert error_text(reply["result"]).startswith("invalid_argument: the request holds invalid")
    assert (tmp_path / "a").read_text() == "old"


def test_surrogate_pairs_and_escaped_backslashes_are_ordinary_text(client, tmp_path):
    text = "\U0001f600 \\ud83d \0"
    client.succeed("write_file", path="a", content=text)
    assert (tmp_path / "a").read_text() == text
