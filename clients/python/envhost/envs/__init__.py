"""PandaAGI's environments on envhost: the same arguments and the same dicts."""

from ._base import BaseEnv
from ._docker import DockerEnv
from ._e2b import E2BEnv
from ._local import LocalEnv

__all__ = ["BaseEnv", "DockerEnv", "E2BEnv", "LocalEnv"]
