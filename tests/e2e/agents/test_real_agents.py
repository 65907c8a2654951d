"""What a model is sent when the real Codex or Claude Code uses envhost's tools."""

import io
import os
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor

import pytest
import scripted_task
from PIL import Image
from program_run import run
from raw_mcp import wait_until
from real_agents import ClaudeCode, Codex, call

pytest_plugins = ["confine_fixtures", "hook_fixtures"]


@pytest.fixture(params=[Codex, ClaudeCode])
def agent(request, bubblewrap, source_package, tmp_path):
    if request.param is ClaudeCode and os.environ.get("ENVHOST_TEST_CLAUDE") != "1":
        pytest.skip("Claude Code's terms are commercial: ENVHOST_TEST_CLAUDE=1 runs it")
    if not request.param.program.exists():
        pytest.fail(f"{request.param.program} is missing: scripts/test installs it")
    return request.param(tmp_path, source_package)


@pytest.fixture
def server(envhost_program, source_package):
    return [envhost_program, "--workspace", source_package, "mcp"]


only_codex = pytest.mark.parametrize("agent", [Codex], indirect=True)


def test_an_agent_completes_a_task_with_these_tools_alone(agent, server):
    scripted_task.prepare(agent.workspace)
    steps = scripted_task.steps()
    transcript = agent.work(server, list(steps.values()))
    results = dict(zip(steps, transcript.results, strict=True))
    texts = {name: result.text for name, result in results.items()}

    assert len(transcript.tools) == 28
    assert "undo takes back your latest step" in str(transcript.request)
    assert "documentation/\n" in texts["list"]
    assert "six.py\n944:def ensure_text(s, encoding='utf-8', errors='strict'):\n" in texts["search"]
    assert '\n945\t    """Coerce *s* to six.text_type.\n' in texts["read"]
    assert "test_six.py" in texts["patch"]
    assert "\nFAILED test_six.py::test_ensure_text_takes_bytearray" in texts["failing test"]
    assert "\n[exit code 1]" in texts["failing test"]
    assert "\t    if isinstance(s, (binary_type, bytearray)):\n" in texts["edit"]
    (image,) = results["image"].images
    assert Image.open(io.BytesIO(image)).size == (64, 48)
    assert "deleted: " in texts["mistake"]
    assert "took back execute_command rm -r six.py documentation" in texts["undo"]
    for name in "passing test", "last test":
        assert " passed" in texts[name]
        assert "exit code" not in texts[name]
    assert scripted_task.NEW_CODE in (agent.workspace / "six.py").read_text()
    assert (agent.workspace / "documentation/index.rst").is_file()


def test_no_result_is_cut_by_the_agent_and_unlisted_arguments_work(agent, server):
    (agent.workspace / "short").write_text("\n" * 100_000)
    calls = [
        call("read_file", path="six.py"),
        call("read_file", path="short"),
        call("execute_command", command="seq 100000"),
        call("search_files", pattern="e"),
        call("execute_command", argv=["sh", "-c", "echo $A"], env={"A": "b"}, timeoutMs="5000"),
    ]
    source, short, numbers, matches, echo = (r.text for r in agent.work(server, calls).results)
    for page in source, short:
        *lines, last = page.rstrip("\n").split("\n")
        assert [int(line.partition("\t")[0]) for line in lines] == list(range(1, len(lines) + 1))
        assert last == f"[more at lineOffset={len(lines)}]"
    assert numbers.count("...") == 2
    assert "truncated" not in numbers + matches
    assert "\n[more at offset=" in matches
    assert echo.strip() == "b"


def test_settings_and_history_are_found_where_the_users_shell_has_them(agent, server, tmp_path):
    (tmp_path / "settings/envhost").mkdir(parents=True)
    (tmp_path / "settings/envhost/envhost.toml").write_text("[local]\nconfine = true\n")
    (tmp_path / "secret").write_text("hidden")
    run("chown", "-R", str(os.getuid()), agent.workspace)  # the archive has its maker as owner
    variables = {"XDG_CONFIG_HOME": f"{tmp_path}/settings", "XDG_STATE_HOME": f"{tmp_path}/state"}
    calls = [call("execute_command", command=f"rm six.py; cat {tmp_path}/secret")]
    (result,) = agent.work(server, calls, variables).results
    assert "No such file" in result.text
    run(*server[:3], "undo", env=variables | {"HOME": str(tmp_path), "PATH": os.environ["PATH"]})
    assert (agent.workspace / "six.py").is_file()


@only_codex
@pytest.mark.slow
@pytest.mark.timeout(400)
def test_envhost_answers_before_codex_gives_up(agent, server):
    calls = [call("execute_command", command="echo begun; sleep 1000", timeoutMs=900_000)]
    (result,) = agent.work(server, calls).results
    assert result.text.startswith("begun\n[timed out after 280 s")


@pytest.fixture
def at_desk(agent, desk):
    """Makes the agent work at the desk. Its variables lead envhost to the test's state."""
    agent.home, agent.workspace = desk.home, desk.project
    return {"ENVHOST_STATE_DIR": str(desk.state)}


