"""How operations look and answer as tools."""

import base64
import json

import pytest
from raw_mcp import RawClient

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))
JPEG = b"\xff\xd8\xff\xe0" + bytes(range(256))
WEBP = b"RIFF\x04\x01\0\0WEBP" + bytes(range(256))


@pytest.fixture
def client(envhost_program, tmp_path):
    with RawClient([envhost_program, "--workspace", tmp_path, "mcp"]) as client:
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


@pytest.mark.parametrize(
    ("name", "data", "kind"),
    [
        ("a.png", PNG, "png"),
        ("a.JPG", JPEG, "jpeg"),
        ("a.webp", WEBP, "webp"),
        ("b.png", JPEG, "jpeg"),
    ],
    ids=["png", "upper_case", "webp", "misnamed"],
)
def test_an_image_comes_back_as_an_image(client, tmp_path, name, data, kind):
    (tmp_path / name).write_bytes(data)
    result = client.call("read_file", path=name)
    encoded = base64.b64encode(data).decode()
    assert result["content"][1] == {"type": "image", "mimeType": f"image/{kind}", "data": encoded}
    assert result["structuredContent"]["size"] == len(data)
    assert json.dumps(result).count(encoded) == 1


def test_a_false_image_or_an_explicit_encoding_is_an_ordinary_read(client, tmp_path):
    for text in ("", "a pointer to a large file"):
        (tmp_path / "text.png").write_text(text)
        assert client.succeed("read_file", path="text.png")["content"] == text
    (tmp_path / "a.png").write_bytes(PNG)
    content = client.succeed("read_file", path="a.png", encoding="base64")["content"]
    assert base64.b64decode(content) == PNG


def test_an_image_over_the_limit_says_so(client, tmp_path):
    (tmp_path / "a.png").write_bytes(PNG.ljust(3_750_000))
    assert client.call("read_file", path="a.png")["content"][1]["type"] == "image"
    (tmp_path / "a.png").write_bytes(PNG.ljust(3_750_001))
    assert client.fail("read_file", path="a.png").startswith("too_large: the image")
