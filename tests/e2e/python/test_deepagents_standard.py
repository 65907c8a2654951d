"""LangChain's own checks of a deepagents sandbox, in a container with no Python."""

import os

import envhost
import pytest
from envhost.deepagents import EnvhostSandbox
from langchain_tests.integration_tests import SandboxIntegrationTests

pytest_plugins = ["platform_fixtures"]
pytestmark = pytest.mark.anyio

RELATIVE = "wants relative paths from glob; deepagents' deny rules need absolute ones"
# The suite asks these for what deepagents' BackendProtocol now forbids.
OUTDATED = {
    "test_write_existing_file_fails": "wants write to refuse a file; deepagents overwrites it",
    "test_glob_with_directories": "wants folders from glob; deepagents gives only files",
    "test_glob": RELATIVE,
    "test_glob_basic_pattern": RELATIVE,
    "test_glob_hidden_files_explicitly": RELATIVE,
    "test_glob_with_character_class": RELATIVE,
    "test_glob_with_question_mark": RELATIVE,
}
RUN_PYTHON = {"test_execute_large_stdout_payload", "test_aexecute_large_stdout_payload"}


def container(image):
    options = {
        "image": image,
        # The check of permissions needs a user who is not root. Otherwise that is the host's own.
        "user": "nobody" if os.geteuid() == 0 else None,
        "env": {"PATH": "/workspace:/usr/bin:/bin"},
        "network": "none",
        "expose_common_ports": False,
    }
    return envhost.create_environment("docker", options)


@pytest.fixture(scope="module")
def without_python(docker_engine):
    with container("envhost-test:busybox") as environment:
        assert environment.execute("command -v python3 || command -v python").stdout == ""
        yield EnvhostSandbox(environment)


@pytest.fixture(scope="module")
def with_python(docker_engine):
    with container("envhost-test:python") as environment:
        assert environment.execute("ln -s /usr/bin/python3 python").exit_code == 0
        yield EnvhostSandbox(environment)


class TestEnvhostSandbox(SandboxIntegrationTests):
    @pytest.fixture
    def sandbox(self, request, without_python, with_python):
        return with_python if request.node.originalname in RUN_PYTHON else without_python

    @pytest.fixture
    def sandbox_backend(self, request, sandbox):
        if reason := OUTDATED.get(request.node.originalname):
            request.applymarker(
                pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True)
            )
        return sandbox
