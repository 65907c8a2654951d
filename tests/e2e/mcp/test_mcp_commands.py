"""Commands never wait for a person, and processes do what a model expects."""

import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from raw_mcp import RawClient, wait_until

pytest_plugins = ["undo_fixtures"]


@pytest.fixture
def patient(project, monkeypatch, tmp_path_factory):
    """An agent whose user has an editor, a pager and a password dialogue that wait for ever."""
    project.commit(3)
    waits = tmp_path_factory.mktemp("bin") / "waits"
    waits.write_text("#!/bin/sh\nexec sleep 600\n")
    waits.chmod(0o755)
    project.sh(f"for k in core.editor sequence.editor core.askPass; do git config $k {waits}; done")
    for name in "EDITOR VISUAL GIT_EDITOR PAGER GIT_PAGER GIT_ASKPASS SSH_ASKPASS".split():  # noqa: SIM905
        monkeypatch.setenv(name, str(waits))
    return project.agent()


def ended(agent, command):
    result = agent.succeed("execute_command", command=command, timeoutMs=30_000)
    assert result["status"] != "timeout"
    return result


def test_git_waits_for_no_editor_or_pager(patient):
    assert "empty commit message" in ended(patient, "echo x >file1; git commit -a")["stderr"]
    conflict = "git checkout -qfb side HEAD~; echo side >file3; git add .; git commit -qm side"
    assert ended(patient, f"{conflict}; git rebase main")["exitCode"] == 1
    assert ended(patient, "echo both >file3; git add .; git rebase --continue")["exitCode"] == 0
    assert ended(patient, "git rebase -i HEAD~2")["exitCode"] == 0
    assert ended(patient, "git --paginate log -1 --format=%s | $PAGER")["stdout"] == "side\n"


@pytest.mark.parametrize(
    "start",
    [
        "GIT_SEQUENCE_EDITOR={} git",
        "GIT_EDITOR={} git",
        "VISUAL={} git",
        "git -c sequence.editor={}",
    ],
)
def test_a_command_s_own_editor_is_used(patient, start):
    git = start.format("'sed -i 1s/pick/drop/'")
    assert ended(patient, f"{git} rebase -qi HEAD~2; git log --format=%s")["stdout"] == "3\n1\n"


def test_git_waits_for_no_password(patient):
    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="x"')
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/x"
        result = ended(patient, f"no_proxy=127.0.0.1 git fetch {url}")
        server.shutdown()
    assert "terminal prompts disabled" in result["stderr"]


def output_of(agent, **arguments):
    process = agent.succeed("start_process", **arguments)["processId"]
    wait_until(lambda: not agent.succeed("process_status", processId=process)["running"])
    result = agent.succeed("process_output", processId=process)
    return result["stdout"] + result["stderr"]


@pytest.mark.parametrize("shell", [{}, {"shellId": "s"}])
def test_a_terminal_keeps_the_users_editor(patient, shell):
    printed = output_of(
        patient, command="echo $EDITOR ${GIT_TERMINAL_PROMPT-none}", pty=True, **shell
    )
    assert printed == f"{os.environ['EDITOR']} none\r\n"


@pytest.mark.parametrize("command", ["kill -STOP $PPID; sleep 600", "kill -STOP $$"])
def test_a_timeout_holds_for_a_command_that_stops_its_parent_or_itself(agent, command):
    assert agent.succeed("execute_command", command=command, timeoutMs=1000)["status"] == "timeout"


@pytest.mark.parametrize("shell", ["bash", "sh"])
def test_a_process_starts_with_a_copy_of_a_lasting_shell(envhost_program, tmp_path, shell):
    (tmp_path / "envhost.toml").write_text(f'[local]\nworkspace = "."\nshell = "{shell}"\n')
    with RawClient([envhost_program, "-c", tmp_path / "envhost.toml", "mcp"]) as agent:
        prepare = "mkdir 'a b'; cd 'a b'; export A='x\n\"y'; B=2; unset HOME; umask 27; set -eu"
        agent.succeed("execute_command", command=f"{prepare}; f() {{ echo f; }}", shellId="s")
        command = 'basename "$(pwd)"; printenv A C; echo $B ${HOME-none}; cd /; B=3'
        printed = output_of(agent, command=command, shellId="s", env={"C": "c"})
        assert printed == 'a b\nx\n"y\nc\n2 none\n'
        assert output_of(agent, command="umask", shellId="s") == "0027\n"
        assert output_of(agent, argv=["pwd"], cwd=".", shellId="s") == f"{tmp_path}\n"
        assert shell != "bash" or output_of(agent, command="f", shellId="s") == "f\n"
        after = agent.succeed("execute_command", command='echo "$B ${PWD##*/}"', shellId="s")
        assert after["stdout"] == "2 a b\n"


def test_tail_gives_the_last_lines_and_where_to_go_on(agent):
    command = "seq 100000; printf 'a\nb' >&2; touch done; sleep 600"
    process = agent.succeed("start_process", command=command)["processId"]

    def tail(lines, **arguments):
        return agent.succeed("process_output", processId=process, tail=lines, **arguments)

    wait_until(lambda: (tail(1)["stdout"], tail(1)["stderr"]) == ("100000\n", "b"))
    last = tail(3)
    assert (last["stdout"], last["stderr"]) == ("99998\n99999\n100000\n", "a\nb")
    assert (last["stdoutOffset"], last["droppedBytes"], last["hasMore"]) == (588_895, 0, False)
    assert tail(1000, maxBytes=16, stderrOffset=3)["stdout"] == "99999\n100000\n"
    assert tail(3, stdoutOffset=588_895)["stdout"] == ""
