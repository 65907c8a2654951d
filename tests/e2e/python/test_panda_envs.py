"""PandaAGI's calls, on each of its three classes."""

import asyncio
import inspect
import re
import socket
from types import SimpleNamespace

import envhost
import pytest
from docker_lab import BUSYBOX, fetch, free_port
from envhost.envs import DockerEnv, E2BEnv, LocalEnv
from raw_mcp import wait_until
from sample_pdf import pdf_of

pytest_plugins = ["docker_fixtures", "e2b_backend_fixtures"]


def succeeded(reply):
    assert reply["status"] == "success", reply
    return reply


def failed(reply):
    assert reply["status"] == "error" and reply["message"], reply
    return reply


async def sh(env, command):
    return succeeded(await env.exec_shell(command))["stdout"]


@pytest.fixture
def e2b_cloud(cloud, monkeypatch):
    monkeypatch.setenv("E2B_API_URL", cloud.url)
    monkeypatch.setenv("E2B_SANDBOX_URL", cloud.url)
    return cloud


@pytest.fixture(params=["local", "docker", "e2b"])
def env(request, tmp_path):
    if request.param == "docker":
        return DockerEnv(
            request.getfixturevalue("lab").workspace, BUSYBOX, expose_common_ports=False
        )
    if request.param == "e2b":
        request.getfixturevalue("e2b_cloud")
        return E2BEnv("/work/space", timeout=600)
    return LocalEnv(tmp_path / "new")


async def commands(env):
    done = await env.exec_shell("echo out; echo err >&2; exit 3")
    assert done.items() >= {"status": "error", "stdout": "out\n", "stderr": "err\n"}.items()
    assert (done["return_code"], done["working_directory"]) == (3, str(env.base_path))
    late = await env.exec_shell("sleep 600", timeout=0.05)
    assert (late["status"], late["message"]) == ("timeout", "Command timed out after 0.05 seconds")
    assert 0.04 <= late["execution_time"] < 50


async def sessions(env):
    started = await env.exec_shell("read a; echo got $a; read b; exit 5", blocking=False)
    session = succeeded(started)["session_id"]
    assert env.get_process_status(session)["running"] is True
    succeeded(env.write_to_process(session, "i", False))
    succeeded(env.write_to_process(session, "t"))
    wait_until(lambda: env.get_process_output(session)["stdout"] == "got it\n")
    assert (await env.get_process_output(session)).items() >= {
        "stdout": "",
        "running": True,
    }.items()
    env.write_to_process(session, "", press_enter=True)
    wait_until(lambda: not env.get_process_status(session)["running"])
    assert env.get_process_status(session)["return_code"] == 5
    failed(env.write_to_process(session, "late"))

    sleeper = await env.exec_shell("exec sleep 600", blocking=False)
    await sh(env, f"kill -0 {sleeper['pid']}")
    succeeded(env.terminate_process(sleeper["session_id"]))
    assert (await env.exec_shell(f"kill -0 {sleeper['pid']}"))["return_code"] == 1
    for call in (env.get_process_status, env.get_process_output, env.terminate_process):
        assert "not found" in failed(call(sleeper["session_id"]))["message"]


async def files(env):
    written = succeeded(await env.write_file("d/it's.txt", "é\r\n"))
    top = str(env.base_path) if isinstance(env, DockerEnv) else ""
    assert (written["path"], written["file"], written["size"]) == (
        f"{top}/d/it's.txt",
        "it's.txt",
        4,
    )
    succeeded(await env.write_file("/d/it's.txt", "two\nthree", mode="a"))
    read = await env.read_file(written["path"])
    assert (read["content"], read["size"]) == ("é\ntwo\nthree", 13)
    assert read["path"] == f"{env.base_path}/d/it's.txt"
    assert (await env.read_file("d/it's.txt", start_line=2, end_line=2))["content"] == "two\n"
    succeeded(await env.write_file("d/.Bin", b"\0\xff", mode="wb"))
    assert (await env.read_file("d/.Bin", mode="rb"))["content"] == b"\0\xff"
    assert (await env.read_file("d/.Bin", encoding="latin-1"))["content"] == "\0ÿ"
    for reply in (
        await env.read_file("d/.Bin"),
        await env.read_file("missing"),
        await env.read_file("d/.Bin", encoding="nonsense"),
        await env.write_file("d", "text"),
        await env.write_file("a", "text", mode="r"),
    ):
        failed(reply)


