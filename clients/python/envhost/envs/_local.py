from collections.abc import Mapping, Sequence
from typing import Any

from .._wire import StrPath
from ..aio import USUAL_MIDDLEWARE
from ._base import USUAL_PORTS, BaseEnv


class LocalEnv(BaseEnv):
    """Works in `base_path` on this machine."""

    backend = "local"

    def __init__(
        self,
        base_path: StrPath,
        metadata: dict[str, Any] | None = None,
        ports: Sequence[int] | None = USUAL_PORTS,
        *,
        options: Mapping[str, Any] | None = None,
        middleware: Sequence[str] = USUAL_MIDDLEWARE,
    ) -> None:
        super().__init__(base_path, metadata, options, middleware)
        self.base_path.mkdir(parents=True, exist_ok=True)
        self.ports = list(ports or ())
