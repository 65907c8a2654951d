"""A made-up machine: a home, a workspace and a state folder, and envhost run on them."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from docker_fixtures import lacking
from docker_lab import Client, toml
from program_run import run
from protected_probes import succeeding

NOBODY = 65534


class Machine:
    def __init__(self, program, folder):
        self.program = program
        self.folder = folder
        self.home = folder / "home"
        self.workspace = self.home / "project"
        self.workspace.mkdir(parents=True)
        self.settings_file = folder / "envhost.toml"
        self.confine = True
        self.process = {}

    def file(self, path, text="secret"):
        path = self.folder / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def command(self, **keys):
        """The start of a command line with these [local] keys. None leaves a key out."""
        keys = {"workspace": self.workspace, "confine": self.confine} | keys
        lines = [f"{key} = {toml(value)}" for key, value in keys.items() if value is not None]
        self.settings_file.write_text("\n".join(['pipeline = ["local"]', "[local]", *lines, ""]))
        self.settings_file.chmod(0o644)
        return [self.program, "-c", self.settings_file]

    def run(self, *arguments, **keys):
        return run(*self.command(**keys), *arguments, code=None, cwd=self.folder, **self.process)

    def sh(self, command, **keys):
        done = self.run("exec", command, **keys)
        assert done.returncode == 0, done
        return done.stdout

    def succeeding(self, probes, **keys):
        return succeeding(lambda script: self.sh(script, **keys), probes)

    def refusal(self, **keys):
        """What envhost says instead of running a command."""
        done = self.run("exec", "touch ran", **keys)
        assert done.returncode != 0, done
        assert not list(self.folder.rglob("ran"))
        return done.stderr

    def call(self, operation, arguments, **keys):
        return json.loads(self.run("call", operation, json.dumps(arguments), **keys).stdout)

    def mcp(self, **keys):
        return Client([*self.command(**keys), "mcp"])

    def leave_root(self):
        if os.geteuid() != 0:
            return
        for part in ["bin", "lib"]:
            shutil.copytree(self.program.parents[1] / part, self.folder / "installed" / part)
        self.program = self.folder / "installed" / "bin" / self.program.name
        for folder in [self.folder, self.home, self.workspace]:
            os.chown(folder, NOBODY, NOBODY)
        self.process = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        require_bubblewrap(**self.process)


def require_bubblewrap(**process):
    if not shutil.which("bwrap"):
        lacking("bubblewrap is not installed")
    argv = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
    done = subprocess.run(argv, capture_output=True, text=True, cwd="/", check=False, **process)
    if done.returncode != 0:
        lacking(f"bubblewrap does not work here: {done.stderr.strip()}")


@pytest.fixture(scope="session")
def bubblewrap():
    require_bubblewrap()


@pytest.fixture
def machine(envhost_program, bubblewrap, private_folders, monkeypatch):
    # Unlike tmp_path, it can be handed to another user.
    with tempfile.TemporaryDirectory(prefix="envhost-", dir="/tmp") as folder:
        machine = Machine(envhost_program, Path(folder).resolve())
        monkeypatch.setenv("HOME", str(machine.home))
        monkeypatch.setenv("XDG_CONFIG_HOME", str(machine.home / ".config"))
        monkeypatch.setenv("ENVHOST_STATE_DIR", str(machine.folder / "state"))
        monkeypatch.delenv("ENVHOST_LOG", raising=False)
        yield machine


@pytest.fixture(params=[True, False], ids=["confined", "unconfined"])
def confined(request, machine):
    """Runs a test both ways, to show that its probe works where nothing stops it."""
    machine.confine = request.param
    return request.param
