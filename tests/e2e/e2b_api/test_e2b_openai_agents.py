"""OpenAI Agents' E2B extension and E2B's code interpreter, unmodified."""

import asyncio
import io
from pathlib import Path

import pytest
from e2b_sdk_flavours import Sync
from e2b_templates import SERVE_FILES, get_from_port, use_documented_settings

ABSENT = "it needs tests/requirements-openai-agents.txt, in build/openai-agents, on PYTHONPATH"
sandbox = pytest.importorskip("agents.sandbox", reason=ABSENT)
entries = pytest.importorskip("agents.sandbox.entries", reason=ABSENT)
extension = pytest.importorskip("agents.extensions.sandbox.e2b", reason=ABSENT)
interpreter = pytest.importorskip("e2b_code_interpreter", reason=ABSENT)

pytest_plugins = ["docker_fixtures", "e2b_sdk_fixtures"]
pytestmark = pytest.mark.usefixtures("new_box")


@pytest.fixture(scope="module", autouse=True)
def documented(stand_in):
    use_documented_settings(stand_in)


@pytest.fixture
def sdk(monkeypatch):
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    return Sync()


async def new_session(manifest=None, snapshot=None, **options):
    options = extension.E2BSandboxClientOptions("e2b", **options)
    client = extension.E2BSandboxClient()
    return await client.create(manifest=manifest, snapshot=snapshot, options=options)


async def output(session, command, **options):
    result = await session.exec(command, **options)
    assert result.ok(), result.stderr
    return result.stdout.decode().split()


def test_a_session_works_as_the_default_user_and_exposes_a_port(stand_in):
    async def work():
        manifest = sandbox.Manifest(entries={"site/page": entries.File(content=b"hello")})
        async with await new_session(manifest, exposed_ports=(8000,)) as session:
            facts = await output(session, "whoami; pwd; stat -c %U . site/page")
            assert facts == ["user", "/workspace", "user", "user"]
            assert await output(session, "whoami", user="root") == ["root"]
            await session.write(Path("site/more"), io.BytesIO(b"written"))
            assert (await session.read(Path("site/more"))).read() == b"written"
            await output(session, SERVE_FILES)
            endpoint = await session.resolve_exposed_port(8000)
            assert (endpoint.port, endpoint.tls) == (stand_in.port, False)
            host = f"{endpoint.host}:{endpoint.port}"
            assert get_from_port(stand_in, host, "/site/page").text == "hello"

    asyncio.run(work())


def test_a_manifests_user_runs_commands():
    async def work():
        manifest = sandbox.Manifest(users=[sandbox.User(name="alice")])
        async with await new_session(manifest, template="rooted") as session:
            assert await output(session, "whoami; pwd", user="alice") == ["alice", "/workspace"]
            assert not (await session.exec("touch /etc/hers", user="alice")).ok()

    asyncio.run(work())


@pytest.mark.parametrize("persistence", ["snapshot", "tar"])
def test_a_session_resumes_after_its_sandbox_is_killed(stand_in, tmp_path, persistence):
    async def work():
        store = sandbox.LocalSnapshotSpec(base_path=tmp_path)
        async with await new_session(snapshot=store, workspace_persistence=persistence) as first:
            await output(first, "echo kept > file; sudo touch /usr/bin/installed")
        assert first.state.sandbox_id not in stand_in.ids()
        async with await extension.E2BSandboxClient().resume(first.state) as second:
            assert await output(second, "cat file; stat -c %U file") == ["kept", "user"]
            installed = await second.exec("test -e /usr/bin/installed")
            assert installed.ok() == (persistence == "snapshot")

    asyncio.run(work())


def test_run_code_reaches_the_templates_own_server():
    box = interpreter.Sandbox.create()
    box.run_code("x = 6; open('file', 'w').write('kept')")
    assert box.run_code("print(x * 7)").logs.stdout == ["42\n"]
    [fork] = box.fork()
    for other in [fork, interpreter.Sandbox.create(box.create_snapshot().snapshot_id)]:
        ran = other.run_code("print(open('file').read(), 'x' in globals())")
        assert ran.logs.stdout == ["kept False\n"]
