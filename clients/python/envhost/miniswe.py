"""mini-swe-agent's environments. `python -m envhost.miniswe` is its SWE-bench runner on them."""

import contextlib
import os
import platform
import weakref
from typing import Any

import minisweagent
from minisweagent.exceptions import Submitted
from pydantic import BaseModel

from ._task_host import address_of
from .blocking import Environment, Host
from .errors import EnvhostError

__all__ = ["EnvhostEnvironment"]

_SUBMISSION_MARK = "COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
_MOST_OUTPUT_BYTES = 64 * 1024**2


class EnvhostEnvironmentConfig(BaseModel):
    """The first six are as for mini-swe-agent's Docker environment."""

    image: str | None = None
    cwd: str = ""
    env: dict[str, str] = {}
    forward_env: list[str] = []
    timeout: int = 30
    interpreter: list[str] = ["bash", "-lc"]
    url: str | None = None
    pipeline: str | None = None
    memory: str | None = None
    cpus: float | None = None
    lifetime: float = 7200


def _close(environment: Environment) -> None:
    with contextlib.suppress(EnvhostError):  # the server deletes it when its lifetime is over
        environment.close()
    environment.host.close()


class EnvhostEnvironment:
    """Its `environment` offers undo and forks."""

    def __init__(self, **settings: object) -> None:
        self.config = config = EnvhostEnvironmentConfig.model_validate(settings)
        self.environment = Host.connect(*address_of(config.url)).create(
            config.pipeline,
            image=config.image,
            working_dir=config.cwd if config.image and config.cwd.strip("/") else None,
            memory=config.memory,
            cpus=config.cpus,
            timeout=config.lifetime,
        )
        # The runner never asks for a clean-up, and only drops the object.
        self.cleanup = weakref.finalize(self, _close, self.environment)

    def execute(
        self, action: dict[str, Any], cwd: str = "", *, timeout: int | None = None
    ) -> dict[str, Any]:
        config = self.config
        seconds = timeout or config.timeout
        forwarded = {name: os.environ[name] for name in config.forward_env if name in os.environ}
        try:
            done = self.environment.execute(
                # One stream keeps errors in their place among the output.
                argv=[
                    "/bin/sh",
                    "-c",
                    'exec "$@" 2>&1',
                    "sh",
                    *config.interpreter,
                    action.get("command", ""),
                ],
                cwd=cwd or config.cwd or None,
                env=forwarded | config.env,
                timeout=seconds,
                max_output_bytes=_MOST_OUTPUT_BYTES,
            )
        except EnvhostError as error:
            return {"output": "", "returncode": -1, "exception_info": error.message}
        if done.status == "timeout":
            problem = f"The command timed out after {seconds} seconds"
            return {"output": done.stdout, "returncode": -1, "exception_info": problem}
        first, _, submission = done.stdout.lstrip().partition("\n")
        if done.exit_code == 0 and first.strip() == _SUBMISSION_MARK:
            extra = {"exit_status": "Submitted", "submission": submission}
            raise Submitted({"role": "exit", "content": submission, "extra": extra})
        problem = "A process ran out of memory, and was killed" if done.out_of_memory else ""
        return {"output": done.stdout, "returncode": done.exit_code, "exception_info": problem}

    def get_template_vars(self, **more: object) -> dict[str, Any]:
        return {**self.config.model_dump(), **platform.uname()._asdict(), **more}

    def serialize(self) -> dict[str, Any]:
        kind = f"{type(self).__module__}.{type(self).__name__}"
        config = {"environment": self.config.model_dump(mode="json"), "environment_type": kind}
        return {"info": {"config": config}}


def main() -> None:
    """The runner tells only its own classes a task's image, so this adds it to the settings."""
    from minisweagent.run.benchmarks import swebench

    usual = swebench.get_sb_environment

    def with_image(config: dict[str, Any], instance: dict[str, Any]) -> minisweagent.Environment:
        settings = config.get("environment", {}) | {
            "environment_class": "envhost.miniswe.EnvhostEnvironment",
            "image": swebench.get_swebench_docker_image_name(instance),
        }
        return usual(config | {"environment": settings}, instance)

    swebench.get_sb_environment = with_image
    swebench.app()


if __name__ == "__main__":
    main()
