"""`envhost conformance` against plugins that are broken on purpose, and what it leaves alone."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

pytest_plugins = ["docker_fixtures", "e2b_backend_fixtures"]

BOTH_STREAMS = "commands/a_result_has_both_streams_and_their_sizes"
EXIT_CODE = "commands/a_failure_is_a_result_that_keeps_its_output"
EXACT_OUTPUT = "commands/output_is_exact_or_marked_lossy"
EDIT = "files/an_edit_keeps_line_endings"
DELETE = "folders/deleting_takes_folders_whole_and_spares_link_targets"
STOP = "environment/a_removed_environment_can_start_again"
SAMPLE = [BOTH_STREAMS, EXIT_CODE, EXACT_OUTPUT, EDIT, DELETE]


@pytest.fixture(autouse=True)
def scratch(tmp_path_factory, monkeypatch, envhost_program):
    """The run's temporary folder, which every test must find empty afterwards."""
    folder = tmp_path_factory.mktemp("scratch")
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setenv("ENVHOST_TEST_IN_MEMORY", str(folder))
    monkeypatch.setenv("BOOST_TEST_LOGGER", "JUNIT")  # must not hide failures
    plugins = envhost_program.parents[1] / "test-lib/conformance"
    monkeypatch.setenv("ENVHOST_PLUGIN_PATH", str(plugins))
    yield folder
    assert list(folder.iterdir()) == []


@pytest.fixture
def conformance(envhost, tmp_path):
    def run(settings, *options, tests=SAMPLE, code):
        (tmp_path / "envhost.toml").write_text(settings)
        words = ["-c", "envhost.toml", "--json", "conformance", *options, ",".join(tests)]
        return json.loads(envhost(*words, code=code).stdout)

    return run


@pytest.fixture
def precious(tmp_path):
    """A user's folder, whose entries and times of change must stay as they are."""
    folder = tmp_path / "precious"
    folder.mkdir()
    (folder / "file").write_text("mine")

    def facts():
        return {path: path.stat().st_ctime_ns for path in [folder, *folder.rglob("*")]}

    before = facts()
    yield folder
    assert facts() == before


def faulty(fault, operation="execute_command"):
    return f'pipeline = ["faulty", "local"]\n[faulty]\nfault="{fault}"\noperation="{operation}"\n'


def not_passed(report):
    return {row["name"]: row["result"] for row in report["tests"] if row["result"] != "passed"}


def reasons(report, name):
    return "\n".join(next(row["reasons"] for row in report["tests"] if row["name"] == name))


@pytest.mark.parametrize(
    ("settings", "test", "words"),
    [
        (faulty("exit_code"), EXIT_CODE, ['"exitCode"', 'got "1" instead of "3"', "exit 3"]),
        (faulty("no_stderr"), BOTH_STREAMS, ['"stderr"', r'got "" instead of "problem\n"']),
        (faulty("mangled_bytes"), EXACT_OUTPUT, [r'got "a\x7fb" instead of "a\xffb"']),
        (faulty("crash", "edit_file"), EDIT, ["crashed the host: Aborted", "step: edit_file"]),
    ],
    ids=["exit_code", "no_stderr", "mangled_bytes", "crash"],
)
def test_a_fault_fails_its_own_row_and_says_why(conformance, settings, test, words):
    report = conformance(settings, code=1)
    assert not_passed(report) == {test: "failed"}
    assert (report["passed"], report["failed"]) == (len(SAMPLE) - 1, 1)
    for word in words:
        assert word in reasons(report, test)


def test_a_refused_call_is_the_last_step(conformance):
    settings = 'pipeline = ["policy", "local"]\npolicy.deny_paths = ["f"]'
    assert "last step: write_file" in reasons(conformance(settings, tests=[EDIT], code=1), EDIT)


