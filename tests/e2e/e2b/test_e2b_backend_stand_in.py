"""The stand-in that judges the e2b backend is itself judged by E2B's own SDK."""

import pytest

pytest_plugins = ["docker_fixtures", "e2b_backend_fixtures"]


def test_the_official_sdk_finds_the_clouds_ways(cloud):
    import e2b
    from stand_in import Fault

    where = {"api_key": cloud.api_key, "api_url": cloud.url, "sandbox_url": cloud.url}
    cloud.faults.plan(Fault.RATE_LIMIT, "/sandboxes")
    sandbox = e2b.Sandbox.create(envs={"COLOUR": "red"}, metadata={"a b": "x&y"}, **where)
    assert [request.status for request in cloud.log] == [429, 201]
    run = sandbox.commands.run
    query = e2b.SandboxQuery(metadata={"a b": "x&y"})
    assert len(e2b.Sandbox.list(query, **where).next_items()) == 1

    assert run("echo $COLOUR $(id -un) $PWD").stdout == "red user /home/user\n"
    assert run("(sleep 0.1; echo late) &").stdout == "late\n"
    with pytest.raises(e2b.CommandExitException, match="Permission denied"):
        run("mkdir /workspace")
    sandbox.files.write("/made/file", "text")
    assert sandbox.files.read("/made/file") == "text"

    script = "read; echo unheard; touch said; read; echo heard"
    talker = run(script, background=True, stdin=True)
    assert cloud.drop_streams() >= 1
    sandbox.commands.send_stdin(talker.pid, "\n")
    run("until [ -e said ]; do sleep 0.01; done")
    again = sandbox.commands.connect(talker.pid)
    sandbox.commands.send_stdin(talker.pid, "\n")
    assert again.wait().stdout == "heard\n"

    with pytest.raises(e2b.TimeoutException):
        run("echo $$ >parent; sleep 100 & echo $! >child; wait", timeout=1)
    run("while kill -0 $(cat parent); do sleep 0.01; done; kill $(cat child)")

    end = sandbox.get_info().end_at
    sandbox.connect(timeout=100)
    assert sandbox.get_info().end_at == end
    sandbox.set_timeout(100)
    assert sandbox.get_info().end_at < end
    sandbox.pause()
    assert not sandbox.is_running()
    assert sandbox.connect().commands.run("cat /made/file").stdout == "text"
    assert sandbox.kill()
    assert not sandbox.is_running()
