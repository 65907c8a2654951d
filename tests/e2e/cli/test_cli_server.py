"""The command line and the remote backend, against a real server."""

import json
import random
import signal
import socket
import subprocess

import pytest
from raw_mcp import PATIENCE_S, wait_until

pytest_plugins = ["server_fixtures"]


@pytest.fixture
def served(server, monkeypatch):
    monkeypatch.setenv("ENVHOST_SERVER", server.url)
    return server


@pytest.fixture
def begin(envhost_program, tmp_path):
    """Starts the program with a stdin that stays open."""
    started = []

    def run(*arguments):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        argv = ["timeout", "--foreground", "-sKILL", str(PATIENCE_S), envhost_program, *arguments]
        started.append(subprocess.Popen(["env", "--default-signal", *argv], cwd=tmp_path, **pipes))
        return started[-1]

    yield run
    for process in started:
        with process:
            process.terminate()


def test_a_background_process_outlives_the_invocation(served, envhost):
    started = json.loads(envhost("call", "start_process", '{"command": "cat"}').stdout)
    status = envhost("call", "process_status", json.dumps({"processId": started["processId"]}))
    assert json.loads(status.stdout)["running"]


def test_exec_passes_bytes_and_the_exit_code(served, envhost):
    data = random.Random(1).randbytes(20_000_000)
    done = envhost("exec", "cat; echo oops >&2; exit 7", stdin=data, code=7)
    assert done.stdout == data
    assert done.stderr == b"oops\n"


def test_input_and_output_take_turns_and_the_command_may_end_first(served, begin):
    process = begin("exec", "echo ready; read a; echo got $a; read b; exit $b")
    assert process.stdout.readline() == b"ready\n"
    process.stdin.write(b"one\n")
    process.stdin.flush()
    assert process.stdout.readline() == b"got one\n"
    process.stdin.write(b"3\n")
    process.stdin.flush()
    assert process.wait() == 3


def test_ctrl_c_reaches_the_command(served, begin):
    process = begin("exec", "trap 'echo caught; exit 9' INT; echo ready; while :; do sleep 1; done")
    assert process.stdout.readline() == b"ready\n"
    process.send_signal(signal.SIGINT)
    assert process.stdout.readline() == b"caught\n"
    assert process.wait() == 9


def test_cancelling_ends_the_command_on_the_server(served, begin):
    process = begin("call", "execute_command", '{"command": "echo $$ > pid; exec sleep 600"}')
    pid = served.cwd / "pid"
    wait_until(lambda: pid.exists() and pid.read_text())
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    wait_until(lambda: served.sh("default", "kill -0 $(cat pid) || echo gone"))


def test_a_refusal_arrives_while_stdin_is_silent(served, begin):
    process = begin("exec", "--cwd", "missing", "true")
    assert process.wait() == 125
    assert b"missing" in process.stderr.read()


def test_a_server_that_dies_fails_the_call_while_stdin_is_silent(served, begin):
    process = begin("exec", "echo ready; cat")
    assert process.stdout.readline() == b"ready\n"
    served.stop(signal.SIGKILL)
    assert process.wait() == 125
    assert b"may have run" in process.stderr.read()


def test_files_history_and_shell_work_in_the_named_environment(server, envhost, tmp_path):
    environment = server.create()
    there = ["--server", server.url, "--environment", environment]
    envhost(*there, "write", "a.bin", stdin=b"\xff\0first")
    envhost(*there, "shell", stdin=b"echo second > a.bin; exit 4\n", code=4)
    assert (server.workspace(environment) / "a.bin").read_bytes() == b"second\n"
    assert b"a.bin" in envhost(*there, "log").stdout
    envhost(*there, "undo")
    assert envhost(*there, "read", "a.bin").stdout == b"\xff\0first"
    assert environment.encode() in envhost(*there, "check").stdout
    missing = json.loads(envhost(*there, "--json", "read", "--raw", "b", code=1).stdout)
    assert missing["error"]["code"] == "not_found"
    assert not list(tmp_path.iterdir())


def test_mcp_serves_the_environment(served, begin):
    process = begin("mcp")
    client = {"name": "test", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    call = {"name": "execute_command", "arguments": {"command": "echo hi > from-mcp"}}
    for number, (method, params) in enumerate([("initialize", hello), ("tools/call", call)]):
        request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
        process.stdin.write(json.dumps(request).encode() + b"\n")
        process.stdin.flush()
        assert "result" in json.loads(process.stdout.readline())
    assert (served.cwd / "from-mcp").read_text() == "hi\n"


def test_settings_without_an_environment_create_one_and_delete_it(serve, envhost, tmp_path):
    server = serve('[pipelines.marked.local]\nenv = { MARK = "yes" }')
    (tmp_path / "remote.toml").write_text(
        f'pipeline = ["remote"]\n[remote]\nurl = "{server.url}"\ntoken = "{server.token}"\n'
        'pipeline = "marked"'
    )
    assert envhost("-c", "remote.toml", "exec", "echo $MARK").stdout == b"yes\n"
    assert server.ids() == []


def test_tls_needs_a_trusted_certificate(serve, envhost, tmp_path, monkeypatch):
    certificate, key = tmp_path / "chain.pem", tmp_path / "key.pem"
    making = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    naming = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([*making.split(), *naming], check=True, capture_output=True)
    server = serve(f'[server]\ntls = {{ certificate = "{certificate}", key = "{key}" }}')
    assert b"CURL_CA_BUNDLE" in envhost("--server", server.url, "ls", code=1).stderr
    monkeypatch.setenv("CURL_CA_BUNDLE", str(certificate))
    data = random.Random(2).randbytes(3_000_000)
    assert envhost("--server", server.url, "exec", "cat", stdin=data).stdout == data


def test_a_wrong_environment_or_token_is_named(served, envhost, monkeypatch):
    assert b'no environment "nope"' in envhost("--environment", "nope", "ls", code=1).stderr
    monkeypatch.setenv("ENVHOST_TOKEN", "not-the-secret")
    message = envhost("ls", code=1).stderr
    assert b"refused the token" in message
    assert b"not-the-secret" not in message
    monkeypatch.setenv("ENVHOST_TOKEN", "two\r\nlines")
    assert b"line break" in envhost("ls", code=1).stderr


def test_no_server_is_named(envhost):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        message = envhost("--server", url, "ls", code=1).stderr.decode()
    assert url in message
    assert "envhost serve" in message


@pytest.mark.parametrize("option", ["--workspace", "--pipeline", "--session"])
def test_local_options_are_refused_with_a_server(envhost, option):
    assert option.encode() in envhost("--server", "unused", option, "x", "ls", code=2).stderr


def test_an_environment_needs_a_server(envhost, monkeypatch):
    assert b"--server" in envhost("--environment", "x", "ls", code=2).stderr
    monkeypatch.setenv("ENVHOST_ENVIRONMENT", "x")
    assert b"ENVHOST_ENVIRONMENT" in envhost("exec", "true", code=125).stderr
