"""Undo takes back the step that its caller means, and nobody else's work."""

import concurrent.futures
import contextlib
import json
import os
import shutil
import subprocess
import sys

import pytest
from checkpoint_store import files_in
from raw_mcp import wait_until

pytest_plugins = ["undo_fixtures"]

LINES = "".join(f"{number}\n" for number in range(9))


def test_a_persons_edits_stay(project, agent):
    (project / "a").write_text(LINES)
    agent.succeed("edit_file", path="a", search="1", replace="agent")
    project.sh("echo person > b; sed -i s/7/person/ a")
    assert agent.undo()["merged"] == ["a"]
    assert files_in(project.folder) == {
        "a": LINES.replace("7", "person").encode(),
        "b": b"person\n",
    }


def test_the_same_line_is_a_conflict_until_forced(project, agent):
    (project / "a").write_text(LINES)
    agent.sh("sed -i s/1/agent/ a; touch new")
    project.sh("sed -i s/agent/person/ a")
    before = files_in(project.folder)
    assert agent.fail("undo").startswith("conflict: ")
    assert files_in(project.folder) == before
    agent.undo(force=True)
    assert files_in(project.folder) == {"a": LINES.encode()}
    agent.succeed("redo")
    assert files_in(project.folder) == before


def test_a_persons_file_keeps_the_folder_that_the_step_made(project, agent):
    agent.sh("mkdir -p new/deep; touch new/deep/agents")
    (project / "new/persons").touch()
    agent.undo()
    assert project.sh("find new") == "new\nnew/persons\n"


def test_outside_work_is_not_put_down_to_the_command_before(project, envhost):
    envhost("exec", "true")
    (project / "mine.txt").touch()
    envhost("exec", "echo hi")
    steps = json.loads(envhost("log", "--json").stdout)["checkpoints"]
    assert [(step["operation"], step["changeCount"]) for step in steps] == [
        ("execute_command", 0),
        ("outside", 1),
        ("execute_command", 0),
    ]
    assert b"nothing to undo" in envhost("undo", code=1).stderr


@pytest.mark.parametrize("sessions", [("a", "b"), ("same", "same")])
def test_each_agent_undoes_its_own(project, sessions):
    first, second = (project.agent("--session", session) for session in sessions)
    first.succeed("write_file", path="a.txt", content="a")
    second.succeed("write_file", path="b.txt", content="b")
    undone = first.undo()
    assert [step["summary"] for step in undone["passedOver"]] == ["b.txt"]
    assert "nothing to undo" in first.fail("undo")
    assert files_in(project.folder) == {"b.txt": b"b"}


def test_a_person_and_a_later_client_undo_a_clients_steps(project, envhost):
    first = project.agent()
    first.sh("touch a")
    first.sh("touch b")
    envhost("undo")
    assert files_in(project.folder) == {"a": b""}
    first.close()
    project.agent().undo()
    assert files_in(project.folder) == {}


def test_running_the_tests_is_no_step(project, agent, monkeypatch):
    (project / "test_a.py").write_text("def test_it():\n    assert 1\n")
    tests = f"env -u PYTHONDONTWRITEBYTECODE {sys.executable} -m pytest -q --noconftest"
    agent.succeed("edit_file", path="test_a.py", search="1", replace="0")
    assert agent.sh(f"! {tests}") is None
    assert (project / ".pytest_cache").is_dir()
    assert agent.undo()["step"]["operation"] == "edit_file"
    agent.sh(tests)


@pytest.mark.parametrize(
    "writer",
    [
        "while :; do echo line >> dev.log; sleep 0.002; done",
        "while :; do echo line; sleep 0.002; done > output",
    ],
)
def test_a_background_processs_log_is_no_change(project, agent, writer):
    log = project / ("dev.log" if "dev.log" in writer else "output")
    (project / "a").write_text("good")
    agent.succeed("start_process", command=writer)
    wait_until(log.exists)
    agent.succeed("edit_file", path="a", search="good", replace="bad")
    for command in ["sleep 0.05", f"sleep 0.05; tail {log.name}", "sleep 0.05; ls"]:
        assert agent.sh(command) is None
    before = log.read_text()
    assert agent.undo()["changed"] == ["a"]
    wait_until(lambda: len(log.read_text()) > len(before))
    assert log.read_text().startswith(before)


@pytest.mark.parametrize("name", [".env", "log/a.go", "setup-shm"])
def test_an_append_after_a_persons_append_is_still_the_steps(project, agent, name):
    project.sh(f"echo .env > .gitignore; mkdir log; echo 1 > {name}")
    agent.sh("true")
    project.sh(f"echo 2 >> {name}")
    assert agent.sh(f"sed -i '$a 3' {name[:-1]}?")["paths"] == [name]


def test_a_step_ends_with_its_process(project, agent):
    agent.succeed("start_process", command="sleep 0.1; touch agents")
    wait_until(lambda: agent.succeed("list_checkpoints")["checkpoints"][0]["changeCount"] == 1)
    (project / "persons").touch()
    agent.undo()
    assert files_in(project.folder) == {"persons": b""}