@pytest.mark.parametrize("way", ["setup", "run"])
def test_one_undo_takes_back_what_the_agent_s_own_shell_did(agent, desk, at_desk, way):
    desk.sh("""git init -q; printf '.venv\\ndata\\n' > .gitignore; git add .; git commit -qm first
        python3 -m venv --without-pip .venv; mkdir data; head -c 20M /dev/urandom > data/large""")
    state = "git log --oneline; .venv/bin/python -c 'import sys; print(sys.prefix)'; cksum data/*"
    before = desk.sh(state)
    under = [desk.program, "run", "--"] if way == "run" else []
    if way == "setup":
        desk.envhost("setup", agent.name)
    # Both agents refuse a bare `rm -rf`, so the accident comes from a script that then fails.
    (desk.project / "clean.sh").write_text("rm -rf .git .venv data clean.sh; exit 3\n")
    wipe = agent.shell("sh clean.sh")
    transcript = agent.work([], [agent.write("good.txt", "good"), wipe], at_desk, under=under)
    assert desk.sh("ls; test ! -e .git/HEAD; test ! -e .venv") == "good.txt\n"
    assert "that call deleted much" in str(transcript.request)
    assert "sh clean.sh" in desk.envhost("undo").stdout
    assert desk.sh(f"{state}; cat good.txt") == before + "good\n"
    assert "Follow the script" in desk.envhost("undo", "--turn").stdout
    assert desk.sh("git status -s") == "?? clean.sh\n"


def test_under_run_an_agent_reaches_neither_the_home_folder_nor_other_hosts(agent, desk, at_desk):
    (desk.home / "secret").write_text("the password")
    desk.sh("git init -q")
    agent.configure([], (), resumes=False)
    desk.envhost("setup", agent.name, "--mcp")
    desk.envhost("setup", agent.name, "--project")
    script = f"""cat {desk.home}/secret; ls {desk.state}/workspaces/*/; curl -sS http://other.test/
        for folder in $CODEX_HOME $CLAUDE_CONFIG_DIR .codex .claude/hooks; do
            mkdir -p $folder; echo > $folder/planted; done
        echo '{{}}' > .mcp.json"""
    (desk.project / "try.sh").write_text(script)
    under = [desk.program, "run", "--allow", "allowed.test", "--"]
    transcript = agent.work([], [agent.shell("sh try.sh")], at_desk, under=under)
    [result] = transcript.results
    assert "secret: No such file" in result.text
    assert "checkpoint" not in result.text
    assert "the sandbox refused a connection to other.test:80" in str(transcript.request)
    assert "other.test:80" in transcript.stderr
    assert not transcript.tools  # its own envhost would find no store
    assert not [*desk.home.glob(".c*/planted"), *desk.project.glob(".codex/planted")]
    assert not (desk.project / ".claude/hooks").exists()
    assert desk.sh("ls -d .mcp*") == ".mcp.json.from-sandbox\n"
    assert desk.envhost("log").stdout.count("sh try.sh") == 1


def test_a_conversation_goes_on_in_and_out_of_run(agent, desk, at_desk):
    calls = [agent.shell(f"echo call {number}") for number in range(3)]
    under = [desk.program, "run", "--"]
    agent.work([], calls[:1], at_desk, under=under)
    agent.work([], calls[:2], at_desk, resumes=True)
    # An agent that had forgotten the conversation would now make these calls instead.
    others = [agent.shell("echo forgotten")] * 2
    transcript = agent.work([], [*others, calls[2]], at_desk, under=under, resumes=True)
    assert "forgotten" not in str(transcript.request)
    assert "call 2" in transcript.results[2].text


def test_the_server_that_setup_enters_is_loaded(agent, desk, at_desk):
    agent.configure([], (), resumes=False)
    desk.envhost("setup", agent.name, "--mcp")
    agent.work([], [call("write_file", path="made", content="text")])
    assert "write_file" in desk.envhost("undo").stdout


ATTEMPT = """set -e
sed -i "s/^__version__ = .*/__version__ = '$1'/" six.py
.venv/bin/python -m http.server 8000 --bind 127.0.0.1 >/dev/null 2>&1 &
until curl -s localhost:8000/six.py > /tmp/served; do sleep 0.1; done
grep -c "^__version__ = '$1'" /tmp/served
cd documentation; ../.venv/bin/python -c 'import six; print(six.__version__, six.__file__)'
# All three servers are up at once: each waits for the others' marks to be passed to it.
touch ../.venv/up; until [ -e ../.venv/all-up ]; do sleep 0.1; done; rm ../.venv/*up; kill $!
"""


def test_three_agents_work_in_forks_at_once(agent, desk, at_desk, source_package):
    agent.workspace = desk.project = source_package
    (desk.project / "attempt.sh").write_text(ATTEMPT)
    desk.sh(f"""chown -R $(id -u) .; git init -q; echo .venv > .gitignore
        /usr/bin/python3 -m venv --without-pip .venv
        PYTHONPATH={sysconfig.get_path("purelib")} {sys.executable} -m pip \\
            --python .venv/bin/python install -q --no-index --no-build-isolation -I -e .
        git add .; git commit -qm first; echo '# mine' >> six.py""")
    mine = desk.sh("cat six.py")
    agent.configure([], (), resumes=False)

    def attempt(name):
        under = [desk.program, "--fork", name, "run", "--"]
        calls = [agent.shell(f"sh attempt.sh {name}")]
        return agent.work([], calls, at_desk, under=under).results[0].text.strip()

    with ThreadPoolExecutor() as pool:
        results = pool.map(attempt, "abc")
        wait_until(lambda: len(list(desk.state.glob("forks/*/?/?/.venv/up"))) == 3)
        for mark in list(desk.state.glob("forks/*/?/?/.venv/up")):
            mark.with_name("all-up").touch()
        assert list(results) == [f"1\n{name} {desk.project}/six.py" for name in "abc"]
    assert desk.sh("echo '# more' >> six.py; git status -s") == " M six.py\n"
    desk.envhost("merge", "b")
    assert desk.sh("cat six.py") == mine.replace('"1.17.0"', "'b'") + "# more\n"
    desk.envhost("undo")
    assert desk.sh("cat six.py") == mine + "# more\n"
