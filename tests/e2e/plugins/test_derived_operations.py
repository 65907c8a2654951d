"""What the host derives for a backend that only runs commands, whatever its habits."""

import base64
import contextlib
import random

import pytest
from docker_lab import Client
from policy_fixtures import settings_file
from raw_mcp import has_ended, wait_until

# Passes the input on, but never its end.
ENDLESS_INPUT = (
    'f=$(mktemp -u); mkfifo "$f"; exec 3<>"$f" 4<&0; rm "$f"; cat <&4 >&3 & sh -c "$0" <&3'
)


@pytest.fixture
def over(envhost_program, tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("ENVHOST_PLUGIN_PATH", str(envhost_program.parents[1] / "test-lib/derive"))
    monkeypatch.setenv("TMPDIR", str(tmp_path_factory.mktemp("it's far")))

    def start(*middleware, deny_paths=(), **habits):
        file = settings_file(
            tmp_path_factory.mktemp("settings"),
            [*middleware, "shell_only"],
            {"shell_only": habits},
            deny_paths=list(deny_paths),
        )
        argv = [envhost_program, "-c", file, "--workspace", tmp_path, "mcp", "--operator-tools"]
        return clients.enter_context(Client(argv))

    with contextlib.ExitStack() as clients:
        yield start


@pytest.mark.parametrize(
    "habits",
    [
        {},
        {"internal": False},
        {"passes_stdin": False},
        {"most_output": 8000},
        {"banner": "Welcome [to the box]\n"},
        {"starter": ["busybox", "sh", "-c"]},
        {"starter": ["sh", "-c", 'sh -c "$0"; code=$?; echo "[logged out]"; exit $code']},
        {"starter": ["sh", "-c", ENDLESS_INPUT]},
    ],
    ids=str,
)
def test_files_processes_and_undo_work(over, tmp_path, habits):
    client = over("checkpoint", **habits)
    data = random.Random(1).randbytes(300_000)
    text = base64.b64encode(data).decode()
    client.succeed("write_file", path="a b/$(c)", content=text, encoding="base64")
    assert (tmp_path / "a b/$(c)").read_bytes() == data

    process = client.succeed("start_process", command="read x; rm -r 'a b'; echo got $x")
    client.succeed("write_to_process", processId=process["processId"], input="it\n")
    wait_until(
        lambda: not client.succeed("process_status", processId=process["processId"])["running"]
    )
    assert client.succeed("process_output", processId=process["processId"])["stdout"] == "got it\n"

    client.succeed("undo")
    read = client.succeed("read_file", path="a b/$(c)", encoding="base64", maxBytes=len(text))
    assert read["content"] == text


def test_a_banner_is_not_taken_for_an_answer(over, tmp_path):
    (tmp_path / "work").write_text("mine")
    client = over(banner="profile=work\nhome_directory=/nowhere\n")
    assert client.succeed("read_file", path="work")["content"] == "mine"


def test_an_internal_execute_command_gains_timeouts_and_settings(over):
    client = over(env={"GREETING": "hi"})
    result = client.call("execute_command", command="echo $GREETING; sleep 100", timeoutMs=1000)
    content = result["structuredContent"]
    assert (content["status"], content["stdout"]) == ("timeout", "hi\n")


def test_a_backends_own_operations_follow_the_working_directory(over, tmp_path):
    (tmp_path / "sub").mkdir()
    client = over(internal=False, reads_files=True, banner="own\n")
    assert client.succeed("read_file", path="a") == {"askedFor": "a"}
    client.succeed("change_directory", path="sub")
    assert client.succeed("read_file", path="a") == {"askedFor": f"{tmp_path}/sub/a"}
    assert client.succeed("execute_command", command="pwd")["stdout"] == f"own\n{tmp_path}/sub\n"


def test_denied_paths_hold_for_a_backends_own_file_operations(over, tmp_path):
    (tmp_path / ".env").touch()
    client = over("policy", deny_paths=[".env"], reads_files=True)
    assert client.fail("read_file", path=".env").startswith("permission_denied")


def test_a_watch_is_followed_by_whoever_started_it(over, tmp_path):
    claims = ["start_watch", "watch_events", "stop_watch"]
    plain = over(claims=claims)
    assert [plain.succeed(name)["own"] for name in claims] == claims

    client = over("policy", deny_paths=[".env"], claims=claims)
    watch = client.succeed("start_watch", path=".")
    for name in [".env", "open"]:
        (tmp_path / name).touch()
    events = client.succeed("watch_events", waitMs=60_000, **watch)["events"]
    assert {event["name"] for event in events} == {"open"}
    assert client.succeed("stop_watch", **watch) == {}
    assert client.fail("watch_events", **watch).startswith("not_found")
    assert client.succeed("stop_watch", watchId="w-1") == {"own": "stop_watch"}


def test_the_ids_of_derived_operations_never_reach_the_backend(over):
    client = over(claims=["process_status", "stop_watch", "signal_command"])
    process = client.succeed("start_process", command="sleep 1000")["processId"]
    assert client.succeed("process_status", processId=process)["running"]
    assert client.succeed("stop_watch", **client.succeed("start_watch", path=".")) == {}
    assert client.fail("signal_command", target="none").startswith("not_found")


def test_a_tools_schemas_are_of_objects_even_if_its_plugin_does_not_say_so(over):
    tool = over(claims=["novel"]).tools()["novel"]
    assert tool["inputSchema"]["type"] == tool["outputSchema"]["type"] == "object"


@pytest.mark.parametrize(
    ("habits", "reason"),
    [
        ({"starter": ["echo"], "most_output": 4}, 'must run "command" with sh -c'),
        ({"always_succeeds": True}, '"exitCode" 0 for `exit 3`'),
        ({"starter": ["sh", "-c", 'uname() { echo Darwin; }; eval "$0"']}, "needs Linux"),
    ],
    ids=["no shell", "wrong exit code", "not Linux"],
)
def test_what_cannot_be_derived_is_unsupported_and_commands_still_run(over, habits, reason):
    client = over(internal=False, **habits)
    message = client.fail("list_files")
    assert message.startswith("unsupported")
    assert reason in message
    assert client.succeed("execute_command", command="true")["exitCode"] == 0
    assert client.succeed("environment_status")["status"] == "connected"


def test_a_machine_that_is_down_is_unavailable_until_it_is_back(over, tmp_path):
    gate = f'[ -e {tmp_path}/up ] || {{ echo "No such container: box" >&2; exit 1; }}; sh -c "$0"'
    client = over(internal=False, starter=["sh", "-c", gate])
    assert client.fail("list_files").startswith("unavailable: No such container: box")
    (tmp_path / "up").write_text("back")
    assert client.succeed("read_file", path="up")["content"] == "back"


def test_processes_end_with_the_environment(over):
    client = over()
    pid = client.succeed("start_process", command="sleep 1000")["pid"]
    client.close()
    wait_until(lambda: has_ended(pid))


def test_a_killed_guest_is_replaced(over):
    client = over()
    guest = client.succeed("execute_command", command="cut -d' ' -f4 /proc/$PPID/stat")["stdout"]
    client.call("execute_command", command=f"kill -9 {guest}")
    wait_until(lambda: client.succeed("environment_status")["status"] == "disconnected")
    assert client.succeed("execute_command", command="echo back")["stdout"] == "back\n"
