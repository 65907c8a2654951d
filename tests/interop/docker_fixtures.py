"""Fixtures for the tests that need a Docker engine."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from docker_lab import BARE, BUSYBOX, PYTHON, Lab
from docker_proxy import Proxy
from scripts_on_path import scripts_on_path


def lacking(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def require():
    def check(*programs):
        if missing := [program for program in programs if not shutil.which(program)]:
            lacking(f"not installed: {', '.join(missing)}")

    return check


@pytest.fixture(scope="session")
def engine_host(require):
    def docker(*arguments):
        return subprocess.run(["docker", *arguments], capture_output=True, text=True, check=False)

    require("docker")
    if (version := docker("version")).returncode != 0:
        lacking(f"there is no Docker engine: {version.stderr.strip()}")
    host = docker("context", "inspect", "--format", "{{.Endpoints.docker.Host}}").stdout.strip()
    if not host.startswith("unix://"):
        lacking(f"the Docker engine at {host} is not on this machine")
    if docker("image", "inspect", BUSYBOX, PYTHON, BARE).returncode != 0:
        pytest.fail("the test images are missing: run scripts/test-images")
    return host


@pytest.fixture
def lab(envhost_program, engine_host, monkeypatch):
    """Fails the test if envhost leaves a container."""
    # Unlike tmp_path, short enough for sockets, and can be handed to another user.
    with tempfile.TemporaryDirectory(prefix="envhost-", ignore_cleanup_errors=True) as folder:
        lab = Lab(envhost_program, Path(folder).resolve(), engine_host)
        for name in [name for name in os.environ if name.startswith("DOCKER_")]:
            monkeypatch.delenv(name)
        (lab.folder / "client").mkdir()
        monkeypatch.setenv("DOCKER_CONFIG", str(lab.folder / "client"))
        monkeypatch.setenv("DOCKER_HOST", engine_host)
        with lab.cleanup:
            yield lab
            if left := lab.containers():
                lab.docker("rm", "-fv", *left, check=False)
        assert left == [], "envhost left containers behind"


@pytest.fixture
def open_proxy(lab):
    def start(**how):
        proxy = Proxy(lab.engine_host, **how)
        lab.cleanup.callback(proxy.close)
        return proxy

    return start


@pytest.fixture
def proxy(lab, open_proxy):
    (lab.folder / "run").mkdir()
    return open_proxy(path=lab.folder / "run" / "engine.sock")


@pytest.fixture
def put_on_path(lab, monkeypatch):
    return scripts_on_path(lab.folder / "path", monkeypatch)


@pytest.fixture
def plain_user(lab):
    """Arguments of subprocess.run for a user who is not root but may use the engine."""
    if os.geteuid() != 0:
        return {"user": os.geteuid(), "group": os.getegid()}
    for part in ["bin", "lib"]:
        shutil.copytree(lab.program.parents[1] / part, lab.folder / "installed" / part)
    lab.program = lab.folder / "installed" / "bin" / lab.program.name
    for folder in [lab.folder, lab.workspace]:
        os.chown(folder, 1000, 1000)
    private = ["HOME", "XDG_CONFIG_HOME", "ENVHOST_STATE_DIR"]
    return {
        "user": 1000,
        "group": 1000,
        "extra_groups": [os.stat(lab.engine_host.removeprefix("unix://")).st_gid],
        "env": os.environ | dict.fromkeys(private, str(lab.folder / "home")),
    }
