"""mini-swe-agent's SWE-bench runner, with a scripted model and a dataset on disk."""

import json

from rollout_fixtures import write_files
from task_images import build

pytest_plugins = ["rollout_fixtures"]

# The test images have no git.
DIFF = """import difflib, sys
old, new = (open(f"{folder}/a.py").readlines() for folder in ("/root", "."))
sys.stdout.writelines(difflib.unified_diff(old, new, "a/a.py", "b/a.py"))
"""
COMMANDS = [
    "echo $PWD $PAGER; echo problem >&2; cat a.py; exit 3",
    "echo early; sleep 60",
    "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT; false",
    "sed -i 's/$/ + 1/' a.py",
    f"python3 > patch.txt <<'END'\n{DIFF}END",
    "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && cat patch.txt",
]


def test_each_instance_runs_in_its_own_image_and_submits_its_diff(tasks, launch, tmp_path):
    recipe = "FROM envhost-test:python\nWORKDIR /testbed\nRUN echo 'x = {}' | tee a.py /root/a.py"
    instances = [
        {
            "instance_id": n,
            "problem_statement": "Add 1.",
            "image_name": build(tasks, recipe.format(n)),
        }
        for n in "ab"
    ]
    outputs = [
        {"role": "assistant", "content": "", "extra": {"actions": [{"command": command}]}}
        for command in COMMANDS
    ]
    settings = {
        "model": {"model_class": "deterministic", "cost_per_call": 0, "outputs": outputs},
        "environment": {"timeout": 3},
    }
    rows = "".join(f"{json.dumps(each)}\n" for each in instances)
    write_files(tmp_path, {"data/test.jsonl": rows, "scripted.yaml": json.dumps(settings)})

    runner = launch(
        *("python", "-m", "envhost.miniswe", "--subset", "data", "--split", "test", "-w", "2"),
        *("-c", "swebench.yaml", "-c", "scripted.yaml", "-c", f"environment.url={tasks.url}"),
        *("-m", "scripted", "-o", "out"),
        token=tasks.token,
    )

    assert runner.wait() == 0
    predictions = json.loads((tmp_path / "out/preds.json").read_text())
    assert {name: each["model_patch"] for name, each in predictions.items()} == {
        n: f"--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-x = {n}\n+x = {n} + 1\n" for n in "ab"
    }
    messages = json.loads((tmp_path / "out/a/a.traj.json").read_text())["messages"]
    failed, late = (each["extra"] for each in messages[3:6:2])
    assert (failed["returncode"], failed["raw_output"]) == (3, "/testbed cat\nproblem\nx = a\n")
    assert (late["returncode"], late["raw_output"]) == (-1, "early\n")
    assert "timed out" in late["exception_info"]
    assert tasks.ids() == []
