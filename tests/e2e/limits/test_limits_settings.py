"""The limits on the settings file, and on the policy that it sets."""

import json

import pytest
from limit_rows import MIB, limit

pytest_plugins = ["capped_environment"]

TOO_DEEP = "permission_denied: nested too deeply"
NESTINGS = {
    "substitutions": lambda depth, inner: "echo $(" * depth + inner + ")" * depth,
    "subshells": lambda depth, inner: "( " * depth + inner + " )" * depth,
    "shells": lambda depth, inner: "eval " * depth + inner,
    "wrappers": lambda depth, inner: "env " * depth + inner,
}


@pytest.fixture
def env(open_environment):
    return open_environment('pipeline = ["policy", "local"]\npolicy.allow_commands = ["echo"]')


def denying(lines):
    return f'pipeline = ["policy", "local"]\npolicy.deny_paths = {json.dumps(lines)}\n'


@pytest.mark.parametrize(
    ("text", "words"),
    [
        pytest.param(text, words, marks=limit(*row), id=name)
        for row, cases in {
            ("Settings", "The file"): [
                ("size", "#" * (MIB + 1), "larger than 1 MiB"),
                ("levels", "a." * 32 + "a = 1", "more than 32 deep"),
                ("most dots", "a." * 10_000 + "a = 1", "more than 32 deep"),
                ("brackets", "a = " + "[" * 500_000, "maximum nested value depth"),
                ("dots", "a." * 10_001 + "a = 1", "more than 10000 dots"),
            ],
            ("Policy", "`deny_paths`"): [
                ("lines", denying(["x"] * 1001), "at most 1000 lines"),
                ("line", denying(["x" * 4097]), "at most 4096 bytes"),
            ],
        }.items()
        for name, text, words in cases
    ],
)
def test_settings_that_are_refused(envhost, tmp_path, text, words):
    (tmp_path / "envhost.toml").write_text(text)
    message = envhost("-c", "envhost.toml", "ls", code=1).stderr.decode()
    assert words in message
    assert len(message) < 1000


@limit("Settings", "The file")
def test_an_endless_settings_file(envhost):
    assert b"larger than 1 MiB" in envhost("-c", "/dev/zero", "ls", code=1).stderr


@limit("Settings", "A session's name")
def test_a_sessions_name(envhost):
    envhost("--session", "s" * 64, "write", "f", "text")
    assert b"1 to 64 letters" in envhost("--session", "s" * 65, "ls", code=1).stderr


@limit("Policy", "Substitutions")
@pytest.mark.parametrize("nest", NESTINGS.values(), ids=NESTINGS)
def test_nested_commands(env, nest):
    assert env.sh(nest(15, "echo deep")) == "deep\n"
    for depth in [17, 20_000]:
        env.refuses(TOO_DEEP, "execute_command", command=nest(depth, "echo"))


@limit("Policy", "Substitutions")
def test_wrappers_around_the_longest_command(env):
    env.refuses(TOO_DEEP, "execute_command", command="env " * 17 + "echo" + " x" * 500_000)
