"""Fixtures for the Python package. Those of tests/interop can be named in `pytest_plugins`."""

import runpy
from pathlib import Path

import pytest

# These need build/platforms-venv, and run when they are named.
collect_ignore_glob = ["test_inspect_*.py", "test_deepagents_*.py"]

# Two modules named conftest cannot import each other.
_interop = runpy.run_path(str(Path(__file__).parents[1] / "interop" / "conftest.py"))
envhost_program = _interop["envhost_program"]
private_folders = _interop["private_folders"]


@pytest.fixture(autouse=True)
def built_program(envhost_program, private_folders, monkeypatch):
    monkeypatch.setenv("ENVHOST_PROGRAM", str(envhost_program))
    monkeypatch.delenv("ENVHOST_LOG", raising=False)
