"""What a client may ask of one new environment."""

from collections.abc import Mapping, Sequence
from typing import TypedDict

from ._wire import Json, milliseconds
from .errors import InvalidArgumentError


class Options(TypedDict, total=False):
    """See docs/reference/server.md. `timeout` is in seconds, and None leaves an option out."""

    image: str | None
    working_dir: str | None
    env: Mapping[str, str] | None
    memory: int | str | None
    cpus: float | None
    allow: Sequence[str] | None
    labels: Mapping[str, str] | None
    timeout: float | None


def body_for(options: Options) -> Json:
    if unknown := options.keys() - Options.__optional_keys__:
        known = ", ".join(sorted(Options.__optional_keys__))
        raise InvalidArgumentError(f"there is no option {min(unknown)!r}; there are {known}")
    body: Json = {
        name: dict(value) if isinstance(value, Mapping) else value
        for name, value in options.items()
    }
    body["workingDir"] = body.pop("working_dir", None)
    body["timeoutMs"] = milliseconds(body.pop("timeout", None)) or None
    return body
