"""log, diff, undo, redo and restore. Every command here is a run of its own."""

import json
import re
import subprocess

import pytest
from checkpoint_store import files_in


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
    (tmp_path / ".git").mkdir()
    envhost("exec", "touch 1 2 3 4 5 6 7")
    timeline, foot = text_of(envhost("log")).split("\n\n")
    assert f"{history[1][:8]}  " in timeline
    heading = r"(?m)^[0-9a-f]{8}  \d{4}-\d\d-\d\d \d\d:\d\d:\d\d  "
    assert re.sub(heading, "", timeline).replace(" " * 10, "> ").splitlines() == [
        "(envhost finished)",
        "execute_command  touch 1 2 3 4 5 6 7",
        *(f"> A {name}" for name in "12345"),
        "> and 2 more",
        "(envhost finished)",
        "> then changed outside envhost:",
        "> A mine",
        "execute_command  rm a",
        "> D a",
        "execute_command  echo two > a; echo new > b",
        "> M a",
        "> A b",
    ]
    assert re.fullmatch(r"store: /.*/checkpoint\nnot captured:\n  \.git/? \(git\)\n", foot)


def test_the_log_can_be_short_or_empty(envhost, history):
    short = text_of(envhost("log", "-n", "2"))
    assert "rm a" in short
    assert "echo two" not in short
    assert "raise -n" in short
    assert "no checkpoints yet" in text_of(envhost("--session", "other", "log"))


def test_undo_and_redo_walk_the_history_of_earlier_runs(envhost, history, tmp_path):
    assert text_of(envhost("undo")) == f"restored {history[1][:8]}: 1 path changed\n  a\n"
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


def test_a_restore_names_what_it_left_but_not_a_lone_git(envhost, tmp_path):
    (tmp_path / ".git").mkdir()
    envhost("write", "a", "text")
    assert ".git" not in text_of(envhost("undo"))
    envhost("exec", "truncate -s 40M big; touch b")
    assert "  big (too large)\n" in text_of(envhost("undo")).split("left alone")[1]
    assert (tmp_path / "big").exists()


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


def test_a_diff_shows_ignored_contents_only_on_request(envhost, tmp_path):
    (tmp_path / ".gitignore").write_text(".env\n")
    envhost("write", ".env", "KEY=secret\n")
    assert "secret" not in text_of(envhost("diff"))
    assert "+KEY=secret" in text_of(envhost("diff", "--ignored"))


@pytest.mark.parametrize("command", ["log", "diff", "undo", "redo", "restore abcd"])
def test_a_pipeline_without_checkpoints_is_told_to_add_them(envhost, tmp_path, command):
    (tmp_path / "a.toml").write_text('pipeline = ["local"]')
    assert b'add "checkpoint"' in envhost("-c", "a.toml", *command.split(), code=1).stderr
