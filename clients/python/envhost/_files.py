"""File operations."""

import io
from collections.abc import Iterable, Iterator
from typing import Literal

from . import results
from ._calls import Calls
from ._wire import StrPath, fetch_bytes, fetch_json, post
from .errors import InvalidArgumentError
from .results import parse

WriteMode = Literal["overwrite", "append", "create"]


def _only_bytes(parts: Iterable[object]) -> Iterator[bytes]:
    for part in parts:
        if not isinstance(part, bytes | bytearray | memoryview):
            raise InvalidArgumentError(
                f"write_bytes takes bytes, but its data yields {type(part).__name__}; "
                'open a file with "rb", or encode text'
            )
        yield bytes(part)


class Files(Calls):
    async def read_bytes(
        self, path: StrPath, *, max_bytes: int | None = None, user: str | None = None
    ) -> bytes:
        """The file's exact bytes, or its first `max_bytes`."""
        arguments = {"path": path, "maxBytes": max_bytes, "user": user}
        request = post(f"{self._path}/read_file", arguments, accept="application/octet-stream")
        return await fetch_bytes(self._transport, request)

    async def write_bytes(
        self,
        path: StrPath,
        data: bytes | Iterable[bytes],
        *,
        mode: WriteMode = "overwrite",
        user: str | None = None,
        force: bool = False,
        execution_id: str | None = None,
    ) -> results.WrittenFile:
        """`data` may also be an open binary file, or anything else that yields bytes."""
        if isinstance(data, str) or not isinstance(data, Iterable):
            raise InvalidArgumentError("write_bytes takes bytes; for text, use write_file")
        if isinstance(data, io.TextIOBase):
            raise InvalidArgumentError('write_bytes takes bytes; open the file with "rb"')
        if not isinstance(data, bytes | bytearray | memoryview):
            data = _only_bytes(data)
        arguments = {
            "path": path,
            "mode": mode,
            "user": user,
            "force": force or None,
            "executionId": execution_id,
        }
        request = post(f"{self._path}/write_file", arguments, data)
        return parse(results.WrittenFile, await fetch_json(self._transport, request))

    async def read_file(
        self,
        path: StrPath,
        *,
        line_offset: int | None = None,
        line_count: int | None = None,
        byte_offset: int | None = None,
        max_bytes: int | None = None,
        charset: str | None = None,
        user: str | None = None,
    ) -> results.FileText:
        """A page of a file's text, or of a PDF's."""
        answer = await self.call(
            "read_file",
            path=path,
            lineOffset=line_offset,
            lineCount=line_count,
            byteOffset=byte_offset,
            maxBytes=max_bytes,
            charset=charset,
            user=user,
        )
        return parse(results.FileText, answer)

    async def write_file(
        self,
        path: StrPath,
        content: str,
        *,
        mode: WriteMode = "overwrite",
        charset: str | None = None,
        user: str | None = None,
        force: bool = False,
        execution_id: str | None = None,
    ) -> results.WrittenFile:
        if isinstance(content, bytes | bytearray | memoryview):
            raise InvalidArgumentError("write_file takes text; for bytes, use write_bytes")
        answer = await self.call(
            "write_file",
            path=path,
            content=content,
            mode=mode,
            charset=charset,
            user=user,
            force=force or None,
            executionId=execution_id,
        )
        return parse(results.WrittenFile, answer)

    async def edit_file(
        self,
        path: StrPath,
        search: str,
        replace: str,
        *,
        replace_all: bool = False,
        charset: str | None = None,
        execution_id: str | None = None,
    ) -> int:
        """Returns the number of replacements."""
        answer = await self.call(
            "edit_file",
            path=path,
            search=search,
            replace=replace,
            replaceAll=replace_all,
            executionId=execution_id,
            charset=charset,
        )
        return int(answer["replacements"])

    async def apply_patch(
        self,
        patch: str,
        *,
        charset: str | None = None,
        force: bool = False,
        execution_id: str | None = None,
    ) -> results.Changes | None:
        """Takes a unified diff, or the form that starts with *** Begin Patch. All files or none."""
        answer = await self.call(
            "apply_patch",
            patch=patch,
            charset=charset,
            force=force or None,
            executionId=execution_id,
        )
        return results.changes_in(answer)

    async def list_files(
        self,
        path: StrPath = ".",
        *,
        recursive: bool = False,
        include_hidden: bool = False,
        depth: int | None = None,
        details: bool = False,
        limit: int | None = None,
    ) -> list[results.Entry]:
        entries = await self._all_of(
            "list_files",
            "entries",
            limit,
            path=path,
            recursive=recursive,
            includeHidden=include_hidden,
            depth=depth,
            details=details,
        )
        return [parse(results.Entry, each) for each in entries]

    async def stat_file(self, path: StrPath, *, details: bool = False) -> results.Entry:
        return parse(results.Entry, await self.call("stat_file", path=path, details=details))

    async def delete_file(
        self, path: StrPath, *, force: bool = False, execution_id: str | None = None
    ) -> results.Changes | None:
        """A folder goes with all that is in it. `force` also deletes what is not captured."""
        return results.changes_in(
            await self.call("delete_file", path=path, force=force or None, executionId=execution_id)
        )

    async def move_file(
        self,
        path: StrPath,
        destination: StrPath,
        *,
        overwrite: bool = False,
        force: bool = False,
        execution_id: str | None = None,
    ) -> results.Changes | None:
        answer = await self.call(
            "move_file",
            path=path,
            destination=destination,
            overwrite=overwrite,
            force=force or None,
            executionId=execution_id,
        )
        return results.changes_in(answer)

    async def make_directory(
        self,
        path: StrPath,
        *,
        parents: bool = False,
        exist_ok: bool = False,
        execution_id: str | None = None,
    ) -> results.Changes | None:
        answer = await self.call(
            "make_directory", path=path, parents=parents, existOk=exist_ok, executionId=execution_id
        )
        return results.changes_in(answer)

    async def change_directory(self, path: StrPath) -> str:
        """Returns the new working directory."""
        return str((await self.call("change_directory", path=path))["path"])

    async def find_files(
        self,
        pattern: str,
        path: StrPath = ".",
        *,
        include_ignored: bool = False,
        limit: int | None = None,
    ) -> list[str]:
        return await self._all_of(
            "find_files", "paths", limit, pattern=pattern, path=path, includeIgnored=include_ignored
        )

    async def search_files(
        self,
        pattern: str,
        path: StrPath = ".",
        *,
        glob: str | None = None,
        regex: bool = False,
        ignore_case: bool = False,
        context: int | None = None,
        charset: str | None = None,
        include_ignored: bool = False,
        limit: int | None = None,
    ) -> list[results.Match]:
        matches = await self._all_of(
            "search_files",
            "matches",
            limit,
            pattern=pattern,
            path=path,
            glob=glob,
            regex=regex,
            ignoreCase=ignore_case,
            context=context,
            charset=charset,
            includeIgnored=include_ignored,
        )
        return [parse(results.Match, each) for each in matches]