async def folders(env):
    failed(await env.mkdir("d/E/f"))
    assert succeeded(await env.mkdir("d/E/f", parents=True))["path"] == f"{env.base_path}/d/E/f"
    failed(await env.mkdir("d"))
    succeeded(await env.mkdir("d", exist_ok=True))

    async def listed(*arguments, **how):
        reply = succeeded(await env.list_files(*arguments, **how))
        return [(each["relative_path"], each["type"], each["size"]) for each in reply["files"]]

    top = [("E", "directory", 0), ("it's.txt", "file", 13)]
    assert await listed("d") == top
    assert await listed("d", include_hidden=True) == [(".Bin", "file", 2), *top]
    assert await listed("d", recursive=True) == [top[0], ("E/f", "directory", 0), top[1]]
    assert await listed("d", recursive=True, max_depth=1) == top
    failed(await env.list_files("missing"))

    assert env.change_directory("d") == env.current_directory == env.base_path / "d"
    reply = await env.list_files()
    assert (reply["total_files"], reply["total_directories"]) == (1, 1)
    assert (reply["files"][0]["name"], reply["files"][0]["path"]) == ("E", f"{env.base_path}/d/E")
    assert env.change_directory("made") == env.base_path / "d/made"
    assert (await sh(env, "pwd")).endswith("/d/made\n")
    assert env.change_directory("/") == env.base_path
    assert await env.path_exists("d/made")
    assert "deleted" in succeeded(await env.delete_file("d"))["message"]
    assert not await env.path_exists("d")
    failed(await env.delete_file("d"))


async def pdfs(env):
    data = pdf_of([["First page"], ["Second page"]])
    await env.write_file("a.pdf", data, mode="wb")
    read = succeeded(await env.read_file("a.pdf"))
    assert re.fullmatch(r"First page\n+Second page", read["content"])
    assert (read["extracted_text_length"], read["size"]) == (len(read["content"]), len(data))
    assert (await env.read_file("a.pdf", mode="rb"))["content"] == data
    await env.write_file("b.pdf", "no PDF")
    failed(await env.read_file("b.pdf"))


async def checkpoints(env):
    mark = succeeded(await env.create_checkpoint("mark"))["id"]
    await sh(env, "rm a.pdf")
    assert succeeded(await env.undo())["changed"] == ["a.pdf"]
    succeeded(await env.redo())
    assert not await env.path_exists("a.pdf")
    assert mark in [each["id"] for each in (await env.list_checkpoints())["checkpoints"]]
    succeeded(await env.restore_checkpoint(mark))
    assert await env.path_exists("a.pdf")


async def ports(env):
    if isinstance(env, DockerEnv):
        assert env.get_exposed_ports() == {}
        return
    assert env.get_exposed_ports() == {8080: 8080, 2664: 2664}
    assert await env.get_available_ports() == [8080, 2664]
    assert not await env.is_port_available(8080)
    with pytest.raises(envhost.UnsupportedError):
        env.add_port_mapping(1, 1)


async def stop_and_start(env):
    session = (await env.exec_shell("sleep 600", blocking=False))["session_id"]
    succeeded(await env.stop_container(remove=False))
    assert not env.is_running
    started = succeeded(await env.start_container())
    assert env.is_running and started["exposed_ports"] == list(env.get_exposed_ports())
    assert bool(started["container_id"]) != isinstance(env, LocalEnv)
    failed(env.get_process_status(session))
    assert await env.path_exists("a.pdf")


def test_every_call_gives_pandas_dict(env):
    """One test, since a container for each part would take most of the time."""

    async def main():
        assert not env.is_running
        async with env as entered:
            assert entered is env and env.is_running
            for part in (
                commands,
                sessions,
                files,
                folders,
                pdfs,
                checkpoints,
                ports,
                stop_and_start,
            ):
                await part(env)
        assert not env.is_running

    asyncio.run(main())


