"""E2B's SDK on the documented image and settings, which give E2B's user model."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import e2b
import pytest
from e2b_sdk_fixtures import HOME, envd_headers, sh
from e2b_sdk_flavours import Sync, all_of
from e2b_templates import ORIGIN, SERVE_FILES, get_from_port, use_documented_settings
from server_fixtures import body_of

pytest_plugins = ["docker_fixtures", "e2b_sdk_fixtures"]


@pytest.fixture(scope="module", autouse=True)
def documented(stand_in):
    use_documented_settings(stand_in)


@pytest.fixture
def sdk():
    return Sync()


def test_the_default_user_owns_its_home_and_has_sudo(new_box):
    box = new_box()
    assert sh(box, "whoami; echo $HOME; pwd; stat -c %U .").split() == ["user", HOME, HOME, "user"]
    assert box.files.exists(".bashrc"), "the image's home is hidden"
    assert sh(box, "sudo -n whoami") == "root\n"
    assert box.files.get_info(box.files.write("mine", "x").path).owner == "user"
    assert sh(box, "whoami; echo $HOME", user="user").split() == ["user", HOME]


def test_without_the_settings_nothing_is_done_as_root(new_box):
    box = new_box("strict")
    with pytest.raises(e2b.CommandExitException, match="no new privileges"):
        sh(box, "sudo -n true")
    with pytest.raises(e2b.SandboxException, match=r"(?i)permission"):
        box.files.make_dir("/workspace")
    with pytest.raises(e2b.SandboxException, match=r"(?i)permission"):
        box.files.write("/workspace/file", "x")
    assert not box.files.exists("/workspace")


def test_roots_paths_start_in_its_own_home(box):
    assert sh(box, "pwd; echo $HOME", user="root").split() == ["/root", "/root"]
    assert box.files.write("note", "x", user="root").path == "/root/note"
    assert box.files.read("~/note", user="root") == "x"
    assert not box.files.exists("note")


def test_missing_folders_are_made_for_the_user(box):
    assert box.files.make_dir("/made/a b")
    assert not box.files.make_dir("/made/a b")
    paths = [f"/srv/new/deep/{number}" for number in range(6)]
    with ThreadPoolExecutor(len(paths)) as pool:
        list(pool.map(lambda path: box.files.write(path, "x"), paths))
    owners = sh(box, "find /made /srv/new -printf '%u:%g\n'").split()
    assert owners == ["user:user"] * 10
    assert sh(box, "stat -c %U / /opt").split() == ["root", "root"]


def test_a_folder_that_exists_keeps_its_owner(box):
    sh(box, "sudo mkdir -p /closed/inner && sudo chmod 700 /closed")
    with pytest.raises(e2b.SandboxException, match=r"(?i)permission"):
        box.files.make_dir("/closed/inner")
    assert sh(box, "sudo stat -c %U /closed /closed/inner").split() == ["root", "root"]


def test_a_write_into_a_new_folder_is_one_step(box, stand_in):
    box.files.write("/tmp/before", "x")
    box.files.write("/tmp/new/file", "x")
    stand_in.call(box.sandbox_id, "undo")
    assert not box.files.exists("/tmp/new")
    stand_in.call(box.sandbox_id, "undo")
    assert not box.files.exists("/tmp/before")


def test_metadata_lives_in_e2bs_attributes(box):
    assert box.files.write("file", "x", metadata={"by": "sdk"}).metadata == {"by": "sdk"}
    script = (
        "import os; print(os.getxattr('file', 'user.e2b.by').decode());"
        "os.setxattr('file', 'user.e2b.also', b'command'); os.setxattr('file', 'user.other', b'x')"
    )
    assert sh(box, f'python3 -c "{script}"') == "sdk\n"
    assert box.files.get_info("file").metadata == {"by": "sdk", "also": "command"}


def test_snapshots_and_forks_hold_the_whole_machine(new_box):
    source = new_box()
    sh(source, "echo home > file; sudo sh -c 'echo tool > /usr/bin/new; rm /usr/bin/tac'")
    snapshot = source.create_snapshot().snapshot_id
    [fork] = source.fork()
    source.kill()
    for box in [fork, new_box(snapshot)]:
        assert sh(box, "cat file /usr/bin/new; sudo -n whoami").split() == ["home", "tool", "root"]
        assert sh(box, "stat -c %U . file /usr/bin/new").split() == ["user", "user", "root"]
        assert not box.files.exists("/usr/bin/tac")
    assert e2b.Sandbox.delete_snapshot(snapshot)


def test_a_kill_during_a_command_reads_as_a_kill(new_box):
    box = new_box()
    command = box.commands.run("sleep 600", background=True)
    box.kill()
    with pytest.raises(e2b.SandboxNotRunningException, match="was killed"):
        command.wait()


def test_metrics_are_one_sample_of_the_present(new_box):
    box = new_box("small")
    box.commands.run("while :; do :; done", background=True)
    [sample] = box.get_metrics()
    assert (sample.cpu_count, sample.mem_total) == (1, 256 << 20)
    assert 0 < sample.cpu_used_pct <= 100
    assert 0 < sample.mem_used < sample.mem_total
    assert 0 < sample.disk_used <= sample.disk_total
    assert abs(datetime.now(UTC) - sample.timestamp) < timedelta(minutes=1)
    earlier = sample.timestamp - timedelta(hours=1)
    assert len(box.get_metrics(start=earlier)) == 1
    assert box.get_metrics(end=earlier) == []
    box.pause()
    assert box.get_metrics() == []


@pytest.mark.parametrize(("public", "status"), [(True, 200), (False, 401), (None, 401)])
def test_a_port_needs_the_token_unless_traffic_is_public(new_box, stand_in, public, status):
    box = new_box(network={} if public is None else {"allow_public_traffic": public})
    sh(box, f"echo hello > page; {SERVE_FILES}")
    assert get_from_port(stand_in, box.get_host(8000), "/page").status_code == status
    token = {"e2b-traffic-access-token": box.traffic_access_token}
    assert get_from_port(stand_in, box.get_host(8000), "/page", token).text == "hello\n"
    assert get_from_port(stand_in, box.get_host(49983), "/files?path=page").status_code >= 400


def test_a_tenants_key_reaches_only_its_own(new_box, stand_in):
    mine, theirs = (
        {"api_key": body_of(stand_in.http.post("/v1/tokens", json={"tenant": name}), 201)["token"]}
        for name in "ab"
    )
    box = new_box(**mine)
    snapshot = box.create_snapshot().snapshot_id
    assert [each.sandbox_id for each in all_of(e2b.Sandbox.list(**mine))] == [box.sandbox_id]
    assert all_of(e2b.Sandbox.list(**theirs)) == all_of(e2b.Sandbox.list_snapshots(**theirs)) == []
    for call in [e2b.Sandbox.connect, e2b.Sandbox.get_info, e2b.Sandbox.get_metrics]:
        with pytest.raises(e2b.NotFoundException):
            call(box.sandbox_id, **theirs)
    with pytest.raises(e2b.SandboxException, match="not found"):
        new_box(snapshot, **theirs)
    assert not e2b.Sandbox.kill(box.sandbox_id, **theirs)
    assert not e2b.Sandbox.delete_snapshot(snapshot, **theirs)
    assert sh(box, "echo alive") == "alive\n"
    assert e2b.Sandbox.delete_snapshot(snapshot, **mine)


def test_pages_of_allowed_origins_may_call_the_daemon(new_box, stand_in):
    headers = envd_headers(stand_in.create_sandbox())
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "x-a,x-b"}
    with stand_in.client({"Origin": ORIGIN}) as page:
        preflight = page.options("/process.Process/List", headers=asking)
        assert preflight.headers["access-control-allow-headers"] == "x-a,x-b"
        answers = [
            preflight,
            page.post("/process.Process/List", json={}, headers=headers),
            page.get("/files?path=.bashrc", headers=headers),
            page.get("/files?path=.bashrc"),
        ]
        assert [each.status_code for each in answers] == [204, 200, 200, 401]
        assert {each.headers["access-control-allow-origin"] for each in answers} == {ORIGIN}
        other = page.options("/files", headers=asking | {"Origin": "https://other.example"})
        assert other.status_code == 403
        assert "access-control-allow-origin" not in other.headers


def test_a_failed_start_command_fails_the_create(new_box, stand_in):
    before = stand_in.ids()
    with pytest.raises(e2b.SandboxException, match=r'409.*fix "broken" .*exit code 3: no server'):
        new_box("broken")
    assert stand_in.ids() == before
