"""Turns an Inspect task's own Dockerfile or Compose file into a host's settings."""

from pathlib import Path
from typing import Any

import yaml  # type: ignore[import-untyped]

from ._settings import Config

COMPOSE_FILES = ("compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml")


def is_dockerfile(file: Path) -> bool:
    return "Dockerfile" in (file.name, file.stem, file.suffix[1:])


def _main_service(file: Path) -> str:
    services: dict[str, Any] = (yaml.safe_load(file.read_bytes()) or {}).get("services") or {}
    marked = [name for name, service in services.items() if (service or {}).get("x-default")]
    if not marked and "default" not in services and len(services) != 1:
        raise ValueError(f'{file} must name one service "default", or mark one with x-default')
    return next(iter(marked or (["default"] if "default" in services else services)))


def settings_for(file: Path) -> Config:
    """As under Inspect's own Docker provider, a Dockerfile's container gets no network."""
    docker: dict[str, Any] = {"allow_users": ["*"]}
    if is_dockerfile(file):
        docker |= {"allow_build": True, "build_network": "default", "network": "none", "sudo": True}
        return {"pipeline": ["checkpoint", "docker"], "docker": docker}
    if file.suffix in (".yaml", ".yml"):
        project = {"project_root": file.parent, "file": file.name, "service": _main_service(file)}
        return {"pipeline": ["docker"], "docker": docker | {"compose_each": project}}
    return file
