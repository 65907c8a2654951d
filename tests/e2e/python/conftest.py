"""Fixtures for the Python package."""

import pytest

# These need build/platforms-venv or build/rollouts-venv, and run when they are named.
collect_ignore_glob = ["test_inspect_*.py", "test_deepagents_*.py", "test_rollouts_*.py"]


@pytest.fixture(autouse=True)
def built_program(envhost_program, private_folders, monkeypatch):
    monkeypatch.setenv("ENVHOST_PROGRAM", str(envhost_program))
    monkeypatch.delenv("ENVHOST_LOG", raising=False)
