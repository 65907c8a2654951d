"""The command line, as a script uses it."""

import json
import os
import signal
import subprocess
import tarfile

import pytest
from checkout import ROOT
from sample_pdf import pdf_of

EVERY_BYTE = bytes(range(256))


@pytest.fixture
def start(envhost_program, tmp_path):
    """Starts `exec SCRIPT` and waits for its first line."""
    started = []

    def run(script):
        process = subprocess.Popen(
            ["env", "--default-signal", envhost_program, "exec", script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=tmp_path,
        )
        started.append(process)
        process.stdout.readline()
        return process

    yield run
    for process in started:
        with process:
            process.kill()


def test_exec_passes_exact_bytes_both_ways(envhost):
    data = EVERY_BYTE * 50_000
    done = envhost("exec", r"cat; printf 'a\377b' >&2", stdin=data)
    assert done.stdout == data
    assert done.stderr == b"a\xffb"


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["exit 7"], 7),
        (["kill -9 $$"], 137),
        (["[ 1,2 = 1,2 ]"], 0),
        (["--timeout", "0.05", "sleep 60"], 124),
        (["--timeout", "soon", "true"], 125),
        (["--cwd", "absent", "true"], 125),
        (["echo", "unquoted"], 125),
        (["-c", "absent.toml", "true"], 125),
    ],
)
def test_exec_exit_codes(envhost, arguments, code):
    assert bool(envhost("exec", *arguments, code=code).stderr) == (code == 125)


def test_words_after_the_dashes_reach_the_program_untouched(envhost):
    words = ["--json", "$HOME", "", "[a,b]", "--", "++", "ls"]
    done = envhost("exec", "--", "printf", "%s\n", *words)
    assert done.stdout.decode().split("\n")[:-1] == words


def test_exec_options_and_global_options_follow_the_command(envhost, tmp_path):
    (tmp_path / "work" / "sub").mkdir(parents=True)
    options = ["--workspace", "work", "--cwd", "sub", "-e", "A=1=2", "--env", "B=", "--json"]
    result = json.loads(envhost("exec", 'echo "$A,${B-unset},$PWD"', *options).stdout)
    assert result["stdout"] == f"1=2,,{tmp_path}/work/sub\n"


def test_exec_does_not_wait_for_an_open_stdin(start):
    assert start("echo ready").wait(30) == 0


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP"])
def test_the_first_signal_reaches_the_command(start, name):
    process = start(f"trap 'echo caught; exit 3' {name}; echo ready; while :; do sleep 0.05; done")
    process.send_signal(getattr(signal, f"SIG{name}"))
    assert process.wait(30) == 3
    assert process.stdout.read() == b"caught\n"


def test_the_second_signal_cancels(start):
    process = start("trap 'echo caught' INT; echo ready; while :; do sleep 0.05; done")
    process.send_signal(signal.SIGINT)
    assert process.stdout.readline() == b"caught\n"
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 130


def test_a_closed_stdout_ends_exec_quietly(start):
    process = start("yes")
    process.stdout.close()
    assert process.wait(30) == 141
    assert process.stderr.read() == b""


def test_files_round_trip(envhost, tmp_path):
    envhost("write", "deep/all.bin", stdin=EVERY_BYTE * 50_000)
    assert envhost("read", "deep/all.bin").stdout == EVERY_BYTE * 50_000
    envhost("write", "--create", "a.txt", "one\ntwo\n")
    envhost("write", "--create", "a.txt", "lost", code=1)
    envhost("write", "--append", "a.txt", "- three\n")
    envhost("edit", "a.txt", "two", "++")
    assert envhost("read", "a.txt", "--offset", "1", "--lines", "1").stdout == b"++\n"
    assert (tmp_path / "a.txt").read_text() == "one\n++\n- three\n"
    assert envhost("ls", "-R").stdout == b"a.txt\ndeep/\ndeep/all.bin\n"
    envhost("rm", "deep", "a.txt")
    assert not list(tmp_path.iterdir())


def test_a_failure_names_the_way_out_in_the_command_lines_words(envhost):
    envhost("write", "folder/a", "x x")
    assert b"--all" in envhost("edit", "folder/a", "x", "y", code=1).stderr
    assert b"--all" not in envhost("edit", "folder/a", "z", "y", code=1).stderr
    assert b"envhost ls" in envhost("read", "folder", code=1).stderr


def test_a_pdf_prints_its_text_unless_raw(envhost, tmp_path):
    document = pdf_of([["Hello from a page"]])
    (tmp_path / "paper").write_bytes(document)
    assert envhost("read", "paper").stdout.strip() == b"Hello from a page"
    assert envhost("read", "--raw", "paper").stdout == document


def test_a_piped_shell_ends_with_its_input(envhost):
    assert envhost("shell", stdin=b"echo hi\n(exit 4)\n", code=4).stdout == b"hi\n"


def test_a_shell_waits_for_a_slow_reader(envhost_program, tmp_path):
    script = 'echo "head -c 50000000 /dev/zero" | "$0" shell | (sleep 1; wc -c)'
    done = subprocess.run(
        ["sh", "-c", script, envhost_program], capture_output=True, cwd=tmp_path, check=True
    )
    assert (int(done.stdout), done.stderr) == (50_000_000, b"")


