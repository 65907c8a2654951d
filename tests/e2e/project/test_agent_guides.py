"""The README and the guides for a developer with an agent work as they are written."""

import json
import os
import re
import shlex
import subprocess

import httpx2
import pytest
from docker_lab import PYTHON
from guide_blocks import block
from program_run import run
from raw_mcp import RawClient
from scripts_on_path import scripts_on_path

pytest_plugins = ["confine_fixtures", "docker_fixtures", "hook_fixtures", "server_fixtures"]

# Calls the hooks in its settings as Claude Code does, around each command that follows.
CLAUDE = r"""set -e
hook() {
  settings=${CLAUDE_CONFIG_DIR:-~/.claude}/settings.json
  jq -n --arg event "$1" --arg text "$2" --arg cwd "$PWD" '{hook_event_name: $event, cwd: $cwd,
    session_id: "one", prompt: $text, tool_name: "Bash", tool_use_id: $text,
    tool_input: {command: $text}}' |
    sh -c "$(jq -r ".hooks.$1[0].hooks[0].command" "$settings")" >/dev/null
}
step() { hook PreToolUse "$1"; sh -c "$1"; hook PostToolUse "$1"; }
hook UserPromptSubmit 'Retry more often.'
"""
EDIT = "step 'sed -i s/3/5/ src/main.c'\n"


@pytest.fixture
def programs(desk, require, monkeypatch):
    """Makes a small project, puts envhost on PATH, and gives a way to add programs there."""
    require("jq")
    monkeypatch.setenv("PATH", str(desk.program.parent), prepend=os.pathsep)
    desk.sh(r"""git init -q; mkdir src data; echo 'int retries = 3;' > src/main.c
        printf 'test:\n\t@echo all is well\n' > Makefile; echo data > .gitignore
        echo rows > data/db; git add .; git commit -qm first""")
    return scripts_on_path(desk.home / "bin", monkeypatch)


@pytest.fixture
def settings_file(desk):
    file = desk.home / ".config/envhost/envhost.toml"
    file.parent.mkdir(parents=True)
    return file


def without_ids_and_times(text):
    return re.sub(r"\b[0-9a-f]{8}\b|\d{4}-\d\d-\d\d [\d:]{8}", "*", text)


def test_the_first_undo_prints_what_the_guide_shows(desk, programs):
    run("sh", "-ec", block("undoing", "git init"), cwd=desk.home)
    for commands, shown in [
        (block("undoing", "envhost status"), block("undoing", "changed since")),
        (block("undoing", "envhost undo"), block("undoing", "undid")),
    ]:
        printed = run("sh", "-ec", commands, cwd=desk.home / "demo").stdout
        assert without_ids_and_times(printed).endswith(without_ids_and_times(shown))


def test_the_readme_takes_back_a_step_and_then_a_turn(desk, programs, bubblewrap):
    # rm deletes all but git's hooks and settings, which are read-only there.
    programs("claude", CLAUDE + EDIT + "step 'rm -rf .git data || true'")
    start, log, undo, undo_turn = block("README", "envhost run").splitlines()
    desk.sh(start)
    assert re.search(r"rm -rf \.git data.*sed -i", listed := desk.sh(log), re.DOTALL)
    assert "Retry more often." in listed
    desk.sh(undo)
    assert desk.sh("git status -s; cat data/db") == " M src/main.c\nrows\n"
    desk.sh(undo_turn)
    assert desk.sh("git status -s; cat data/db") == "rows\n"


def test_hooks_are_added_record_a_step_and_are_removed(desk, programs):
    programs("claude", CLAUDE + EDIT)
    files = [desk.home / ".claude/settings.json", desk.project / ".claude/settings.local.json"]
    desk.sh(block("agents", "for all of your projects"))
    assert all("hook claude" in file.read_text() for file in files)
    assert "M src/main.c" in desk.sh("claude; envhost log")
    desk.sh(block("agents", "--remove"))
    assert not any(file.exists() for file in files)


