"""A whole evaluation, by the `inspect` command, with a scripted model."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from checkout import ROOT
from guide_blocks import block
from inspect_ai.log import read_eval_log

pytest_plugins = ["platform_fixtures"]

# It never imports envhost, so Inspect must find the provider by its entry point.
TASK = """
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import Score, accuracy, scorer
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import bash
from inspect_ai.util import sandbox


def play(messages, tools, tool_choice, config):
    if messages[-1].role == "tool":
        output = ModelOutput.from_content("mockllm", messages[-1].text)
    else:
        command = "sort -r words.txt | tee -a sorted.txt"
        output = ModelOutput.for_tool_call("mockllm", "bash", {"command": command})
    output.usage = ModelUsage()  # or Inspect downloads a tokenizer to count
    return output


@scorer(metrics=[accuracy()])
def sorted_file():
    async def score(state, target):
        return Score(value=await sandbox().read_file("sorted.txt") == target.text)

    return score


@task
def sorting():
    return Task(
        dataset=[
            Sample(
                "Sort words.txt backwards into sorted.txt.",
                files={"words.txt": f"a{n}\\n"},
                setup=f"echo b{n} >> words.txt",
                target=f"b{n}\\na{n}\\n",
            )
            for n in range(3)
        ],
        solver=[use_tools(bash()), generate()],
        scorer=sorted_file(),
        model=get_model("mockllm/model", custom_outputs=play),
        sandbox=SANDBOX,
    )
"""


def install_entry_points(folder):
    """Writes what pip would from pyproject.toml, without building a wheel."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = [f"{name} = {value}" for name, value in project["entry-points"]["inspect_ai"].items()]
    metadata = folder / "envhost-0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: envhost\nVersion: 0\n")
    (metadata / "entry_points.txt").write_text("\n".join(["[inspect_ai]", *lines]))


@pytest.mark.parametrize("in_task", [True, False], ids=["named by the task", "by an option"])
def test_an_evaluation_runs_each_sample_in_a_container_of_its_own(docker_engine, tmp_path, in_task):
    install_entry_points(tmp_path / "site")
    settings = block("platforms", 'network = "none"')
    folder = tmp_path / "tasks" if in_task else tmp_path
    folder.mkdir(exist_ok=True)
    (folder / "box.toml").write_text(settings.replace("python:3.12-slim", "envhost-test:python"))
    sandbox = ("envhost", "box.toml") if in_task else None
    (folder / "task.py").write_text(TASK.replace("SANDBOX", repr(sandbox)))
    variables = {
        "PYTHONPATH": f"{ROOT / 'clients/python'}:{tmp_path / 'site'}",
        "XDG_DATA_HOME": str(tmp_path / "data"),
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
    }

    program, *arguments = block("platforms", "inspect eval").split()
    if in_task:
        arguments = ["eval", "tasks/task.py"]
    command = [Path(sys.executable).with_name(program), *arguments]
    subprocess.run(
        [*command, "--display=plain"], cwd=tmp_path, env=os.environ | variables, check=True
    )

    (file,) = (tmp_path / "logs").glob("*.eval")
    log = read_eval_log(file)
    assert log.status == "success", log.error
    assert [sample.output.completion for sample in log.samples] == [
        f"b{n}\na{n}\n" for n in range(3)
    ]
    assert log.results.scores[0].metrics["accuracy"].value == 1
