"""A change is on record before it runs, whatever happens to the log or the host."""

import json
import os
import resource
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from audit_fixtures import records_in
from raw_mcp import PATIENCE_S, wait_until

pytest_plugins = ["audit_fixtures"]

GATED = "touch begun; until [ -e go ]; do sleep 0.01; done"
BOTH = [("execute_command", "started"), ("execute_command", "ok")]


def run_while(audited, disturb, **keys):
    client = audited.mcp(**keys)
    client.start("execute_command", command=GATED)
    wait_until((audited.workspace / "begun").exists)
    assert audited.outcomes() == BOTH[:1]
    disturb()
    (audited.workspace / "go").touch()
    assert not client.receive()["result"]["isError"]
    return client


@pytest.mark.parametrize(
    ("place", "reason"),
    [("full", "No space left"), ("beneath a file", "Not a directory"), ("pipe", "is reading it")],
)
def test_without_a_record_changes_are_refused_and_reads_warn(audited, capfd, place, reason):
    (audited.folder / "file").touch()
    os.mkfifo(audited.folder / "pipe")
    files = {"full": "/dev/full", "beneath a file": audited.folder / "file" / "log"}
    client = audited.mcp(file=files.get(place, audited.folder / "pipe"))
    for refusal in [
        client.fail("write_file", path="a", content=""),
        client.fail("execute_command", command="touch a"),
        client.fail("stop_environment"),
    ]:
        assert "cannot write the audit log" in refusal
        assert reason in refusal
    assert client.succeed("list_files")["entries"] == []
    client.succeed("list_files")
    assert capfd.readouterr().err.count("go unrecorded") == 1


def test_a_record_that_only_half_fits_spoils_no_other(audited, tmp_path):
    client = audited.mcp()
    client.succeed("list_files")
    limits = resource.prlimit(client.process.pid, resource.RLIMIT_FSIZE)
    tight = (audited.log.stat().st_size + 50, limits[1])
    resource.prlimit(client.process.pid, resource.RLIMIT_FSIZE, tight)
    assert "cannot write the audit log" in client.fail("make_directory", path="a")
    assert not (tmp_path / "a").exists()
    resource.prlimit(client.process.pid, resource.RLIMIT_FSIZE, limits)
    client.succeed("make_directory", path="a")
    assert audited.outcomes() == [("list_files", "ok"), ("make_directory", "ok")]


def test_after_kill_9_the_line_says_started(audited, tmp_path):
    with subprocess.Popen(audited.argv("exec", GATED), stdin=subprocess.DEVNULL) as host:
        wait_until((tmp_path / "begun").exists)
        host.kill()
        assert host.wait(PATIENCE_S) == -signal.SIGKILL
    assert audited.outcomes()[-1] == BOTH[0]
    assert audited.records()[-1]["arguments"]["command"] == GATED


def test_rotation_by_rename_loses_nothing_and_nothing_stays_open(audited):
    old = audited.folder / "audit.jsonl.1"
    client = run_while(audited, lambda: audited.log.rename(old))
    client.succeed("list_files")
    assert [record["outcome"] for record in records_in(old)] == ["ok"]
    assert audited.outcomes() == [("list_files", "ok")]
    held = [os.path.realpath(fd) for fd in Path(f"/proc/{client.process.pid}/fd").iterdir()]
    assert not [path for path in held if "audit.jsonl" in path]


def test_what_replaced_the_line_is_not_overwritten(audited):
    other = json.dumps({"operation": "other", "outcome": "x" * 2000}) + "\n"
    run_while(audited, lambda: audited.log.write_text(other))
    assert audited.outcomes() == [("other", "x" * 2000), BOTH[1]]


def test_the_outcome_goes_to_a_new_log_if_the_old_was_deleted(audited):
    run_while(audited, audited.log.unlink)
    assert audited.outcomes() == BOTH[1:]


@pytest.mark.parametrize("like", ["fuse", "nfs"])
def test_a_deleted_log_is_noticed_though_it_keeps_a_link(audited, like):
    def delete():
        if like == "nfs":
            audited.log.rename(audited.folder / ".nfs000000000001")
        else:
            os.link(audited.log, audited.folder / "hidden")
            audited.log.unlink()

    run_while(audited, delete)
    assert audited.outcomes() == BOTH[1:]


def test_append_only_adds_a_second_line(audited):
    run_while(audited, lambda: None, append_only=True)
    assert audited.outcomes() == BOTH
    first, second = audited.records()
    assert first | {"outcome": "ok"} == {key: second[key] for key in first}


def test_a_file_with_the_append_only_attribute_gets_a_second_line(audited):
    audited.log.touch()
    if subprocess.run(f"chattr +a {audited.log}", shell=True, check=False).returncode != 0:
        pytest.skip("chattr +a needs root and a file system that has it")
    try:
        run_while(audited, lambda: None)
    finally:
        subprocess.run(["chattr", "-a", audited.log], check=True)
    assert audited.outcomes() == BOTH


def test_a_pipe_gets_a_second_line(audited):
    os.mkfifo(audited.log)
    with open(os.open(audited.log, os.O_RDWR), "rb") as pipe:
        audited.mcp().sh("true")
        assert [json.loads(pipe.readline())["outcome"] for _ in BOTH] == ["started", "ok"]


def test_hosts_and_threads_share_one_file(audited):
    clients = [audited.mcp() for _ in range(3)]

    def work(number):
        for call in range(40):
            name = "make_directory" if call % 2 else "stat_file"
            clients[number].start(name, path=f"{number}-{call}", executionId=f"{number}-{call}")
        for _ in range(40):
            clients[number].receive()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))
    records = audited.records()
    expected = [f"{number}-{call}" for number in range(3) for call in range(40)]
    assert sorted(record["executionId"] for record in records) == sorted(expected)
    assert {record["outcome"] for record in records} == {"ok", "not_found"}
