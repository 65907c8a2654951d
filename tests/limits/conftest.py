"""Runs the program under a memory cap. Fixtures of tests/interop can be named in pytest_plugins."""

import os
import runpy
import shlex
from pathlib import Path

import pytest

# Two modules named conftest cannot import each other.
_interop = runpy.run_path(str(Path(__file__).parents[1] / "interop" / "conftest.py"))
envhost = _interop["envhost"]
private_folders = _interop["private_folders"]

USUAL_CAP_MIB = 128
STACK_MIB = 8


def cap_in_bytes(mib=USUAL_CAP_MIB, threads=16):
    """The kernel counts a thread's whole stack, however little of it is used."""
    return (mib + threads * STACK_MIB) << 20


def faster_clock(times):
    libraries = sorted(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
    if not libraries:
        pytest.fail("libfaketime is missing: scripts/test installs it")
    return ["env", f"LD_PRELOAD={libraries[0]}", f"FAKETIME=+0 x{times}"]


@pytest.fixture(scope="session")
def uncapped_program():
    return _interop["envhost_program"].__wrapped__()


@pytest.fixture
def envhost_program(uncapped_program, request, tmp_path_factory):
    """Becomes the program, with a cap that each of its children inherits."""
    memory = request.node.get_closest_marker("memory", pytest.mark.memory.mark)
    cap = cap_in_bytes(*memory.args, **memory.kwargs)
    argv = ["prlimit", f"--data={cap}", f"--stack={STACK_MIB << 20}"]
    if clock := request.node.get_closest_marker("fast_clock"):
        argv += faster_clock(*clock.args)
    script = tmp_path_factory.mktemp("capped") / "envhost"
    script.write_text(f'#!/bin/sh\nexec {shlex.join([*argv, str(uncapped_program)])} "$@"\n')
    script.chmod(0o755)
    return script


@pytest.fixture(autouse=True)
def slow_only_on_request(request):
    if request.node.get_closest_marker("slow") and os.environ.get("ENVHOST_TEST_SLOW") != "1":
        pytest.skip("it takes long: set ENVHOST_TEST_SLOW=1")