def test_run_hides_the_home_folder_and_passes_on_only_named_variables(
    desk, programs, bubblewrap, monkeypatch
):
    monkeypatch.setenv("DATABASE_URL", "mine")
    (desk.home / "private").touch()
    for agent in ["claude", "codex"]:
        programs(agent, 'test ! -e ~/private && echo "[$DATABASE_URL]"')
    assert desk.sh(block("run", "-- claude")) == "[]\n"
    assert desk.sh(block("run", "--allow")) == "[mine]\n"


def test_the_best_of_three_forks_is_merged(desk, programs, bubblewrap):
    programs("claude", CLAUDE + EDIT + "step 'git commit -qam better'")
    programs("codex", "touch other")
    desk.sh(block("forks", "--fork a run"))
    compared = desk.sh(block("forks", "envhost forks"))
    assert "+int retries = 5;" in compared
    assert "all is well" in compared
    desk.sh(block("forks", "envhost merge"))
    assert desk.sh("git status -s; git log -1 --format=%s fork-b") == " M src/main.c\nbetter\n"
    assert not list(desk.state.glob("forks/**/main.c"))


def test_both_commands_print_a_link_to_the_page(desk, programs, server, monkeypatch):
    for name in ["DISPLAY", "WAYLAND_DISPLAY"]:
        monkeypatch.delenv(name, raising=False)
    lines = block("page", "envhost ui").replace("7464", str(server.port)).splitlines()
    assert len(lines) == 2
    for line in lines:
        argv = shlex.split(line, comments=True)
        with subprocess.Popen(argv, cwd=desk.project, stdout=subprocess.PIPE, text=True) as process:
            try:
                link = process.stdout.readline().strip()
                assert "<title>" in httpx2.get(link, trust_env=False, follow_redirects=True).text
            finally:
                process.terminate()


def test_the_mcp_settings_reach_the_project(desk, programs):
    text = block("tools", "mcpServers").replace("/path/to/project", str(desk.project))
    entry = json.loads(text.replace("/path/to/envhost", str(desk.program)))["mcpServers"]["envhost"]
    with RawClient([entry["command"], *entry["args"]]) as client:
        assert client.succeed("read_file", path="src/main.c")["content"] == "int retries = 3;\n"


def test_the_tools_work_from_a_shell(desk, programs):
    printed = desk.sh(block("tools", "envhost operations"))
    assert all(words in printed for words in ["all is well", "int retries = 5;", "start_process"])


def test_the_settings_confine(desk, programs, settings_file, bubblewrap):
    settings_file.write_text(block("tools", "confine = true"))
    (desk.home / "private").touch()
    assert f"writable: {desk.project}" in desk.sh(block("tools", "envhost check"))
    desk.envhost("exec", "test -e ~/private", code=1)


def test_the_settings_move_commands_to_a_container(desk, programs, settings_file, lab):
    settings = block("tools", "[docker]").replace("python:3.12-slim", PYTHON)
    # Tests share no fixed port.
    settings_file.write_text(f"{settings}expose_common_ports = false\n")
    assert desk.envhost("exec", "echo $PWD/src/*").stdout == "/workspace/src/main.c\n"


def test_the_settings_refuse_and_record(desk, programs, settings_file):
    settings_file.write_text(block("tools", "[policy]"))
    assert "deny_commands" in desk.envhost("exec", "git push", code=125).stderr
    assert "deny_paths" in desk.envhost("write", ".env", "text", code=1).stderr
    assert (desk.home / "envhost-audit.jsonl").read_text().count('"permission_denied"') == 2


def test_the_program_prints_its_completion_and_man_page(desk, programs, require):
    require("fish", "man")
    in_bash, in_fish, manual = block("installing", "--completion").splitlines()
    assert "envhost" in run("bash", "-ec", f"{in_bash}\ncomplete -p envhost").stdout
    assert "undo" in run("fish", "-c", f"{in_fish}\ncomplete -C 'envhost un'").stdout
    assert "envhost undo" in desk.sh(manual)
