"""Runs the programs of build/rollouts-venv, with nothing that would leave this machine."""

import contextlib
import os
import subprocess

import pytest
from checkout import BUILD, ROOT

pytest_plugins = ["docker_fixtures", "server_fixtures", "task_images"]

VENV = BUILD / "rollouts-venv"
OFFLINE = {
    "HARBOR_TELEMETRY": "off",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_DATASETS_OFFLINE": "1",
}


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.fixture
def launch(tmp_path):
    """Starts a program in tmp_path. What it prints shows when the test fails."""
    if not (VENV / "requirements.txt").exists():
        pytest.skip(
            "no build/rollouts-venv: scripts/test makes it, given Python 3.12 or micromamba"
        )
    with contextlib.ExitStack() as programs:

        def start(program, *arguments, token=None):
            variables = OFFLINE | {
                "PYTHONPATH": str(ROOT / "clients/python"),
                "HOME": str(tmp_path / "home"),
                "HF_HOME": str(tmp_path / "home/datasets"),
            }
            if token:
                variables["ENVHOST_TOKEN"] = token
            process = subprocess.Popen(
                [VENV / "bin" / program, *arguments],
                stdin=subprocess.DEVNULL,
                cwd=tmp_path,
                env=os.environ | variables,
            )
            programs.enter_context(process)
            programs.callback(process.kill)
            return process

        yield start
