import os
import secrets
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from .._wire import Json, StrPath
from ..aio import USUAL_MIDDLEWARE
from ._base import BaseEnv, is_free


def _require_free(ports: Iterable[int]) -> None:
    if busy := [str(port) for port in ports if not is_free(port)]:
        raise RuntimeError(f"port {', '.join(busy)} is already in use; free it or map another")


class DockerEnv(BaseEnv):
    """Works in a container that has `base_path` mounted at `working_dir`."""

    DEFAULT_PORTS: ClassVar[dict[int, int]] = {2664: 2664}
    backend = "docker"
    ports: dict[int, int]

    def __init__(
        self,
        base_path: StrPath,
        image: str = "python:3.9-slim",
        container_name: str | None = None,
        volumes: Mapping[str, str] | None = None,
        env_vars: Mapping[str, str] | None = None,
        network: str | None = None,
        ports: Mapping[int, int] | None = None,
        working_dir: str = "/workspace",
        auto_start: bool = True,
        auto_remove: bool = True,
        expose_common_ports: bool = True,
        additional_ports: Mapping[int, int] | None = None,
        *,
        options: Mapping[str, Any] | None = None,
        middleware: Sequence[str] = USUAL_MIDDLEWARE,
    ) -> None:
        super().__init__(base_path, None, options, middleware)
        self.image = image
        self.container_name = container_name or f"env_docker_{secrets.token_hex(4)}"
        self.volumes = dict(volumes or {})
        self.env_vars = dict(env_vars or {})
        self.network = network
        self.container_working_dir = working_dir
        self.auto_start = auto_start
        self.auto_remove = auto_remove
        common = self.DEFAULT_PORTS if expose_common_ports else {}
        self.ports = {**common, **(additional_ports or {})} if ports is None else dict(ports)
        _require_free(self.ports)
        self.base_path.mkdir(parents=True, exist_ok=True)

    def _options(self) -> Json:
        return {
            "image": self.image,
            "container_name": self.container_name,
            "volumes": {os.path.abspath(host): inside for host, inside in self.volumes.items()},
            "env": {name: str(value) for name, value in self.env_vars.items()},
            "network": self.network,
            # As with Docker, a container with no network has no ports.
            "ports": {} if self.network in ("none", "host") else dict(self.ports),
            "expose_common_ports": False,
            "working_dir": self.container_working_dir,
            "auto_remove": self.auto_remove,
        }

    def _written_path(self, file: Path) -> str:
        return str(file)

    def get_exposed_ports(self) -> dict[int, int]:
        return dict(self.ports)

    def add_port_mapping(self, host_port: int, container_port: int) -> None:
        """Takes effect at the next start of the container."""
        _require_free([host_port])
        self.ports[host_port] = container_port

    def remove_port_mapping(self, host_port: int) -> bool:
        """Takes effect at the next start of the container."""
        return self.ports.pop(host_port, None) is not None
