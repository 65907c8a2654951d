"""HTTP. This is the only place where blocking and asyncio differ in how they reach a host."""

import asyncio
import contextlib
import inspect
import json
import re
import socket
import ssl
import struct
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import httpx

from .errors import EnvhostError, InvalidArgumentError, UnavailableError, error_from

CONNECT_TIMEOUT_S = 30
# asyncio copies what a socket does not take at once, so a large body goes in pieces.
PIECE_BYTES = 256 * 1024
CANNOT_AWAIT = (
    "the blocking client cannot await a callback; give a plain function, "
    "or use create_async_environment"
)

T = TypeVar("T")
Take = Callable[[T], Awaitable[None]]


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: Mapping[str, str | list[str]] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    body: Iterable[bytes] = ()


def _pieces(body: Iterable[bytes]) -> Iterator[bytes]:
    for part in body:
        for start in range(0, len(part), PIECE_BYTES):
            yield part[start : start + PIECE_BYTES]


async def _async_pieces(body: Iterable[bytes]) -> AsyncIterator[bytes]:
    for piece in _pieces(body):
        yield piece


@dataclass(frozen=True)
class Address:
    url: str
    token: str = field(repr=False)
    trust: ssl.SSLContext | None = None

    def client_settings(self) -> dict[str, Any]:
        try:
            url = httpx.URL(self.url)
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise InvalidArgumentError("the server's URL must be like http://127.0.0.1:7464")
        if not re.fullmatch("[!-~]+", self.token):
            raise InvalidArgumentError("the token must be ASCII with no space or line break")
        return {
            "base_url": url.join(url.path.rstrip("/") + "/v1"),
            "headers": {"Authorization": f"Bearer {self.token}"},
            "timeout": httpx.Timeout(None, connect=CONNECT_TIMEOUT_S),
            "trust_env": False,  # a proxy would see the token, and cannot reach our loopback
        }

    def pool_settings(self) -> dict[str, Any]:
        # Loading the system's certificates takes longer than starting a host.
        usual = httpx.URL(self.url).scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        return {
            "limits": httpx.Limits(max_connections=None, max_keepalive_connections=20),
            "verify": self.trust or usual,
            # Closing resets. A plain close would wait behind input that a command does not read.
            "socket_options": [(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))],
        }


class Transport:
    """Its subclasses send requests. A connection that closes early cancels its call."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self._settings = address.client_settings()
        self._is_closed = False

    async def send(self, request: Request, take: Take[bytes]) -> None:
        """Gives `take` the answer's body as it arrives."""
        raise NotImplementedError

    def adopt(self, callback: Callable[[T], object]) -> Take[T]:
        """A user's callback, in the form that this transport's coroutines can await."""
        raise NotImplementedError

    async def wait_for(self, work: Callable[[], None]) -> None:
        """Does blocking work, without holding up an event loop."""
        work()

    async def close(self) -> None:
        self._is_closed = True

    @contextlib.contextmanager
    def _reaching_host(self) -> Iterator[None]:
        if self._is_closed:
            raise UnavailableError("this host has been closed; start or connect to another")
        try:
            yield
        except httpx.ConnectTimeout as problem:
            raise UnavailableError(
                f"cannot connect to {self.address.url} within {CONNECT_TIMEOUT_S} s; "
                "check the URL and any firewall before it"
            ) from problem
        except httpx.RequestError as problem:
            cause = str(problem) or type(problem).__name__
            raise UnavailableError(f"no whole answer from {self.address.url}: {cause}") from problem

    def _refusal(self, response: httpx.Response) -> EnvhostError:
        try:
            return error_from(json.loads(response.content))
        except (ValueError, KeyError, TypeError):
            return UnavailableError(
                f"{self.address.url} answered {response.status_code}, and not as envhost does"
            )

    @staticmethod
    def _arguments(request: Request, pieces: Callable[[Iterable[bytes]], object]) -> dict[str, Any]:
        headers = dict(request.headers)
        if isinstance(request.body, tuple):
            headers["Content-Length"] = str(sum(map(len, request.body)))
        return {
            "method": request.method,
            "url": request.path,
            "params": request.query,
            "headers": headers,
            "content": pieces(request.body) if request.body else None,
        }


class BlockingTransport(Transport):
    """Its coroutines never suspend, so they need no event loop."""

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        pool = httpx.HTTPTransport(**address.pool_settings())
        self._client = httpx.Client(transport=pool, **self._settings)

    async def send(self, request: Request, take: Take[bytes]) -> None:
        arguments = self._arguments(request, _pieces)
        with self._reaching_host(), self._client.stream(**arguments) as response:
            if not response.is_success:
                response.read()
                raise self._refusal(response)
            for chunk in response.iter_bytes():
                await take(chunk)

    def adopt(self, callback: Callable[[T], object]) -> Take[T]:
        if inspect.iscoroutinefunction(callback):
            raise InvalidArgumentError(CANNOT_AWAIT)

        async def take(value: T) -> None:
            if inspect.iscoroutine(returned := callback(value)):
                returned.close()
                raise InvalidArgumentError(CANNOT_AWAIT)

        return take

    async def close(self) -> None:
        await super().close()
        self._client.close()


class AsyncioTransport(Transport):
    def __init__(self, address: Address) -> None:
        super().__init__(address)
        # A connection belongs to one loop, and programs call asyncio.run many times.
        self._clients: dict[asyncio.AbstractEventLoop, httpx.AsyncClient] = {}

    def _client(self) -> httpx.AsyncClient:
        loop = asyncio.get_running_loop()
        if loop not in self._clients:
            for ended in [each for each in list(self._clients) if each.is_closed()]:
                self._clients.pop(ended, None)
            pool = httpx.AsyncHTTPTransport(**self.address.pool_settings())
            self._clients[loop] = httpx.AsyncClient(transport=pool, **self._settings)
        return self._clients[loop]

    async def send(self, request: Request, take: Take[bytes]) -> None:
        with self._reaching_host():
            async with self._client().stream(**self._arguments(request, _async_pieces)) as response:
                if not response.is_success:
                    await response.aread()
                    raise self._refusal(response)
                async for chunk in response.aiter_bytes():
                    await take(chunk)

    def adopt(self, callback: Callable[[T], object]) -> Take[T]:
        async def take(value: T) -> None:
            # A task that it returns runs by itself, and is not waited for.
            if inspect.iscoroutine(returned := callback(value)):
                await returned

        return take

    async def close(self) -> None:
        await super().close()
        if client := self._clients.pop(asyncio.get_running_loop(), None):
            await client.aclose()

    async def wait_for(self, work: Callable[[], None]) -> None:
        await asyncio.to_thread(work)
