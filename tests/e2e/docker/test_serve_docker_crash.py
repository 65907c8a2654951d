"""A server that is killed while the engine makes a container for it."""

import asyncio
import contextlib
import signal
import threading

import docker_proxy
from docker_lab import BUSYBOX
from raw_http import RawConnection
from raw_mcp import PATIENCE_S, wait_until
from test_serve_docker import containers  # noqa: F401 (a fixture)

pytest_plugins = ["docker_fixtures", "server_fixtures"]


def test_a_container_that_appears_after_the_restart_is_removed(
    containers,  # noqa: F811
    proxy,
    serve,
    monkeypatch,
):
    asked, denied, made = threading.Event(), threading.Event(), threading.Event()

    async def pour_slowly(source, sink):
        """The engine gets the create only once it has told the next server that there is none."""
        is_create = False
        with contextlib.closing(sink), contextlib.suppress(OSError):
            while data := await source.read(1 << 16):
                is_create |= b"/containers/create" in data
                if is_create and data.endswith(b"}"):
                    asked.set()
                    await asyncio.to_thread(denied.wait, PATIENCE_S)
                elif asked.is_set() and b"No such container" in data:
                    denied.set()
                elif b"201 Created" in data:
                    made.set()
                sink.write(data)
                await sink.drain()
            if is_create:
                await asyncio.to_thread(made.wait, PATIENCE_S)

    monkeypatch.setattr(docker_proxy, "_pour", pour_slowly)
    keys = f"image = '{BUSYBOX}'\nhost = '{proxy.host}'\nexpose_common_ports = false"
    # With no mount, the engine makes it even though the workspace has been deleted.
    server = serve(f"pipeline = ['docker']\n[docker]\n{keys}\ncopy_workspace = true")
    containers.state.append(server.state)
    with RawConnection(server) as connection:
        connection.post("/v1/environments", {})
        assert asked.wait(PATIENCE_S)
        server.restart(signal.SIGKILL)
    assert made.wait(PATIENCE_S)
    wait_until(lambda: not any((server.state / "server" / "environments").iterdir()))
    assert containers() == []
