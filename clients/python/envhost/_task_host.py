"""The server of an adapter whose tasks name their own images."""

import functools
import os
import threading

from .blocking import Host
from .errors import InvalidArgumentError

# As with `docker run`, a task may use any image and any user, and reach the internet.
SETTINGS = {
    "pipeline": ["checkpoint", "network", "docker"],
    "network": {"allow": ["public"]},
    "docker": {
        "allow_images": ["*"],
        "allow_build": True,
        "build_network": "default",
        "allow_users": ["*"],
        "sudo": True,
    },
}
_starting = threading.Lock()


@functools.cache
def _private_host() -> Host:
    return Host.start(SETTINGS)


def address_of(url: str | None) -> tuple[str, str]:
    """A URL and its token. With no `url`, those of a private host that ends with this program."""
    if url is None:
        with _starting:
            host = _private_host()
        return host.url, host.token
    if token := os.environ.get("ENVHOST_TOKEN"):
        return url, token
    raise InvalidArgumentError(f"set ENVHOST_TOKEN to a token of the server at {url}")
