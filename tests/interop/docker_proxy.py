"""A way to the engine that a test can cut, close and open again."""

import asyncio
import contextlib
import threading


class Proxy:
    def __init__(self, engine_host, path=None, tls=None):
        """Listens on the Unix socket `path`, or else on a port of 127.0.0.1."""
        self.connections = 0
        self._engine = engine_host.removeprefix("unix://")
        self._path, self._tls, self._port = path, tls, 0
        self._relays = set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.come_back()

    @property
    def host(self):
        return f"unix://{self._path}" if self._path else f"tcp://127.0.0.1:{self._port}"

    def cut(self):
        self._run(self._cut())

    def go_away(self):
        self._loop.call_soon_threadsafe(self._server.close)
        self.cut()

    def come_back(self):
        if self._path:
            self._server = self._run(asyncio.start_unix_server(self._relay, self._path))
            self._path.chmod(0o600)
        else:
            start = asyncio.start_server(self._relay, "127.0.0.1", self._port, ssl=self._tls)
            self._server = self._run(start)
            self._port = self._server.sockets[0].getsockname()[1]

    def close(self):
        self.go_away()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _cut(self):
        relays = list(self._relays)
        for relay in relays:
            relay.cancel()
        await asyncio.gather(*relays, return_exceptions=True)

    async def _relay(self, from_client, to_client):
        self.connections += 1
        self._relays.add(asyncio.current_task())
        with contextlib.closing(to_client), contextlib.suppress(asyncio.CancelledError):
            from_engine, to_engine = await asyncio.open_unix_connection(self._engine)
            with contextlib.closing(to_engine):
                await asyncio.gather(_pour(from_client, to_engine), _pour(from_engine, to_client))


async def _pour(source, sink):
    with contextlib.closing(sink), contextlib.suppress(OSError):
        while data := await source.read(1 << 16):
            sink.write(data)
            await sink.drain()
