"""A page of a file, in the form and within the limits of deepagents' own sandboxes."""

from typing import Any

from deepagents.backends import protocol
from deepagents.backends.sandbox import MAX_BINARY_BYTES, MAX_OUTPUT_BYTES, TRUNCATION_MSG
from deepagents.backends.utils import (
    EMPTY_CONTENT_WARNING,
    _get_backend_read_file_type,
    normalize_read_bounds,
)

from envhost import Environment


def read_page(environment: Environment, path: str, offset: int, limit: int) -> protocol.ReadResult:
    offset, limit = normalize_read_bounds(offset, limit)
    if _get_backend_read_file_type(path) == "text":
        page = environment.call(
            "read_file",
            path=path,
            lineOffset=offset,
            lineCount=max(limit, 1),
            maxBytes=MAX_OUTPUT_BYTES - len(TRUNCATION_MSG),
        )
        if not page["lossy"]:
            return _text_result(path, page, offset, limit)
    page = environment.call("read_file", path=path, encoding="base64", maxBytes=MAX_BINARY_BYTES)
    return _binary_result(path, page)


def _text(content: str) -> protocol.FileData:
    return {"content": content, "encoding": "utf-8"}


def _text_result(path: str, page: dict[str, Any], offset: int, limit: int) -> protocol.ReadResult:
    content: str = page["content"].replace("\r\n", "\n")
    if page["size"] == 0 and not content:
        return protocol.ReadResult(file_data=_text(EMPTY_CONTENT_WARNING))
    if limit == 0:
        return protocol.ReadResult(file_data=_text(""), no_lines_requested=True)
    if not content:
        return protocol.ReadResult(error=f"File '{path}': Line offset {offset} exceeds file length")
    lines = content.removesuffix("\n")
    end = offset + lines.count("\n") + 1
    if page["hasMore"] and content.count("\n") < limit:
        lines += TRUNCATION_MSG
    return protocol.ReadResult(
        file_data=_text(lines),
        start_line=offset + 1,
        end_line=end,
        next_offset=end if page["hasMore"] else None,
        total_lines=None if page["hasMore"] else end,
    )


def _binary_result(path: str, page: dict[str, Any]) -> protocol.ReadResult:
    if page["hasMore"]:
        excess = f"Binary file exceeds maximum preview size of {MAX_BINARY_BYTES} bytes"
        return protocol.ReadResult(error=f"File '{path}': {excess}")
    if not page["content"]:
        return protocol.ReadResult(file_data=_text(EMPTY_CONTENT_WARNING))
    return protocol.ReadResult(file_data={"content": page["content"], "encoding": "base64"})
