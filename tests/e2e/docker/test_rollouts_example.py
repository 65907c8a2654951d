"""examples/rollouts, on an image whose pip installs from a folder in place of an index."""

import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pip
from checkout import ROOT
from docker_lab import PYTHON

pytest_plugins = ["docker_fixtures"]

WITH_PIP = f"""{PYTHON}
COPY pip /usr/lib/python3/dist-packages/pip
COPY *.whl /wheels/
ENV PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels PIP_BREAK_SYSTEM_PACKAGES=1"""


def add_pip_and_six(folder):
    shutil.copytree(Path(pip.__file__).parent, folder / "pip")
    with (
        tarfile.open(ROOT / "build/downloads/six-1.17.0.tar.gz") as source,
        zipfile.ZipFile(folder / "six-1.17.0-py3-none-any.whl", "w") as wheel,
    ):
        for name, content in {
            "six.py": source.extractfile("six-1.17.0/six.py").read(),
            "six-1.17.0.dist-info/METADATA": source.extractfile("six-1.17.0/PKG-INFO").read(),
            "six-1.17.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
            "six-1.17.0.dist-info/RECORD": "six.py,,\n",
        }.items():
            wheel.writestr(name, content)


def test_it_prints_what_the_readme_shows_and_a_patch_that_solves_the_task(lab, monkeypatch):
    copy = shutil.copytree(ROOT / "examples/rollouts", lab.folder / "example")
    add_pip_and_six(copy / "task")
    for name, image in [("envhost.toml", PYTHON), ("task/Dockerfile", WITH_PIP)]:
        (copy / name).write_text((copy / name).read_text().replace("python:3.12-slim", image))
    monkeypatch.setenv("ENVHOST_PROGRAM", str(lab.program))
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "clients/python"))
    printed = subprocess.check_output([sys.executable, "rollouts.py"], cwd=copy, text=True)
    shown = (copy / "README.md").read_text().split("rollouts.py\n")[1].split("```")[0]
    assert printed.startswith(shown)
    subprocess.run(["git", "apply"], input=printed, cwd=copy / "task", text=True, check=True)
    monkeypatch.setenv("PYTHONPATH", str(next((copy / "task").glob("*.whl"))))
    assert subprocess.check_output([sys.executable, "score.py"], cwd=copy / "task") == b"3\n"
