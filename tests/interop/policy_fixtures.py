"""Environments with and without a policy, over one workspace."""

import contextlib
import json
import secrets

import pytest
from docker_lab import Client, toml

SECRET = "hunter2"


def settings_file(folder, pipeline=("policy", "local"), tables=None, **rules):
    lines = [f"pipeline = {json.dumps(list(pipeline))}"]
    for name, keys in ({"policy": rules} | (tables or {})).items():
        lines += [f"[{name}]", *(f"{key} = {toml(value)}" for key, value in keys.items())]
    file = folder / f"{secrets.token_hex(4)}.toml"
    file.write_text("\n".join(lines) + "\n")
    return file


def assert_refused(client, rule, operation, /, **arguments):
    message = client.fail(operation, **arguments)
    assert message.startswith("permission_denied"), message
    assert rule in message


@pytest.fixture
def policy_argv(envhost_program, tmp_path, tmp_path_factory):
    def argv(*pipeline, **rules):
        folder = tmp_path_factory.mktemp("settings")
        file = settings_file(folder, pipeline or ("policy", "local"), **rules)
        return [envhost_program, "-c", file, "--workspace", tmp_path]

    return argv


@pytest.fixture
def under(policy_argv):
    with contextlib.ExitStack() as clients:
        yield lambda *pipeline, **rules: clients.enter_context(
            Client([*policy_argv(*pipeline, **rules), "mcp", "--operator-tools"])
        )
