"""Undo on disks that are full, read-only, mounted inside the workspace, or able to clone."""

import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest
from checkpoint_store import assert_sound, files_in
from docker_fixtures import lacking
from small_disk import SmallDisk

pytest_plugins = ["undo_fixtures"]

MIB = 2**20


@pytest.fixture
def disk(project, monkeypatch):
    """Holds the workspace and the store, in a mount namespace of its own."""
    disk = SmallDisk(project / "disk", 64)
    project.folder = disk.path / "workspace"
    disk.workspace = disk.from_outside(project.folder)
    disk.workspace.mkdir()
    disk.run = lambda script: subprocess.run([*disk.enter, "sh", "-ec", script], check=True)
    monkeypatch.setenv("ENVHOST_STATE_DIR", str(disk.path / "state"))
    yield disk
    for agent in project.agents:
        agent.close()
    disk.close()


@pytest.mark.parametrize("source", ["zero", "urandom"])
@pytest.mark.parametrize("way_out", ["rm", "undo"])
def test_there_is_a_way_out_of_a_full_disk(project, disk, source, way_out):
    agent = project.agent(prefix=disk.enter)
    agent.sh("echo good > good")
    changes = agent.sh(f"! cat /dev/{source} > big")
    if way_out == "rm":
        assert agent.sh("rm big")["lost"] == (["big"] if "notCaptured" in changes else [])
    else:
        agent.undo(force=source == "urandom")
    assert files_in(disk.workspace) == {"good": b"good\n"}


@pytest.mark.parametrize("size", [15_000, 5 * MIB], ids=["whole", "chunked"])
def test_what_a_full_disk_kept_out_is_named_and_later_stored(project, disk, size):
    seeded = random.Random(5)

    def write_all(mode):
        for number in range(3 if size > MIB else 100):
            with (disk.workspace / str(number)).open(mode) as file:
                file.write(seeded.randbytes(size))
        return files_in(disk.workspace)

    # The host's own first look would store a half-written file too, and leave too little room.
    first = write_all("wb")
    agent = project.agent(prefix=disk.enter)
    first_id = agent.succeed("create_checkpoint")["id"]
    disk.fill()
    second = write_all("r+b")
    assert {path["reason"] for path in agent.succeed("create_checkpoint")["notCaptured"]} == {
        "no_room"
    }
    assert agent.fail("restore_checkpoint", id=first_id).startswith("conflict")
    assert files_in(disk.workspace) == second

    disk.free()
    assert agent.sh("rm ./*")["lost"] == []
    agent.undo()
    assert files_in(disk.workspace) == second
    agent.succeed("restore_checkpoint", id=first_id)
    assert files_in(disk.workspace) == first
    store = disk.from_outside(Path(agent.succeed("list_checkpoints")["store"]))
    agent.close()
    assert_sound(shutil.copytree(store, disk.path.parent / "copy"))


@pytest.mark.parametrize("is_freed", [False, True])
def test_a_restore_names_a_file_that_had_no_room_or_else_removes_it(project, disk, is_freed):
    agent = project.agent(prefix=disk.enter)
    checkpoint = agent.succeed("create_checkpoint")["id"]
    # The host's own first look may come late, so the contents arrive only once the disk is full.
    with (disk.workspace / "new").open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, MIB)
        disk.fill()
        file.write(random.Random(7).randbytes(MIB))
    kept_out = agent.succeed("create_checkpoint")["notCaptured"]
    assert kept_out == [{"path": "new", "reason": "no_room"}]
    if is_freed:
        disk.free()
    restored = agent.succeed("restore_checkpoint", id=checkpoint)
    assert restored["notCaptured"] == ([] if is_freed else kept_out)
    assert list(files_in(disk.workspace)) == ([] if is_freed else ["new"])


def test_merging_packs_on_a_full_disk_loses_nothing(project, disk):
    seeded = random.Random(6)
    agent = project.agent(prefix=disk.enter)
    states = {agent.succeed("create_checkpoint")["id"]: {}}  # the store is made while there is room
    for step in range(30):
        disk.free()
        (disk.workspace / "a").write_bytes(seeded.randbytes(100_000))
        disk.fill()
        states[agent.succeed("create_checkpoint")["id"]] = files_in(disk.workspace)
        if step % 2:
            disk.free()
            agent.sh("echo >> b")
    disk.free()
    for checkpoint, files in states.items():
        restored = agent.succeed("restore_checkpoint", id=checkpoint)
        assert restored["notCaptured"] or files_in(disk.workspace) == files


