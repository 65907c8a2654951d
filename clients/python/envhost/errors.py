"""One exception for each of the host's error codes."""

from collections.abc import Mapping
from typing import Any


class EnvhostError(Exception):
    """A call failed. A command that exits non-zero or times out is a result instead."""

    code: str = "internal"

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message


class InvalidArgumentError(EnvhostError):
    """An argument or a setting is wrong."""

    code = "invalid_argument"


class NotFoundError(EnvhostError):
    """There is no such file, process, checkpoint or environment."""

    code = "not_found"


class AlreadyExistsError(EnvhostError):
    """Something is in the way."""

    code = "already_exists"


class IsDirectoryError(EnvhostError):
    """A file was needed, and this is a folder."""

    code = "is_directory"


class NotDirectoryError(EnvhostError):
    """A folder was needed, and this is not one."""

    code = "not_directory"


class PermissionDeniedError(EnvhostError):
    """The file system, a policy or the server refused."""

    code = "permission_denied"


class OutsideWorkspaceError(EnvhostError):
    """The path leads out of the workspace."""

    code = "outside_workspace"


class NoMatchError(EnvhostError):
    """The text to replace is not in the file."""

    code = "no_match"


class AmbiguousMatchError(EnvhostError):
    """The text to replace is in the file more than once."""

    code = "ambiguous_match"


class TooLargeError(EnvhostError):
    """A size is over its limit."""

    code = "too_large"


class BusyError(EnvhostError):
    """A limit was reached for now. The call did not run."""

    code = "busy"


class ConflictError(EnvhostError):
    """Going ahead would destroy something, so nothing was done. `force=True` goes ahead."""

    code = "conflict"


class UnsupportedError(EnvhostError):
    """The pipeline cannot do this."""

    code = "unsupported"


class UnavailableError(EnvhostError):
    """The host or its backend cannot be reached. The call may have run."""

    code = "unavailable"


class CancelledError(EnvhostError):
    """The host cancelled the call. This is not asyncio's CancelledError."""

    code = "cancelled"


class InternalError(EnvhostError):
    """A fault in the host or a plugin."""

    code = "internal"


_BY_CODE = {kind.code: kind for kind in EnvhostError.__subclasses__()}


def error_from(body: Mapping[str, Any]) -> EnvhostError:
    error = _BY_CODE.get(body["code"], EnvhostError)(body["message"])
    error.code = body["code"]  # a newer host may know more codes
    return error
