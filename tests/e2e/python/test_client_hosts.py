"""Private hosts, served ones, and the environments on them."""

import asyncio
import json
import logging
import os
import subprocess
import sys
from pathlib import Path

import envhost
import pytest
from docker_lab import BUSYBOX, free_port
from raw_mcp import PATIENCE_S, has_ended, pid_in, wait_until

pytest_plugins = ["docker_fixtures", "server_fixtures"]

LOCAL = {"pipeline": ["checkpoint", "local"]}


def pid_of(host):
    return host._twin._process.pid


def left_over():
    return list(Path(os.environ["ENVHOST_STATE_DIR"]).glob("private-*/environments/*"))


def python(script, *arguments, **how):
    env = os.environ | {"PYTHONPATH": str(Path(envhost.__file__).parents[1])}
    argv = [sys.executable, "-c", f"import envhost, os, sys\n{script}", *arguments]
    return subprocess.Popen(argv, env=env, stdout=subprocess.PIPE, text=True, **how)


def test_a_workspace_is_used_in_place_with_the_command_lines_history(
    envhost_program, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "work").mkdir()
    with envhost.create_environment("local", {"workspace": "work"}) as env:
        env.write_file("a", "text")
    assert (tmp_path / "work/a").read_text() == "text"
    assert has_ended(pid_of(env.host))
    with pytest.raises(envhost.UnavailableError, match="closed"):
        env.status()
    subprocess.run([envhost_program, "undo"], cwd="work", check=True, capture_output=True)
    assert not (tmp_path / "work/a").exists()


def test_private_hosts_run_beside_a_server_and_each_other(server):
    with envhost.Host.start(LOCAL) as one, envhost.Host.start(LOCAL) as other:
        env = one.create()
        assert [each.id for each in one.list()] == [env.id]
        assert other.list() == server.ids() == []
        for token in (other.token, server.token):
            with pytest.raises(envhost.PermissionDeniedError):
                envhost.Host.connect(one.url, token)
        assert one.token not in env.execute(f"env; cat /proc/{pid_of(one)}/cmdline").stdout
        assert len(left_over()) == 1
    assert left_over() == []


def test_a_killed_python_leaves_no_host_process_or_container(lab):
    script = """
box = envhost.create_environment("docker", {"image": sys.argv[1], "expose_common_ports": False})
env = envhost.create_environment()
print(box.status().container_id, *[e.host._twin._process.pid for e in (box, env)], flush=True)
env.execute(argv=["sh", "-c", 'echo $$ > "$0"; exec sleep 600', sys.argv[2]])
"""
    with python(script, BUSYBOX, lab.folder / "pid") as owner:
        try:
            container, *hosts = owner.stdout.readline().split()
            lab.later("rm", "-f", container)
            command = pid_in(lab.folder / "pid")
        finally:
            owner.kill()
    wait_until(lambda: all(map(has_ended, [*hosts, command])))
    assert lab.docker("ps", "-aq", "--filter", f"id={container}") == ""
    assert left_over() == []


def test_the_next_host_clears_away_what_a_killed_one_left():
    with envhost.Host.start(LOCAL) as host:
        env = host.create()
        os.kill(pid_of(host), 9)
        wait_until(lambda: has_ended(pid_of(host)))
        with pytest.raises(envhost.UnavailableError, match="no whole answer"):
            env.status()
    assert len(left_over()) == 1
    with envhost.Host.start(LOCAL) as host:
        assert host.list() == left_over() == []


def test_a_forked_child_leaves_the_host_running():
    script = """
env = envhost.create_environment()
if os.fork() == 0:
    sys.exit()
os.wait()
print(env.execute("echo alive").stdout)
"""
    with python(script) as owner:
        assert owner.communicate(timeout=PATIENCE_S)[0].strip() == "alive"
    assert left_over() == []


def test_a_private_server_ignores_a_shared_ones_settings(envhost_program, tmp_path):
    (tmp_path / "c.toml").write_text('server = { listen = "nonsense", token = "shared" }')
    argv = [envhost_program, "-c", "c.toml", "serve", "--private"]
    done = subprocess.run(argv, cwd=tmp_path, input=b"", capture_output=True, check=True)
    greeting = json.loads(done.stdout)
    assert greeting["url"].startswith("http://127.0.0.1:") and greeting["token"] != "shared"
    assert greeting["token"].encode() not in done.stderr