def test_what_changes_beside_a_server_is_not_surely_its_work(project, agent):
    agent.succeed("start_process", command="sleep 1; touch agents; sleep 600")
    wait_until(lambda: agent.succeed("list_checkpoints")["checkpoints"][0]["changeCount"] == 1)
    (project / "persons").touch()
    assert '"persons" may have been changed by someone else' in agent.fail("undo")


def test_a_command_whose_host_was_killed_is_undone_only_by_force(project, agent):
    agent.sh("touch good")
    agent.start("execute_command", command="touch half; sleep 600")
    wait_until((project / "half").exists)
    agent.process.kill()
    agent.close()
    later = project.agent()
    assert '"half" may have been changed' in later.fail("undo")
    later.undo(force=True)
    assert files_in(project.folder) == {"good": b""}


@contextlib.contextmanager
def overlay_in(folder):
    """fuse-overlayfs keeps no times of birth, and reuses inodes at once."""
    if os.geteuid() != 0 or not shutil.which("fuse-overlayfs"):
        pytest.skip("this needs root and fuse-overlayfs")
    for name in "lower", "upper", "work", "top":
        (folder / name).mkdir(exist_ok=True)
    layers = ",".join(f"{name}dir={folder / name}" for name in ["lower", "upper", "work"])
    subprocess.run(["fuse-overlayfs", "-o", layers, folder / "top"], check=True)
    try:
        yield folder / "top"
    finally:
        subprocess.run(["umount", "--lazy", folder / "top"], check=True)


@pytest.fixture(params=[contextlib.nullcontext, overlay_in])
def place(request, project):
    """A folder for projects."""
    with request.param(project.folder) as folder:
        yield folder


def test_the_history_and_the_forks_outlast_an_overlay_s_mount(project, envhost):
    project.sh("mkdir -p lower/one; touch lower/one/a")
    with overlay_in(project.folder) as top:
        envhost("--workspace", top / "one", "fork", "f")
        envhost("--workspace", top / "one", "rm", "a")
    with overlay_in(project.folder) as top:
        (top / "one/mine").touch()
        envhost("--workspace", top / "one", "undo")
        envhost("--workspace", top / "one", "drop", "f")
        assert files_in(top / "one") == {"a": b"", "mine": b""}


def test_another_project_in_the_same_place_has_nothing_to_undo(place, envhost):
    folder = place / "one"
    folder.mkdir()
    (folder / "old.c").touch()
    envhost("--workspace", folder, "rm", "old.c")
    shutil.rmtree(folder)
    folder.mkdir()
    (folder / "new.c").touch()
    envhost("--workspace", folder, "exec", "ls")
    assert b"nothing to undo" in envhost("--workspace", folder, "undo", code=1).stderr
    assert files_in(folder) == {"new.c": b""}


def test_the_history_follows_a_renamed_workspace(place, envhost):
    (place / "one").mkdir()
    envhost("--workspace", place / "one", "exec", "touch a")
    (place / "one").rename(place / "two")
    envhost("--workspace", place / "two", "undo")
    assert os.listdir(place / "two") == []
    assert files_in(place) == {}


@pytest.mark.parametrize(
    ("renames", "first", "second"),
    [("true", "old", "one"), ("mv one new; mv old one", "one", "new")],
)
def test_a_renamed_workspace_and_its_successor_each_keep_their_history(
    project, envhost, renames, first, second
):
    project.sh("mkdir one; touch one/a")
    envhost("--workspace", "one", "rm", "a")
    project.sh("mv one old; mkdir one; touch one/b")
    envhost("--workspace", "one", "rm", "b")
    project.sh(renames)
    envhost("--workspace", first, "undo")
    envhost("--workspace", second, "undo")
    assert files_in(project.folder) == {f"{first}/a": b"", f"{second}/b": b""}


def test_a_step_that_moved_the_workspace_aside_is_undone_in_place(project, envhost):
    project.sh("mkdir one; touch one/a")
    envhost("--workspace", "one", "exec", "cd ..; mv one old; mkdir one")
    envhost("--workspace", "one", "undo")
    assert os.listdir(project / "one") == ["a"]


@pytest.mark.parametrize("pipeline", [["local"], ["checkpoint", "local"]])
def test_two_hosts_lose_no_edit_to_one_file(project, pipeline):
    (project / "a.toml").write_text(f"pipeline = {pipeline}")
    (project / "a").write_text("end")

    def edit(agent):
        for _ in range(200):
            agent.succeed("edit_file", path="a", search="end", replace="x\nend")

    agents = [project.agent("-c", project / "a.toml") for _ in range(2)]
    with concurrent.futures.ThreadPoolExecutor() as pool:
        list(pool.map(edit, agents))
    assert (project / "a").read_text().count("x") == 400
