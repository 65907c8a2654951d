"""Hosts and environments for plain code. Each method runs its twin in `aio` on the spot."""

import asyncio
import contextlib
import functools
import logging
import ssl
import threading
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack

from ._options import Options
from ._private_host import PrivateHost
from ._settings import Config
from ._transport import Address, AsyncioTransport, BlockingTransport, Take
from ._wire import Json, StrPath
from .aio import USUAL_MIDDLEWARE, AsyncEnvironment, AsyncHost, settings_for
from .results import Restored, StatusEvent, Token

P = ParamSpec("P")
T = TypeVar("T")


def _finish(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    raise AssertionError("a coroutine suspended on a blocking transport")


def _blocking(
    method: Callable[Concatenate[AsyncEnvironment, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["Environment", P], T]:
    @functools.wraps(method)
    def run(self: "Environment", /, *arguments: P.args, **named: P.kwargs) -> T:
        return _finish(method(self._twin, *arguments, **named))

    return run


class Subscription:
    """Calls a listener on a thread of its own."""

    def __init__(self, address: Address, environment_id: str, listener: Take[StatusEvent]) -> None:
        # Unlike a blocking read, a task can be interrupted.
        host = AsyncHost(AsyncioTransport(address))
        self._loop = asyncio.new_event_loop()
        self._task = self._loop.create_task(
            AsyncEnvironment(host, environment_id)._report_statuses(listener)
        )
        self._thread = threading.Thread(target=self._run, args=[host], daemon=True)
        self._thread.start()

    def _run(self, host: AsyncHost) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            try:
                with contextlib.suppress(asyncio.CancelledError):
                    runner.get_loop().run_until_complete(self._task)
            finally:
                runner.run(host.close())

    def cancel(self) -> None:
        """Once it returns, the listener is called no more."""
        with contextlib.suppress(RuntimeError):  # the loop has ended
            self._loop.call_soon_threadsafe(self._task.cancel)
        if threading.current_thread() is not self._thread:
            self._thread.join()


class Environment:
    """One workspace with its processes and history. Threads may share it."""

    def __init__(self, twin: AsyncEnvironment) -> None:
        self.id = twin.id
        self.host = Host(twin.host)
        self.origin = twin.origin
        self._twin = twin

    call = _blocking(AsyncEnvironment.call)
    execute = _blocking(AsyncEnvironment.execute)
    start_process = _blocking(AsyncEnvironment.start_process)
    process_status = _blocking(AsyncEnvironment.process_status)
    process_output = _blocking(AsyncEnvironment.process_output)
    write_to_process = _blocking(AsyncEnvironment.write_to_process)
    terminate_process = _blocking(AsyncEnvironment.terminate_process)
    list_processes = _blocking(AsyncEnvironment.list_processes)
    read_bytes = _blocking(AsyncEnvironment.read_bytes)
    write_bytes = _blocking(AsyncEnvironment.write_bytes)
    read_file = _blocking(AsyncEnvironment.read_file)
    write_file = _blocking(AsyncEnvironment.write_file)
    edit_file = _blocking(AsyncEnvironment.edit_file)
    apply_patch = _blocking(AsyncEnvironment.apply_patch)
    list_files = _blocking(AsyncEnvironment.list_files)
    stat_file = _blocking(AsyncEnvironment.stat_file)
    delete_file = _blocking(AsyncEnvironment.delete_file)
    move_file = _blocking(AsyncEnvironment.move_file)
    make_directory = _blocking(AsyncEnvironment.make_directory)
    change_directory = _blocking(AsyncEnvironment.change_directory)
    find_files = _blocking(AsyncEnvironment.find_files)
    search_files = _blocking(AsyncEnvironment.search_files)
    export_archive = _blocking(AsyncEnvironment.export_archive)
    import_archive = _blocking(AsyncEnvironment.import_archive)
    export_patch = _blocking(AsyncEnvironment.export_patch)
    create_checkpoint = _blocking(AsyncEnvironment.create_checkpoint)
    list_checkpoints = _blocking(AsyncEnvironment.list_checkpoints)
    diff_checkpoint = _blocking(AsyncEnvironment.diff_checkpoint)
    restore_checkpoint = _blocking(AsyncEnvironment.restore_checkpoint)
    undo = _blocking(AsyncEnvironment.undo)
    redo = _blocking(AsyncEnvironment.redo)
    status = _blocking(AsyncEnvironment.status)
    usage = _blocking(AsyncEnvironment.usage)
    start = _blocking(AsyncEnvironment.start)
    stop = _blocking(AsyncEnvironment.stop)
    delete = _blocking(AsyncEnvironment.delete)
    close = _blocking(AsyncEnvironment.close)

    def fork(
        self, *, checkpoint: str | None = None, pipeline: str | None = None, count: int = 1
    ) -> list["Environment"]:
        """New environments with the live workspace's files, or with a checkpoint's."""
        forks = _finish(self._twin.fork(checkpoint=checkpoint, pipeline=pipeline, count=count))
        return [Environment(each) for each in forks]

    def merge(
        self, fork: "Environment | str", *, force: bool = False, dry_run: bool = False
    ) -> Restored:
        """Brings a fork's changes into this environment, as one step. Raises ConflictError."""
        source = fork if isinstance(fork, str) else fork.id
        return _finish(self._twin.merge(source, force=force, dry_run=dry_run))

    def events(self, after: int = 0) -> Iterator[Json]:
        """The kept events with a higher `sequence` than `after`, and then each new one."""
        events = self._twin.events(after)
        while True:
            yield _finish(events.asend(None))

    def on_status(self, listener: Callable[[StatusEvent], object]) -> Subscription:
        """Reports each status so far and to come, until that is cancelled or all ends."""
        transport = self._twin._transport
        return Subscription(transport.address, self.id, transport.adopt(listener))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *problem: object) -> None:
        self.close()


class Host:
    """A server with its environments. Get one from `start` or `connect`."""

    def __init__(self, twin: AsyncHost) -> None:
        self.url = twin.url
        self.token = twin.token
        self._twin = twin

    @classmethod
    def start(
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
        process = PrivateHost(config, logger, flags)
        return cls(AsyncHost(BlockingTransport(process.address), process))

    @classmethod
    def connect(cls, url: str, token: str, *, trust: ssl.SSLContext | None = None) -> Self:
        """Uses a running `envhost serve`. `trust` takes the place of the usual certificates."""
        return cls(_finish(AsyncHost(BlockingTransport(Address(url, token, trust)))._checked()))

    def create(self, pipeline: str | None = None, **options: Unpack[Options]) -> Environment:
        """A new environment, with a workspace of its own."""
        return Environment(_finish(self._twin.create(pipeline, **options)))

    def build_image(
        self,
        folder: StrPath,
        *,
        dockerfile: str = "Dockerfile",
        pipeline: str = "default",
        force: bool = False,
    ) -> str:
        """Returns the image's name, for `create`. The same files are built only once."""
        return _finish(
            self._twin.build_image(folder, dockerfile=dockerfile, pipeline=pipeline, force=force)
        )

    def create_token(self, *, environment: str | None = None, tenant: str | None = None) -> Token:
        """For one environment's id, or for the environments that a tenant creates."""
        return _finish(self._twin.create_token(environment=environment, tenant=tenant))

    def revoke_token(self, token_id: str) -> None:
        _finish(self._twin.revoke_token(token_id))

    def get(self, environment_id: str) -> Environment:
        """The id "default" is the one that works in the configured workspace itself."""
        return Environment(_finish(self._twin.get(environment_id)))

    def list(self, *, labels: Mapping[str, str] | None = None) -> list[Environment]:
        """Oldest first. With `labels`, only those that have them all."""
        return [Environment(each) for each in _finish(self._twin.list(labels=labels))]

    def close(self) -> None:
        """Ends a private host with all its environments. A served one goes on."""
        _finish(self._twin.close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *problem: object) -> None:
        self.close()


def create_environment(
    type: str = "local",
    options: Mapping[str, Any] | None = None,
    logger: logging.Logger | None = None,
    *,
    middleware: Sequence[str] = USUAL_MIDDLEWARE,
    tables: Mapping[str, Any] | None = None,
) -> Environment:
    """An environment on a private host, which ends when it is closed.

    `type` names a backend and `options` is its table of settings; `tables` has the others. It
    works in the option `workspace`, or else in an empty folder that goes with it.
    """
    config, workspace = settings_for(type, options, middleware, tables)
    host = Host.start(config, workspace=workspace, logger=logger)
    return Environment(_finish(host._twin._sole_environment(in_place=workspace is not None)))
