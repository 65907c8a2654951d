"""The bodies of requests and answers."""

import itertools
import json
import math
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ._transport import Request, Take, Transport
from .errors import InvalidArgumentError, UnavailableError, error_from

Json = dict[str, Any]
OnText = Callable[[str], object]
StrPath = str | os.PathLike[str]


def milliseconds(seconds: float | None) -> int:
    """To the host 0 is no limit, so no time may be rounded to it."""
    if seconds is None:
        return 0
    if not 0 <= seconds < math.inf:
        raise InvalidArgumentError(f"{seconds} is not a time; give seconds from 0 up, or None")
    return max(1, round(seconds * 1000))


def _path_text(value: object) -> str:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    raise TypeError(f"one is of type {type(value).__name__}; give text, a number, a list or a dict")


def post(
    path: str,
    arguments: Mapping[str, object],
    data: bytes | Iterable[bytes] | None = None,
    accept: str = "application/json",
) -> Request:
    """`data` is the operation's byte stream: bytes, or an iterable of them."""
    given = {name: value for name, value in arguments.items() if value is not None}
    try:
        text = json.dumps(given, ensure_ascii=False, allow_nan=False, default=_path_text).encode()
    except (TypeError, ValueError) as problem:
        raise InvalidArgumentError(f"the arguments cannot be sent as JSON: {problem}") from None
    headers = {"Accept": accept, "Content-Type": "application/json"}
    if data is None:
        return Request("POST", path, headers=headers, body=(text,))
    headers["Content-Type"] = "application/octet-stream"
    headers["Envhost-Arguments-Length"] = str(len(text))
    if isinstance(data, bytes | bytearray | memoryview):
        return Request("POST", path, headers=headers, body=(text, bytes(data)))
    return Request("POST", path, headers=headers, body=itertools.chain([text], data))


async def fetch_bytes(transport: Transport, request: Request) -> bytes:
    chunks: list[bytes] = []

    async def keep(chunk: bytes) -> None:
        chunks.append(chunk)

    await transport.send(request, keep)
    return b"".join(chunks)


async def fetch_json(transport: Transport, request: Request) -> Json:
    try:
        answer: Json = json.loads(await fetch_bytes(transport, request) or b"{}")
    except json.JSONDecodeError:
        raise UnavailableError(f"{transport.address.url} did not answer as envhost does") from None
    return answer


class LiveOutput:
    """Reads a call's server-sent events. The host gives each one line of data."""

    def __init__(self, on_stdout: Take[str] | None, on_stderr: Take[str] | None) -> None:
        self._listeners = {b"stdout": on_stdout, b"stderr": on_stderr}
        self._unfinished: list[bytes] = []
        self._event = b""
        self._result: Json | None = None

    async def take(self, chunk: bytes) -> None:
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            await self._take_line(b"".join([*self._unfinished, end]))
            self._unfinished.clear()
        self._unfinished.append(rest)

    async def _take_line(self, line: bytes) -> None:
        name, _, value = line.partition(b":")
        if name == b"event":
            self._event = value.strip()
        elif name == b"data":
            if self._event == b"error":
                raise error_from(json.loads(value))
            if self._event == b"result":
                self._result = json.loads(value)
            elif listener := self._listeners.get(self._event):
                await listener(json.loads(value)["text"])

    def result(self) -> Json:
        if self._result is None:
            raise UnavailableError("the host's answer ended before the call's result")
        return self._result
