"""What Inspect's own checks leave out: limits, refusals and the default settings."""

import os
import socket

import envhost
import pytest
from envhost.inspect import EnvhostSandboxEnvironment as Provider
from inspect_ai.tool import ToolError
from inspect_ai.util import (
    ComposeConfig,
    OutputLimitExceededError,
    SandboxTimeoutError,
    SandboxUnavailableError,
    SandboxUserUnsupportedError,
)
from inspect_ai.util._sandbox.limits import override_sandbox_output_limit

pytest_plugins = ["platform_fixtures"]
pytestmark = pytest.mark.anyio

MIB = 1024**2


@pytest.fixture
async def config(tmp_path):
    settings = tmp_path / "envhost.toml"
    settings.write_text('pipeline = ["local"]\n[local]\nallow_users = ["absent"]\n')
    await Provider.task_init("task", str(settings))
    yield str(settings)
    await Provider.task_cleanup("task", str(settings), True)


@pytest.fixture
async def sandbox(config):
    return (await Provider.sample_init("task", config, {}))["default"]


async def test_samples_share_a_host_but_no_files(config, sandbox):
    others = await Provider.sample_init("task", config, {})
    await sandbox.write_file("mine.txt", "mine")
    with pytest.raises(FileNotFoundError):
        await others["default"].read_file("mine.txt")
    host = sandbox.environment.host
    assert len(await host.list()) == 2

    await Provider.sample_cleanup("task", config, others, False)
    assert [each.id for each in await host.list()] == [sandbox.environment.id]

    await Provider.task_cleanup("task", config, True)
    with pytest.raises(SandboxUnavailableError):
        await sandbox.exec(["true"])


async def test_the_default_hides_the_machine_whatever_the_user_has_set(tmp_path, monkeypatch):
    (tmp_path / "unconfined.toml").write_text('pipeline = ["local"]\n')
    monkeypatch.setenv("ENVHOST_CONFIG", str(tmp_path / "unconfined.toml"))
    monkeypatch.setenv("MODEL_API_KEY", "secret")
    try:
        await Provider.task_init("task", None)
        try:
            sandbox = (await Provider.sample_init("task", None, {}))["default"]
        except envhost.EnvhostError as error:
            if os.environ.get("CI"):
                raise
            pytest.skip(f"no confinement here: {error}")
        assert (await sandbox.exec(["pwd"])).stdout == "/workspace\n"
        assert "secret" not in (await sandbox.exec(["env"])).stdout
        assert not (await sandbox.exec(["ls", str(tmp_path)])).success
        await sandbox.write_file("/tmp/note", "shared with commands")
        assert (await sandbox.exec(["cat", "/tmp/note"])).stdout == "shared with commands"
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
            attempt = await sandbox.exec(["bash", "-c", f": > /dev/tcp/127.0.0.1/{port}"])
        assert "Connection refused" in attempt.stderr
    finally:
        await Provider.task_cleanup("task", None, True)


async def test_bad_settings_stop_the_task_and_say_why(tmp_path):
    (tmp_path / "bad.toml").write_text('[local]\nshel = "sh"\n')
    with pytest.raises(envhost.InvalidArgumentError, match=r'bad\.toml:2: .*"shell"'):
        await Provider.task_init("task", str(tmp_path / "bad.toml"))
    with pytest.raises(TypeError, match="path of a TOML file"):
        await Provider.task_init("task", ComposeConfig(services={}))


@pytest.mark.parametrize(("user", "reason"), [("nobody", "allow_users"), ("absent", "no user")])
async def test_a_refused_user_is_not_taken_for_a_file_error(sandbox, user, reason):
    await sandbox.write_file("file", "text")
    with pytest.raises(SandboxUserUnsupportedError, match=reason):
        await sandbox.exec(["true"], user=user)
    with pytest.raises(SandboxUserUnsupportedError, match=reason):
        await sandbox.read_file("file", user=user)
    with pytest.raises(SandboxUserUnsupportedError, match=reason):
        await sandbox.write_file("file", "other", user=user)


async def test_each_output_stream_has_the_whole_limit(sandbox):
    with override_sandbox_output_limit(4):
        result = await sandbox.exec(["sh", "-c", "printf 1234; printf 5678 >&2"])
        assert (result.stdout, result.stderr) == ("1234", "5678")
        with pytest.raises(OutputLimitExceededError):
            await sandbox.exec(["printf", "12345"])


async def test_a_raised_output_limit_ends_at_100_mib(sandbox):
    with (
        override_sandbox_output_limit(200 * MIB),
        pytest.raises(OutputLimitExceededError, match="100 MiB"),
    ):
        await sandbox.exec(["sh", "-c", f"head -c {101 * MIB} /dev/zero | tr '\\0' x"])


async def test_the_read_limit_is_exact_and_can_be_raised(sandbox):
    await sandbox.exec(["truncate", "-s", str(100 * MIB), "large"])
    assert len(await sandbox.read_file("large", text=False)) == 100 * MIB
    await sandbox.exec(["sh", "-c", "printf end >> large"])
    with pytest.raises(OutputLimitExceededError):
        await sandbox.read_file("large", text=False)
    with override_sandbox_output_limit(101 * MIB):
        assert (await sandbox.read_file("large", text=False))[100 * MIB :] == b"end"


async def test_text_is_read_exactly_or_not_at_all(sandbox):
    await sandbox.write_file("dos.txt", "a\r\nb\r\n")
    assert await sandbox.read_file("dos.txt") == "a\r\nb\r\n"
    await sandbox.write_file("latin.txt", b"caf\xe9")
    with pytest.raises(UnicodeDecodeError):
        await sandbox.read_file("latin.txt")


async def test_a_timeout_is_the_commands_own(sandbox):
    with pytest.raises(SandboxTimeoutError) as raised:
        await sandbox.exec(["sleep", "600"], timeout=1)
    assert raised.value.reason == "command"


async def test_a_failing_command_is_a_result(sandbox):
    assert (await sandbox.exec(["no-such-program"])).returncode == 127
    await sandbox.write_file("script", "true")
    assert (await sandbox.exec(["sh", "-c", "./script"])).returncode == 126


async def test_a_models_bad_argument_does_not_end_its_sample(sandbox):
    with pytest.raises(ToolError, match="zero byte"):
        await sandbox.exec(["echo", "a\0b"])
    with pytest.raises(ToolError, match="stdin or a file"):
        await sandbox.exec(["echo", "a" * MIB])
