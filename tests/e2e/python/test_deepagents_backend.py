"""What LangChain's suite leaves out or has wrong, mostly against deepagents' own sandbox."""

import envhost
import pytest
from deepagents import create_deep_agent
from deepagents.backends.sandbox import TRUNCATION_MSG, BaseSandbox
from envhost.deepagents import EnvhostSandbox
from guide_blocks import block
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

pytest_plugins = ["platform_fixtures"]

FILES = {
    ".env": b"needle\n",
    ".github/ci.yml": b"needle\n",
    ".gitignore": b"ignored.py\n",
    "!bang.py": b"needle\n",
    "dos.txt": b"one\r\ntwo\r\n\r\n",
    "empty.png": b"",
    "empty.txt": b"",
    "file1.txt": b"one\ntwo\nthree",
    "file10.txt": b"\n",
    "ignored.py": b"needle\n",
    "latin.txt": b"caf\xe9\n",
    "src/app/main.py": b"hay\nneedle\n",
    "top.py": b"needle\nneedle\n",
}


class Reference(BaseSandbox):
    """deepagents' own file tools, which run python3 through `execute`."""

    id = "reference"
    upload_files = download_files = None

    def __init__(self, backend):
        self.backend = backend

    def execute(self, command, *, timeout=None):
        return self.backend.execute(command, timeout=timeout)


@pytest.fixture(scope="module")
def backend(docker_engine):
    options = {"image": "envhost-test:python", "network": "none", "expose_common_ports": False}
    with envhost.create_environment("docker", options) as environment:
        for name, content in FILES.items():
            environment.write_bytes(f"tree/{name}", content)
        environment.execute("ln -s /workspace/tree /tmp/link")
        yield EnvhostSandbox(environment)


@pytest.mark.parametrize(
    ("pattern", "path"),
    [
        *((each, "/workspace/tree") for each in ["*", ".*", "*.yml", "**/*.yml", "/*.py", "!*"]),
        *((each, "/workspace/tree") for each in ["file?.txt", "file[0-2]*", "src/**/*.{py,c}"]),
        ("*.py", "/tmp/link"),
        ("main.py", "/"),
    ],
)
def test_glob_finds_what_deepagents_does(backend, pattern, path):
    found = backend.glob(pattern, path).matches
    assert sorted(found, key=lambda each: each["path"]) == (
        Reference(backend).glob(pattern, path).matches
    )


@pytest.mark.parametrize(
    ("path", "glob"),
    [("/workspace/tree", None), ("/tmp/link", "src/**/*.py"), ("/tmp/link/top.py", None)],
)
def test_grep_finds_what_deepagents_does(backend, path, glob):
    def found(sandbox):
        return sorted(sandbox.grep("needle", path, glob).matches, key=str)

    assert found(backend) == found(Reference(backend)) != []


@pytest.mark.parametrize(
    ("name", "offset", "limit"),
    [
        *((each, 0, 10) for each in ["dos.txt", "empty.png", "empty.txt", "file10.txt"]),
        *(("file1.txt", *window) for window in [(1, 2), (-1, 3), (0, 0)]),
        ("latin.txt", 0, 10),
    ],
)
def test_read_gives_what_deepagents_does(backend, name, offset, limit):
    arguments = (f"/workspace/tree/{name}", offset, limit)
    assert backend.read(*arguments) == Reference(backend).read(*arguments)


def test_searches_start_in_the_workspace_and_say_when_they_stop_early(backend):
    assert backend.glob("top.py").matches == [{"path": "/workspace/tree/top.py", "is_dir": False}]
    results = [backend.grep("needle", glob="top.py", max_count=most) for most in (0, 1, 2)]
    assert [(len(each.matches), each.truncated) for each in results] == [
        (0, True),
        (1, True),
        (2, False),
    ]


def test_searches_stop_at_10000_results(backend):
    backend.execute("mkdir /tmp/many && cd /tmp/many && seq 10001 > all && xargs touch < all")
    backend.execute("yes needle | head -n 10001 > /tmp/many/all")
    for found in (backend.glob("*", "/tmp/many"), backend.grep("needle", "/tmp/many/all")):
        assert (len(found.matches), found.truncated) == (10_000, True)
    backend.delete("/tmp/many")


