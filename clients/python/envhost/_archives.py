"""Whole folders, as tar streams."""

import contextlib
import tarfile
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO

from . import results
from ._calls import Calls
from ._wire import StrPath, fetch_json, post

PIECE_BYTES = 1024**2


@contextlib.contextmanager
def packed(path: StrPath, name: str = ".") -> Iterator[Iterable[bytes]]:
    """A file or folder of this machine as a tar stream, in which it has that name."""
    with tempfile.TemporaryFile() as file:
        with tarfile.open(fileobj=file, mode="w") as tar:
            tar.add(path, name)
        file.seek(0)
        yield iter(lambda: file.read(PIECE_BYTES), b"")


class Archives(Calls):
    async def export_archive(
        self, file: IO[bytes], path: StrPath = ".", *, user: str | None = None
    ) -> None:
        """Writes a folder's contents, or one file, to `file` as a tar archive."""

        async def keep(chunk: bytes) -> None:
            file.write(chunk)

        request = post(f"{self._path}/export_archive", {"path": path, "user": user})
        await self._transport.send(request, keep)

    async def import_archive(
        self,
        data: bytes | Iterable[bytes],
        path: StrPath = ".",
        *,
        user: str | None = None,
        execution_id: str | None = None,
    ) -> results.Changes | None:
        """Unpacks a tar archive, plain or gzipped. `data` may be an open binary file."""
        arguments = {"path": path, "user": user, "executionId": execution_id}
        request = post(f"{self._path}/import_archive", arguments, data)
        return results.changes_in(await fetch_json(self._transport, request))