def test_an_undo_that_runs_out_of_room_changes_nothing(project, disk):
    agent = project.agent(prefix=disk.enter)
    agent.sh("echo old > a; head -c 20M /dev/urandom > z")
    agent.sh("echo new > a; rm z")
    disk.run(f"head -c 30M /dev/zero > {disk.path}/ballast")
    refusal = agent.fail("undo")
    assert refusal.startswith("too_large: nothing was changed")
    assert "No space left" in refusal
    assert files_in(disk.workspace) == {"a": b"new\n"}
    disk.free()
    assert agent.undo()["changed"] == ["a", "z"]


def test_an_undo_that_fails_on_a_read_only_mount_can_be_tried_again(project, disk):
    disk.run(f"mount --bind {project.folder} {project.folder}")
    agent = project.agent(prefix=disk.enter)
    agent.sh("echo 1 > a")
    agent.sh("echo 2 > a")
    disk.run(f"mount -o remount,bind,ro {project.folder}")
    assert "Read-only file system" in agent.fail("undo")
    disk.run(f"mount -o remount,bind,rw {project.folder}")
    agent.undo()
    assert files_in(disk.workspace) == {"a": b"1\n"}


@pytest.mark.parametrize("mounter", ["the step", "a person"])
def test_a_mount_is_never_crossed(project, disk, mounter):
    (disk.from_outside(disk.path) / "shared").mkdir()
    (disk.from_outside(disk.path) / "shared/a").write_text("not the workspace's")
    mount = f"mount --bind {disk.path}/shared {project.folder}/mounted"
    agent = project.agent(prefix=disk.enter)
    before = agent.succeed("create_checkpoint")["id"]
    agent.sh("mkdir mounted; touch mounted/a" + (f"; {mount}" if mounter == "the step" else ""))
    if mounter == "a person":
        disk.run(mount)
    agent.call("undo", force=True)
    agent.call("restore_checkpoint", id=before, force=True)
    assert files_in(disk.workspace / "mounted") == {"a": b"not the workspace's"}


def test_some_inotify_watches_are_left_for_commands(project):
    for number in range(200):
        (project / str(number)).mkdir()
    limit = 'echo 100 > /proc/sys/user/max_inotify_watches && exec "$@"'
    prefix = ["unshare", "--user", "--map-root-user", "sh", "-c", limit, "-"]
    if subprocess.run([*prefix, "true"], check=False).returncode != 0:
        lacking("cannot make a user namespace with a limit of its own")
    agent = project.agent(prefix=prefix)
    watch = "import ctypes; c = ctypes.CDLL(None); "
    watch += "exit(c.inotify_add_watch(c.inotify_init(), b'/', 2) < 0)"
    agent.sh(f'python3 -c "{watch}"')
    assert agent.sh("touch $(seq -f %g/a 0 199)")["added"] == 200


def test_a_large_file_costs_almost_nothing_with_reflinks(project, disk, monkeypatch):
    image = disk.path.parent / "xfs.img"
    with image.open("wb") as file:
        file.truncate(600 * MIB)
    subprocess.run(["mkfs.xfs", "-q", "-m", "reflink=1", image], check=True)
    if subprocess.run(
        [*disk.enter, "mount", "-o", "loop", image, disk.path], check=False
    ).returncode:
        lacking("cannot mount an XFS image")
    disk.workspace.mkdir()

    def used():
        disk.run(f"sync -f {disk.path}")
        status = os.statvfs(disk.workspace)
        return (status.f_blocks - status.f_bfree) * status.f_frsize

    content = random.Random(7).randbytes(100 * MIB)
    (disk.workspace / "large").write_bytes(content)
    before = used()
    agent = project.agent(prefix=disk.enter)
    agent.sh("dd if=/dev/urandom of=large bs=4096 seek=9000 count=1 conv=notrunc")
    assert used() - before < 8 * MIB
    agent.sh("rm large")
    agent.undo()
    agent.undo()
    assert (disk.workspace / "large").read_bytes() == content


def test_a_write_to_a_file_that_is_mounted_from_elsewhere_belongs_to_its_step(project, disk):
    disk.run(f"cd {disk.path}; echo old > real; : > workspace/f; mount --bind real workspace/f")
    agent = project.agent(prefix=disk.enter)
    # A young file is read again anyway, so this one is left to age first.
    agent.sh("sleep 0.1")
    agent.sh("true")
    assert agent.sh("echo new > f")["modified"] == 1


def test_a_mount_over_a_watched_folder_is_noticed(project, disk):
    agent = project.agent(prefix=disk.enter)
    agent.sh("mkdir d; echo x > d/f; sleep 0.1")
    agent.sh("true")
    disk.run(f"mount -t tmpfs none {project.folder}/d")
    assert agent.succeed("create_checkpoint")["notCaptured"] == [{"path": "d", "reason": "mount"}]
