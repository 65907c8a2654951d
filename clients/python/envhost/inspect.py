"""The Inspect sandbox provider "envhost": an environment for each sample."""

import base64
import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, overload

from inspect_ai.tool import ToolError
from inspect_ai.util import (
    ExecResult,
    OutputLimitExceededError,
    SandboxEnvironment,
    SandboxEnvironmentConfigType,
    SandboxEnvironmentLimits,
    SandboxTimeoutError,
    SandboxUnavailableError,
    SandboxUserUnsupportedError,
    sandboxenv,
)

from envhost import AsyncEnvironment, AsyncHost, EnvhostError
from envhost._inspect_task import COMPOSE_FILES, is_dockerfile, settings_for

__all__ = ["EnvhostSandboxEnvironment"]

_DEFAULT_SETTINGS = Path(__file__).with_name("inspect.toml")
# The most that a call may ask for, of a file or of a command's output.
_MOST_BYTES = 100 * 1024**2
_CANNOT_EXECUTE = 126

_ERRNOS = {
    "not_found": errno.ENOENT,
    # Inspect shows a model FileNotFoundError, but ends the sample on NotADirectoryError.
    "not_directory": errno.ENOENT,
    "is_directory": errno.EISDIR,
    "permission_denied": errno.EACCES,
    "outside_workspace": errno.EACCES,
}
# How envhost refuses a call's user. The codes are those of a missing or forbidden file.
_USER_REFUSALS = ("calls may not act as ", "cannot act as ", "there is no user ")

# All samples with the same settings file share a host.
_hosts: dict[Path, AsyncHost] = {}
_images: dict[Path, str] = {}  # by their Dockerfiles


@sandboxenv(name="envhost")
class EnvhostSandboxEnvironment(SandboxEnvironment):
    """Its `environment` offers envhost's other operations, such as checkpoints."""

    def __init__(self, environment: AsyncEnvironment) -> None:
        super().__init__()
        self.environment = environment

    @classmethod
    def config_files(cls) -> list[str]:
        return [*COMPOSE_FILES, "Dockerfile"]

    @classmethod
    async def task_init(cls, task_name: str, config: SandboxEnvironmentConfigType | None) -> None:
        await _host_for(config)

    @classmethod
    async def task_cleanup(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, cleanup: bool
    ) -> None:
        if host := _hosts.pop(_settings_file(config), None):
            await host.close()

    @classmethod
    async def sample_init(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        host = await _host_for(config)
        return {"default": cls(await host.create(image=_images.get(_settings_file(config))))}

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: SandboxEnvironmentConfigType | None,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        for sandbox in environments.values():
            await sandbox.as_type(cls).environment.close()

    def default_polling_interval(self) -> float:
        return 0.2

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        limit = SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE
        with _inspect_errors(cwd):
            result = await self.environment.execute(
                argv=cmd,
                stdin=input,
                cwd=cwd,
                env=env,
                user=user,
                timeout=timeout or None,
                max_output_bytes=min(2 * limit, _MOST_BYTES),
            )
        if result.status == "timeout":
            raise SandboxTimeoutError(
                f"Command timed out after {timeout} seconds",
                result.stdout + result.stderr,
                reason="command",
            )
        if max(result.stdout_bytes, result.stderr_bytes) > limit:
            raise OutputLimitExceededError(
                SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE_STR, result.stdout + result.stderr
            )
        if result.truncated:
            raise OutputLimitExceededError("100 MiB", result.stdout + result.stderr)
        if (result.exit_code, result.stderr) == (_CANNOT_EXECUTE, f"{cmd[0]}: Permission denied\n"):
            raise PermissionError(errno.EACCES, "Permission denied", cmd[0])
        return ExecResult(result.exit_code == 0, result.exit_code, result.stdout, result.stderr)

    async def write_file(
        self, file: str, contents: str | bytes, *, user: str | None = None
    ) -> None:
        data = contents.encode() if isinstance(contents, str) else contents
        with _inspect_errors(file):
            await self.environment.write_bytes(file, data, user=user)

    @overload
    async def read_file(
        self, file: str, text: Literal[True] = True, *, user: str | None = None
    ) -> str: ...

    @overload
    async def read_file(
        self, file: str, text: Literal[False], *, user: str | None = None
    ) -> bytes: ...

    async def read_file(
        self, file: str, text: bool = True, *, user: str | None = None
    ) -> str | bytes:
        limit = SandboxEnvironmentLimits.MAX_READ_FILE_SIZE
        with _inspect_errors(file):
            data = await self._read_start(file, limit + 1, user)
        if len(data) > limit:
            raise OutputLimitExceededError(SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR, None)
        return data.decode() if text else data

    async def _read_start(self, file: str, size: int, user: str | None) -> bytes:
        data = await self.environment.read_bytes(file, max_bytes=min(size, _MOST_BYTES), user=user)
        has_more = len(data) == _MOST_BYTES
        while has_more and len(data) < size:
            page = await self.environment.call(
                "read_file",
                path=file,
                encoding="base64",
                byteOffset=len(data),
                maxBytes=min(size - len(data), _MOST_BYTES),
                user=user,
            )
            data += base64.b64decode(page["content"])
            has_more = page["hasMore"]
        return data


def _settings_file(config: SandboxEnvironmentConfigType | None) -> Path:
    if config is None:
        return _DEFAULT_SETTINGS
    if not isinstance(config, str):
        raise TypeError(
            "the envhost sandbox takes the path of a TOML file, a Compose file or a Dockerfile, "
            f"not a {type(config).__name__}"
        )
    return Path(config).absolute()


async def _host_for(config: SandboxEnvironmentConfigType | None) -> AsyncHost:
    settings = _settings_file(config)
    if settings not in _hosts:
        host = await AsyncHost.start(settings_for(settings))
        try:
            if is_dockerfile(settings):
                _images[settings] = await host.build_image(
                    settings.parent, dockerfile=settings.name
                )
        except BaseException:
            await host.close()
            raise
        if _hosts.setdefault(settings, host) is not host:
            await host.close()  # another task started one meanwhile
    return _hosts[settings]


@contextmanager
def _inspect_errors(path: str | None) -> Iterator[None]:
    """Raises the exceptions that Inspect's tools report to the model."""
    try:
        yield
    except EnvhostError as error:
        if error.message.startswith(_USER_REFUSALS):
            raise SandboxUserUnsupportedError(error.message) from error
        if error.code == "unavailable":
            raise SandboxUnavailableError(error.message) from error
        if error.code in ("invalid_argument", "too_large"):
            raise ToolError(error.message) from error
        if number := _ERRNOS.get(error.code):
            raise OSError(number, f"{os.strerror(number)} ({error.message})", path) from error
        raise
