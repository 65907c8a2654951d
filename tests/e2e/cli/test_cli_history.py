"""The commands that review and take back steps. Every command here is a run of its own."""

import json
import os
import re
import subprocess

import pytest
from checkpoint_store import files_in
from program_run import run


def text_of(done):
    return done.stdout.decode()


def steps_of(envhost):
    return json.loads(envhost("log", "--json").stdout)["checkpoints"]


@pytest.fixture
def history(envhost, tmp_path):
    """The ids of the states before two commands."""
    (tmp_path / "a").write_text("one\n")
    envhost("exec", "echo two > a; echo new > b")
    envhost("exec", "rm a")
    return [step["id"] for step in steps_of(envhost) if step["operation"] == "execute_command"][
        ::-1
    ]


def test_the_log_tells_each_step_and_who_made_it(envhost, history, tmp_path):
    (tmp_path / "mine").write_text("by hand")
    os.mkfifo(tmp_path / "pipe")
    envhost("exec", "touch 1 2 3 4 5 6 7")
    timeline, foot = text_of(envhost("log")).split("\n\n")
    assert f"{history[1][:8]}  " in timeline
    heading = r"(?m)^[0-9a-f]{8}  \d{4}-\d\d-\d\d \d\d:\d\d:\d\d  "
    assert re.sub(heading, "", timeline).replace(" " * 10, "> ").splitlines() == [
        "execute_command  touch 1 2 3 4 5 6 7",
        *(f"> A {name}" for name in "12345"),
        "> and 2 more",
        "(outside work)",
        "> A mine",
        "execute_command  rm a",
        "> D a",
        "execute_command  echo two > a; echo new > b",
        "> M a",
        "> A b",
    ]
    assert re.fullmatch(r"store: /.*/checkpoint\nnot captured:\n  pipe \(special\)\n", foot)


def test_the_log_can_be_short_or_empty(envhost, history):
    short = text_of(envhost("log", "-n", "1"))
    assert "rm a" in short
    assert "echo two" not in short
    assert "raise -n" in short
    assert "no checkpoints yet" in text_of(envhost("--session", "other", "log"))


def test_undo_and_redo_walk_the_history_of_earlier_runs(envhost, history, tmp_path):
    assert (
        text_of(envhost("undo"))
        == f"undid {history[1][:8]}  execute_command  rm a: 1 path changed\n  a\n"
    )
    assert json.loads(envhost("undo", "--json").stdout)["changed"] == ["a", "b"]
    assert files_in(tmp_path) == {"a": b"one\n"}
    assert b"nothing to undo" in envhost("undo", code=1).stderr
    envhost("redo")
    assert json.loads(envhost("redo", "--json").stdout)["changed"] == ["a"]
    assert files_in(tmp_path) == {"b": b"new\n"}
    assert b"nothing to redo" in envhost("redo", code=1).stderr


def test_restore_takes_paths_or_everything(envhost, history, tmp_path):
    envhost("restore", history[0][:8], "a")
    assert files_in(tmp_path) == {"a": b"one\n", "b": b"new\n"}
    assert json.loads(envhost("restore", history[0], "--json").stdout)["changed"] == ["b"]
    assert files_in(tmp_path) == {"a": b"one\n"}
    assert b"no checkpoint" in envhost("restore", "nonsense", code=1).stderr


def test_a_refusal_names_the_way_on(envhost, history, tmp_path):
    (tmp_path / "b").write_text("a person's")
    assert b"--force" in envhost("undo", history[0][:8], code=1).stderr
    assert text_of(envhost("undo", "--force", "--dry-run", history[0][:8])).startswith("would undo")
    assert files_in(tmp_path) == {"b": b"a person's"}
    envhost("undo", "--force", history[0][:8])
    assert files_in(tmp_path) == {"a": b"one\n"}


def test_what_is_not_captured_goes_only_by_force(envhost, tmp_path):
    (tmp_path / "a.toml").write_text('[checkpoint]\nexclude = ["*.db"]')
    for name in "xyz":
        (tmp_path / f"{name}.db").write_text("data")
    for command in [["rm", "x.db"], ["write", "y.db", "new"]]:
        assert b"--force" in envhost("-c", "a.toml", *command, code=1).stderr
        assert b"cannot bring it back" in envhost("-c", "a.toml", *command, "--force").stderr
    assert b"cannot bring it back: z.db" in envhost("-c", "a.toml", "exec", "rm z.db").stderr
    assert "lost: z.db" in text_of(envhost("-c", "a.toml", "log"))