def test_only_a_terminal_is_told_the_running_test(envhost, envhost_program, tmp_path, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    assert envhost("conformance", EDIT).stderr == b""
    ours, theirs = os.openpty()
    with open(ours, "rb", buffering=0) as screen, open(theirs, "wb") as terminal:
        command = [envhost_program, "conformance", EDIT]
        subprocess.run(command, cwd=tmp_path, stderr=terminal, timeout=60, check=True)
        os.write(theirs, b"\n")
        shown = screen.readline().decode()
    assert f"running      {EDIT}" in shown
    assert shown.rstrip().endswith("\r\033[K")


def test_a_missing_plugin_points_to_plugin_path(conformance):
    assert "plugin_path" in conformance('pipeline = ["dx"]', code=1)["error"]["message"]


def test_a_plugin_that_hangs_fails_the_row_and_the_run_ends(conformance):
    report = conformance(faulty("hang", "edit_file"), "--timeout", "2", tests=[EDIT], code=1)
    assert not_passed(report) == {EDIT: "failed"}
    assert "it hung" in reasons(report, EDIT)


def test_unsupported_is_a_failure_only_when_strict_or_when_nothing_else_ran(conformance):
    settings = faulty("unsupported", "edit_file")
    report = conformance(settings, code=0)
    assert not_passed(report) == {EDIT: "unsupported"}
    assert reasons(report, EDIT) == "edit_file answered unsupported: not in this edition"
    assert not_passed(conformance(settings, "--strict", code=1)) == {EDIT: "failed"}
    assert conformance(settings, tests=[EDIT], code=1)["failed"] == 0


def test_the_table_has_a_row_for_each_test_and_a_summary(envhost, tmp_path):
    (tmp_path / "envhost.toml").write_text(faulty("no_stderr"))
    done = envhost("-c", "envhost.toml", "conformance", "*both_streams_and*,*line_endings", code=1)
    lines = done.stdout.decode().splitlines()
    assert lines[0].split() == ["FAILED", BOTH_STREAMS]
    assert "problem" in lines[1]
    assert lines[-3].split() == ["passed", EDIT]
    assert lines[-1] == "1 passed, 1 failed, 0 unsupported, 0 skipped"


def test_what_applies_to_some_backends_is_not_skipped_on_local(conformance):
    report = conformance('pipeline = ["local"]', tests=["confinement", "a_dead_guest_*"], code=0)
    assert (report["passed"], report["skipped"]) == (4, 0)


def test_a_filter_that_matches_nothing_is_an_error(envhost):
    done = envhost("conformance", "files,comands", code=1)
    assert done.stdout == b""
    assert b'matches "comands"; did you mean "commands"?' in done.stderr


def test_a_backend_that_cannot_start_is_one_error(conformance):
    settings = 'pipeline = ["no_workspace"]\nno_workspace.home = "/no/such"'
    message = conformance(settings, tests=["*"], code=1)["error"]["message"]
    assert "no test ran" in message
    assert "that machine has no folder /no/such" in message


def test_the_users_workspace_state_history_and_log_stay_untouched(
    conformance, precious, monkeypatch
):
    monkeypatch.setenv("ENVHOST_STATE_DIR", str(precious))
    settings = """
        pipeline = ["audit", "checkpoint", "local"]
        audit.file = "precious/log"
        checkpoint.store = "precious/store"
        local.workspace = "precious"
    """
    report = conformance(settings, tests=[EDIT, DELETE], code=0)
    assert report["passed"] == 2


@pytest.mark.parametrize(
    ("backend", "key", "skipped"),
    [("far_workspace", "workspace", []), ("no_workspace", "home", [STOP])],
)
def test_another_machine_gets_scratch_folders_that_go_again(
    conformance, precious, backend, key, skipped
):
    sibling = "confinement/a_sibling_whose_name_extends_the_workspaces_is_outside"
    settings = f'pipeline = ["faulty", "{backend}"]\n{backend}.{key} = "{precious}"\n'
    settings += 'faulty = { fault = "crash", operation = "edit_file" }'
    report = conformance(settings, tests=[EDIT, DELETE, STOP, sibling], code=1)
    assert not_passed(report) == {EDIT: "failed"} | dict.fromkeys([sibling, *skipped], "skipped")


@pytest.mark.parametrize("backend", ["far_workspace", "no_workspace"])
def test_ctrl_c_cleans_up_on_both_sides(envhost_program, tmp_path, precious, scratch, backend):
    key = "workspace" if backend == "far_workspace" else "home"
    (tmp_path / "envhost.toml").write_text(f"""
        pipeline = ["faulty", "{backend}"]
        faulty = {{ fault = "hang", operation = "edit_file", hang_mark = "hanging" }}
        {backend}.{key} = "{precious}"
    """)
    command = [
        "env",
        "--default-signal",
        envhost_program,
        "-c",
        "envhost.toml",
        "conformance",
        EDIT,
    ]
    with subprocess.Popen(command, cwd=tmp_path) as run:
        while not (tmp_path / "hanging").exists():
            assert run.poll() is None
            time.sleep(0.01)
        far = Path("/tmp") / next(scratch.glob("*/*/*/workspace")).parents[2].name
        written = list(far.glob("*/workspace/f"))
        run.send_signal(signal.SIGINT)
        assert run.wait(60) == 130
    assert written
    assert not far.exists()


def test_a_moved_installation_honours_a_named_pipeline_and_a_relative_plugin_path(
    envhost_program, tmp_path, monkeypatch
):
    build = envhost_program.parents[1]
    monkeypatch.delenv("ENVHOST_PLUGIN_PATH")
    own = ["envhost-conformance", "envhost-guest", "plugins/local.so"]
    for name in ["bin/envhost", *(f"lib/envhost/{file}" for file in own)]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(build / name, tmp_path / name)
    (tmp_path / "settings/mine").mkdir(parents=True)
    shutil.copy(build / "test-lib/conformance/faulty.so", tmp_path / "settings/mine")
    (tmp_path / "settings/envhost.toml").write_text("""
        pipeline = ["local"]
        plugin_path = ["mine"]
        pipelines.broken = { pipeline = ["faulty", "local"], faulty.fault = "exit_code" }
    """)
    command = ["bin/envhost", "-c", "settings/envhost.toml", "--pipeline", "broken", "--json"]
    command += ["conformance", f"{BOTH_STREAMS},{EXIT_CODE}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=60, check=False)
    assert not_passed(json.loads(done.stdout)) == {EXIT_CODE: "failed"}


def test_an_environment_that_someone_keeps_is_refused(envhost, conformance):
    assert b"drop --workspace" in envhost("--workspace", ".", "conformance", code=1).stderr
    settings = 'pipeline = ["remote"]\nremote = { url = "http://127.0.0.1:0", environment = "a" }'
    assert "[remote] environment" in conformance(settings, code=1)["error"]["message"]


def test_a_sandbox_that_someone_keeps_is_never_paused(conformance, cloud):
    sandbox = cloud.create("base", 600)
    settings = f"""
        pipeline = ["e2b"]
        [e2b]
        api_url = "{cloud.url}"
        sandbox_url = "{cloud.url}"
        sandbox_id = "{sandbox.id}"
    """
    report = conformance(settings, tests=[EDIT, STOP], code=0)
    assert [each for each in cloud.log if "pause" in str(each)] == []
    assert not_passed(report) == {STOP: "skipped"}
