"""Hands a private host its settings."""

import contextlib
import json
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ._wire import StrPath
from .errors import InvalidArgumentError

# A TOML file, or what one would hold.
Config = StrPath | Mapping[str, Any]
SECRET_KEYS = ("api_key", "token")
HOSTS_OWN_KEYS = ("pipeline", "pipelines", "plugin_path", "server")


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")


def _plain(value: object) -> object:
    return os.path.abspath(value) if isinstance(value, os.PathLike) else value


def _pairs(table: Mapping[Any, object], secrets: dict[str, str]) -> Iterator[str]:
    for key, value in table.items():
        if key in SECRET_KEYS and isinstance(value, str):
            # The host keeps such a variable from its commands.
            variable = f"ENVHOST_SECRET_{len(secrets)}"
            secrets[variable] = value
            yield f'{key} = "${{{variable}}}"'
        elif value is not None:
            yield f"{_quoted(str(_plain(key)))} = {_toml(_plain(value), secrets)}"


def _toml(value: object, secrets: dict[str, str]) -> str:
    if isinstance(value, str):
        return _quoted(value.replace("${", "$${"))
    if isinstance(value, bool | int | float):
        return json.dumps(value)
    if isinstance(value, Mapping):
        return "{" + ", ".join(_pairs(value, secrets)) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(_toml(_plain(item), secrets) for item in value) + "]"
    raise InvalidArgumentError(
        f"a setting cannot be a {type(value).__name__}; give text, a number, a list or a dict"
    )


def refuse_idle_tables(tables: Mapping[str, Any], pipeline: Sequence[str]) -> None:
    """Whoever gives a policy's table believes that it is in force, and the host only warns."""
    used = {*HOSTS_OWN_KEYS, *pipeline}
    if isinstance(named := tables.get("pipelines"), Mapping):
        for each in named.values():
            used.update(each.get("pipeline", ()) if isinstance(each, Mapping) else ())
    for name, table in tables.items():
        if name not in used and isinstance(table, Mapping):
            raise InvalidArgumentError(
                f"tables[{name!r}] would have no effect, since that plugin is not in use; "
                f"if it is a middleware, pass middleware={[name, *pipeline[:-1]]}"
            )


@contextlib.contextmanager
def settings_file(config: Config | None) -> Iterator[tuple[StrPath | None, dict[str, str]]]:
    """The file, which lasts only while the host starts, and the variables that it names."""
    secrets: dict[str, str] = {}
    if not isinstance(config, Mapping):
        yield config, secrets
        return
    text = "".join(f"{pair}\n" for pair in _pairs(config, secrets))
    with tempfile.TemporaryDirectory(prefix="envhost-") as folder:
        file = Path(folder) / "settings.toml"
        file.write_bytes(text.encode(errors="surrogatepass"))
        yield file, secrets