def test_the_constructors_take_pandas_arguments_in_its_order():
    def positional(kind):
        all_of_them = inspect.signature(kind).parameters.values()
        return " ".join(each.name for each in all_of_them if each.kind != each.KEYWORD_ONLY)

    assert positional(LocalEnv) == "base_path metadata ports"
    assert positional(E2BEnv) == "base_path metadata timeout ports sandbox"
    assert positional(DockerEnv) == (
        "base_path image container_name volumes env_vars network ports working_dir auto_start "
        "auto_remove expose_common_ports additional_ports"
    )


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_it_needs_no_with_and_outlives_an_event_loop(tmp_path, capsys):
    env = LocalEnv(tmp_path)
    succeeded(asyncio.run(env.write_file("a", "text")))
    assert asyncio.run(env.exec_shell("cat a", capture_output=False))["stdout"] == ""
    assert capsys.readouterr().out == (tmp_path / "a").read_text() == "text"
    assert failed(asyncio.run(env.write_file("../b", "")))["code"] == "outside_workspace"
    asyncio.run(env.close())


def test_docker_takes_its_settings_and_a_new_port_at_the_next_start(lab):
    (lab.folder / "data").mkdir()
    (lab.folder / "data" / "index.html").write_text("served")
    first = free_port()
    env = DockerEnv(
        lab.workspace,
        image=BUSYBOX,
        container_name=lab.name,
        working_dir="/app",
        auto_start=False,
        volumes={str(lab.folder / "data"): "/data"},
        env_vars={"A": "${HOME} $${b}"},
        ports={first: 8000},
    )

    async def main():
        async with env:
            assert not env.is_running and lab.containers() == []
            started = succeeded(await env.start_container())
            assert started["container_id"] == lab.inspect(lab.name)["Id"]
            assert started["exposed_ports"] == [first]
            assert await sh(env, 'pwd; echo "$A" | tee a') == "/app\n${HOME} $${b}\n"
            assert (lab.workspace / "a").exists()
            env.add_port_mapping(second := free_port(), 8000)
            assert env.remove_port_mapping(first)
            assert env.get_exposed_ports() == {second: 8000}
            succeeded(await env.stop_container(remove=True))
            assert lab.containers() == []
            await env.exec_shell("httpd -f -p 8000 -h /data", blocking=False)
            assert fetch(second) == "served"

    asyncio.run(main())


def test_docker_keeps_its_container_without_auto_remove(lab):
    lab.later("rm", "-f", lab.name)
    env = DockerEnv(lab.workspace, BUSYBOX, lab.name, network="none", ports={}, auto_remove=False)

    async def main():
        async with env:
            succeeded(await env.start_container())

    asyncio.run(main())
    kept = lab.inspect(lab.name)
    lab.docker("rm", "-f", lab.name)
    assert kept["State"]["Running"] and kept["HostConfig"]["NetworkMode"] == "none"


def test_a_busy_port_is_refused(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        monkeypatch.setattr(DockerEnv, "DEFAULT_PORTS", {port: 2664})
        for attempt in (
            lambda: DockerEnv(tmp_path),
            lambda: DockerEnv(tmp_path, ports={port: 80}),
            lambda: DockerEnv(tmp_path, expose_common_ports=False).add_port_mapping(port, 80),
        ):
            with pytest.raises(RuntimeError, match="already in use"):
                attempt()


def test_e2b_works_in_a_given_sandbox_and_kills_its_own(e2b_cloud):
    async def main():
        owner = E2BEnv("/work")
        await owner.write_file("a", "shared")
        assert await owner.get_hosted_url(80) == f"80-{owner.container_id}.e2b.app"
        sandbox = SimpleNamespace(sandbox_id=owner.container_id)
        async with E2BEnv("/work", sandbox=sandbox) as visitor:
            assert await sh(visitor, "cat a") == "shared"
        owner.kill()
        async with E2BEnv("/work", sandbox=sandbox) as visitor:
            failed(await visitor.exec_shell("true"))

    asyncio.run(main())


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
def test_appending_writes_no_second_byte_order_mark(tmp_path, encoding):
    async def append_twice():
        async with LocalEnv(tmp_path) as env:
            for text in ("a", "b"):
                succeeded(await env.write_file("log", text, mode="a", encoding=encoding))

    asyncio.run(append_twice())
    assert (tmp_path / "log").read_bytes() == "ab".encode(encoding)
