"""The commands of examples/docker-python/README.md, as written."""

import os
import re
import shutil
import subprocess

from checkout import ROOT
from docker_lab import PYTHON, free_port

pytest_plugins = ["docker_fixtures"]

EXAMPLE = ROOT / "examples" / "docker-python"


def test_the_readme_does_what_it_says(lab, require, monkeypatch):
    require("curl")
    copy = shutil.copytree(EXAMPLE, lab.folder / "example")
    lab.workspace = copy / "project"
    port = free_port()
    settings = (copy / "envhost.toml").read_text()
    for old, new in [("python:3.12-slim", PYTHON), ("8000 = ", f"{port} = ")]:
        assert old in settings
        settings = settings.replace(old, new)
    (copy / "envhost.toml").write_text(settings)
    monkeypatch.setenv("PATH", str(lab.program.parent), prepend=os.pathsep)
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    readme = (copy / "README.md").read_text().replace("127.0.0.1:8000", f"127.0.0.1:{port}")
    steps = re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ |```).*\n)*)", readme)
    assert len(steps) >= 8
    for command, shown in steps:
        done = subprocess.run(
            command, shell=True, cwd=copy, input="", capture_output=True, text=True, check=False
        )
        assert done.returncode == (1 if "FAILED" in shown else 0), done
        assert (done.stdout + done.stderr).endswith(shown), done
