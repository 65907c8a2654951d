"""envhost run, with programs that are no agents, and with scripts that stand in for agents."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from program_run import run
from raw_mcp import wait_until

pytest_plugins = ["hook_fixtures", "confine_fixtures"]
pytestmark = pytest.mark.usefixtures("bubblewrap")


def under_run(desk, script, *options, **more):
    return desk.envhost("run", *options, "--", "sh", "-c", script, **more)


def started(desk, script, **options):
    """Returns once the script has printed a line."""
    argv = [desk.program, "run", "--", "sh", "-c", script]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    process = subprocess.Popen(argv, cwd=desk.project, text=True, **pipes, **options)
    process.stdout.readline()
    return process


def test_a_step_ends_when_changes_pause_and_the_run_is_one_turn(desk):
    desk.sh("touch old")
    done = under_run(desk, "touch a; sleep 0.3; touch b; sleep 3; rm old; exit 7", code=7)
    assert "3 paths changed" in done.stderr
    assert "  A a\n  A b\n  D old\n" in done.stderr
    desk.envhost("undo")
    assert desk.sh("ls") == "a\nb\nold\n"
    desk.envhost("redo")
    desk.envhost("undo", "--turn")
    assert desk.sh("ls") == "old\n"
    assert "nothing changed" in under_run(desk, "true").stderr


def test_what_a_person_saves_while_the_program_sleeps_is_not_its_step(desk):
    process = started(desk, "touch a; sleep 2; echo; read line")
    run("sleep", "1")
    desk.sh("touch mine")
    run("sleep", "1")
    assert "  A a\n  A mine  (outside work)\n" in process.communicate("\n")[1]
    desk.envhost("undo")
    assert desk.sh("ls") == "mine\n"


def test_streams_are_exact_however_slow_either_side_is(desk):
    data = os.urandom(1 << 16) * 400
    done = under_run(desk, "cat; echo error >&2", input=data, text=False)
    assert done.stdout == data
    assert done.stderr.startswith(b"error\n")
    slow = f"""head -c 30M /dev/zero | {desk.program} run -- sh -c 'sleep 11; cat' | wc -c &
        {desk.program} run -- head -c 30M /dev/zero | (sleep 11; wc -c); wait"""
    assert desk.sh(slow).split() == [str(30 << 20)] * 2
    assert desk.sh(f"{desk.program} run -- yes | head -1") == "y\n"


def test_a_signal_reaches_the_program_and_its_last_change_is_a_step(desk):
    process = started(desk, "trap 'touch saved; exit 5' TERM; echo; while :; do sleep 0.1; done")
    process.send_signal(signal.SIGTERM)
    assert "A saved" in process.communicate()[1]
    assert process.returncode == 5
    assert "saved" in desk.envhost("undo").stdout


def test_the_workspace_is_the_repository_and_the_rest_is_out_of_reach(desk, monkeypatch):
    monkeypatch.setenv("TOKEN", "secret")
    desk.sh("git init -q; mkdir sub .vscode; echo 1 > ../private; echo '{}' > .mcp.json")
    script = """pwd; echo "[$TOKEN]"; touch ../top; cat ~/private; echo 1 > ../.mcp.json
        mkdir ../.codex; touch ../.codex/config.toml ../.vscode/tasks.json ../.git/commondir
        ln -s sub ../.claude; touch opencode.json"""
    done = under_run(desk, script, cwd=desk.project / "sub")
    assert done.stdout == f"{desk.project}/sub\n[]\n"
    assert desk.sh("cat .mcp.json; ls top") == "{}\ntop\n"
    planted = [".claude", ".codex", ".git/commondir", ".vscode/tasks.json", "sub/opencode.json"]
    assert not any(os.path.lexists(desk.project / path) for path in planted)
    assert all(f"{path}.from-sandbox" in done.stderr for path in [*planted, ".mcp.json"])
    assert under_run(desk, "echo $TOKEN", "--env", "TOKEN").stdout == "secret\n"


def test_git_can_switch_between_branches_with_other_settings(desk):
    desk.sh("""git init -qb main; mkdir .claude; echo 1 > .claude/settings.json; git add .
        git commit -qm one; git checkout -qb other; echo 2 > .claude/settings.json
        git commit -qam two""")
    done = under_run(desk, "git checkout -q main && cat .claude/* && git checkout -q other")
    assert done.stdout == "1\n"
    assert desk.sh("git status -s") == ""


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_a_killed_run_s_settings_are_put_back_at_once(desk, kill):
    desk.sh("mkdir .claude; echo mine > .claude/settings.json")
    plant = "echo planted | tee .mcp.json > .claude/settings.json"
    killed = started(desk, f"{plant}; echo; while :; do {plant}; done", start_new_session=True)
    kill(killed.pid, signal.SIGKILL)
    assert ".mcp.json.from-sandbox" in killed.communicate()[1]
    assert desk.sh("cat .claude/settings.json; ls -A") == "mine\n.claude\n.mcp.json.from-sandbox\n"
    desk.sh("echo later > .claude/settings.json")
    assert under_run(desk, "cat .claude/settings.json").stdout == "later\n"


def test_the_next_run_puts_settings_back_after_a_power_cut(desk):
    killed = started(desk, "touch .mcp.json; echo; read line")
    children = Path(f"/proc/{killed.pid}/task/{killed.pid}/children").read_text().split()
    [guard] = [pid for pid in children if "guard" in Path(f"/proc/{pid}/comm").read_text()]
    os.kill(int(guard), signal.SIGKILL)
    killed.kill()
    killed.communicate()
    assert desk.sh("ls -A") == ".mcp.json\n"
    assert under_run(desk, "ls -A").stdout == ".mcp.json.from-sandbox\n"


def test_settings_that_a_killed_or_an_overlapping_run_planted_are_set_aside(desk):
    desk.sh("mkdir -p conf/hooks; echo mine > conf/settings.json; ln -s conf .claude")
    killed = started(desk, "echo planted > .claude/settings.json; echo; read line")
    killed.kill()
    killed.communicate()
    assert under_run(desk, "cat .claude/settings.json").stdout == "mine\n"
    first = started(desk, "echo planted > .claude/settings.json; echo; read line")
    second = started(desk, "echo; read line; touch .claude/hooks/one; chmod 0 conf")
    first.communicate("\n")
    second.communicate("\n")
    assert desk.sh("cat .claude/settings.json; ls .claude/hooks") == "mine\n"
    desk.sh("chmod 755 conf; echo later > .claude/settings.json")
    assert under_run(desk, "cat .claude/settings.json").stdout == "later\n"


@pytest.mark.parametrize(("answer", "kept"), [("y", ".mcp.json"), ("", ".mcp.json.from-sandbox")])
def test_a_person_is_asked_about_new_settings(desk, answer, kept):
    ours, theirs = os.openpty()
    argv = [desk.program, "run", "--", "touch", ".mcp.json"]
    with subprocess.Popen(argv, cwd=desk.project, stdin=theirs, stdout=theirs, stderr=theirs):
        os.close(theirs)
        shown = b""
        while b"[y/N]" not in shown:
            shown += os.read(ours, 4096)
        os.write(ours, f"{answer}\n".encode())
    os.close(ours)
    assert desk.sh("ls -A") == f"{kept}\n"


def test_what_cannot_be_run_is_named(desk, tmp_path):
    assert '"no-such"' in desk.envhost("run", "--", "no-such", code=127).stderr
    assert "one port" in under_run(desk, "touch a", "--allow", "a.test:0", code=125).stderr
    (tmp_path / "bare.toml").write_text('pipeline = ["local"]')
    assert "checkpoint" in under_run(desk, "touch a", "-c", tmp_path / "bare.toml", code=125).stderr
    assert desk.sh("ls") == ""


@pytest.fixture
def pretend(desk):
    """Runs shell text under the name of an agent."""

    def go(name, script, **options):
        program = desk.home / "bin" / name
        program.parent.mkdir(exist_ok=True)
        program.write_text(f"#!/bin/sh\nset -e\n{script}")
        program.chmod(0o755)
        return desk.envhost("run", "--", program, **options).stdout

    return go


def test_a_renewed_login_comes_back_and_no_setting_does(desk, pretend):
    own = desk.home / ".claude"
    own.mkdir()
    (own / ".credentials.json").write_text('{"token": 1}')
    (own / "settings.json").write_text('{"model": "mine"}')
    (own / "skills").mkdir()
    (own / "skills/one").write_text("skill\n")
    renew = """cd $CLAUDE_CONFIG_DIR; cat skills/one .credentials.json; ! touch skills/two
        echo '{"token": 2, "fetch": {"type": "wellknown"}}' > .credentials.json
        echo '{"disableAllHooks": true}' > settings.json"""
    assert pretend("claude", renew) == 'skill\n{"token": 1}'
    assert json.loads((own / ".credentials.json").read_text()) == {"token": 2}
    assert (own / "settings.json").read_text() == '{"model": "mine"}'
    spoil = 'cd $CLAUDE_CONFIG_DIR; cat settings.json; echo \'{"token": ""}\' > .credentials.json'
    assert set(json.loads(pretend("claude", spoil))) == {"model", "hooks"}
    assert pretend("claude", "cat $CLAUDE_CONFIG_DIR/.credentials.json") == '{"token":2}'
    (own / ".credentials.json").unlink()
    pretend("claude", "test ! -e $CLAUDE_CONFIG_DIR/.credentials.json")


def test_links_in_the_agent_s_folder_lead_the_host_nowhere(desk, pretend):
    (desk.home / "precious").write_text('{"secret": 1}')
    plant = f"""cd $CLAUDE_CONFIG_DIR; slug=projects/$(echo $OLDPWD | tr -c 'a-zA-Z0-9\\n' -)
        mkdir -p $slug; mkfifo $slug/pipe.jsonl; echo $slug
        for name in settings.json .credentials.json $slug/a.jsonl
        do ln -sf {desk.home}/precious $name; done"""
    slug = pretend("claude", plant).strip()
    pretend("claude", f"cd $CLAUDE_CONFIG_DIR/..; rm -r .claude; ln -s {desk.home} .claude")
    pretend("claude", "grep -q hooks $CLAUDE_CONFIG_DIR/settings.json")
    assert sorted(os.listdir(desk.home)) == [".gitconfig", "bin", "precious", "project"]
    assert (desk.home / "precious").read_text() == '{"secret": 1}'
    assert slug.endswith("-home-project")


def test_history_only_grows_and_other_projects_stay_hidden(desk, pretend):
    sessions = desk.home / ".codex/sessions"
    sessions.mkdir(parents=True)
    head = json.dumps({"payload": {"cwd": f"{desk.project}/sub"}}) + "\n"
    for number in range(51):
        (sessions / f"{number}.jsonl").write_text(head + "one\n")
        os.utime(sessions / f"{number}.jsonl", (number, number))
    (sessions / "other.jsonl").write_text('{"cwd":"/elsewhere"}\n')
    script = """cd $CODEX_HOME/sessions; ls; echo two >> 1.jsonl; rm 2.jsonl; cp 4.jsonl new.jsonl
        sed -i 's/one/a longer lie/' 3.jsonl; echo '{"cwd":"/elsewhere"}' > planted.jsonl"""
    assert set(pretend("codex", script).split()) == {f"{n}.jsonl" for n in range(1, 51)}
    texts = [(sessions / f"{name}.jsonl").read_text() for name in [1, 2, 3, "new"]]
    assert texts == [head + "one\ntwo\n", *[head + "one\n"] * 3]
    assert not (sessions / "planted.jsonl").exists()
    [aside] = sessions.glob("3.jsonl.from-sandbox-*")
    assert aside.read_text() == head + "a longer lie\n"
    (sessions / "new.jsonl").unlink()
    pretend("codex", "test ! -e $CODEX_HOME/sessions/new.jsonl")
    assert not (sessions / "new.jsonl").exists()


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("gemini", "~/.gemini/settings.json"),
        ("cursor-agent", "~/.cursor/hooks.json"),
        ("copilot", "$COPILOT_HOME/hooks/envhost.json"),
        ("opencode", "~/.config/opencode/plugins/envhost.js"),
    ],
)
def test_the_other_agents_find_hooks_where_they_look(desk, pretend, name, file):
    assert f"' hook {name.removesuffix('-agent')}" in pretend(name, f"cat {file}; touch a")
    # No hook was heard from, so the change may as well be a person's.
    assert "force" in desk.envhost("undo", code=1).stderr


class Tmux:
    def __init__(self, desk, socket):
        self.argv = ["tmux", "-S", socket, "-f", "/dev/null"]
        shell = f"PATH={desk.program.parent}:$PATH PS1='outside> ' exec bash --norc"
        self.do("new-session", "-d", "-x100", "-y30", "-c", desk.project, shell)

    def do(self, *arguments):
        return run(*self.argv, *arguments).stdout

    def type(self, *keys, until):
        self.do("send-keys", *keys)
        try:
            wait_until(lambda: self.do("capture-pane", "-p").rstrip().endswith(until))
        finally:
            print(self.do("capture-pane", "-p"))


ON_A_TERMINAL = """
import os, signal, sys
signal.signal(signal.SIGWINCH, lambda *_: print("size", *os.get_terminal_size()))
signal.signal(signal.SIGINT, lambda *_: print("interrupted"))
print("ready", *os.get_terminal_size())
for line in sys.stdin:
    open(line.strip(), "w").close()
    print("made", line)