def test_control_characters_in_names_are_escaped(envhost, tmp_path):
    name = "a\x1b[2J\n\u009bé"
    (tmp_path / name).touch()
    assert envhost("ls").stdout.decode() == "a\\x1b[2J\\x0a\\xc2\\x9bé\n"
    as_json = envhost("ls", "--json").stdout.decode()
    assert as_json.strip().isprintable()
    assert json.loads(as_json)["entries"][0]["name"] == name
    assert b"\x1b" not in envhost("read", name + "x", code=1).stderr


def test_a_name_that_is_not_utf8_is_never_taken_for_another(envhost, tmp_path):
    (tmp_path / "\ufffd").touch()
    assert b"not UTF-8" in envhost("rm", b"\xff", code=1).stderr
    assert (tmp_path / "\ufffd").exists()


def test_call_takes_json_from_stdin_and_prints_json(envhost):
    done = envhost("call", "write_file", "-", stdin=b'{"path": "a", "content": "abc"}')
    assert json.loads(done.stdout).items() >= {"path": "a", "size": 3}.items()


@pytest.mark.parametrize(
    ("arguments", "code", "hint"),
    [
        (["read_fiel"], "unsupported", '"read_file"'),
        (["read_file", '{"pth": "a"}'], "invalid_argument", '"path"'),
        (["read_file", "{"], "invalid_argument", "JSON at line 1, column 2"),
        (["read_file", '{\n  "path": a\n}'], "invalid_argument", "at line 2, column 11"),
        (["read_file", "{} {}"], "invalid_argument", "at line 1, column 4"),
        (["read_file", '{"path": "absent"}'], "not_found", "absent"),
        (["stat_file", "--input", "-"], "invalid_argument", "takes no bytes"),
        (["start_process", '{"command": "true"}'], "unsupported", "serve"),
    ],
)
def test_call_prints_errors_as_json(envhost, arguments, code, hint):
    error = json.loads(envhost("call", *arguments, code=1).stdout)["error"]
    assert error["code"] == code
    assert hint in error["message"]


def test_call_moves_tar_streams(envhost, tmp_path):
    envhost("write", "from/a.bin", stdin=EVERY_BYTE)
    envhost("call", "export_archive", '{"path": "from"}', "--output", "a.tar")
    envhost("call", "export_archive", '{"path": "absent"}', "--output", "a.tar", code=1)
    assert tarfile.is_tarfile(tmp_path / "a.tar")
    archive = envhost("call", "export_archive", '{"path": "from"}', "--output", "-").stdout
    envhost("call", "import_archive", '{"path": "to"}', "--input", "-", stdin=archive)
    assert (tmp_path / "to/a.bin").read_bytes() == EVERY_BYTE


# A folder's header, and a header and a block for each of two files, make five blocks.
@pytest.mark.parametrize("size", [3 * 512, 3 * 512 + 100, 4 * 512])
def test_an_archive_that_is_cut_short_says_what_was_unpacked(envhost, tmp_path, size):
    envhost("exec", "mkdir -m 755 d; echo 1 > d/a; echo 2 > d/b")
    archive = envhost("exec", "tar -c --sort=name d").stdout[:size]
    call = ["call", "import_archive", '{"path": "to"}', "--input", "-"]
    message = json.loads(envhost(*call, stdin=archive, code=1).stdout)["error"]["message"]
    assert "partly unpacked" in message
    assert "2 of its entries" in message
    assert os.listdir(tmp_path / "to/d") == ["a"]
    assert (tmp_path / "to/d").stat().st_mode & 0o777 == 0o755


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ([], "give a command"),
        (["raed", "a"], 'did you mean "read"?'),
        (["read", "a", "--line", "1"], 'did you mean "--lines"?'),
        (["read", "a", "--lines", "few"], "whole number"),
        (["read", "a", "--lines"], "--lines needs a value"),
        (["edit", "a"], "PATH SEARCH REPLACE"),
    ],
)
def test_usage_mistakes_exit_with_2_and_a_hint(envhost, arguments, hint):
    assert hint in envhost(*arguments, code=2).stderr.decode()


def test_help_and_version(envhost):
    assert envhost("--version").stdout.startswith(b"envhost 0.")
    assert b"Examples:" in envhost("--help").stdout
    assert b"--timeout SECONDS" in envhost("exec", "--help").stdout


def test_check_probes_the_chain_and_ignores_the_current_directory(envhost, tmp_path, monkeypatch):
    (tmp_path / "envhost.toml").write_text("broken")
    (tmp_path / "local.so").write_text("broken")
    monkeypatch.setenv("ENVHOST_PLUGIN_PATH", os.pathsep)
    report = json.loads(envhost("check", "--json").stdout)
    assert report["chain"][-1]["name"] == "local"
    assert report["backend"]["status"] == "connected"
    assert b"envhost.toml:1: " in envhost("-c", "envhost.toml", "check", code=1).stderr


def test_plugins_lists_broken_ones_too(envhost, tmp_path, monkeypatch):
    (tmp_path / "broken.so").write_text("text")
    monkeypatch.setenv("ENVHOST_PLUGIN_PATH", str(tmp_path))
    plugins = {
        one["name"]: one for one in json.loads(envhost("plugins", "--json").stdout)["plugins"]
    }
    assert plugins["local"]["kind"] == "backend"
    assert "cannot be loaded" in plugins["broken"]["error"]


def test_the_operations_page_is_current(envhost):
    page = ROOT / "docs/reference/operations.md"
    assert page.read_text() == envhost("--confine", "operations", "--markdown").stdout.decode(), (
        "run: scripts/run --confine operations --markdown > docs/reference/operations.md"
    )
