"""The official MCP client against `envhost mcp`."""

import asyncio
import base64
import os

import pytest
from mcp import Client, StdioServerParameters
from sample_images import image_bytes
from working_round import MENDED, use, working_round

VERSIONS = {"auto": "2026-07-28", "legacy": "2025-11-25"}


@pytest.fixture(params=VERSIONS)
def converse(request, envhost_program):
    def run(workspace, conversation):
        server = StdioServerParameters(
            command=str(envhost_program),
            args=["--workspace", str(workspace), "mcp"],
            env=dict(os.environ),
        )

        async def connected():
            async with Client(server, mode=request.param, read_timeout_seconds=120) as client:
                assert client.protocol_version == VERSIONS[request.param]
                return await conversation(client)

        return asyncio.run(connected())

    return run


def test_an_agent_works_on_a_real_package(converse, source_package):
    converse(source_package, working_round)
    assert MENDED in (source_package / "six.py").read_text()


def test_progress_arrives_while_the_command_runs(converse, tmp_path):
    async def conversation(client):
        async def on_progress(_progress, _total, message):
            (tmp_path / "heard").write_text(message)

        command = "echo working; until [ -s heard ]; do sleep 0.01; done; cat heard"
        return await client.call_tool(
            "execute_command", {"command": command}, progress_callback=on_progress
        )

    assert converse(tmp_path, conversation).structured_content["stdout"] == "working\nworking\n"


def test_an_image_and_an_error_pass_the_clients_checks(converse, tmp_path):
    picture = base64.b64encode(image_bytes("GIF")).decode()

    async def conversation(client):
        await use(client, "write_file", path="a.gif", content=picture, encoding="base64")
        return [await client.call_tool("read_file", {"path": path}) for path in ("a.gif", "none")]

    image, error = converse(tmp_path, conversation)
    assert (image.content[1].mime_type, image.content[1].data) == ("image/gif", picture)
    assert error.is_error
    assert error.content[0].text.startswith("not_found: ")
