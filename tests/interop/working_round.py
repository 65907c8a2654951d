"""What an agent does with a real source package, through the official client on any transport."""

import re
import sys
import urllib.request
from typing import Any

from mcp import Client

RUN_TESTS = [
    sys.executable,
    "-B",
    "-m",
    "pytest",
    "-q",
    "--disable-plugin-autoload",
    "test_six.py",
    "-k",
    "byte or ensure",
]
SERVE = [sys.executable, "-u", "-m", "http.server", "--bind", "127.0.0.1", "0"]
ORIGINAL = 'int2byte = struct.Struct(">B").pack'
BROKEN = 'int2byte = struct.Struct(">H").pack'
MENDED = 'int2byte = struct.Struct("<B").pack'


async def use(client: Client, tool: str, **arguments: Any) -> dict[str, Any]:
    """The client itself checks each result against the tool's output schema."""
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.structured_content


async def wait_for_output(client: Client, process_id: str, pattern: str) -> re.Match[str]:
    seen = ""
    offsets: dict[str, int] = {}
    while not (match := re.search(pattern, seen)):
        new = await use(client, "process_output", processId=process_id, waitMs=60_000, **offsets)
        assert new["stdout"] or new["stderr"], f"no {pattern!r} in {seen!r}"
        seen += new["stdout"] + new["stderr"]
        offsets = {key: new[key] for key in ("stdoutOffset", "stderrOffset")}
    return match


async def break_and_mend(client: Client) -> None:
    found = await use(client, "search_files", pattern=ORIGINAL, glob="*.py")
    [match] = found["matches"]
    assert match["path"] == "six.py"
    page = await use(client, "read_file", path="six.py", lineOffset=match["line"] - 1, lineCount=1)
    assert page["content"].strip() == ORIGINAL

    await use(client, "edit_file", path="six.py", search=ORIGINAL, replace=BROKEN)
    failed = await use(client, "execute_command", argv=RUN_TESTS)
    assert failed["exitCode"] == 1
    assert "FAILED test_six.py::test_int2byte" in failed["stdout"]

    await use(client, "edit_file", path="six.py", search=BROKEN, replace=MENDED)
    passed = await use(client, "execute_command", argv=RUN_TESTS)
    assert passed["exitCode"] == 0, passed["stdout"]


async def serve_and_stop(client: Client) -> None:
    server = (await use(client, "start_process", argv=SERVE))["processId"]
    port = (await wait_for_output(client, server, r"port (\d+) "))[1]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://127.0.0.1:{port}/six.py", timeout=60) as response:
        assert MENDED in response.read().decode()
    await wait_for_output(client, server, r'"GET /six\.py HTTP/1\.1" 200')

    assert (await use(client, "terminate_process", processId=server))["exitCode"] == 128 + 15
    assert not (await use(client, "process_status", processId=server))["running"]


async def working_round(client: Client) -> None:
    """Needs a connected client whose workspace, on this machine, is a fresh source_package."""
    await break_and_mend(client)
    await serve_and_stop(client)
