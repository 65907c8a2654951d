"""Fixtures for the soak."""

import contextlib

import pytest
from sites import SITES


@pytest.fixture
def open_site(request, envhost_program, private_folders, tmp_path_factory):
    with contextlib.ExitStack() as sites:

        def start(backend, seconds=0):
            folder = tmp_path_factory.mktemp(backend)
            site = sites.enter_context(contextlib.closing(SITES[backend](folder, seconds)))
            site.start(envhost_program, request.getfixturevalue)
            return site

        yield start
