"""An environment's methods, each through both the blocking and the asyncio client."""

import asyncio
import inspect
import os
import random
from concurrent.futures import ThreadPoolExecutor

import envhost
import pytest
from raw_mcp import PATIENCE_S, has_ended, pid_in, wait_until


class Awaited:
    """Lets one test drive an AsyncEnvironment as it does an Environment."""

    def __init__(self, environment, runner):
        self._environment, self._runner = environment, runner

    def __getattr__(self, name):
        method = getattr(self._environment, name)
        return lambda *arguments, **named: self._runner.run(method(*arguments, **named))


@pytest.fixture(params=["blocking", "asyncio"])
def env(request, tmp_path):
    with asyncio.Runner() as runner:
        if request.param == "blocking":
            made = envhost.create_environment("local", {"workspace": tmp_path})
        else:
            making = envhost.create_async_environment("local", {"workspace": tmp_path})
            made = Awaited(runner.run(making), runner)
        yield made
        made.close()


@pytest.mark.parametrize(
    ("plain", "twin"),
    [(envhost.Environment, envhost.AsyncEnvironment), (envhost.Host, envhost.AsyncHost)],
)
def test_both_clients_have_the_same_methods_and_arguments(plain, twin):
    def methods(kind):
        return {
            name: list(inspect.signature(method).parameters)
            for name, method in inspect.getmembers(kind, callable)
            if not name.startswith("_")
        }

    assert methods(plain) == methods(twin)


def test_a_command_takes_its_options_and_a_failure_is_a_result(env, tmp_path):
    (tmp_path / "sub").mkdir()
    done = env.execute("cat; pwd; echo $A >&2; exit 3", cwd="sub", env={"A": "é"}, stdin="in\n")
    assert (done.status, done.exit_code) == ("error", 3)
    assert (done.stdout, done.stderr, done.stderr_bytes) == (f"in\n{tmp_path}/sub\n", "é\n", 3)
    assert env.execute(argv=["echo", "$A; b"]).stdout == "$A; b\n"
    assert env.execute(argv=["od", "-An", "-tx1"], stdin=b"\0\xff").stdout.split() == ["00", "ff"]
    assert env.execute("seq 10000", max_output_bytes=100).truncated
    env.execute("B=kept", shell_id="one")
    assert env.execute("echo $B", shell_id="one").stdout == "kept\n"


def test_even_the_shortest_timeout_is_one(env):
    assert env.execute("sleep 600", timeout=0).status == "timeout"
    with pytest.raises(envhost.InvalidArgumentError, match="not a time"):
        env.execute("true", timeout=-1)


def test_output_arrives_while_the_command_runs(env, tmp_path):
    out, err = [], []

    def take(text):
        out.append(text)
        (tmp_path / "seen").touch()

    command = "printf 'a\\342\\200\\250'; until [ -e seen ]; do sleep .01; done; echo b; echo c >&2"
    done = env.execute(command, on_stdout=take, on_stderr=err.append, timeout=PATIENCE_S)
    assert ("".join(out), "".join(err)) == (done.stdout, done.stderr) == ("a\u2028b\n", "c\n")


def test_a_listener_that_raises_ends_the_command(env):
    def refuse(text):
        raise KeyError(int(text))

    with pytest.raises(KeyError) as raised:
        env.execute("echo $$; sleep 600", on_stdout=refuse)
    wait_until(lambda: has_ended(raised.value.args[0]))


@pytest.mark.parametrize("unit", ["x", b"x"])
def test_much_input_neither_jams_live_output_nor_needs_a_reader(env, unit):
    chunks = []
    done = env.execute("cat", stdin=unit * (9 << 20), on_stdout=chunks.append)
    assert sum(map(len, chunks)) == done.stdout_bytes == 9 << 20
    assert env.execute("exit 4", stdin=unit * (9 << 20)).exit_code == 4


def test_100_mib_go_both_ways_and_a_refusal_of_them_keeps_its_code(env, tmp_path):
    data = random.Random(1).randbytes(1 << 20) * 100
    assert env.write_bytes("a +&%.bin", data).size == len(data)
    assert (tmp_path / "a +&%.bin").stat().st_size == len(data)
    is_same = env.read_bytes("a +&%.bin") == data
    assert is_same
    env.delete_file("a +&%.bin")
    with pytest.raises(envhost.IsDirectoryError):
        env.write_bytes(".", data)


def test_a_source_that_fails_leaves_the_old_file(env):
    def failing():
        yield b"new"
        raise KeyError

    env.write_bytes("a", iter([b"ol", b"", b"d"]))
    with pytest.raises(KeyError):
        env.write_bytes("a", failing())
    assert (env.read_bytes("a"), env.read_bytes("a", max_bytes=2)) == (b"old", b"ol")
    env.write_bytes("a", b"")
    assert env.read_bytes("a") == b""


def test_files(env, tmp_path):
    env.make_directory("d/e", parents=True)
    env.write_file("d/a.txt", "one\ntwo\n")
    env.write_file("d/a.txt", "two\n", mode="append")
    assert env.edit_file("d/a.txt", "two", "2", replace_all=True) == 2
    env.move_file("d/a.txt", "d/e/b.txt")
    assert env.change_directory("d") == f"{tmp_path}/d"
    page = env.read_file("e/b.txt", line_offset=1, line_count=1)
    assert (page.content, page.has_more, page.next_line_offset) == ("2\n", True, 2)
    assert [each.name for each in env.list_files(recursive=True)] == ["e", "b.txt"]
    assert env.stat_file("e/b.txt").size == 8
    assert [os.path.basename(path) for path in env.find_files("*.txt")] == ["b.txt"]
    assert [each.line for each in env.search_files("[0-9]", regex=True)] == [2, 3]
    assert len(env.search_files("2", limit=1)) == 1
    env.delete_file("e")
    assert env.list_files() == []


