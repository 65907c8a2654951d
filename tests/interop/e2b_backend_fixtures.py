"""The e2b backend, pointed at the stand-in for E2B's cloud and nowhere else."""

import os

import pytest
from docker_lab import Client, toml
from program_run import run


class Backend:
    def __init__(self, program, folder, cloud):
        self.program, self.folder, self.cloud = program, folder, cloud

    def command(self, pipeline=("e2b",), **keys):
        """The start of a command line with these [e2b] keys."""
        keys = {"api_url": self.cloud.url, "sandbox_url": self.cloud.url} | keys
        # Always the same file, by which a later run finds what this one kept.
        file = self.folder / "envhost.toml"
        file.write_text(f"pipeline = {toml(pipeline)}\ne2b = {toml(keys)}\n")
        return [self.program, "-c", file]

    def run(self, *arguments, code=0, **keys):
        return run(*self.command(**keys), *arguments, code=code, cwd=self.folder)

    def sh(self, command, **keys):
        return self.run("exec", command, **keys).stdout

    def mcp(self, **keys):
        return Client([*self.command(**keys), "mcp", "--operator-tools"])


@pytest.fixture
def cloud(engine_host, monkeypatch):
    # The SDK takes a while to load, which tests that do not use it should not pay for.
    from stand_in import Cloud

    for name in [name for name in os.environ if name.startswith("E2B_")]:
        monkeypatch.delenv(name)
    with Cloud() as cloud:
        monkeypatch.setenv("E2B_API_KEY", cloud.api_key)
        yield cloud


@pytest.fixture
def backend(envhost_program, tmp_path, cloud):
    return Backend(envhost_program, tmp_path, cloud)
