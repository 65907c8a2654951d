"""What the typed methods return. docs/reference/operations.md explains each field."""

import dataclasses
import functools
import typing
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

T = TypeVar("T")
Status = Literal["initializing", "connecting", "connected", "disconnected", "error"]


@dataclass(frozen=True)
class NotCaptured:
    path: str
    reason: str
    missing: bool = False


@dataclass(frozen=True)
class Origin:
    """What a fork got of its source, and what did not come along."""

    scope: Literal["machine", "workspace"] = "workspace"
    checkpoint: str | None = None
    not_captured: list[NotCaptured] = field(default_factory=list)
    not_restarted: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Changes:
    """What one call changed. `lost` is what it destroyed that undo cannot bring back."""

    step: str
    added: int
    modified: int
    deleted: int
    paths: list[str]
    lost: list[str]
    git: list[str] = field(default_factory=list)
    not_captured: list[NotCaptured] = field(default_factory=list)


@dataclass(frozen=True)
class CommandResult:
    """`stdout_bytes` and `stderr_bytes` count all that was printed, kept or not."""

    status: Literal["success", "error", "timeout"]
    exit_code: int
    stdout: str
    stderr: str
    stdout_bytes: int
    stderr_bytes: int
    truncated: bool
    lossy: bool
    duration_ms: int
    changes: Changes | None = None
    out_of_memory: bool = False


@dataclass(frozen=True)
class Usage:
    cpu_ms: int
    memory_bytes: int
    cache_bytes: int
    out_of_memory_kills: int
    processes: int
    disk_used_bytes: int
    disk_bytes: int
    peak_memory_bytes: int | None = None
    memory_limit_bytes: int | None = None
    cpus: float | None = None


@dataclass(frozen=True)
class Token:
    id: str
    token: str = field(repr=False)


@dataclass(frozen=True)
class Process:
    process_id: str
    pid: int
    command: str | None = None
    running: bool = True
    exit_code: int | None = None


@dataclass(frozen=True)
class ProcessStatus:
    running: bool
    exit_code: int | None = None
    timed_out: bool = False


@dataclass(frozen=True)
class ProcessOutput:
    stdout: str
    stderr: str
    stdout_offset: int
    stderr_offset: int
    running: bool
    dropped_bytes: int
    has_more: bool
    lossy: bool
    exit_code: int | None = None
    timed_out: bool = False


@dataclass(frozen=True)
class FileText:
    path: str
    size: int
    content: str
    has_more: bool
    lossy: bool
    next_line_offset: int | None = None
    next_byte_offset: int | None = None
    extracted_text_length: int | None = None
    note: str | None = None


@dataclass(frozen=True)
class WrittenFile:
    path: str
    size: int
    changes: Changes | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Entry:
    name: str
    path: str
    type: Literal["file", "directory", "symlink", "other"]
    size: int
    modified: str
    mode: str | None = None
    target: str | None = None
    owner: str | None = None
    group: str | None = None
    target_type: str | None = None


@dataclass(frozen=True)
class Match:
    path: str
    line: int
    text: str
    before: list[str] | None = None
    after: list[str] | None = None


@dataclass(frozen=True)
class Port:
    host_port: int
    container_port: int
    address: str


@dataclass(frozen=True)
class EnvironmentStatus:
    environment_type: str
    status: Status
    working_directory: str
    message: str | None = None
    workspace: str | None = None
    container_id: str | None = None
    sandbox_id: str | None = None
    ports: list[Port] = field(default_factory=list)


@dataclass(frozen=True)
class StatusEvent:
    sequence: int
    time: str
    environment_type: str
    status: Status
    message: str | None = None


@dataclass(frozen=True)
class Change:
    path: str
    change: Literal["added", "modified", "deleted"]
    files: int | None = None
    added_lines: int | None = None
    deleted_lines: int | None = None


@dataclass(frozen=True)
class Checkpoint:
    id: str
    execution_id: str
    operation: str
    summary: str
    time: str
    not_captured: list[NotCaptured]
    changes: list[Change] = field(default_factory=list)
    step: str | None = None
    git: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    undone: bool = False


@dataclass(frozen=True)
class Diff:
    files: list[Change]
    patch: str
    truncated: bool
    lossy: bool
    git: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Step:
    id: str
    operation: str
    summary: str


@dataclass(frozen=True)
class Restored:
    id: str
    changed: list[str]
    change_count: int
    not_captured: list[NotCaptured]
    step: Step | None = None
    passed_over: list[Step] = field(default_factory=list)
    merged: list[str] = field(default_factory=list)
    git: list[str] = field(default_factory=list)
    kept_refs: list[str] = field(default_factory=list)


@functools.cache
def _fields_of(kind: Any) -> list[tuple[str, str, Any]]:  # noqa: ANN401
    """Each field's name, its key in JSON, and the dataclass that it holds, if any."""
    found = []
    for each in dataclasses.fields(kind):
        first, *rest = each.name.split("_")
        item = next(iter(typing.get_args(each.type)), None)
        key = first + "".join(map(str.title, rest))
        found.append((each.name, key, item if dataclasses.is_dataclass(item) else None))
    return found


def _parse_all(kind: Any, body: Any) -> Any:  # noqa: ANN401
    return [parse(kind, each) for each in body] if isinstance(body, list) else parse(kind, body)


def parse(kind: type[T], body: Mapping[str, Any]) -> T:
    """Leaves out the fields that only a newer host knows."""
    return kind(
        **{
            name: _parse_all(item, body[key]) if item else body[key]
            for name, key, item in _fields_of(typing.cast(Any, kind))
            if key in body
        }
    )


def changes_in(body: Mapping[str, Any]) -> Changes | None:
    return parse(Changes, body["changes"]) if "changes" in body else None