def test_a_list_goes_on_past_the_first_page(env, tmp_path):
    (tmp_path / "a").write_text("x\n" * 10_001)
    assert [each.line for each in env.search_files("x")] == list(range(1, 10_002))


def test_processes(env):
    process = env.start_process("read a; echo got $a; read b").process_id
    env.write_to_process(process, "it", press_enter=True)
    output = env.process_output(process, wait=PATIENCE_S)
    assert (output.stdout, env.process_output(process, after=output).stdout) == ("got it\n", "")
    assert env.process_status(process).running
    assert env.terminate_process(process) == 143
    assert [(each.process_id, each.running) for each in env.list_processes()] == [(process, False)]


def test_checkpoints(env, tmp_path):
    empty = env.create_checkpoint("empty")
    env.write_file("a", "1")
    assert env.diff_checkpoint(empty).files == [envhost.Change("a", "added")]
    assert "write_file" in [each.operation for each in env.list_checkpoints()]
    assert env.undo().changed == ["a"]
    env.redo()
    assert (tmp_path / "a").exists()
    assert env.restore_checkpoint("empty").id == empty
    assert not (tmp_path / "a").exists()


def test_each_error_has_its_class(env):
    env.write_file("a", "xx")
    for kind, attempt in [
        (envhost.NotFoundError, lambda: env.read_bytes("missing")),
        (envhost.IsDirectoryError, lambda: env.read_file(".")),
        (envhost.NotDirectoryError, lambda: env.list_files("a")),
        (envhost.AlreadyExistsError, lambda: env.write_bytes("a", b"", mode="create")),
        (envhost.OutsideWorkspaceError, lambda: env.read_bytes("../a")),
        (envhost.NoMatchError, lambda: env.edit_file("a", "y", "")),
        (envhost.AmbiguousMatchError, lambda: env.edit_file("a", "x", "")),
        (envhost.UnsupportedError, lambda: env.call("no/such?operation")),
        (envhost.InvalidArgumentError, lambda: env.call("read_file", pth="a")),
        (envhost.InvalidArgumentError, lambda: env.call("read_file", path=object())),
        (envhost.InvalidArgumentError, lambda: env.write_bytes("a", "text")),
        (envhost.InvalidArgumentError, lambda: env.execute(on_stdout=print)),
    ]:
        with pytest.raises(kind) as raised:
            attempt()
        assert raised.value.message == str(raised.value) != ""
    assert env.stop().status == "disconnected"
    with pytest.raises(envhost.UnavailableError) as raised:
        env.execute("true")
    assert raised.value.code == "unavailable"
    assert env.start().status == "connected"


@pytest.mark.parametrize("unread_mib", [0, 20])
def test_cancelling_a_task_ends_its_command(tmp_path, unread_mib):
    async def main():
        async with await envhost.create_async_environment("local", {"workspace": tmp_path}) as env:
            stdin = bytes(unread_mib << 20) or None
            task = asyncio.create_task(env.execute("echo $$ > pid; sleep 600", stdin=stdin))
            pid = await asyncio.to_thread(pid_in, tmp_path / "pid")
            task.cancel()
            await asyncio.to_thread(wait_until, lambda: has_ended(pid))
            assert task.cancelled()
            assert (await env.execute("echo on")).stdout == "on\n"

    asyncio.run(main())


def test_threads_share_an_environment():
    meet = "touch {}; until [ $(ls | wc -l) = 4 ]; do sleep .01; done"
    with envhost.create_environment() as env, ThreadPoolExecutor(4) as pool:
        done = pool.map(lambda n: env.execute(meet.format(n), timeout=PATIENCE_S), range(4))
        assert [each.status for each in done] == ["success"] * 4


def test_a_listener_hears_each_status_until_it_is_cancelled():
    heard, others = [], []
    with envhost.create_environment() as env:
        subscription = env.on_status(lambda event: heard.append(event.status))
        env.on_status(lambda event: others.append(event.status))
        env.stop()
        wait_until(lambda: heard[-2:] == ["connected", "disconnected"])
        subscription.cancel()
        env.start()
        wait_until(lambda: others.count("connected") == 2)
        assert heard[-1] == "disconnected"
        assert next(env.events())["type"] == "environment_status"


def test_an_asyncio_listener_ends_with_its_environment():
    async def main():
        heard = asyncio.Queue()
        async with await envhost.create_async_environment() as env:
            task = env.on_status(heard.put_nowait)
            await env.stop()
            while (event := await heard.get()).status != "disconnected":
                assert event.environment_type == "local"
        assert await task is None

    asyncio.run(main())


def test_a_patch_a_charset_and_context(env, tmp_path):
    env.write_file("a", "un\ncafé\n", charset="cp1252")
    assert "charset" in env.read_file("a").note
    assert env.apply_patch("--- a\n+++ a\n@@\n-un\n+thé\n", charset="cp1252").paths == ["a"]
    env.edit_file("a", "café", "crème", charset="cp1252")
    assert env.read_file("a", charset="cp1252").content == "thé\ncrème\n"
    (match,) = env.search_files("è", charset="cp1252", context=1)
    assert (match.before, match.after) == (["thé"], [])


def test_the_tail_of_a_process_in_a_lasting_shell(env):
    env.execute("last=3", shell_id="s")
    process = env.start_process("seq $last", shell_id="s")
    wait_until(lambda: not env.process_status(process).running)
    assert env.process_output(process, tail=1).stdout == "3\n"
