"""The limits on checkpoints, and on how the command line shows them."""

import json
import os
import subprocess

import pytest
from capped_environment import make_files
from limit_rows import KIB, MIB, limit
from raw_http import RawConnection
from raw_mcp import wait_until

pytest_plugins = ["capped_environment"]


@pytest.fixture
def env(open_environment):
    return open_environment('pipeline = ["checkpoint", "local"]')


def write_texts(folder, count):
    """Of 4 MiB, the largest whose lines are compared."""
    make_files(folder, count, (b"x" * (KIB - 1) + b"\n") * (4 * KIB))


@limit("Checkpoints", "Paths in a workspace")
@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.memory(1024)
def test_many_paths(envhost_program, tmp_path):
    try:
        for number in range(200):
            (tmp_path / str(number)).mkdir()
            make_files(tmp_path / str(number), 10_000)
        argv = [envhost_program, "write", "f", "text"]
        done = subprocess.run(argv, cwd=tmp_path, capture_output=True, check=False)
        assert b"over 2,000,000 files and folders" in done.stderr
        assert not (tmp_path / "f").exists()
    finally:
        subprocess.run(["rm", "-r", tmp_path], check=True)


@limit("Checkpoints", "Paths in a workspace")
@pytest.mark.slow
@pytest.mark.memory(1024)
def test_long_paths(env, tmp_path):
    folder = os.open(tmp_path, os.O_RDONLY)
    for _ in range(200):
        os.mkdir("d" * 255, dir_fd=folder)
        folder, parent = os.open("d" * 255, os.O_RDONLY, dir_fd=folder), folder
        os.close(parent)
    for number in range(11_000):
        os.mknod(str(number), dir_fd=folder)
    os.close(folder)
    env.refuses("too_large: 512 MiB", "write_file", path="f", content="")


@limit("Checkpoints", "A summary or label")
def test_summaries(env):
    env.sh("#" * MIB)
    env("create_checkpoint", label="x" * MIB)
    summaries = [each["summary"] for each in env("list_checkpoints")["checkpoints"]]
    assert summaries[:2] == ["x" * 200 + "...", "#" * 200 + "..."]


@limit("Checkpoints", "`paths` of a diff")
@pytest.mark.parametrize("operation", ["diff_checkpoint", "restore_checkpoint"])
def test_chosen_paths(env, tmp_path, operation):
    (tmp_path / "f").touch()
    checkpoint = env("create_checkpoint")["id"]
    env(operation, id=checkpoint, paths=["f"] * 1000)
    env.refuses("invalid_argument: 1000", operation, id=checkpoint, paths=["f"] * 1001)


@limit("Checkpoints", "`notCaptured`")
def test_lists_in_results(env, tmp_path):
    for number in range(101):
        os.mkfifo(tmp_path / f"pipe{number}")
    assert len(env("create_checkpoint")["notCaptured"]) == 100
    make_files(tmp_path, 1001)
    env("create_checkpoint")
    earlier = env("list_checkpoints")["checkpoints"][1]
    assert (len(earlier["changes"]), earlier["changeCount"]) == (5, 1001)
    restored = env("restore_checkpoint", id=earlier["id"])
    assert (len(restored["changed"]), restored["changeCount"]) == (1000, 1001)
    assert len(restored["notCaptured"]) == 100
    changes = env("execute_command", command="touch $(seq 11)")["changes"]
    assert (len(changes["paths"]), changes["added"]) == (10, 11)
    for _ in range(21):
        env.sh("true")
    assert len(env("undo")["passedOver"]) == 20


@limit("Checkpoints", "A diff")
def test_a_large_diff(env, tmp_path):
    empty = env("create_checkpoint")["id"]
    write_texts(tmp_path, 3)
    diff = env("diff_checkpoint", id=empty)
    assert diff["truncated"]
    assert 10 * MIB - 2 * KIB < len(diff["patch"]) <= 10 * MIB
    env.refuses(f"invalid_argument: {100 * MIB}", "diff_checkpoint", id=empty, maxBytes=101 * MIB)


@limit("Checkpoints", "A file whose lines are compared")
def test_a_file_too_large_to_compare(env, tmp_path):
    empty = env("create_checkpoint")["id"]
    (tmp_path / "f").write_bytes(b"x\n" * (2 * MIB) + b"x")
    assert env("diff_checkpoint", id=empty)["patch"].endswith("/dev/null and b/f differ\n")


@limit("Checkpoints", "A restore's wait")
@pytest.mark.slow
def test_a_restore_beside_a_stalled_upload(env):
    env.sh("touch a")
    with RawConnection(env.server) as upload:
        upload.head("PUT", "/v1/environments/default/files?path=f", {"Content-Length": 2 * MIB})
        upload.send(b"x" * MIB)
        wait_until(lambda: env("list_checkpoints")["checkpoints"][0]["operation"] == "write_file")
        env.refuses("busy: another call is still changing", "undo")


@limit("Command line", "Steps that `log` shows")
def test_steps_in_the_log(envhost):
    for number in range(22):
        envhost("write", "f", str(number))
    for options, count in [([], 20), (["-n", "21"], 21)]:
        history = json.loads(envhost("--json", "log", *options).stdout)
        assert (len(history["checkpoints"]), history["hasMore"]) == (count, True)
    assert b"there are older ones; raise -n" in envhost("log").stdout


@limit("Command line", "Paths in a printed list")
def test_paths_in_a_printed_list(envhost):
    envhost("exec", "touch $(seq 23)")
    lines = envhost("undo").stdout.decode().splitlines()
    assert lines[21:] == ["  and 3 more"]
    assert len(json.loads(envhost("--json", "redo").stdout)["changed"]) == 23


@limit("Command line", "What `diff`")
@pytest.mark.memory(640)
def test_what_diff_prints(envhost, tmp_path):
    empty = json.loads(envhost("call", "create_checkpoint").stdout)["id"]
    write_texts(tmp_path, 26)
    assert json.loads(envhost("--json", "diff", empty).stdout)["truncated"]
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(100 * MIB + 1)
    done = envhost("diff", empty)
    assert len(done.stdout) > 104 * MIB
    assert b"lacks the contents of a file that is over 100 MiB" in done.stderr
