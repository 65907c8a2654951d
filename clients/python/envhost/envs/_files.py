"""PandaAGI's file calls."""

import codecs
import contextlib
import io
import itertools
from pathlib import Path

from .._files import WriteMode
from .._wire import Json, StrPath
from ..errors import InvalidArgumentError, NotFoundError
from ..results import Entry
from ._life import Life
from ._replies import replying

WRITE_MODES: dict[str, WriteMode] = {"w": "overwrite", "a": "append", "x": "create"}


def _codec(encoding: str | None) -> str:
    try:
        return codecs.lookup(encoding or "utf-8").name
    except LookupError:
        raise InvalidArgumentError(f"there is no encoding {encoding!r}") from None


def _described(entry: Entry, folder: Path, listed_as: Path) -> Json:
    relative = Path(entry.path).relative_to(listed_as)
    kind = entry.target_type or entry.type
    return {
        "name": entry.name,
        "path": str(folder / relative),
        "relative_path": str(relative),
        "type": "directory" if kind == "directory" else "file",
        "size": entry.size if kind == "file" else 0,
        "modified": entry.modified,
        "permissions": (entry.mode or "")[-3:],
    }


class Files(Life):
    def _written_path(self, file: Path) -> str:
        """How write_file names a file: from `base_path`, with a slash in front."""
        is_inside = file.is_relative_to(self.base_path)
        return f"/{file.relative_to(self.base_path)}" if is_inside else str(file)

    async def write_file(
        self, path: StrPath, content: str | bytes, mode: str = "w", encoding: str | None = "utf-8"
    ) -> Json:
        file = self._resolve_path(path)
        with replying(path=str(file)) as reply:
            if (how := WRITE_MODES.get(mode.strip("bt+"))) is None:
                raise InvalidArgumentError(f"mode must be w, a or x, with or without b: {mode!r}")
            data = content.encode(_codec(encoding)) if isinstance(content, str) else content
            environment = await self._started()
            if (
                how == "append"
                and isinstance(content, str)
                and (mark := "".encode(_codec(encoding)))
            ):
                # A byte order mark belongs only at the start of a file.
                with contextlib.suppress(NotFoundError):
                    if await environment.read_bytes(file, max_bytes=1):
                        data = data.removeprefix(mark)
            size = (await environment.write_bytes(file, data, mode=how)).size
            if how == "append":
                size = (await environment.stat_file(file)).size
            reply.update(path=self._written_path(file), file=file.name, size=size)
        return reply

    async def read_file(
        self,
        path: StrPath,
        mode: str = "r",
        encoding: str | None = "utf-8",
        start_line: int | None = None,
        end_line: int | None = None,
    ) -> Json:
        """Lines count from 1, and `end_line` is included."""
        file = self._resolve_path(path)
        with replying(path=str(file)) as reply:
            if "b" not in mode and file.suffix.lower() == ".pdf":
                reply.update(await self._read_pdf(file))
                return reply
            data = await (await self._started()).read_bytes(file)
            if "b" in mode:
                reply.update(content=data, size=len(data))
                return reply
            lines = io.StringIO(data.decode(_codec(encoding)), newline=None)
            first, end = max((start_line or 1) - 1, 0), max(end_line or 0, 0) or None
            reply.update(content="".join(itertools.islice(lines, first, end)), size=len(data))
        return reply

    async def _read_pdf(self, file: Path) -> Json:
        environment = await self._started()
        pages = [await environment.read_file(file)]
        while (last := pages[-1]).has_more:
            pages.append(await environment.read_file(file, byte_offset=last.next_byte_offset))
        if last.extracted_text_length is None:
            raise InvalidArgumentError(f"{file} cannot be read as a PDF; read it with mode rb")
        text = "".join(page.content for page in pages).replace("\f", "\n").strip()
        return {
            "content": text,
            "size": last.size,
            "file_type": "pdf",
            "extracted_text_length": len(text),
        }

    async def list_files(
        self,
        path: StrPath | None = None,
        recursive: bool = False,
        include_hidden: bool = False,
        max_depth: int | None = None,
    ) -> Json:
        folder = self._resolve_path(path or ".")
        with replying(path=str(folder)) as reply:
            environment = await self._started()
            entries = await environment.list_files(
                folder,
                recursive=recursive,
                include_hidden=include_hidden,
                depth=max_depth if recursive else None,
                details=True,
            )
            # The first entry is the folder's own, under the name that the backend has for that.
            files = [_described(each, folder, Path(entries[0].path).parent) for each in entries]
            files.sort(key=lambda each: each["name"].lower())
            folders = sum(each["type"] == "directory" for each in files)
            reply.update(files=files, total_files=len(files) - folders, total_directories=folders)
        return reply

    async def delete_file(self, path: StrPath) -> Json:
        file = self._resolve_path(path)
        with replying(path=str(file), message=f"Successfully deleted {file}") as reply:
            await (await self._started()).delete_file(file)
        return reply

    async def mkdir(self, path: StrPath, parents: bool = False, exist_ok: bool = False) -> Json:
        folder = self._resolve_path(path)
        with replying(path=str(folder)) as reply:
            await (await self._started()).make_directory(folder, parents=parents, exist_ok=exist_ok)
        return reply

    async def path_exists(self, path: StrPath) -> bool:
        with replying() as reply:
            await (await self._started()).stat_file(self._resolve_path(path))
        return bool(reply["status"] == "success")
