"""What a newcomer tries first either works or says what to do."""

import asyncio

import envhost
import pytest
from raw_mcp import PATIENCE_S


@pytest.fixture
def env(tmp_path):
    with envhost.create_environment("local", {"workspace": tmp_path}) as made:
        yield made


def test_a_table_whose_middleware_is_not_listed_is_refused():
    with pytest.raises(envhost.InvalidArgumentError, match=r"middleware=\['policy', 'pdf'"):
        envhost.create_environment("local", tables={"policy": {"read_only": True}})


def test_tables_of_the_host_and_of_named_pipelines_are_taken():
    named = {"safe": {"pipeline": ["policy", "local"]}}
    tables = {"server": {}, "pipelines": named, "policy": {"read_only": True}}
    with envhost.create_environment(tables=tables) as env:
        safe = env.host.create("safe")
        with pytest.raises(envhost.PermissionDeniedError):
            safe.write_file("a", "")


def test_async_with_needs_no_await_and_closes():
    async def use():
        async with envhost.create_async_environment() as env:
            assert (await env.execute("echo z")).stdout == "z\n"
        with pytest.raises(envhost.UnavailableError, match="closed"):
            await env.status()

    asyncio.run(use())


def test_async_callbacks_are_awaited():
    async def use():
        heard, statuses = [], asyncio.Queue()

        async def hear(text):
            await asyncio.sleep(0)
            heard.append(text)

        async with envhost.create_async_environment() as env:
            await env.execute("echo live", on_stdout=hear)
            await env.execute("cat >/dev/null; echo late >&2", stdin=bytes(40_000), on_stderr=hear)
            assert "".join(heard) == "live\nlate\n"
            env.on_status(statuses.put)
            assert (await asyncio.wait_for(statuses.get(), PATIENCE_S)).status

    asyncio.run(use())


def test_the_blocking_client_refuses_async_callbacks(env, tmp_path):
    async def hear(_):
        pass

    for attempt in [
        lambda: env.execute("touch ran", on_stdout=hear),
        lambda: env.execute("echo z", on_stdout=lambda text: hear(text)),
        lambda: env.on_status(hear),
    ]:
        with pytest.raises(envhost.InvalidArgumentError, match="create_async_environment"):
            attempt()
    assert not (tmp_path / "ran").exists()


def test_bytes_and_text_in_each_others_place_name_the_fix(env, tmp_path):
    (tmp_path / "a").write_text("mine")
    with pytest.raises(envhost.InvalidArgumentError, match="use write_bytes"):
        env.write_file("a", b"\xff")
    with pytest.raises(envhost.InvalidArgumentError, match="of type bytes"):
        env.execute(b"true")
    with (tmp_path / "a").open() as text:
        for data in [text, [b"some", "text"]]:
            with pytest.raises(envhost.InvalidArgumentError, match='"rb"'):
                env.write_bytes("a", data)
    assert env.read_bytes("a") == b"mine"


def test_a_process_stands_for_its_id(env):
    process = env.start_process("cat")
    env.write_to_process(process, "z")
    assert env.process_output(process, wait=PATIENCE_S).stdout == "z"
    assert env.process_status(process).running
    assert env.terminate_process(process) != 0
