"""What the three environments share, with the checkpoints that PandaAGI lacks."""

import dataclasses
import socket
from collections.abc import Collection

from .._wire import Json
from ..errors import UnsupportedError
from ._files import Files
from ._replies import replying
from ._shell import Shell

USUAL_PORTS = (8080, 2664)


def is_free(port: int) -> bool:
    """On this machine's loopback."""
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


class BaseEnv(Shell, Files):
    ports: Collection[int] = ()

    def get_exposed_ports(self) -> dict[int, int]:
        return {port: port for port in self.ports}

    def add_port_mapping(self, host_port: int, container_port: int) -> None:
        raise UnsupportedError(f"{type(self).__name__} maps no ports; use get_hosted_url")

    async def get_available_ports(self) -> list[int]:
        return list(self.ports)

    async def is_port_available(self, port: int) -> bool:
        return port not in self.ports and is_free(port)

    async def get_hosted_url(self, port: int) -> str:
        return f"http://localhost:{port}"

    async def create_checkpoint(self, label: str | None = None) -> Json:
        with replying() as reply:
            reply["id"] = await (await self._started()).create_checkpoint(label)
        return reply

    async def list_checkpoints(self) -> Json:
        with replying() as reply:
            listed = await (await self._started()).list_checkpoints()
            reply["checkpoints"] = [dataclasses.asdict(each) for each in listed]
        return reply

    async def restore_checkpoint(self, checkpoint: str) -> Json:
        with replying() as reply:
            restored = await (await self._started()).restore_checkpoint(checkpoint)
            reply.update(dataclasses.asdict(restored))
        return reply

    async def undo(self) -> Json:
        with replying() as reply:
            reply.update(dataclasses.asdict(await (await self._started()).undo()))
        return reply

    async def redo(self) -> Json:
        with replying() as reply:
            reply.update(dataclasses.asdict(await (await self._started()).redo()))
        return reply
