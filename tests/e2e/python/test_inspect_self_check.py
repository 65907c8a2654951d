"""Inspect's own checks of a sandbox provider, in a container."""

import os
import subprocess

import pytest
from envhost.inspect import EnvhostSandboxEnvironment
from inspect_ai.util._sandbox.self_check import *  # noqa: F403

pytest_plugins = ["platform_fixtures"]
pytestmark = pytest.mark.anyio

IMAGE = "envhost-test:accounts"
# The checks of permissions need a user who is not root. Otherwise that is the host's own.
SETTINGS = f"""
pipeline = ["docker"]

[docker]
image = "{IMAGE}"
{'user = "nobody"' if os.geteuid() == 0 else ""}
allow_users = ["*"]
network = "none"
expose_common_ports = false
"""


@pytest.fixture(scope="module")
async def sandbox_env(docker_engine, tmp_path_factory):
    if not subprocess.check_output(["docker", "images", "--quiet", IMAGE]):
        pytest.fail(f"{IMAGE} is missing: run scripts/test-images")
    settings = tmp_path_factory.mktemp("inspect") / "envhost.toml"
    settings.write_text(SETTINGS)
    provider, config = EnvhostSandboxEnvironment, str(settings)
    await provider.task_init("self_check", config)
    try:
        yield (await provider.sample_init("self_check", config, {}))["default"]
    finally:
        await provider.task_cleanup("self_check", config, True)


async def test_the_ps_that_the_timeout_checks_rely_on_shows_command_lines(sandbox_env):
    result = await sandbox_env.exec(["sh", "-c", "ps aux; : a-marker"])
    assert "a-marker" in result.stdout
