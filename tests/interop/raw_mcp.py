"""An MCP client on bare pipes, for saying what no real client would."""

import itertools
import json
import queue
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

MODERN = "2026-07-28"
LEGACY = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"]
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
MODERN_META = {VERSION_KEY: MODERN, "io.modelcontextprotocol/clientCapabilities": {}}
PATIENCE_S = 60

Json = dict[str, Any]


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)


def pid_in(file: Path) -> int:
    """Waits for a command to have written its process id there."""
    wait_until(lambda: file.exists() and file.read_text().endswith("\n"))
    return int(file.read_text())


def has_ended(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


class RawClient:
    def __init__(self, argv: list[str | Path], version: str | None = MODERN) -> None:
        """With no version, it neither shakes hands nor adds _meta."""
        self.process = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.version = version
        self._ids = itertools.count(1)
        self._lines: queue.Queue[bytes] = queue.Queue()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        if version in LEGACY:
            self.introduction = self.initialize(version)
            self.notify("notifications/initialized")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            assert self.close() == 0
        finally:
            self.process.kill()

    def _read(self) -> None:
        with self.process.stdout as lines:
            for line in lines:
                self._lines.put(line)

    def close(self) -> int:
        self.process.stdin.close()
        code = self.process.wait(PATIENCE_S)
        self._reader.join(PATIENCE_S)
        return code

    def has_unread(self) -> bool:
        return not self._lines.empty()

    def unread(self) -> list[Json]:
        return [self.receive() for _ in range(self._lines.qsize())]

    def write(self, data: bytes) -> None:
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def send(self, message: object) -> None:
        self.write(json.dumps(message).encode() + b"\n")

    def receive(self) -> Any:
        return json.loads(self._lines.get(timeout=PATIENCE_S).decode())

    def message(self, method: str, **params: Any) -> Json:
        if self.version == MODERN:
            params["_meta"] = MODERN_META | params.get("_meta", {})
        # The id comes last, as it does from the npm client.
        return {"method": method, "params": params, "jsonrpc": "2.0", "id": next(self._ids)}

    def notify(self, method: str, **params: Any) -> None:
        self.send({"jsonrpc": "2.0", "method": method, "params": params})

    def request(self, method: str, **params: Any) -> Json:
        message = self.message(method, **params)
        self.send(message)
        reply = self.receive()
        assert reply["id"] == message["id"], reply
        return reply

    def initialize(self, version: str) -> Json:
        client = {"name": "raw", "version": "1"}
        reply = self.request(
            "initialize", protocolVersion=version, capabilities={}, clientInfo=client
        )
        return reply["result"]

    def tools(self) -> dict[str, Json]:
        return {tool["name"]: tool for tool in self.request("tools/list")["result"]["tools"]}

    def start(self, name: str, **arguments: Any) -> int:
        message = self.message("tools/call", name=name, arguments=arguments)
        self.send(message)
        return message["id"]

    def call(self, name: str, **arguments: Any) -> Json:
        return self.request("tools/call", name=name, arguments=arguments)["result"]

    def succeed(self, name: str, **arguments: Any) -> Json:
        result = self.call(name, **arguments)
        assert not result["isError"], result
        assert json.loads(result["content"][0]["text"]) == result["structuredContent"]
        return result["structuredContent"]

    def fail(self, name: str, **arguments: Any) -> str:
        return error_text(self.call(name, **arguments))


def error_text(result: Json) -> str:
    assert result["isError"], result
    assert "structuredContent" not in result
    return result["content"][0]["text"]
