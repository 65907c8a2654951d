"""Secrets stay out of what commands print to the caller."""

import base64
import os
import re
import subprocess
import time

import e2b
import pytest
from audit_fixtures import SECRET
from raw_mcp import PATIENCE_S, wait_until

pytest_plugins = ["audit_fixtures", "server_fixtures"]

MARK = "[redacted]"
HALVES = f"printf 'a {SECRET[:9]}'; read _; printf '{SECRET[9:]} b {SECRET[:2]}'"


def decoded(result, key, encoding):
    return base64.b64decode(result[key]).decode() if encoding == "base64" else result[key]


def ended_process(client, command):
    process = client.succeed("start_process", command=command)["processId"]
    wait_until(lambda: not client.succeed("process_status", processId=process)["running"])
    return process


@pytest.mark.parametrize("encoding", ["text", "base64"])
def test_a_result_shows_no_part_of_a_secret_wherever_it_is_cut(audited, encoding):
    client = audited.mcp()
    command = f"printf '<{SECRET}={SECRET}>'; printf '<{SECRET}>' >&2"
    whole = client.succeed("execute_command", command=command, encoding=encoding)
    assert decoded(whole, "stdout", encoding) == f"<{MARK}={MARK}>"
    assert decoded(whole, "stderr", encoding) == f"<{MARK}>"
    for limit in range(whole["stdoutBytes"] + whole["stderrBytes"]):
        cut = client.succeed(
            "execute_command", command=command, encoding=encoding, maxOutputBytes=limit
        )
        text = decoded(cut, "stdout", encoding) + decoded(cut, "stderr", encoding)
        assert cut["truncated"]
        assert re.fullmatch(r"([<=>]|\[redacted]|\n\[\.\.\. \d+ bytes left out \.\.\.]\n)*", text)


def test_colours_inside_a_secret_do_not_hide_it(audited):
    client = audited.mcp()
    command = f"echo '<{SECRET}>' | grep --color=always {SECRET[4:8]}"
    assert client.succeed("execute_command", command=command)["stdout"] == f"<{MARK}>\n"
    live = audited.argv("exec", f"{command} | dd bs=1 status=none")
    assert subprocess.check_output(live, stdin=subprocess.DEVNULL, text=True) == f"<{MARK}>\n"
    assert client.output_of(ended_process(client, command)) == f"<{MARK}>\n"


def test_a_live_stream_holds_back_only_a_possible_start(audited):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(audited.argv("exec", HALVES), **pipes) as host:
        assert host.stdout.read(100) == b"a "
        rest, _ = host.communicate(b"\n", PATIENCE_S)
    assert rest.decode() == f"{MARK} b {SECRET[:2]}"


def test_a_secret_split_between_polls_is_waited_for(audited):
    client = audited.mcp()
    process = client.succeed("start_process", command=HALVES)["processId"]
    first = client.succeed("process_output", processId=process, waitMs=60_000)
    assert (first["stdout"], first["stdoutOffset"], first["hasMore"]) == ("a ", 2, False)
    began = time.monotonic()
    idle = client.succeed("process_output", processId=process, stdoutOffset=2, waitMs=200)
    assert time.monotonic() - began >= 0.2, "a caller that polls would spin"
    assert (idle["stdout"], idle["stdoutOffset"], idle["hasMore"]) == ("", 2, False)
    waiting = client.start("process_output", processId=process, stdoutOffset=2, waitMs=600_000)
    client.start("write_to_process", processId=process, input="\n")
    replies = {reply["id"]: reply["result"] for reply in [client.receive(), client.receive()]}
    assert replies[waiting]["structuredContent"]["stdout"].startswith(f"{MARK} b ")
    assert client.output_of(process) == f"a {MARK} b {SECRET[:2]}"


@pytest.mark.parametrize("encoding", ["text", "base64"])
def test_pages_of_any_size_add_up(audited, encoding):
    client = audited.mcp()
    text = f"é{SECRET}€ sk- {SECRET}{SECRET}, and then sk-4" * 3
    process = ended_process(client, f"printf '{text}'; printf '{text}' >&2")
    for size in [8, 9, 13, 31, 64]:
        offsets = {"stdoutOffset": 0, "stderrOffset": 0}
        seen = {"stdout": b"", "stderr": b""}
        page = {"hasMore": True}
        while page["hasMore"]:
            page = client.succeed(
                "process_output", processId=process, maxBytes=size, encoding=encoding, **offsets
            )
            assert sum(page[key] for key in offsets) > sum(offsets.values())
            offsets = {key: page[key] for key in offsets}
            for key in seen:
                seen[key] += (
                    base64.b64decode(page[key]) if encoding != "text" else page[key].encode()
                )
        assert set(seen.values()) == {text.replace(SECRET, MARK).encode()}
        assert set(offsets.values()) == {len(text.encode())}


def test_reading_from_inside_a_secret_shows_none_of_it(audited):
    client = audited.mcp()
    process = ended_process(client, f"printf '<{SECRET}> {SECRET[5:]}'")

    def read_from(offset):
        return client.succeed("process_output", processId=process, stdoutOffset=offset)["stdout"]

    for offset in range(1, len(SECRET) + 1):
        assert read_from(offset) == f"{MARK}> {SECRET[5:]}"
    assert read_from(len(SECRET) + 3) == SECRET[5:]


def test_a_secret_whose_start_was_dropped_is_still_hidden(audited):
    client = audited.mcp()
    process = ended_process(client, f"printf {SECRET}; head -c {(4 << 20) - 10} /dev/zero")
    page = client.succeed("process_output", processId=process, maxBytes=12)
    assert (page["stdout"], page["droppedBytes"]) == (f"{MARK}\0\0", len(SECRET) - 10)


def test_listings_and_errors_are_redacted_where_they_are_cut_too(audited):
    client = audited.mcp()
    client.succeed("start_process", command=f": {SECRET} ".ljust(190, "x") + SECRET)
    [process] = client.succeed("list_processes")["processes"]
    assert re.fullmatch(r": \[redacted] x+\[redacted]", process["command"])
    assert MARK in client.fail("read_file", path=SECRET)
    assert f'{MARK}..."' in client.fail("process_status", processId="x" * 290 + SECRET)


def test_files_keep_their_contents(audited):
    client = audited.mcp()
    client.sh(f"printf {SECRET} > key")
    assert client.succeed("read_file", path="key")["content"] == SECRET


def test_the_e2b_sdk_gets_all_of_a_long_output(serve, monkeypatch):
    for name in list(os.environ):
        if name.startswith("E2B_") or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    server = serve(f'pipeline = ["audit", "local"]\n[audit]\nredact = ["{SECRET}"]')
    monkeypatch.setenv("E2B_DOMAIN", "envhost.invalid")
    monkeypatch.setenv("E2B_API_URL", server.url)
    monkeypatch.setenv("E2B_SANDBOX_URL", server.url)
    monkeypatch.setenv("E2B_API_KEY", server.token)
    # More than a process's output buffer holds, so it must be paced.
    result = e2b.Sandbox.create().commands.run(f"yes {SECRET} | head -n 300000; printf sk-")
    assert result.stdout.count(f"{MARK}\n") == 300_000
    assert result.stdout.replace(f"{MARK}\n", "") == "sk-"
