"""Fixtures for the tests that drive the built program from outside."""

import os
from pathlib import Path

import pytest
from checkout import BUILD, program_under_test
from program_run import run

# Tests import these before pytest loads them as plugins.
pytest.register_assert_rewrite(
    "docker_fixtures",
    "audit_fixtures",
    "e2b_sdk_fixtures",
    "hook_fixtures",
    "network_fixtures",
    "network_lab",
    "page_fixtures",
    "policy_fixtures",
    "server_fixtures",
    "undo_fixtures",
)

SOURCE_PACKAGE = "six-1.17.0"


def pytest_addoption(parser):
    parser.addoption("--without-docker", action="store_true", help="leave out tests that need it")


def pytest_collection_modifyitems(config, items):
    def needs_docker(item):
        parameters = getattr(item, "callspec", None)
        return "engine_host" in item.fixturenames or (parameters and "docker" in parameters.id)

    if config.getoption("--without-docker"):
        config.hook.pytest_deselected(items=[item for item in items if needs_docker(item)])
        items[:] = [item for item in items if not needs_docker(item)]


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and os.environ.get("ENVHOST_TEST_SLOW") != "1":
        pytest.skip("it takes long: scripts/test --all runs it, as does ENVHOST_TEST_SLOW=1")


@pytest.fixture(scope="session")
def envhost_program() -> Path:
    return program_under_test()


@pytest.fixture
def envhost(envhost_program, tmp_path):
    def start(*arguments, stdin=b"", code=0):
        return run(envhost_program, *arguments, code=code, text=False, input=stdin, cwd=tmp_path)

    return start


@pytest.fixture(autouse=True)
def private_folders(tmp_path_factory, monkeypatch):
    """Keeps the user's settings and state out, and ours out of tmp_path, the workspace."""
    home = tmp_path_factory.mktemp("private")
    for variable, name in [("ENVHOST_STATE_DIR", "state"), ("XDG_CONFIG_HOME", "config")]:
        (home / name).mkdir()
        monkeypatch.setenv(variable, str(home / name))
    for name in ["CONFIG", "PLUGIN_PATH", "SERVER", "ENVIRONMENT", "TOKEN"]:
        monkeypatch.delenv(f"ENVHOST_{name}", raising=False)


@pytest.fixture
def source_package(tmp_path_factory) -> Path:
    """The top folder of a fresh copy of a real source package."""
    archive = BUILD / "downloads" / f"{SOURCE_PACKAGE}.tar.gz"
    if not archive.is_file():
        pytest.fail(f"{archive} is missing: scripts/test downloads it")
    folder = tmp_path_factory.mktemp("package")
    # Python's own way to leave out the owners is missing in Debian 12's version.
    run("tar", "--extract", "--no-same-owner", "--file", archive, cwd=folder)
    return folder / SOURCE_PACKAGE
