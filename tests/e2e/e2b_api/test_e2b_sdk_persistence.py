"""What E2B's SDK finds after a pause, in a snapshot or a fork, and after the server's restart."""

import e2b
import pytest
from e2b import SandboxState
from e2b_sdk_fixtures import sh
from e2b_sdk_flavours import all_of, pages_of
from raw_mcp import wait_until

pytest_plugins = ["docker_fixtures", "e2b_sdk_fixtures"]

FILL = """
mkdir -p .git empty; echo head > .git/HEAD; echo '*.log' > .gitignore; echo ignored > a.log
echo 'echo ran' > run; chmod 755 run; ln -s a.log link
"""
LOOK = "cat .git/HEAD link; ./run; readlink link; ls -d empty; echo $SHARED"
SEEN = "head\nignored\nran\na.log\nempty\nby all\n"


def start_waiting(sandbox):
    """The pid of a process that holds a word in its memory until it is given a line."""
    command = 'word=remembered; read -r line; echo "$word $line"'
    handle = sandbox.commands.run(command, background=True, stdin=True, timeout=0)
    handle.disconnect()
    return handle.pid


def finish(sandbox, pid):
    assert pid in [each.pid for each in sandbox.commands.list()]
    handle = sandbox.commands.connect(pid)
    sandbox.commands.send_stdin(pid, "still\n")
    return handle.wait().stdout


def test_a_pause_keeps_processes_and_files_outside_the_workspace(sdk, box):
    sh(box, "echo inside > kept; echo outside > /tmp/kept")
    pid = start_waiting(box)
    assert box.pause() is True
    assert box.pause() is False
    assert box.get_info().state == SandboxState.PAUSED
    assert not box.is_running()
    with pytest.raises(e2b.TimeoutException):
        sh(box, "true")

    resumed = sdk.Sandbox.connect(box.sandbox_id)
    assert resumed.get_info().state == SandboxState.RUNNING
    assert sh(resumed, "cat kept /tmp/kept") == "inside\noutside\n"
    assert finish(box, pid) == "remembered still\n"


def test_a_pause_without_memory_keeps_files_and_ends_processes(box):
    box.files.write("kept", "inside")
    start_waiting(box)
    box.pause(keep_memory=False)
    box.connect()
    assert box.files.read("kept") == "inside"
    assert box.commands.list() == []


def test_expiry_can_pause_and_a_call_can_resume(new_box):
    sandbox = new_box(lifecycle={"on_timeout": "pause", "auto_resume": True})
    sh(sandbox, "echo outside > /tmp/kept")
    sandbox.set_timeout(1)
    wait_until(lambda: sandbox.get_info().state == SandboxState.PAUSED)
    assert sh(sandbox, "cat /tmp/kept") == "outside\n"
    assert sandbox.get_info().state == SandboxState.RUNNING
    # A paused container must go too, which the server's fixture checks.
    sandbox.pause()
    assert sandbox.kill() is True


def test_a_snapshot_starts_sandboxes_with_the_whole_workspace(sdk, box, new_box):
    sh(box, FILL)
    snapshot = box.create_snapshot()
    sh(box, "echo later > a.log")
    copy = new_box(snapshot.snapshot_id)
    assert sh(copy, LOOK) == SEEN
    assert sdk.Sandbox.delete_snapshot(snapshot.snapshot_id) is True
    assert sh(copy, LOOK) == SEEN
    assert sdk.Sandbox.delete_snapshot(snapshot.snapshot_id) is False
    with pytest.raises((e2b.SandboxException, e2b.TemplateException), match="404"):
        new_box(snapshot.snapshot_id)


def test_snapshots_are_named_and_listed(sdk, box, new_box):
    box.files.write("which", "named")
    named = box.create_snapshot("my-start")
    box.files.write("which", "plain")
    plain = box.create_snapshot()
    assert any("my-start" in name for name in named.names)
    pages = pages_of(box.list_snapshots(limit=1))
    assert [len(page) for page in pages] == [1, 1]
    assert {page[0].snapshot_id for page in pages} == {named.snapshot_id, plain.snapshot_id}
    by_name = all_of(sdk.Sandbox.list_snapshots(name="my-start"))
    assert [each.snapshot_id for each in by_name] == [named.snapshot_id]

    copy = new_box("my-start")
    assert copy.files.read("which") == "named"
    assert all_of(copy.list_snapshots()) == []
    for each in [named, plain]:
        assert sdk.Sandbox.delete_snapshot(each.snapshot_id) is True
    assert all_of(sdk.Sandbox.list_snapshots()) == []


def test_forks_have_the_whole_workspace_and_then_go_their_own_ways(box, new_box):
    sh(box, FILL)
    first, second = box.fork(count=2)
    assert len({box.sandbox_id, first.sandbox_id, second.sandbox_id}) == 3
    assert sh(first, LOOK) == SEEN
    first.files.write("a.log", "changed")
    assert sh(second, LOOK) == sh(box, LOOK) == SEEN


def test_a_sandbox_and_its_background_process_outlive_a_restart(sdk, box, stand_in):
    sh(box, "echo outside > /tmp/restart")
    pid, before = start_waiting(box), box.get_info()
    stand_in.restart()
    again = sdk.Sandbox.connect(box.sandbox_id, timeout=1)
    after = again.get_info()
    assert (after.started_at, after.end_at) == (before.started_at, before.end_at)
    assert sh(again, "cat /tmp/restart; echo $SHARED") == "outside\nby all\n"
    assert finish(again, pid) == "remembered still\n"
