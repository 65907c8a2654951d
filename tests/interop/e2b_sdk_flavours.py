"""E2B's sync and async SDKs behind one blocking face, so that a test is written once."""

import asyncio
import contextlib
import inspect
import threading
from importlib.metadata import version

import e2b
import pytest
from raw_mcp import PATIENCE_S

SDK_VERSION = version("e2b")


def needs(owner, name):
    if not hasattr(owner, name):
        pytest.skip(f"E2B's SDK {SDK_VERSION} has no {name}")


def pages_of(paginator):
    pages = []
    while paginator.has_next:
        pages.append(paginator.next_items())
    return pages


def all_of(paginator):
    return [item for page in pages_of(paginator) for item in page]


class Sync:
    """The methods are the calls whose shapes differ between the two."""

    Sandbox = e2b.Sandbox

    def close(self):
        pass

    def stream_input(self, target, pid, chunks):
        target.stream_input(pid, iter(chunks))

    def read_stream(self, files, path):
        return b"".join(files.read(path, format="stream"))

    def terminal(self, open_with, *arguments, **options):
        """The handle, and a function that reads until a text has been shown."""
        handle, shown = open_with(*arguments, **options), bytearray()
        events = iter(handle)

        def expect(text):
            while text.encode() not in shown:
                shown.extend(next(events)[2])

        return handle, expect

    def watch(self, files, path, **options):
        """The handle, and a function that returns all events so far."""
        handle, seen = files.watch_dir(path, **options), []

        def events():
            seen.extend(handle.get_new_events())
            return seen

        return handle, events


class Awaited:
    """An object of the async SDK whose calls run on the loop and are waited for."""

    def __init__(self, target, run):
        self._target, self._run = target, run

    def __getattr__(self, name):
        member = getattr(self._target, name)
        if not callable(member):
            return self._wrapped(member)

        def call(*arguments, **options):
            async def on_the_loop():
                result = member(*arguments, **options)
                return await result if inspect.isawaitable(result) else result

            return self._wrapped(self._run(on_the_loop()))

        return call

    def _wrapped(self, value):
        if isinstance(value, list):
            return [self._wrapped(item) for item in value]
        is_async = type(value).__module__.startswith("e2b.sandbox_async")
        return Awaited(value, self._run) if is_async else value


class Async:
    """The loop has a thread, so that handles go on reading between a test's calls."""

    def __init__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.Sandbox = Awaited(e2b.AsyncSandbox, self._run)

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(PATIENCE_S)

    def close(self):
        async def end_tasks():
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await self._loop.shutdown_asyncgens()

        self._run(end_tasks())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def stream_input(self, target, pid, chunks):
        with contextlib.closing(target.stream_input(pid)) as stream:
            for chunk in chunks:
                stream.send(chunk)

    def read_stream(self, files, path):
        async def join(stream):
            return b"".join([chunk async for chunk in stream])

        return self._run(join(files.read(path, format="stream")))

    def terminal(self, open_with, *arguments, **options):
        shown, changed = bytearray(), threading.Condition()

        def show(data):
            with changed:
                shown.extend(data)
                changed.notify()

        def expect(text):
            with changed:
                assert changed.wait_for(lambda: text.encode() in shown, PATIENCE_S), shown

        return open_with(*arguments, on_data=show, **options), expect

    def watch(self, files, path, **options):
        seen = []
        return files.watch_dir(path, on_event=seen.append, **options), lambda: list(seen)
