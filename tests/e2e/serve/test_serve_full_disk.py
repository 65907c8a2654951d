"""A server whose state folder is on a disk that is full."""

import contextlib
import signal

import pytest
from server_fixtures import refusal
from small_disk import SmallDisk

pytest_plugins = ["docker_fixtures", "e2b_backend_fixtures", "server_fixtures"]


@pytest.fixture
def disk(tmp_path):
    with contextlib.closing(SmallDisk(tmp_path / "disk", 4)) as disk:
        yield disk


@pytest.fixture
def serve_on_disk(disk, serve):
    def start(settings=""):
        server = serve(settings, env={"ENVHOST_TOKEN": "on-a-small-disk"})
        server.stop()
        server.argv[:0] = [*disk.enter, "env", f"--chdir={server.cwd}"]
        server.env["ENVHOST_STATE_DIR"] = str(disk.path / "state")
        server.start()
        return server

    return start


def test_it_starts_so_that_an_environment_can_be_deleted_to_make_room(disk, serve_on_disk):
    server = serve_on_disk()
    kept, large = server.create(), server.create()
    server.sh(kept, "echo kept > file")
    server.sh(large, "head -c 1000000 /dev/zero > file")
    server.stop(signal.SIGKILL)
    disk.fill()
    server.start()
    assert disk.from_outside(disk.path / "state/server/runs").read_text() == "2\n"
    assert refusal(server.post(kept, "write_file", path="new", content="new"))[1] == "too_large"
    assert server.http.delete(f"/v1/environments/{large}").status_code == 204
    assert server.sh(kept, "cat file") == "kept\n"


def test_a_sandbox_that_was_made_meanwhile_is_remembered_afterwards(cloud, disk, serve_on_disk):
    urls = f"api_url = '{cloud.url}'\nsandbox_url = '{cloud.url}'"
    server = serve_on_disk(f"pipeline = ['e2b']\n[e2b]\n{urls}")
    environment = server.create()
    server.call(environment, "stop_environment", remove=True)
    disk.fill()
    assert "No space left" in server.post(environment, "start_environment").text
    disk.free()
    server.call(environment, "start_environment")
    server.sh(environment, "echo kept > file")
    server.restart(signal.SIGKILL)
    assert server.sh(environment, "cat file") == "kept\n"
    assert len(cloud.sandboxes) == 1