def test_status_tells_who_changed_what(envhost, history, tmp_path):
    envhost("--session", "other", "exec", "echo more >> b; touch c")
    (tmp_path / "c").write_text("by hand")
    assert text_of(envhost("status")).splitlines()[1:] == [
        "  D a  by session default",
        "  A b  by session default, session other",
        "  A c  by session other, outside work",
        f"undo takes back {history[1][:8]}  execute_command  rm a",
    ]
    assert [line.split()[0] for line in text_of(envhost("sessions")).splitlines()] == [
        "other",
        "default",
    ]


def test_show_and_log_give_each_steps_own_patch(envhost, history):
    assert "-two\n" in text_of(envhost("show"))
    assert text_of(envhost("show", "--stat", history[0][:6])).splitlines()[1:] == [
        " M a | +1 -1",
        " A b | +1 -0",
        " 2 paths changed, 2 lines added, 1 deleted",
    ]
    log = text_of(envhost("log", "-p", "--", "b"))
    assert "+new\n" in log
    assert "rm a" not in log
    assert "-one" not in log


def test_the_commands_work_from_a_subfolder(envhost, envhost_program, tmp_path):
    envhost("exec", "mkdir -p src/deep; echo one | tee a > src/a")
    envhost("exec", "echo two | tee a > src/a")

    def in_subfolder(*arguments):
        return run(envhost_program, *arguments, cwd=tmp_path / "src/deep").stdout

    assert in_subfolder("diff", "--name-status", "--", "../a") == "M\tsrc/a\n"
    assert "A src/a" in in_subfolder("status")
    in_subfolder("undo")
    assert files_in(tmp_path) == {"a": b"one\n", "src/a": b"one\n"}


def test_diff_takes_ids_and_paths(envhost, history):
    def names(*arguments):
        return text_of(envhost("diff", "--name-status", *arguments))

    assert names() == "D\ta\n"
    assert names("--", "b") == ""
    assert names(history[0]) == "D\ta\nA\tb\n"
    assert names(history[0], "--", "b") == "A\tb\n"
    assert names(*history, "--", "a") == "M\ta\n"
    assert "-two\n" in json.loads(envhost("diff", "--json").stdout)["patch"]
    assert b"put -- before paths" in envhost("diff", *history, "a", code=1).stderr
    assert b"put -- before paths" in envhost("diff", "a", code=1).stderr


def test_a_piped_diff_is_whole_and_exact(envhost, tmp_path):
    (tmp_path / "a").write_bytes(b"old\r\n")
    envhost("write", "a", stdin=b"\x1b[2Jnew\r\n" * 20_000)
    subprocess.run(["git", "apply", "-R"], input=envhost("diff").stdout, cwd=tmp_path, check=True)
    assert files_in(tmp_path) == {"a": b"old\r\n"}


def test_a_piped_diff_has_binary_and_latin_1_files(envhost, tmp_path):
    before = {"latin": b"caf\xe9\n", "gone": b"\0old", "changed": bytes(range(256))}
    for name, content in before.items():
        (tmp_path / name).write_bytes(content)
    envhost(
        "exec", r"printf '\374\n' >> latin; rm gone; echo >> changed; head -c 5M /dev/urandom > new"
    )
    after, patch = files_in(tmp_path), envhost("diff").stdout
    for options, files in [(["-R"], before), ([], after)]:
        subprocess.run(["git", "apply", *options], input=patch, cwd=tmp_path, check=True)
        assert files_in(tmp_path) == files


def test_a_diff_shows_ignored_contents_only_on_request(envhost, tmp_path):
    (tmp_path / ".gitignore").write_text(".env\n")
    envhost("write", ".env", "KEY=secret\n")
    assert "secret" not in text_of(envhost("diff"))
    assert "+KEY=secret" in text_of(envhost("diff", "--ignored"))


@pytest.mark.parametrize("command", ["log", "diff", "undo", "redo", "restore abcd"])
def test_a_pipeline_without_checkpoints_is_told_to_add_them(envhost, tmp_path, command):
    (tmp_path / "a.toml").write_text('pipeline = ["local"]')
    assert b'add "checkpoint"' in envhost("-c", "a.toml", *command.split(), code=1).stderr


def test_characters_that_reorder_text_are_escaped(envhost):
    envhost("exec", "touch 'a\u202eb' # \u2066")
    for command in "log", "status":
        printed = envhost(command).stdout.decode()
        assert "a\\xe2\\x80\\xaeb" in printed
        assert not {"\u202e", "\u2066"} & set(printed)
