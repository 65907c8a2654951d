"""An envhost with the audit plugin, and its log."""

import contextlib
import json

import pytest
from docker_lab import Client, toml

SECRET = "sk-4f9XqTz81LmW0vRb7eYc"


def records_in(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


class Audited:
    def __init__(self, program, workspace, folder):
        self.program = program
        self.workspace = workspace
        self.folder = folder
        self.log = folder / "audit.jsonl"
        self.clients = contextlib.ExitStack()

    def options(self, pipeline=("audit", "local"), tables=None, **keys):
        """The options for settings with these [audit] keys. None leaves a key out."""
        keys = {"file": self.log, "redact": ["${API_KEY}"]} | keys
        audit = {key: value for key, value in keys.items() if value is not None}
        settings = {"pipeline": pipeline, "audit": audit} | (tables or {})
        file = self.folder / f"{len(list(self.folder.iterdir()))}.toml"
        file.write_text("".join(f"{key} = {toml(value)}\n" for key, value in settings.items()))
        return ["-c", file, "--workspace", self.workspace]

    def argv(self, *arguments, **keys):
        return [self.program, *self.options(**keys), *arguments]

    def mcp(self, **keys):
        return self.clients.enter_context(Client(self.argv("mcp", "--operator-tools", **keys)))

    def records(self):
        return records_in(self.log)

    def outcomes(self):
        return [(record["operation"], record["outcome"]) for record in self.records()]


@pytest.fixture
def audited(envhost_program, tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("API_KEY", SECRET)
    monkeypatch.delenv("E2B_API_KEY", raising=False)
    monkeypatch.delenv("ENVHOST_LOG", raising=False)
    audited = Audited(envhost_program, tmp_path, tmp_path_factory.mktemp("audit"))
    with audited.clients:
        yield audited
