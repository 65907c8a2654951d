"""E2B's SDK creates, finds, lists and ends sandboxes."""

from datetime import UTC, datetime, timedelta

import e2b
import pytest
from e2b import SandboxQuery, SandboxState
from e2b_sdk_fixtures import HOME, sh
from e2b_sdk_flavours import all_of, needs, pages_of
from raw_mcp import wait_until

pytest_plugins = ["docker_fixtures", "e2b_sdk_fixtures"]

ODD = {"a b&c=d": "x&y=z %25 +/?#é✓"}


@pytest.fixture(scope="module")
def three(stand_in):
    """Their ids, oldest first. The second is paused."""
    made = [
        e2b.Sandbox.create(timeout=600, metadata={"group": "three", "n": "0"} | ODD),
        e2b.Sandbox.create(timeout=600, metadata={"group": "three", "n": "1"}),
        e2b.Sandbox.create("marked", timeout=600, metadata={"group": "three", "n": "2"}),
    ]
    made[1].pause()
    return [each.sandbox_id for each in made]


def found(sdk, **query):
    return [each.sandbox_id for each in all_of(sdk.Sandbox.list(SandboxQuery(**query)))]


def test_a_sandbox_is_what_was_asked_for_until_it_is_killed(sdk, new_box, stand_in):
    before = stand_in.containers()
    sandbox = new_box("marked", timeout=500, envs={"GIVEN": "a b\n'é'"}, metadata=ODD)
    assert sh(sandbox, 'printf %s "$MARK|$GIVEN"') == "from the template|a b\n'é'"
    assert sh(sandbox, "echo $E2B_SANDBOX_ID") == f"{sandbox.sandbox_id}\n"
    assert sandbox.is_running()
    assert sandbox.sandbox_domain.startswith("localhost:")
    info = sandbox.get_info()
    assert (info.sandbox_id, info.template_id) == (sandbox.sandbox_id, "marked")
    assert (info.state, info.metadata) == (SandboxState.RUNNING, ODD)
    assert (info.end_at - info.started_at).total_seconds() == pytest.approx(500, abs=60)
    running = sandbox.commands.run("sleep 600", background=True)

    assert sandbox.kill() is True
    assert sandbox.kill() is False
    assert not sandbox.is_running()
    assert stand_in.containers() == before
    with pytest.raises(e2b.SandboxException):
        running.wait()
    for call in [lambda: sh(sandbox, "true"), lambda: sandbox.files.read("a")]:
        with pytest.raises(e2b.TimeoutException, match="not found"):
            call()
    for call in [sandbox.get_info, sandbox.connect, sandbox.pause, lambda: sandbox.set_timeout(9)]:
        with pytest.raises(e2b.SandboxNotFoundException):
            call()


def test_the_default_template_is_the_default_pipeline(box):
    assert box.get_info().template_id == "base"
    assert sh(box, 'echo "[$MARK]" $PWD $HOME ~') == f"[] {HOME} {HOME} {HOME}\n"


def test_an_unknown_template_is_named(new_box):
    with pytest.raises((e2b.SandboxException, e2b.TemplateException), match="no-such-template"):
        new_box("no-such-template")


def test_a_wrong_key_creates_nothing(new_box, stand_in):
    before = stand_in.ids()
    with pytest.raises(e2b.AuthenticationException):
        new_box(api_key="e2b_" + "0" * 40)
    assert stand_in.ids() == before


def test_connect_reaches_the_same_sandbox_and_never_shortens_its_life(sdk, box):
    box.files.write("note", "left here")
    end = box.get_info().end_at
    again = sdk.Sandbox.connect(box.sandbox_id, timeout=20)
    assert again.files.read("note") == "left here"
    assert again.get_info().end_at == end
    longer = int((end - datetime.now(UTC)).total_seconds()) + 1000
    assert box.connect(timeout=longer).get_info().end_at > end + timedelta(seconds=900)