def test_stat_follows_a_link_only_if_the_path_names_a_folder(backend):
    entries = [backend.environment.stat_file(f"/tmp/link{end}") for end in ("", "/", "/.")]
    assert [(each.type, each.path) for each in entries] == [
        ("symlink", "/tmp/link"),
        ("directory", "tree"),
        ("directory", "tree"),
    ]


def test_a_bad_search_is_an_error_and_not_an_empty_result(backend):
    assert "traversal" in backend.glob("../*").error
    assert "not_found" in backend.glob("*", "/absent").error
    assert "not_found" in backend.grep("needle", "/absent").error


def test_reading_goes_on_past_a_line_that_fills_a_page(backend):
    backend.write("/tmp/wide.txt", "short\n" + "x" * 600_000 + "\nlast\n")
    pages, offset = [], 0
    while offset is not None:
        page = backend.read("/tmp/wide.txt", offset)
        pages.append(page.file_data["content"])
        offset = page.next_offset
    assert [page[:4] for page in pages] == ["shor", "xxxx", "last"]
    assert pages[1].endswith(TRUNCATION_MSG)


def test_write_replaces_a_file_and_delete_takes_a_folder(backend):
    backend.write("/tmp/folder/file", "first")
    assert backend.write("/tmp/folder/file", "second").error is None
    assert backend.execute("cat /tmp/folder/file").output == "second"
    assert backend.delete("/tmp/folder").path == "/tmp/folder"
    assert "not_found" in backend.delete("/tmp/folder").error


def test_a_command_that_fails_tells_the_model_how(backend):
    failed = backend.execute("echo out; echo err >&2; exit 3")
    assert (failed.output, failed.exit_code) == ("out\nerr\n", 3)
    late = EnvhostSandbox(backend.environment, timeout=1).execute("sleep 600")
    assert late.exit_code == 124 and "timed out after 1 s" in late.output
    assert backend.execute("sleep 0.1", timeout=0).exit_code == 0
    refused = backend.execute("echo \0")
    assert refused.exit_code == 125 and "zero byte" in refused.output


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


def test_an_agents_last_step_can_be_undone(backend, monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING_V2", "false")
    steps = [
        ("write_file", {"file_path": "/workspace/plan.txt", "content": "a good plan\n"}),
        ("read_file", {"file_path": "/workspace/plan.txt"}),
        ("execute", {"command": "rm plan.txt"}),
    ]
    turns = [
        AIMessage("", tool_calls=[{"id": name, "name": name, "args": args}]) for name, args in steps
    ]
    agent = create_deep_agent(ScriptedModel(messages=iter([*turns, "Done."])), backend=backend)

    messages = agent.invoke({"messages": "Make a plan."})["messages"]

    answers = {each.tool_call_id: each.text for each in messages if each.type == "tool"}
    assert "a good plan" in answers["read_file"]
    assert backend.download_files(["/workspace/plan.txt"])[0].error == "file_not_found"
    backend.environment.call("undo")
    assert backend.download_files(["/workspace/plan.txt"])[0].content == b"a good plan\n"


def test_the_guides_example_takes_back_the_last_change(docker_engine, tmp_path, monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING_V2", "false")
    monkeypatch.chdir(tmp_path)
    turns = [
        AIMessage("", tool_calls=[{"id": command, "name": "execute", "args": {"command": command}}])
        for command in ["touch kept", "rm kept"]
    ]
    program = block("platforms", "create_deep_agent")
    program = program.replace('"alpine"', '"envhost-test:busybox", "expose_common_ports": False')

    exec(program, {"model": ScriptedModel(messages=iter([*turns, "Done."]))})

    assert (tmp_path / "project/kept").exists()


def test_writing_a_lone_surrogate_returns_an_error(backend):
    assert "lone surrogate" in backend.write("/workspace/half", "a\ud800").error