def test_text_in_settings_stays_text_and_proxies_are_ignored(monkeypatch):
    for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{free_port()}")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    text = "${HOME} $${a} $$${b} \"'\\\n\x7f😀"
    with envhost.create_environment(options={"env": {"A": text, "token": text}}) as env:
        assert env.execute('printf %s "$A" "$token"').stdout == text * 2


def test_an_api_key_reaches_no_file_argument_or_command(tmp_path, monkeypatch):
    written = []
    write = Path.write_bytes
    monkeypatch.setattr(Path, "write_bytes", lambda *both: (written.append(both), write(*both)))
    with envhost.Host.start(LOCAL | {"e2b": {"api_key": "e2b_hush"}}) as host:
        [(file, text)] = written
        assert b"api_key" in text and b"hush" not in text and not file.exists()
        assert "hush" not in host.create().execute(f"env; cat /proc/{pid_of(host)}/cmdline").stdout


@pytest.mark.parametrize(
    ("arguments", "kind", "words"),
    [
        (("local", {"shel": "sh"}), envhost.InvalidArgumentError, 'did you mean "shell"'),
        (("local", {"shell": object()}), envhost.InvalidArgumentError, "cannot be a object"),
        (("dokcer",), envhost.NotFoundError, "dokcer"),
    ],
)
def test_a_mistake_in_the_settings_is_named(arguments, kind, words):
    with pytest.raises(kind, match=words):
        envhost.create_environment(*arguments)


def test_a_missing_program_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("ENVHOST_PROGRAM", str(tmp_path / "gone"))
    with pytest.raises(envhost.UnavailableError, match=r"cannot run .*gone"):
        envhost.Host.start()
    monkeypatch.delenv("ENVHOST_PROGRAM")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(envhost.NotFoundError, match="ENVHOST_PROGRAM"):
        envhost.Host.start()


def test_the_logger_gets_the_hosts_log_and_tables_reach_middleware(caplog):
    caplog.set_level(logging.DEBUG, "mine")
    policy = {"middleware": ["policy"], "tables": {"policy": {"read_only": True}}}
    with envhost.create_environment("local", None, logging.getLogger("mine"), **policy) as env:
        with pytest.raises(envhost.PermissionDeniedError):
            env.write_file("a", "")
        wait_until(lambda: "write_file" in caplog.text)
    assert {each.name for each in caplog.records if "listening" in each.getMessage()} == {"mine"}


def test_closing_deletes_only_what_that_object_made(server):
    with envhost.Host.connect(server.url, server.token) as host:
        with host.create() as env:
            env.write_file("a", "1")
            mark = env.create_checkpoint()
            env.write_file("a", "2")
            forks = [*env.fork(count=2), *env.fork(checkpoint=mark)]
            assert [each.read_bytes("a") for each in forks] == [b"2", b"2", b"1"]
        host.get(forks[0].id).close()
        host.get(forks[1].id).delete()
        forks[1].close()
        with pytest.raises(envhost.NotFoundError):
            host.get(env.id)
    assert server.ids() == [forks[0].id, forks[2].id]


def test_an_asyncio_host_creates_finds_and_forks(server):
    async def main():
        async with await envhost.AsyncHost.connect(server.url + "/", server.token) as host:
            env = await host.create()
            await (await host.get(env.id)).write_file("a", "1")
            [fork] = await env.fork()
            assert await fork.read_bytes("a") == b"1"
            await env.close()
            assert [each.id for each in await host.list()] == [fork.id]

    asyncio.run(main())


def test_a_bad_address_is_refused_without_showing_the_token():
    nobody = f"http://127.0.0.1:{free_port()}"
    for url, token, kind in [
        ("127.0.0.1:1", "hush", envhost.InvalidArgumentError),
        (nobody, "hush\n", envhost.InvalidArgumentError),
        (nobody, "hush", envhost.UnavailableError),
    ]:
        with pytest.raises(kind) as raised:
            envhost.Host.connect(url, token)
        assert "hush" not in raised.value.message


def test_an_inherited_variable_does_not_replace_a_given_secret(monkeypatch):
    monkeypatch.setenv("ENVHOST_SECRET_0", "left-by-another-host")
    with envhost.Host.start(LOCAL) as far:
        options = {"url": far.url, "token": far.token}
        with envhost.create_environment("remote", options, middleware=()) as env:
            assert env.execute("echo hi").stdout == "hi\n"