def test_a_list_comes_in_pages_newest_first(sdk, three):
    pages = pages_of(sdk.Sandbox.list(SandboxQuery(metadata={"group": "three"}), limit=2))
    assert [[each.sandbox_id for each in page] for page in pages] == [three[:0:-1], three[:1]]
    assert [each.metadata["n"] for page in pages for each in page] == ["2", "1", "0"]


def test_a_list_can_be_oldest_first(sdk, three):
    paginator = sdk.Sandbox.list(SandboxQuery(metadata={"group": "three"}), limit=1, order="asc")
    assert [each.sandbox_id for each in all_of(paginator)] == three


def test_a_list_is_filtered_by_state_template_and_start(sdk, three):
    group = {"group": "three"}
    assert found(sdk, state=[SandboxState.PAUSED]) == [three[1]]
    assert found(sdk, metadata=group, state=[SandboxState.RUNNING]) == [three[2], three[0]]
    assert found(sdk, metadata=group, state=list(SandboxState)) == three[::-1]
    assert found(sdk, template="marked") == [three[2]]
    assert found(sdk, started_after=datetime.now(UTC) + timedelta(hours=1)) == []
    earlier = datetime.now(UTC) - timedelta(hours=1)
    assert found(sdk, metadata=group, started_after=earlier) == three[::-1]


def test_a_metadata_filter_needs_every_pair_and_takes_any_character(sdk, three):
    assert found(sdk, metadata=ODD) == [three[0]]
    assert found(sdk, metadata={"group": "three", "n": "1"}) == [three[1]]
    assert found(sdk, metadata=ODD | {"n": "1"}) == []


def test_a_timeout_can_be_lengthened_and_shortened_and_ends_the_sandbox(sdk, new_box, stand_in):
    sandbox = new_box(timeout=100)
    sandbox.set_timeout(5000)
    assert sandbox.get_info().end_at > datetime.now(UTC) + timedelta(seconds=4000)
    sandbox.set_timeout(1)
    wait_until(lambda: sandbox.sandbox_id not in stand_in.ids())
    assert not sandbox.is_running()
    assert sandbox.sandbox_id not in found(sdk)


def test_without_internet_access_there_is_only_loopback(new_box, box):
    def interfaces(sandbox):
        lines = sh(sandbox, "cat /proc/net/dev").splitlines()[2:]
        return {line.split(":")[0].strip() for line in lines}

    closed = new_box(allow_internet_access=False)
    assert "eth0" in interfaces(box)
    assert "lo" in interfaces(closed)
    assert "eth0" not in interfaces(closed)
    assert sh(closed, "tail -n +2 /proc/net/route") == ""


def test_a_backend_that_cannot_cut_the_network_refuses(new_box):
    with pytest.raises(e2b.SandboxException, match=r"400.*(?i:network|internet)"):
        new_box("here", allow_internet_access=False)


def test_what_is_not_served_says_so(box, new_box):
    with pytest.raises(e2b.SandboxException, match=r"501.*a container or a pod"):
        new_box("here").get_metrics()
    with pytest.raises(e2b.SandboxException, match=r"400.*no network rules"):
        box.update_network({"deny_out": ["192.0.2.0/24"]})
    with pytest.raises(e2b.SandboxException, match=r"400.*(?i:network)"):
        new_box(network={"deny_out": ["192.0.2.0/24"]})
    with pytest.raises(e2b.SandboxException, match=r"400.*(?i:volume)"):
        new_box(volume_mounts={"/data": "mine"})


def test_paused_retention_is_not_served(box):
    needs(box, "set_paused_retention")
    with pytest.raises(e2b.SandboxException, match=r"501.*envhost"):
        box.set_paused_retention(86400)


def test_a_command_and_a_write_can_be_undone_through_v1(box, stand_in):
    box.files.write("work.txt", "first")
    box.files.write("work.txt", "second")
    sh(box, "rm work.txt")
    stand_in.call(box.sandbox_id, "undo")
    assert box.files.read("work.txt") == "second"
    stand_in.call(box.sandbox_id, "undo")
    assert box.files.read("work.txt") == "first"