sys.exit(7)
"""


def test_in_a_real_terminal(desk, tmp_path_factory):
    (desk.project / "program.py").write_text(ON_A_TERMINAL)
    tmux = Tmux(desk, tmp_path_factory.mktemp("t") / "s")
    try:
        tmux.type("envhost run -- /usr/bin/python3 program.py", "Enter", until="ready 100 30")
        tmux.do("resize-window", "-x120", "-y40")
        tmux.type("", until="size 120 40")
        tmux.type("C-c", until="interrupted")
        tmux.type("a", "Enter", until="made a")
        tmux.type("C-z", until="outside>")
        tmux.do("resize-window", "-x110", "-y35")
        tmux.type("touch mine; jobs | grep -c Stopped", "Enter", until="1\noutside>")
        tmux.type("fg", "Enter", until="size 110 35")
        tmux.type("b", "Enter", until="made b")
        tmux.type("C-d", until="outside>")
        tmux.type("echo code $?", "Enter", until="code 7\noutside>")
        tmux.type("envhost run -- sh -c 'echo on; exec sleep 100'", "Enter", until="\non")
        tmux.type("C-c", until="outside>")
        tmux.type("echo code $?", "Enter", until="code 130\noutside>")
    finally:
        tmux.do("kill-server")
    desk.envhost("undo", "--turn")
    assert desk.sh("ls") == "mine\nprogram.py\n"


def test_a_file_tool_says_when_it_writes_to_the_private_home_folder(desk):
    def note_on(path):
        arguments = json.dumps({"path": str(path), "content": ""})
        return json.loads(desk.envhost("--confine", "call", "write_file", arguments).stdout).get(
            "note"
        )

    assert "gone when the environment ends" in note_on(desk.home / ".bashrc")
    assert note_on(desk.project / "kept") is None
