"""A deepagents backend on an envhost environment.

It does not build on deepagents' BaseSandbox, whose file tools run python3 in the sandbox. Here each
is one of envhost's operations.
"""

import posixpath

from deepagents.backends import protocol
from deepagents.backends.utils import InvalidGlobPatternError, compile_grep_include_glob

from envhost import Entry, EnvhostError, Environment
from envhost._deepagents_read import read_page
from envhost._deepagents_search_root import SearchRoot

__all__ = ["EnvhostSandbox"]

_MOST_RESULTS = 10_000
# As `envhost exec` exits.
_TIMED_OUT, _NOT_RUN = 124, 125

_TRANSFER_ERRORS = {
    "not_found": protocol.FILE_NOT_FOUND,
    "permission_denied": protocol.PERMISSION_DENIED,
    "outside_workspace": protocol.PERMISSION_DENIED,
    "is_directory": protocol.IS_DIRECTORY,
    "not_directory": protocol.INVALID_PATH,
    "invalid_argument": protocol.INVALID_PATH,
}


class EnvhostSandbox(protocol.SandboxBackendProtocol):
    """Give it to `create_deep_agent` as `backend`. The environment stays yours to close."""

    def __init__(self, environment: Environment, *, timeout: int = 300) -> None:
        self.environment = environment
        self._timeout = timeout

    @property
    def id(self) -> str:
        return self.environment.id

    def execute(self, command: str, *, timeout: int | None = None) -> protocol.ExecuteResponse:
        seconds = self._timeout if timeout is None else timeout
        try:
            result = self.environment.execute(command, timeout=seconds or None)
        except EnvhostError as error:
            return protocol.ExecuteResponse(_explain(error), _NOT_RUN)
        output = result.stdout + result.stderr
        if result.status == "timeout":
            output += f"\nThe command timed out after {seconds} s."
            return protocol.ExecuteResponse(output, _TIMED_OUT, result.truncated)
        return protocol.ExecuteResponse(output, result.exit_code, result.truncated)

    def ls(self, path: str) -> protocol.LsResult:
        try:
            entries = self.environment.list_files(path, include_hidden=True)
        except EnvhostError as error:
            return protocol.LsResult(error=_explain(error))
        return protocol.LsResult(entries=[_file_info(path, entry) for entry in entries])

    def read(self, file_path: str, offset: int = 0, limit: int = 2000) -> protocol.ReadResult:
        try:
            return read_page(self.environment, file_path, offset, limit)
        except EnvhostError as error:
            return protocol.ReadResult(error=_explain(error))

    def write(self, file_path: str, content: str) -> protocol.WriteResult:
        try:
            self.environment.write_bytes(file_path, content.encode())
        except UnicodeEncodeError as error:
            return protocol.WriteResult(
                error=f"invalid_argument: the content has a lone surrogate at index {error.start}, "
                "which UTF-8 cannot hold; remove it"
            )
        except EnvhostError as error:
            return protocol.WriteResult(error=_explain(error))
        return protocol.WriteResult(path=file_path)

    def edit(
        self, file_path: str, old_string: str, new_string: str, replace_all: bool = False
    ) -> protocol.EditResult:
        try:
            count = self.environment.edit_file(
                file_path, old_string, new_string, replace_all=replace_all
            )
        except EnvhostError as error:
            if error.code == "no_match":
                return protocol.EditResult(error=f"String not found: {error.message}")
            if error.code == "ambiguous_match":
                advice = error.message.replace("replaceAll", "replace_all")
                return protocol.EditResult(error=f"String appears multiple times: {advice}")
            return protocol.EditResult(error=_explain(error))
        return protocol.EditResult(path=file_path, occurrences=count)

    def delete(self, file_path: str) -> protocol.DeleteResult:
        try:
            self.environment.delete_file(file_path)
        except EnvhostError as error:
            return protocol.DeleteResult(error=_explain(error))
        return protocol.DeleteResult(path=file_path)

    def glob(self, pattern: str, path: str | None = None) -> protocol.GlobResult:
        try:
            # envhost's wildcards also match names that start with a dot, and deepagents' do not.
            is_wanted = compile_grep_include_glob(pattern)
            root = SearchRoot(self.environment, path)
            found = root.search("find_files", pattern=_uninverted(pattern), limit=_MOST_RESULTS)
        except InvalidGlobPatternError as error:
            return protocol.GlobResult(error=str(error))
        except EnvhostError as error:
            return protocol.GlobResult(error=_explain(error))
        return protocol.GlobResult(
            matches=[
                {"path": root.absolute(name), "is_dir": False}
                for name in found["paths"]
                if is_wanted(root.relative(name))
            ],
            truncated=found["hasMore"],
            truncation_reason="budget" if found["hasMore"] else None,
        )

    def grep(
        self,
        pattern: str,
        path: str | None = None,
        glob: str | None = None,
        *,
        max_count: int | None = None,
    ) -> protocol.GrepResult:
        limit = _MOST_RESULTS if max_count is None else min(max(max_count, 0), _MOST_RESULTS)
        only = {"glob": _uninverted(glob)} if glob else {}
        try:
            root = SearchRoot(self.environment, path)
            found = root.search("search_files", pattern=pattern, limit=max(limit, 1), **only)
        except EnvhostError as error:
            return protocol.GrepResult(error=_explain(error))
        return protocol.GrepResult(
            matches=[
                {"path": root.absolute(match["path"]), "line": match["line"], "text": match["text"]}
                for match in found["matches"][:limit]
            ],
            truncated=found["hasMore"] or len(found["matches"]) > limit,
        )

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[protocol.FileUploadResponse]:
        return [self._upload(path, content) for path, content in files]

    def download_files(self, paths: list[str]) -> list[protocol.FileDownloadResponse]:
        return [self._download(path) for path in paths]

    def _upload(self, path: str, content: bytes) -> protocol.FileUploadResponse:
        if not posixpath.isabs(path):
            return protocol.FileUploadResponse(path, protocol.INVALID_PATH)
        try:
            self.environment.write_bytes(path, content)
        except EnvhostError as error:
            return protocol.FileUploadResponse(path, _transfer_error(error))
        return protocol.FileUploadResponse(path)

    def _download(self, path: str) -> protocol.FileDownloadResponse:
        if not posixpath.isabs(path):
            return protocol.FileDownloadResponse(path, error=protocol.INVALID_PATH)
        try:
            return protocol.FileDownloadResponse(path, self.environment.read_bytes(path))
        except EnvhostError as error:
            return protocol.FileDownloadResponse(path, error=_transfer_error(error))


def _explain(error: EnvhostError) -> str:
    return f"{error.code}: {error.message}"


def _transfer_error(error: EnvhostError) -> str:
    return _TRANSFER_ERRORS.get(error.code) or _explain(error)


def _uninverted(glob: str) -> str:
    return "\\" + glob if glob.startswith("!") else glob


def _file_info(folder: str, entry: Entry) -> protocol.FileInfo:
    return {
        "path": posixpath.join(folder, entry.name),
        "is_dir": entry.type == "directory",
        "size": entry.size,
        "modified_at": entry.modified,
    }
