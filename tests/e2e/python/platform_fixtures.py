"""Fixtures for the tests of Inspect and deepagents, which keep a container for a whole module."""

import pytest

pytest_plugins = ["docker_fixtures"]


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
def docker_engine(engine_host, envhost_program, tmp_path_factory):
    """Sets what a host needs before the fixtures of a single test can."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ENVHOST_PROGRAM", str(envhost_program))
        patch.setenv("ENVHOST_STATE_DIR", str(tmp_path_factory.mktemp("state")))
        yield
