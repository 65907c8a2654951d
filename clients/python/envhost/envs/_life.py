"""The private host behind a PandaAGI environment, and how that names its paths."""

import asyncio
import os
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

from .._transport import Address, AsyncioTransport
from .._wire import Json, StrPath
from ..aio import AsyncEnvironment, AsyncHost
from ..blocking import Environment, create_environment
from ..errors import NotFoundError
from ..results import EnvironmentStatus
from ._replies import replying


class Life:
    """The first call starts the environment, as does the first after a stop."""

    backend: ClassVar[str]
    auto_start = True
    auto_remove = True

    def __init__(
        self,
        base_path: StrPath,
        metadata: dict[str, Any] | None,
        options: Mapping[str, Any] | None,
        middleware: Sequence[str],
    ) -> None:
        self.base_path = Path(base_path).resolve()
        self.working_directory = self.base_path
        self.metadata = metadata
        self.is_running = False
        self.container_id: str | None = None
        self._more_options = dict(options or {})
        self._middleware = middleware
        self._turn = threading.RLock()
        self._opened: tuple[Environment, AsyncEnvironment] | None = None
        self._opened_with: Json = {}

    def _options(self) -> Json:
        """The backend's settings, apart from its workspace."""
        return {}

    def _note_start(self, status: EnvironmentStatus) -> None:
        self.container_id = status.container_id or status.sandbox_id
        self.is_running = True

    def _start(self) -> tuple[Environment, AsyncEnvironment]:
        with self._turn:
            if self._opened and self.is_running:
                return self._opened
            options = {"workspace": str(self.base_path)} | self._options() | self._more_options
            if self._opened and options != self._opened_with:
                self._stop(remove=True)
                self._end_host()
            if not self._opened:
                made = create_environment(self.backend, options, middleware=self._middleware)
                twin = AsyncHost(AsyncioTransport(Address(made.host.url, made.host.token)))
                self._opened, self._opened_with = (made, AsyncEnvironment(twin, made.id)), options
            self._note_start(self._opened[0].start())
            return self._opened

    def _stop(self, remove: bool) -> None:
        with self._turn:
            if self._opened:
                self._opened[0].stop(remove=remove)
            self.is_running, self.container_id = False, None

    def _end_host(self) -> AsyncHost | None:
        """Returns the asyncio client, which only a coroutine can close."""
        with self._turn:
            opened, self._opened = self._opened, None
            self.is_running, self.container_id = False, None
            if opened:
                opened[0].close()
            return opened[1].host if opened else None

    @property
    def environment(self) -> Environment:
        """The envhost client beneath, for all that PandaAGI has no call for."""
        return self._start()[0]

    async def _started(self) -> AsyncEnvironment:
        if self.is_running and (opened := self._opened):
            return opened[1]
        return (await asyncio.to_thread(self._start))[1]

    def get_exposed_ports(self) -> dict[int, int]:
        raise NotImplementedError

    async def start_container(self) -> Json:
        with replying() as reply:
            await self._started()
            ports = self.get_exposed_ports()
            reply.update(
                message="The environment is running",
                container_id=self.container_id,
                exposed_ports=list(ports),
                port_mappings=ports,
            )
        return reply

    async def stop_container(self, remove: bool | None = None) -> Json:
        with replying(message="The environment is stopped") as reply:
            await asyncio.to_thread(self._stop, self.auto_remove if remove is None else remove)
        return reply

    async def close(self) -> None:
        """Ends the private host. So does the end of this object, or of Python."""
        if client := await asyncio.to_thread(self._end_host):
            await client.close()

    async def __aenter__(self) -> Self:
        if self.auto_start:
            await self.start_container()
        return self

    async def __aexit__(self, *problem: object) -> None:
        await self.close()

    @property
    def current_directory(self) -> Path:
        return self.working_directory

    def _resolve_path(self, path: StrPath) -> Path:
        """To an agent, "/a" is the file a in `base_path`. PandaAGI's tools call this too."""
        whole = Path(path)
        if not whole.is_absolute():
            whole = self.working_directory / whole
        elif not whole.is_relative_to(self.base_path):
            whole = self.base_path.joinpath(*whole.parts[1:])
        return Path(os.path.normpath(whole))

    def change_directory(self, path: StrPath) -> Path:
        """Makes the folder if it is missing."""
        folder = self._resolve_path(path)
        if folder != self.working_directory:
            # Making one, even one that exists, would add a checkpoint.
            try:
                self.environment.list_files(folder, limit=1)
            except NotFoundError:
                self.environment.make_directory(folder, parents=True, exist_ok=True)
        self.working_directory = folder
        return folder
