"""The limits of derived operations and of the conformance run, met with the tests' plugins."""

import json
import signal
import time

import pytest
from docker_lab import Client
from limit_rows import KIB, MIB, limit
from policy_fixtures import settings_file
from raw_mcp import has_ended

EDIT = "files/an_edit_keeps_line_endings"


@pytest.fixture(autouse=True)
def plugins(uncapped_program, tmp_path_factory, monkeypatch):
    folders = ["test-lib/derive", "test-lib/conformance"]
    path = ":".join(str(uncapped_program.parents[1] / folder) for folder in folders)
    monkeypatch.setenv("ENVHOST_PLUGIN_PATH", path)
    monkeypatch.setenv("TMPDIR", str(tmp_path_factory.mktemp("far")))


@pytest.fixture
def over_shell(envhost_program, tmp_path):
    def start(**habits):
        file = settings_file(tmp_path, ["shell_only"], {"shell_only": habits})
        return Client([envhost_program, "-c", file, "--workspace", tmp_path, "mcp"])

    return start


@pytest.fixture
def reasons(envhost, tmp_path):
    def run(test, *options, pipeline=("faulty", "local"), **tables):
        file = settings_file(tmp_path, pipeline, tables)
        done = envhost("-c", file, "--json", "conformance", *options, test, code=1)
        (row,) = json.loads(done.stdout)["tests"]
        assert row["result"] == "failed"
        return row["reasons"]

    return run


@limit("Derived operations", "Bytes in one command")
@pytest.mark.parametrize(("passes_stdin", "most_there"), [(True, 768 * KIB), (False, 72 * KIB)])
def test_bytes_in_one_command(over_shell, tmp_path, passes_stdin, most_there):
    log = tmp_path / "log"
    noting = f'case $0 in *" put "*) echo put;; *" take "*) echo take;; esac >> {log}; sh -c "$0"'
    text = "0123456789abcdef" * (2 * MIB // 16)
    with over_shell(
        passes_stdin=passes_stdin, most_output=MIB * 4, starter=["sh", "-c", noting]
    ) as client:
        client.succeed("write_file", path="f", content=text)
        assert log.read_text().count("put") > len(text) / most_there
        log.write_text("")
        assert client.succeed("read_file", path="f", maxBytes=len(text))["content"] == text
        assert log.read_text().count("take") >= len(text) // (768 * KIB)


@limit("Derived operations", "A guest that hears nothing")
@pytest.mark.slow
def test_a_guest_that_hears_nothing(over_shell):
    with over_shell() as client:
        pid = client.succeed("start_process", argv=["sleep", "1000"])["pid"]
        client.process.send_signal(signal.SIGSTOP)
        try:
            while not has_ended(pid):
                time.sleep(0.5)
        finally:
            client.process.send_signal(signal.SIGCONT)


@limit("Conformance", "One test")
def test_a_test_that_hangs(envhost, reasons):
    assert b"from 1 to 86400" in envhost("conformance", "--timeout", "86401", code=2).stderr
    (reason,) = reasons(EDIT, "--timeout", "1", faulty={"fault": "hang", "operation": "edit_file"})
    assert "no end after 1 s" in reason


@limit("Conformance", "One test")
@pytest.mark.slow
@pytest.mark.fast_clock(10)
def test_a_test_that_hangs_for_the_usual_time(reasons):
    (reason,) = reasons(EDIT, faulty={"fault": "hang", "operation": "edit_file"})
    assert "no end after 120 s" in reason


@limit("Conformance", "One call in a test")
@pytest.mark.slow
@pytest.mark.fast_clock(10)
def test_a_call_that_hangs(reasons):
    found = reasons(EDIT, faulty={"fault": "hang", "operation": "edit_file", "hang_mark": "mark"})
    assert "no answer after 90 s" in found[0]


@limit("Conformance", "One call in a test")
@pytest.mark.slow
def test_a_wait_that_never_ends(reasons):
    found = reasons(
        "cancelling_kills_grandchildren*", faulty={"fault": "hang", "hang_mark": "mark"}
    )
    assert "gave up waiting for live output" in found[0]


@limit("Conformance", "Reasons in a row")
def test_many_long_reasons(reasons, tmp_path):
    shell = tmp_path / "wrong-shell"
    shell.write_text(
        '#!/bin/sh\ncase $2 in *problem*) head -c 5000 /dev/zero; exit 1;; esac\nexec sh "$@"\n'
    )
    shell.chmod(0o755)
    found = reasons("a_result_has_both_streams*", pipeline=["local"], local={"shell": str(shell)})
    assert len(found) == 3
    assert max(len(reason.partition("\n")[0]) for reason in found) == 1000 + len("...")
