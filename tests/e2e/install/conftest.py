"""Fixtures for the tests of envhost as it is installed."""

import os
import subprocess
from pathlib import Path

import pytest
from checkout import BUILD


@pytest.fixture(scope="session")
def installed_prefix(tmp_path_factory) -> Path:
    """What `cmake --install` makes of the build, moved afterwards so that no path can be fixed."""
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run(
        ["cmake", "--install", BUILD, "--prefix", folder / "first"],
        stdout=subprocess.DEVNULL,
        check=True,
    )
    return (folder / "first").rename(folder / "my prefix")


@pytest.fixture(autouse=True)
def private_folders(tmp_path_factory, monkeypatch):
    """Keeps the user's settings, plugins and state out."""
    home = tmp_path_factory.mktemp("private")
    for name in list(os.environ):
        if name.startswith("ENVHOST_") and not name.startswith("ENVHOST_TEST_"):
            monkeypatch.delenv(name)
    for variable, name in [("ENVHOST_STATE_DIR", "state"), ("XDG_CONFIG_HOME", "config")]:
        (home / name).mkdir()
        monkeypatch.setenv(variable, str(home / name))
