"""The policy plugin's rules for operations and commands, and its settings."""

import pytest
from policy_fixtures import assert_refused

pytest_plugins = ["policy_fixtures", "server_fixtures"]


def test_read_only_refuses_every_change(under, tmp_path):
    (tmp_path / "a").write_text("old")
    pipeline = ["policy", "checkpoint", "local"]
    guarded, free = under(*pipeline, read_only=True), under(*pipeline)
    assert guarded.succeed("read_file", path="a")["content"] == "old"
    for operation, arguments in [
        ("write_file", {"path": "a", "content": "new"}),
        ("execute_command", {"command": "true"}),
        ("undo", {}),
        ("start_process", {"argv": ["true"]}),
    ]:
        before = (tmp_path / "a").read_text()
        assert_refused(guarded, "read_only", operation, **arguments)
        assert (tmp_path / "a").read_text() == before
        free.succeed(operation, **arguments)


def test_operations_are_denied_by_name_or_glob(under, tmp_path):
    (tmp_path / "a").touch()
    guarded, free = under(deny_operations=["delete_file", "*_process*"]), under()
    assert "refuses" in guarded.tools()["delete_file"]["description"]
    guarded.succeed("stat_file", path="a")
    assert_refused(guarded, '"delete_file" of', "delete_file", path="a")
    assert_refused(guarded, '"*_process*"', "list_processes")
    free.succeed("delete_file", path="a")
    free.succeed("list_processes")


@pytest.mark.parametrize("order", [["policy", "checkpoint"], ["checkpoint", "policy"]])
def test_a_layers_own_calls_are_not_denied(under, tmp_path, order):
    client = under(*order, "local", deny_operations=["s*", "read*", "environment_status"])
    assert_refused(client, "deny_operations", "environment_status")
    client.succeed("write_file", path="a", content="x")
    assert client.succeed("diff_checkpoint", id="undo", paths=[str(tmp_path / "a")])["files"]
    assert client.succeed("undo")["changed"] == ["a"]


@pytest.mark.parametrize("operation", ["execute_command", "start_process"])
def test_commands_are_judged_as_text_and_as_argv(under, tmp_path, operation):
    denying = under(deny_commands=["touch *.lock"])
    allowing = under(allow_commands=["true", "echo"])
    free = under()
    (tmp_path / "free").mkdir()
    for line in [
        {"command": 'true && echo "$(A=1 touch a.lock)"'},
        {"argv": ["/usr/bin/touch", "a.lock"]},
        {"argv": ["env", "sh", "-c", "true; touch a.lock"]},
    ]:
        assert_refused(denying, '"touch *.lock" of [policy] deny_commands', operation, **line)
        assert_refused(allowing, "allow_commands", operation, **line)
        assert not (tmp_path / "a.lock").exists()
        free.succeed(operation, cwd="free", **line)
    denying.succeed(operation, command="touch a.txt")
    allowing.succeed(operation, command="true | echo $HOME")


@pytest.mark.parametrize(
    ("rules", "advice"),
    [
        ({"deny_operations": ["delte_file"]}, 'did you mean "delete_file"?'),
        ({"deny_operations": ["zz*"]}, "there are execute_command"),
        ({"deny_commands": ["curl * | sh"]}, "not the start of one command"),
        ({"deny_paths": ["~/.ssh"]}, "write the absolute path"),
        ({"deny_paths": ["../x"]}, "write the absolute path"),
        ({"deny_paths": ["."]}, "names no path"),
        ({"deny_paths": ["#x"]}, "comment"),
    ],
)
def test_a_rule_that_could_never_match_is_an_error(envhost, policy_argv, rules, advice):
    done = envhost(*policy_argv(**rules)[1:], "call", "environment_status", code=1)
    assert advice in (done.stdout + done.stderr).decode().replace('\\"', '"')


def test_paths_cannot_be_denied_beneath_checkpoints(envhost, policy_argv):
    argv = policy_argv("checkpoint", "policy", "local", deny_paths=[".env"])
    done = envhost(*argv[1:], "call", "environment_status", code=1)
    assert b"before" in done.stdout + done.stderr


def test_paths_cannot_be_denied_over_a_backend_with_no_guest(envhost, policy_argv, server):
    tables = {"remote": {"url": server.url, "token": server.token}}

    def status(code, **rules):
        argv = policy_argv("policy", "remote", tables=tables, **rules)
        return envhost(*argv[1:3], "call", "environment_status", code=code)

    status(0, deny_commands=["rm"])
    done = status(1, deny_paths=[".env"])
    assert b"cannot be enforced" in done.stdout + done.stderr
    assert server.ids() == []
