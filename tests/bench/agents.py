"""Prints each figure of `scripts/bench agents` on a line: name, measure and reference."""

import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "support/fixtures"))

from checkout import program_under_test

PROGRAM = program_under_test()


def milliseconds(*argv, payload=""):
    start = time.perf_counter()
    subprocess.run(argv, input=payload.encode(), stdout=subprocess.DEVNULL, check=True)
    return 1000 * (time.perf_counter() - start)


def hook(event, call):
    payload = {"hook_event_name": event, "tool_name": "Bash", "tool_use_id": str(call)}
    return milliseconds(PROGRAM, "hook", "claude", payload=json.dumps(payload))


def shadow_git(folder):
    git = ["git", "--git-dir", folder, "--work-tree", ".", "-c", "gc.auto=0"]
    git += ["-c", "user.name=bench", "-c", "user.email=bench@example.com"]
    if not folder.exists():
        milliseconds(*git, "init", "-q")
    return milliseconds(*git, "add", "-A") + milliseconds(*git, "commit", "-qm", "step")


def until_output(*argv):
    start = time.perf_counter()
    quiet = {"stdin": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*argv, "echo"], stdout=subprocess.PIPE, **quiet) as process:
        assert process.stdout.readline() == b"\n"
        return 1000 * (time.perf_counter() - start)


def measure_run(top):
    git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"]
    for words in ["init", "-q"], ["add", "-A"], ["commit", "-qm", "all"], ["gc", "-q"]:
        milliseconds(*git, *words)
    (top / "bare.toml").write_text('pipeline = ["network", "local"]')
    confined = [PROGRAM, "-c", top / "bare.toml", "--confine", "exec", "--"]
    rounds = [
        (
            until_output(PROGRAM, "run", "--"),
            milliseconds("git", "status") + until_output(*confined),
        )
        for _ in range(8)
    ]
    print("run", *map(statistics.median, zip(*rounds[1:], strict=True)))


def measure(top):
    os.environ |= {"ENVHOST_STATE_DIR": str(top / "state"), "HOME": str(top)}
    for number in range(50_000):
        file = top / f"project/{number // 1000}/{number // 25}/{number}"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"line of {number}\n" * 150)
    os.chdir(top / "project")
    rounds = []
    for call in range(22):
        before = hook("PreToolUse", call)
        Path("0/0/0").write_text(str(call))
        rounds.append((before, hook("PostToolUse", call), shadow_git(top / "shadow")))
    before, after, git = map(statistics.median, zip(*rounds[1:], strict=True))
    print("before", before, git)
    print("after", after, git)
    milliseconds(PROGRAM, "status")
    rounds = []
    for name in "abc":
        os.sync()
        copy = milliseconds("cp", "-a", ".", top / name)
        os.sync()
        rounds.append((milliseconds(PROGRAM, "fork", name), copy))
    print("fork", *map(statistics.median, zip(*rounds, strict=True)))
    measure_run(top)


with tempfile.TemporaryDirectory() as scratch:
    try:
        measure(Path(scratch))
    finally:
        for resident in Path(scratch).glob("state/hooks/*/*.pid"):
            os.kill(int(resident.read_text()), signal.SIGKILL)
