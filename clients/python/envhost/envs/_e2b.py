import os
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from .._wire import Json, StrPath
from ..aio import USUAL_MIDDLEWARE
from ._base import USUAL_PORTS, BaseEnv


class Sandbox(Protocol):
    """One of E2B's SDK."""

    @property
    def sandbox_id(self) -> str: ...


class E2BEnv(BaseEnv):
    """Works in `base_path` in an E2B sandbox: a new one, or else `sandbox`."""

    backend = "e2b"

    def __init__(
        self,
        base_path: StrPath,
        metadata: dict[str, Any] | None = None,
        timeout: int = 3600,
        ports: Sequence[int] | None = USUAL_PORTS,
        sandbox: Sandbox | None = None,
        *,
        options: Mapping[str, Any] | None = None,
        middleware: Sequence[str] = USUAL_MIDDLEWARE,
    ) -> None:
        super().__init__(base_path, metadata, options, middleware)
        self.timeout = timeout
        self.ports = list(ports or ())
        self.sandbox = sandbox

    def _options(self) -> Json:
        sandbox_id = self.sandbox.sandbox_id if self.sandbox else None
        return {"timeout": self.timeout, "sandbox_id": sandbox_id}

    async def is_port_available(self, port: int) -> bool:
        return port not in self.ports

    async def get_hosted_url(self, port: int) -> str:
        """A host name with no scheme, as PandaAGI gives."""
        await self._started()
        domain = self._more_options.get("domain") or os.environ.get("E2B_DOMAIN") or "e2b.app"
        return f"{port}-{self.container_id}.{domain}"

    def kill(self) -> None:
        self._stop(remove=True)
        self._end_host()
