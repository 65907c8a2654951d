"""The text of results, which is what a model reads."""

import base64
import re

import pytest
from raw_mcp import RawClient, wait_until

pytest_plugins = ["undo_fixtures"]

PROGRESS = r"for n in $(seq 2000); do printf '\r\033[32m[%4d/2000]\033[0m building\033[K' $n; done"
OVERWRITTEN = "[a carriage return overwrote text; cat -v shows all of it]"


def without_ids(text):
    return re.sub(r"\b[0-9a-f]{7,}\b", "ID", text)


@pytest.mark.parametrize(
    ("command", "text"),
    [
        ("true", "[no output]"),
        (r"printf 'a\t\"b\"\n'", 'a\t"b"'),
        ("echo out; echo err >&2; exit 3", "out\n[stderr]\nerr\n[exit code 3]"),
        ("touch a b", "[no output]\n[step ID, 2 added: a, b]"),
        (r"printf 'caf\351'", "caf\ufffd\n[bytes that are not UTF-8 are shown as \ufffd]"),
        (r"printf 'a\r\nb\r\n'", "a\nb"),
        (r"printf 'long line\rLO\n_\bu'", f"LOng line\nu\n{OVERWRITTEN}"),
        (r"printf 'alpha\rbeta\rg\r'", f"getaa\n{OVERWRITTEN}"),
        (r"printf '1/3\r2/3\r3/3\n'", "3/3"),
        (r"printf 'dir/first.c\0dir/second.c\0'", "dir/first.c\u2400dir/second.c\u2400"),
        (r"printf '1\n2\n\033[2A\033[2Kone\n\033[2Ktwo\n'", "one\ntwo"),
        (r"printf '\033]8;;file:///a\033\\link\033]8;;\033\\\033(B\033[?25l'", "link"),
        (r"printf 'kept\n\033[H\033[2Jold\033[H\033[2Jnew'", "kept\nnew"),
        (r"printf '\033]0;never ended\nnext'", "\nnext"),
    ],
)
def test_a_command_reads_as_on_a_screen(agent, command, text):
    assert without_ids(agent.text("execute_command", command=command)) == text


def test_a_progress_bar_is_one_line_and_its_exact_bytes_stay_available(agent):
    command = f"echo start; {PROGRESS}; echo; echo end"
    result = agent.call("execute_command", command=command)
    assert result["content"][0]["text"] == "start\n[2000/2000] building\nend"
    assert result["structuredContent"]["stdout"] == "start\n[2000/2000] building\nend\n"
    assert result["structuredContent"]["truncated"]
    exact = agent.succeed("execute_command", command=command, encoding="base64", maxOutputBytes=1e6)
    assert base64.b64decode(exact["stdout"]).count(b"\r\x1b[32m") == 2000
    assert agent.succeed("execute_command", command=r"printf 'a\r\033[m'")["stdout"] == "a\r\x1b[m"


def test_jumps_of_the_cursor_make_no_flood_of_blanks(agent):
    command = r"""yes "$(printf '\033[300Cx')" | head -n 60000"""
    assert len(agent.text("execute_command", command=command, maxOutputBytes=600_000)) < 500_000


def test_long_output_says_how_much_is_left_out(agent):
    text = agent.text("execute_command", command="seq 100000")
    start, count, end = re.split(r"\n\[\.\.\. (\d+) bytes left out \.\.\.\]\n", text + "\n")
    assert abs(len(start) + int(count) + len(end) - 588_895) < 50
    assert start.startswith("1\n2\n")
    assert end.endswith("\n100000\n")


def test_a_process_s_progress_bar_takes_one_call(project, envhost_program):
    argv = [envhost_program, "--workspace", project.folder, "mcp", "--results", "text"]
    with RawClient(argv) as client:
        started = client.text("start_process", command=PROGRESS, pty=True)
        process = re.search(r"p-\w+", started)[0]
        wait_until(lambda: '"exitCode":0' in client.text("process_status", processId=process))
        text = client.text("process_output", processId=process)
    assert text == "[2000/2000] building\n[exit code 0]"


def test_source_has_line_numbers_and_says_where_to_go_on(project, agent):
    (project / "a").write_bytes(b'one\r\n\t"two"\r\nthree\r\n')
    (project / "empty").touch()
    text = agent.text("read_file", path="a", lineOffset=1, lineCount=1)
    assert text == '2\t\t"two"\n[CRLF line endings]\n[more at lineOffset=2]'
    assert agent.text("read_file", path="a", lineOffset=9) == "[the file ends before that]"
    assert agent.text("read_file", path="empty") == "[the file is empty]"


def test_lists_and_matches_are_plain_lines(project, agent):
    project.sh("mkdir d; seq 10 > d/n; ln -s d/n link; touch 'new\nline'")
    assert agent.text("list_files") == 'd/\nlink -> d/n\n"new\\nline"\t0'
    assert agent.text("find_files", pattern="*", limit=1) == "d/n\n[more at offset=1]"
    text = agent.text("search_files", pattern="^[23]$|9", regex=True, context=1)
    assert text == "d/n\n1-1\n2:2\n3:3\n4-4\n8-8\n9:9\n10-10"
    assert agent.text("search_files", pattern="x") == "[no matches]"


def test_history_reads_as_lines(project, agent):
    project.sh("seq 3 > a")
    edited = agent.text("edit_file", path="a", search="2", replace="two")
    assert without_ids(edited) == "1\t1\n2\ttwo\n3\t3\n[step ID]"
    assert without_ids(agent.text("list_checkpoints")) == "ID edit_file a\n[step ID: a]"
    assert "\n-2\n+two\n" in agent.text("diff_checkpoint", id="undo")
    assert agent.text("undo", dryRun=True).startswith("[dry run] ")
    step = re.search(r"step (\w+)", edited)[1]
    assert agent.text("undo", step=step) == "took back edit_file a\n[changed: a]"


def test_other_results_are_json_with_nothing_empty(agent):
    assert agent.text("list_processes") == "[done]"
    process = agent.succeed("start_process", command="true")["processId"]
    ended = '{"running":false,"exitCode":0}'
    wait_until(lambda: agent.text("process_status", processId=process) == ended)
