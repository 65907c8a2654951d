"""What the last release stored opens whole, however its migration is interrupted."""

import json
import os
import random
import shutil
import subprocess
import time

import pytest
from checkpoint_store import assert_sound, files_in, write_settings
from program_run import run
from raw_mcp import RawClient
from released import released_program
from small_disk import SmallDisk

pytest_plugins = ["server_fixtures"]
pytestmark = pytest.mark.timeout(1800)


@pytest.fixture(scope="module")
def released():
    return released_program()


class OldHistory:
    """A store of format 1, with two sessions, and the files of each of its names."""

    def __init__(self, released, folder):
        self.settings = write_settings(folder)
        self.workspace, self.store = folder / "workspace", folder / "store"
        self.states = {}
        seeded = random.Random(1)
        (self.workspace / "large").write_bytes(seeded.randbytes(6_000_000))
        for session in ["default", "other"]:
            with RawClient([released, "-c", self.settings, "--session", session, "mcp"]) as client:
                for number in range(6):
                    self.states[session, f"call{number}"] = files_in(self.workspace)
                    command = f"for n in $(seq {30 if number == 2 else 2}); do "
                    command += f"echo {session} {number} $n > file$n; done"
                    client.succeed("execute_command", command=command, executionId=f"call{number}")
                    made = client.succeed("create_checkpoint", label=f"label{number}")
                    for name in made["id"], f"label{number}":
                        self.states[session, name] = files_in(self.workspace)
                client.succeed("undo")
        self.before_last = files_in(self.workspace)
        run(released, "-c", self.settings, "exec", "echo last > file1; rm large")
        self.listed = {s: self.ids(released, s) for s in ["default", "other"]}
        assert (self.store / "envhost-format").read_text() == "1\n"

    def ids(self, program, session):
        log = run(program, "-c", self.settings, "--session", session, "--json", "log", "-n", "99")
        return {checkpoint["id"] for checkpoint in json.loads(log.stdout)["checkpoints"]}

    def check(self, program, states):
        for session, ids in self.listed.items():
            assert self.ids(program, session) >= ids
        with RawClient([program, "-c", self.settings, "mcp"]) as client:
            for session, name in states:
                client.succeed("restore_checkpoint", id=name, session=session)
                assert files_in(self.workspace) == self.states[session, name]
        assert (self.store / "envhost-format").read_text() == "2\n"
        assert_sound(self.store)


@pytest.fixture
def history(released, tmp_path):
    return OldHistory(released, tmp_path)


def test_every_checkpoint_id_and_label_survives(envhost_program, released, history):
    run(envhost_program, "-c", history.settings, "undo")
    assert files_in(history.workspace) == history.before_last
    run("git", "--git-dir", history.store, "gc", "--quiet", "--prune=now")
    history.check(envhost_program, history.states)
    assert "newer envhost" in run(released, "-c", history.settings, "undo", code=1).stderr


def test_a_migration_survives_kills(envhost_program, history, tmp_path):
    original = shutil.copytree(history.store, tmp_path / "original")
    seeded = random.Random(2)
    start = time.monotonic()
    history.ids(envhost_program, "default")
    duration = time.monotonic() - start
    cut_short = 0
    for attempt in range(400):
        if attempt >= 30 and cut_short >= 5:
            break
        shutil.rmtree(history.store)
        shutil.copytree(original, history.store)
        argv = [envhost_program, "-c", history.settings, "log", "-n", "1"]
        with subprocess.Popen(argv, stdout=subprocess.DEVNULL) as host:
            time.sleep(seeded.random() * duration)
            host.kill()
        has_begun = (history.store / "chunks").exists()
        if has_begun and not (history.store / "envhost-reserve").exists():
            cut_short += 1
            history.check(envhost_program, seeded.sample(sorted(history.states), 3))
    assert cut_short >= 5


@pytest.mark.parametrize("room", [0, 8192, 40_000])
def test_a_migration_on_a_full_disk_loses_nothing(envhost_program, history, tmp_path, room):
    disk = SmallDisk(tmp_path / "disk", 32)
    try:
        inside = disk.from_outside(disk.path)
        shutil.move(history.store, inside / "store")
        history.store.symlink_to(disk.path / "store")
        (inside / "room").write_bytes(bytes(room))
        disk.fill()
        (inside / "room").unlink()
        argv = [*disk.enter, envhost_program, "-c", history.settings, "log"]
        done = subprocess.run(argv, capture_output=True, check=False)
        assert done.returncode == 0 or b"No space left" in done.stderr
        history.store.unlink()
        shutil.copytree(inside / "store", history.store)
    finally:
        disk.close()
    history.check(envhost_program, history.states)


def test_a_servers_environments_keep_their_histories(envhost_program, released, serve):
    server = serve('pipeline = ["checkpoint", "local"]', as_written=True)
    server.stop()
    server.argv[0] = released
    server.start()
    environment = server.create()
    server.sh(environment, "echo one > a")
    server.call(environment, "create_checkpoint", label="good")
    server.sh(environment, "echo two > a")
    server.argv[0] = envhost_program
    server.restart()

    (fork,) = server.post(environment, "fork", checkpoint="good").json()["environments"]
    assert server.sh(fork["id"], "cat a") == "one\n"
    server.call(environment, "undo")
    assert server.sh(environment, "cat a") == "one\n"


def test_going_back_to_an_old_checkpoint_keeps_a_file_s_attributes(
    envhost_program, released, tmp_path
):
    settings, file = write_settings(tmp_path), tmp_path / "workspace/file"
    file.write_text("1\n")
    os.setxattr(file, "user.note", b"mine")
    run(released, "-c", settings, "call", "create_checkpoint", '{"label": "old"}')
    run(released, "-c", settings, "exec", "echo 2 >> file")
    run(envhost_program, "-c", settings, "restore", "old")
    assert (file.read_text(), os.getxattr(file, "user.note")) == ("1\n", b"mine")
