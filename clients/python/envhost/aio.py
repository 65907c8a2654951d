"""Hosts and environments for asyncio."""

import asyncio
import contextlib
import logging
import ssl
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from typing import Any, Self, Unpack
from urllib.parse import quote

from ._archives import Archives, build_context
from ._calls import environment_path
from ._checkpoints import Checkpoints
from ._commands import Commands
from ._files import Files
from ._opening import Opening
from ._options import Options, body_for
from ._private_host import PrivateHost
from ._settings import Config, refuse_idle_tables
from ._transport import Address, AsyncioTransport, Request, Take, Transport
from ._wire import Json, StrPath, fetch_json, post
from .errors import CancelledError, NotFoundError, UnavailableError
from .results import EnvironmentStatus, Origin, Restored, StatusEvent, Token, Usage, parse

EVENT_WAIT_MS = 60_000
USUAL_MIDDLEWARE = ("pdf", "checkpoint")


class AsyncEnvironment(Commands, Files, Archives, Checkpoints):
    """One workspace with its processes and history. Cancelling a task cancels its call."""

    def __init__(self, host: "AsyncHost", environment_id: str, *, is_ours: bool = False) -> None:
        super().__init__(host._transport, environment_id)
        self.host = host
        self.origin: Origin | None = None  # of one that `fork` returned
        self._is_ours = is_ours
        self._owns_host = False

    async def status(self) -> EnvironmentStatus:
        return parse(EnvironmentStatus, await self.call("environment_status"))

    async def usage(self) -> Usage:
        return parse(Usage, await self.call("environment_usage"))

    async def start(self) -> EnvironmentStatus:
        return parse(EnvironmentStatus, await self.call("start_environment"))

    async def stop(self, *, remove: bool = False, freeze: bool = False) -> EnvironmentStatus:
        answer = await self.call("stop_environment", remove=remove, freeze=freeze)
        return parse(EnvironmentStatus, answer)

    async def fork(
        self, *, checkpoint: str | None = None, pipeline: str | None = None, count: int = 1
    ) -> list["AsyncEnvironment"]:
        """New environments with the live workspace's files, or with a checkpoint's."""
        arguments = {"checkpoint": checkpoint, "pipeline": pipeline, "count": count}
        answer = await fetch_json(self._transport, post(f"{self._path}/fork", arguments))
        forks = [AsyncEnvironment(self.host, e["id"], is_ours=True) for e in answer["environments"]]
        for fork in forks:
            fork.origin = parse(Origin, answer)
        return forks

    async def merge(
        self, fork: "AsyncEnvironment | str", *, force: bool = False, dry_run: bool = False
    ) -> Restored:
        """Brings a fork's changes into this environment, as one step. Raises ConflictError."""
        source = fork if isinstance(fork, str) else fork.id
        request = post(f"{self._path}/merge", {"from": source, "force": force, "dryRun": dry_run})
        return parse(Restored, await fetch_json(self._transport, request))

    async def events(self, after: int = 0) -> AsyncGenerator[Json, None]:
        """The kept events with a higher `sequence` than `after`, and then each new one."""
        while True:
            page = await self.call("wait_events", after=after, waitMs=EVENT_WAIT_MS)
            for event in page["events"]:
                yield event
            after = page["nextAfter"]

    def on_status(self, listener: Callable[[StatusEvent], object]) -> asyncio.Task[None]:
        """Reports each status so far and to come, until the task is cancelled or all ends."""
        reporting = self._report_statuses(self._transport.adopt(listener))
        return self.host._keep(asyncio.create_task(reporting))

    async def _report_statuses(self, listener: Take[StatusEvent]) -> None:
        events = self.events()
        while True:
            try:
                event = await anext(events)
            except (CancelledError, NotFoundError, UnavailableError):
                return
            if event["type"] == "environment_status":
                await listener(parse(StatusEvent, event))

    async def delete(self) -> None:
        """Ends its processes, and removes the files and history that the host made for it."""
        await fetch_json(self._transport, Request("DELETE", self._path))
        self._is_ours = False

    async def close(self) -> None:
        """Ends what this object began. One that was only looked up goes on."""
        if self._owns_host:
            await self.host.close()
        elif self._is_ours and not self.host._is_closed:
            with contextlib.suppress(NotFoundError):
                await self.delete()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *problem: object) -> None:
        await self.close()


