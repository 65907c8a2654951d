"""Harbor's environments: `harbor run -e envhost.harbor:EnvhostEnvironment`."""

import asyncio
import tarfile
import tempfile
from pathlib import Path, PurePosixPath
from typing import Any

from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.environments.capabilities import (
    EnvironmentCapabilities,
    EnvironmentResourceCapabilities,
)
from harbor.environments.definition import (
    require_agent_environment_definition,
    should_use_prebuilt_docker_image,
)
from harbor.models.task.config import NetworkMode
from harbor.models.trial.config import ResourceMode

from ._archives import packed
from ._task_host import address_of
from .aio import AsyncEnvironment, AsyncHost

__all__ = ["EnvhostEnvironment"]

# Harbor moves files as `docker cp` does, whoever the task's user is.
_ROOT = "0"
_MOST_OUTPUT_BYTES = 64 * 1024**2


def _only_safe(member: tarfile.TarInfo, folder: str) -> tarfile.TarInfo | None:
    """A link that an agent left must neither lead out of the folder nor cost the other files."""
    try:
        return tarfile.data_filter(member, folder)
    except tarfile.FilterError:
        return None


class EnvhostEnvironment(BaseEnvironment):
    """Takes the options `url` and `pipeline`. Its `environment` offers undo and forks."""

    environment: AsyncEnvironment

    def __init__(
        self,
        *arguments: Any,  # noqa: ANN401
        url: str | None = None,
        pipeline: str = "default",
        **named: Any,  # noqa: ANN401
    ) -> None:
        super().__init__(*arguments, **named)
        self._url = url
        self._pipeline = pipeline
        self._host: AsyncHost | None = None

    @staticmethod
    def type() -> str:
        return "envhost"

    @property
    def capabilities(self) -> EnvironmentCapabilities:
        return EnvironmentCapabilities(
            disable_internet=True,
            network_allowlist=True,
            network_allowlist_hostnames=True,
            network_allowlist_wildcard_hostnames=True,
            network_allowlist_ipv4_addresses=True,
            network_allowlist_ipv4_cidrs=True,
        )

    @classmethod
    def resource_capabilities(cls) -> EnvironmentResourceCapabilities:
        return EnvironmentResourceCapabilities(
            cpu_limit=True, memory_limit=True, fractional_cpus=True
        )

    def _validate_definition(self) -> None:
        require_agent_environment_definition(
            self.environment_dir, docker_image=self.task_env_config.docker_image
        )
        if (self.environment_dir / "docker-compose.yaml").exists():
            raise ValueError(
                "an envhost server takes no Compose file from a client, since one can mount any "
                "folder of its machine; run this task with Harbor's docker environment"
            )

    async def start(self, force_build: bool) -> None:
        task = self.task_env_config
        self._host = await AsyncHost.connect(*await asyncio.to_thread(address_of, self._url))
        image = task.docker_image
        if not should_use_prebuilt_docker_image(
            self.environment_dir, docker_image=image, force_build=force_build
        ):
            image = await self._host.build_image(
                self.environment_dir, pipeline=self._pipeline, force=force_build
            )
        memory_mb = self._resource_limit_value("memory", auto_mode=ResourceMode.LIMIT)
        policy = self.network_policy
        self.environment = await self._host.create(
            self._pipeline,
            image=image,
            working_dir=task.workdir if task.workdir != "/" else None,
            env=self._startup_env(),
            memory=memory_mb and memory_mb * 1024**2,
            cpus=self._resource_limit_value("cpu", auto_mode=ResourceMode.LIMIT),
            allow=None if policy.network_mode == NetworkMode.PUBLIC else policy.allowed_hosts,
            labels={"harbor.task": self.environment_name, "harbor.session": self.session_id},
        )
        await self.ensure_dirs(self._mount_targets(writable_only=True))
        await self._upload_environment_dir_after_start()

    async def stop(self, delete: bool) -> None:
        if self._host is None:
            return
        try:
            if hasattr(self, "environment"):
                await (self.environment.close() if delete else self.environment.stop())
        finally:
            await self._host.close()
            self._host = None

    async def exec(
        self,
        command: str,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: int | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        user = self._resolve_user(user)
        done = await self.environment.execute(
            command,
            cwd=cwd or self.task_env_config.workdir,
            env=self._merge_env(env),
            timeout=timeout_sec,
            user=None if user is None else str(user),
            max_output_bytes=_MOST_OUTPUT_BYTES,
        )
        if done.status == "timeout":
            raise RuntimeError(f"Command timed out after {timeout_sec} seconds")
        return ExecResult(stdout=done.stdout, stderr=done.stderr, return_code=done.exit_code)

    async def upload_file(self, source_path: Path | str, target_path: str) -> None:
        target = PurePosixPath(target_path)
        with packed(Path(source_path).resolve(), target.name) as data:
            await self.environment.import_archive(data, target.parent, user=_ROOT)

    async def upload_dir(self, source_dir: Path | str, target_dir: str) -> None:
        with packed(Path(source_dir).resolve()) as data:
            await self.environment.import_archive(data, target_dir, user=_ROOT)

    async def download_file(self, source_path: str, target_path: Path | str) -> None:
        data = await self.environment.read_bytes(source_path, user=_ROOT)
        Path(target_path).parent.mkdir(parents=True, exist_ok=True)
        await asyncio.to_thread(Path(target_path).write_bytes, data)

    async def download_dir(self, source_dir: str, target_dir: Path | str) -> None:
        with tempfile.TemporaryFile() as file:
            await self.environment.export_archive(file, source_dir, user=_ROOT)
            file.seek(0)
            with tarfile.open(fileobj=file) as tar:
                await asyncio.to_thread(tar.extractall, target_dir, filter=_only_safe)
