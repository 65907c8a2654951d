"""Evaluations of tasks that bring a Dockerfile or a Compose file, written for Inspect's Docker."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from checkout import ROOT
from envhost._inspect_task import settings_for
from inspect_ai.log import read_eval_log
from rollout_fixtures import write_files

pytest_plugins = ["platform_fixtures"]

TASK = """
import envhost.inspect
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.solver import solver
from inspect_ai.util import sandbox


@solver
def run_input():
    async def solve(state, generate):
        done = await sandbox().exec(["sh", "-c", state.input_text], timeout=30)
        state.output.completion = done.stdout + done.stderr
        return state

    return solve


@task
def probe():
    samples = [Sample({command!r}, files={{"given": f"sample {{n}}\\n"}}) for n in range(2)]
    return Task(dataset=samples, solver=run_input(), model="mockllm/model", sandbox="docker")
"""
COMPOSE = """
services:
  web:
    image: envhost-test:busybox
    command: sh -c 'hostname > /tmp/index.html; exec httpd -f -h /tmp'
    init: true
  default:
    image: envhost-test:busybox
    x-local: true
    command: tail -f /dev/null
    init: true
    working_dir: /tmp
"""


def outputs(folder, command, files):
    """What the command prints in each of two samples."""
    write_files(folder / "task", files | {"probe.py": TASK.format(command=command)})
    variables = {
        "PYTHONPATH": str(ROOT / "clients/python"),
        "XDG_DATA_HOME": str(folder / "data"),
        "XDG_CACHE_HOME": str(folder / "cache"),
    }
    argv = [Path(sys.executable).with_name("inspect"), "eval", "task/probe.py", "--display=plain"]
    subprocess.run([*argv, "--sandbox=envhost"], cwd=folder, env=os.environ | variables, check=True)
    (file,) = (folder / "logs").glob("*.eval")
    log = read_eval_log(file)
    assert log.status == "success", log.error
    return [sample.output.completion for sample in log.samples]


def test_samples_run_in_the_image_of_the_dockerfile_with_no_network(docker_engine, tmp_path):
    files = {
        "Dockerfile": "FROM envhost-test:busybox\nWORKDIR /app\nCOPY note .",
        "note": "built\n",
    }
    assert outputs(tmp_path, "pwd; cat note given; ls /sys/class/net", files) == [
        f"/app\nbuilt\nsample {n}\nlo\n" for n in range(2)
    ]


def test_each_sample_has_the_services_of_the_compose_file(docker_engine, tmp_path):
    command = "cat /tmp/given; until wget -qO- web 2>/dev/null; do sleep 0.1; done"
    found = [each.splitlines() for each in outputs(tmp_path, command, {"compose.yaml": COMPOSE})]
    assert [given for given, _ in found] == ["sample 0", "sample 1"]
    webs = {web for _, web in found}
    assert len(webs) == 2
    left = subprocess.run(["docker", "ps", "-aq"], capture_output=True, text=True, check=True)
    assert not webs & set(left.stdout.split())


def test_a_compose_file_must_say_which_service_is_the_sandbox(tmp_path):
    file = tmp_path / "compose.yaml"
    file.write_text("services: {a: {}, b: {x-default: true}}")
    assert settings_for(file)["docker"]["compose_each"]["service"] == "b"
    file.write_text("services: {a: {}, b: {}}")
    with pytest.raises(ValueError, match="x-default"):
        settings_for(file)