class AsyncHost:
    """A server with its environments. Get one from `start` or `connect`."""

    def __init__(self, transport: Transport, process: PrivateHost | None = None) -> None:
        self.url = transport.address.url
        self.token = transport.address.token
        self._transport = transport
        self._process = process
        self._is_closed = False
        self._tasks: set[asyncio.Task[None]] = set()

    @classmethod
    async def start(
        cls,
        config: Config | None = None,
        *,
        workspace: StrPath | None = None,
        pipeline: str | None = None,
        session: str | None = None,
        logger: logging.Logger | None = None,
    ) -> Self:
        """Starts a private host. `config` is a TOML file, or a dict of what one would hold."""
        flags = {"workspace": workspace, "pipeline": pipeline, "session": session}
        process = await asyncio.to_thread(PrivateHost, config, logger, flags)
        return cls(AsyncioTransport(process.address), process)

    @classmethod
    async def connect(cls, url: str, token: str, *, trust: ssl.SSLContext | None = None) -> Self:
        """Uses a running `envhost serve`. `trust` takes the place of the usual certificates."""
        return await cls(AsyncioTransport(Address(url, token, trust)))._checked()

    async def _checked(self) -> Self:
        try:
            await self.list()
        except BaseException:
            await self.close()
            raise
        return self

    def _keep(self, task: asyncio.Task[None]) -> asyncio.Task[None]:
        self._tasks.add(task)  # the loop holds it only weakly
        task.add_done_callback(self._tasks.discard)
        return task

    async def create(
        self, pipeline: str | None = None, **options: Unpack[Options]
    ) -> AsyncEnvironment:
        """A new environment, with a workspace of its own."""
        request = post("/environments", {"pipeline": pipeline, **body_for(options)})
        answer = await fetch_json(self._transport, request)
        return AsyncEnvironment(self, answer["id"], is_ours=True)

    async def build_image(
        self,
        folder: StrPath,
        *,
        dockerfile: str = "Dockerfile",
        pipeline: str = "default",
        force: bool = False,
    ) -> str:
        """Returns the image's name, for `create`. The same files are built only once."""
        query = {"pipeline": pipeline, "dockerfile": dockerfile, "force": str(force).lower()}
        with build_context(folder, dockerfile) as context:
            request = Request(
                "POST", "/images", query, {"Content-Type": "application/x-tar"}, context
            )
            return str((await fetch_json(self._transport, request))["image"])

    async def create_token(
        self, *, environment: str | None = None, tenant: str | None = None
    ) -> Token:
        """For one environment's id, or for the environments that a tenant creates."""
        request = post("/tokens", {"environment": environment, "tenant": tenant})
        return parse(Token, await fetch_json(self._transport, request))

    async def revoke_token(self, token_id: str) -> None:
        await fetch_json(self._transport, Request("DELETE", f"/tokens/{quote(token_id, safe='')}"))

    async def get(self, environment_id: str) -> AsyncEnvironment:
        """The id "default" is the one that works in the configured workspace itself."""
        await fetch_json(self._transport, Request("GET", environment_path(environment_id)))
        return AsyncEnvironment(self, environment_id)

    async def list(self, *, labels: Mapping[str, str] | None = None) -> list[AsyncEnvironment]:
        """Oldest first. With `labels`, only those that have them all."""
        query = {"label": [f"{key}={value}" for key, value in (labels or {}).items()]}
        answer = await fetch_json(self._transport, Request("GET", "/environments", query))
        return [AsyncEnvironment(self, each["id"]) for each in answer["environments"]]

    async def _sole_environment(self, *, in_place: bool) -> AsyncEnvironment:
        try:
            environment = await (self.get("default") if in_place else self.create())
            if in_place and (now := await environment.status()).status == "error":
                raise UnavailableError(f"the environment did not start: {now.message}")
        except BaseException:
            await self.close()
            raise
        environment._owns_host = True
        return environment

    async def close(self) -> None:
        """Ends a private host with all its environments. A served one goes on."""
        self._is_closed = True
        if self._process:
            await self._transport.wait_for(self._process.end)
        await self._transport.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *problem: object) -> None:
        await self.close()


def settings_for(
    backend: str,
    options: Mapping[str, Any] | None,
    middleware: Sequence[str],
    tables: Mapping[str, Any] | None,
) -> tuple[Json, StrPath | None]:
    """A host's settings, and the workspace to work in, unless the host is to make one."""
    refuse_idle_tables(tables or {}, [*middleware, backend])
    table = {**(tables or {}).get(backend, {}), **(options or {})}
    # A sandbox's workspace is no folder of this machine, so it shares no history with others.
    workspace = None if backend == "e2b" else table.pop("workspace", None)
    return {**(tables or {}), "pipeline": [*middleware, backend], backend: table}, workspace


def create_async_environment(
    type: str = "local",
    options: Mapping[str, Any] | None = None,
    logger: logging.Logger | None = None,
    *,
    middleware: Sequence[str] = USUAL_MIDDLEWARE,
    tables: Mapping[str, Any] | None = None,
) -> Opening[AsyncEnvironment]:
    """As `create_environment`, for asyncio. Use it with `await` or `async with`."""

    async def create() -> AsyncEnvironment:
        config, workspace = settings_for(type, options, middleware, tables)
        host = await AsyncHost.start(config, workspace=workspace, logger=logger)
        return await host._sole_environment(in_place=workspace is not None)

    return Opening(create())
