"""The official MCP client against `envhost serve`."""

import asyncio

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from raw_mcp import PATIENCE_S
from working_round import MENDED, working_round

pytest_plugins = ["server_fixtures"]

VERSIONS = {"auto": "2026-07-28", "legacy": "2025-11-25"}
# The round runs pytest, which would load schemathesis each time.
PLAIN_PYTEST = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}


@pytest.fixture(params=VERSIONS)
def converse(request):
    def run(server, path, conversation):
        async def connected():
            settings = {"headers": server.authorization, "timeout": PATIENCE_S, "trust_env": False}
            async with httpx2.AsyncClient(**settings) as http:
                transport = streamable_http_client(server.url + path, http_client=http)
                async with Client(
                    transport, mode=request.param, read_timeout_seconds=120
                ) as client:
                    assert client.protocol_version == VERSIONS[request.param]
                    return await conversation(client)

        return asyncio.run(connected())

    return run


def test_an_agent_works_on_the_default_environment(converse, serve, source_package):
    converse(
        serve(f"[local]\nworkspace = '{source_package}'", env=PLAIN_PYTEST), "/mcp", working_round
    )
    assert MENDED in (source_package / "six.py").read_text()


def test_an_agent_works_on_a_created_environment(converse, serve, source_package):
    server = serve(f"[local]\nworkspace = '{source_package}'", env=PLAIN_PYTEST)
    environment = server.create()
    converse(server, f"/v1/environments/{environment}/mcp", working_round)
    assert MENDED in (server.workspace(environment) / "six.py").read_text()
    assert MENDED not in (source_package / "six.py").read_text()


def test_progress_arrives_while_the_command_runs(converse, server):
    async def conversation(client):
        async def on_progress(_progress, _total, message):
            (server.cwd / "heard").write_text(message)

        command = "echo working; until [ -s heard ]; do sleep 0.01; done; cat heard"
        return await client.call_tool(
            "execute_command", {"command": command}, progress_callback=on_progress
        )

    assert (
        converse(server, "/mcp", conversation).structured_content["stdout"] == "working\nworking\n"
    )
