"""Whole folders, as tar streams."""

import contextlib
import tarfile
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from stat import S_ISDIR
from typing import IO

from . import results
from ._calls import Calls
from ._dockerignore import Ignored
from ._wire import StrPath, fetch_json, post
from .errors import NotFoundError

PIECE_BYTES = 1024**2


@contextlib.contextmanager
def _stream_of(fill: Callable[[tarfile.TarFile], None]) -> Iterator[Iterable[bytes]]:
    with tempfile.TemporaryFile() as file:
        with tarfile.open(fileobj=file, mode="w") as tar:
            fill(tar)
        file.seek(0)
        yield iter(lambda: file.read(PIECE_BYTES), b"")


def _without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def packed(path: StrPath, name: str = ".") -> AbstractContextManager[Iterable[bytes]]:
    """A file or folder of this machine as a tar stream, in which it has that name."""
    return _stream_of(lambda tar: tar.add(path, name, filter=_without_owner))


def build_context(folder: StrPath, dockerfile: str) -> AbstractContextManager[Iterable[bytes]]:
    """What `docker build` would send of that folder."""
    top = Path(folder)
    if not (top / dockerfile).is_file():
        raise NotFoundError(f"there is no file {top / dockerfile}")
    ignored = Ignored(top, dockerfile)

    def fill(tar: tarfile.TarFile, inside: Path = top) -> None:
        for path in sorted(inside.iterdir()):
            name = str(path.relative_to(top))
            is_sent = name not in ignored
            if is_sent:
                tar.add(path, name, recursive=False, filter=_without_owner)
            if (is_sent or ignored.may_spare_part_of(name)) and S_ISDIR(path.lstat().st_mode):
                fill(tar, path)

    return _stream_of(fill)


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
