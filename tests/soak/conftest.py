"""Fixtures for the soak. Those of tests/interop can be named in `pytest_plugins`."""

import contextlib
import runpy
from pathlib import Path

import pytest

# Two modules named conftest cannot import each other.
_interop = runpy.run_path(str(Path(__file__).parents[1] / "interop" / "conftest.py"))
envhost_program = _interop["envhost_program"]
private_folders = _interop["private_folders"]

# After that, which has their assertions rewritten.
from sites import SITES  # noqa: E402


@pytest.fixture
def open_site(request, envhost_program, private_folders, tmp_path_factory):
    with contextlib.ExitStack() as sites:

        def start(backend, seconds=0):
            folder = tmp_path_factory.mktemp(backend)
            site = sites.enter_context(contextlib.closing(SITES[backend](folder, seconds)))
            site.start(envhost_program, request.getfixturevalue)
            return site

        yield start
