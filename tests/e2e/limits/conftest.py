"""Runs the program under a memory cap."""

import functools
import shlex
import subprocess
import tempfile
from pathlib import Path

import pytest
from checkout import program_under_test

pytest.register_assert_rewrite("mock_api")

USUAL_CAP_MIB = 128
STACK_MIB = 8


def cap_in_bytes(mib=USUAL_CAP_MIB, threads=16):
    """The kernel counts a thread's whole stack, however little of it is used."""
    return (mib + threads * STACK_MIB) << 20


@functools.cache
def folder_with_timer_library():
    folder = tempfile.TemporaryDirectory(prefix="envhost-")
    source = Path(__file__).with_name("due_timers.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", f"{folder.name}/timers.so", source], check=True)
    return folder


def with_faketime(*settings):
    libraries = sorted(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
    if not libraries:
        pytest.fail("libfaketime is missing: scripts/test installs it")
    return [
        "env",
        f"LD_PRELOAD={folder_with_timer_library().name}/timers.so:{libraries[0]}",
        *settings,
    ]


class Clock:
    """The program's clock. A wait that has begun sees a jump only when something wakes it."""

    def __init__(self, file):
        self.file, self._ahead = file, 0
        self.jump(0)

    def jump(self, seconds):
        self._ahead += seconds
        self._set(f"+{self._ahead}")

    def hasten(self, times):
        """Call it after the set-up, which under load could not keep a fast clock's limits."""
        self._set(f"+{self._ahead} x{times}")

    def _set(self, setting):
        draft = self.file.with_suffix(".new")
        draft.write_text(f"{setting}\n")
        draft.replace(self.file)

    def prefix(self):
        """Runs the command that follows it on this clock."""
        return with_faketime(f"FAKETIME_TIMESTAMP_FILE={self.file}", "FAKETIME_NO_CACHE=1")

    def jump_in_shell(self, seconds):
        return f"echo +{seconds} > {self.file}.new; mv {self.file}.new {self.file}"


@pytest.fixture
def clock(tmp_path_factory):
    return Clock(tmp_path_factory.mktemp("clock") / "offset")


@pytest.fixture(scope="session")
def uncapped_program():
    return program_under_test()


@pytest.fixture
def envhost_program(uncapped_program, request, tmp_path_factory):
    """Becomes the program, with a cap that each of its children inherits."""
    memory = request.node.get_closest_marker("memory", pytest.mark.memory.mark)
    cap = cap_in_bytes(*memory.args, **memory.kwargs)
    argv = ["prlimit", f"--data={cap}", f"--stack={STACK_MIB << 20}"]
    if clock := request.node.get_closest_marker("fast_clock"):
        argv += with_faketime(f"FAKETIME=+0 x{clock.args[0]}")
    elif "clock" in request.fixturenames:
        argv += request.getfixturevalue("clock").prefix()
    script = tmp_path_factory.mktemp("capped") / "envhost"
    script.write_text(f'#!/bin/sh\nexec {shlex.join([*argv, str(uncapped_program)])} "$@"\n')
    script.chmod(0o755)
    return script
