"""Checkpoints outlast kill -9 and a full disk."""

import collections
import os
import random
import shutil
import signal
import statistics
import subprocess
import time
from pathlib import Path

import pytest
from checkpoint_store import assert_sound, files_in, write_settings
from raw_mcp import RawClient, has_ended, wait_until

KILLS = 200
CAP = 24
KEPT_BY_A_CLEAN_UP = CAP * 3 // 4
STEPS = ["checkpoint", "restore", "clean-up"]


def guest_of(host):
    tasks = Path(f"/proc/{host}/task")
    (guest,) = (pid for file in tasks.glob("*/children") for pid in file.read_text().split())
    return int(guest)


class Trial:
    """A workspace, its store, and the checkpoints that envhost has acknowledged."""

    def __init__(self, program, folder):
        self.argv = [program, "-c", write_settings(folder, f"max_checkpoints = {CAP}"), "mcp"]
        self.workspace = folder / "workspace"
        self.store = folder / "store"
        self.random = random.Random(3)
        self.acknowledged = {}
        self.names = (f"checkpoint-{number}" for number in range(10**6))
        self.client = RawClient(self.argv)

    def step_under_way(self):
        """By the journal, and by the ledger in the lock file, whose size a clean-up zeroes."""
        if (self.store / "envhost-restoring").exists():
            return "restore"
        size, unfinished = map(int, (self.store / "envhost-lock").read_text().split())
        return ("checkpoint" if size else "clean-up") if unfinished else None

    def record_count(self):
        return (self.store / "envhost-log").read_bytes().count(b"\n")

    def change_files(self):
        # Over 24 files go into a pack, and fewer into loose objects.
        for number in self.random.sample(range(36), self.random.choice([3, 32])):
            file = self.workspace / f"folder{number % 3}" / f"file{number}"
            file.parent.mkdir(exist_ok=True)
            file.unlink(missing_ok=True)
            if self.random.random() < 0.9:
                file.write_bytes(self.random.randbytes(self.random.randrange(4000)))

    def begin(self, step):
        """Sends a call that includes the step."""
        while step == "clean-up" and self.record_count() < CAP:
            self.client.succeed("create_checkpoint")
        self.change_files()
        self.before = self.wanted = files_in(self.workspace)
        self.name = next(self.names)
        if step == "restore":
            target = self.random.choice(list(self.acknowledged))
            self.wanted = self.acknowledged[target]
            self.client.start("restore_checkpoint", id=target, executionId=self.name)
        else:
            self.client.start("create_checkpoint", executionId=self.name)

    def note(self, replies):
        succeeded = any(not reply["result"]["isError"] for reply in replies)
        if succeeded:
            self.acknowledged[self.name] = self.before
        return succeeded

    def wait_while(self, condition):
        while condition() and not self.client.has_unread():
            time.sleep(0.0001)

    def duration_of(self, step):
        self.begin(step)
        self.wait_while(lambda: self.step_under_way() != step)
        start = time.monotonic()
        self.wait_while(lambda: self.step_under_way() == step)
        duration = time.monotonic() - start
        assert self.note([self.client.receive()])
        self.check_listing()
        return duration

    def kill_during(self, step, victim, delay, from_start):
        """Starts again and checks the workspace. Returns the step that was cut short, if any."""
        guest = guest_of(self.client.process.pid)
        self.begin(step)
        self.wait_while(lambda: not from_start and self.step_under_way() != step)
        time.sleep(delay)
        if victim == "host":
            self.client.process.kill()
            self.client.close()
            succeeded = self.note(self.client.unread())
            cut_short = self.step_under_way()
        else:
            os.kill(guest, signal.SIGKILL)
            succeeded = self.note([self.client.receive()])
            # A call that fails with no journal written was still taking its checkpoint.
            cut_short = self.step_under_way() or (None if succeeded else "checkpoint")
            assert self.client.close() == 0
        wait_until(lambda: has_ended(guest))

        self.client = RawClient(self.argv)
        self.client.succeed("list_files")
        must_be_done = succeeded or cut_short == "restore"
        assert files_in(self.workspace) in [self.wanted] + [self.before] * (not must_be_done)
        # This waits for the new host's first look, so the store is at rest afterwards.
        self.name, self.before = next(self.names), files_in(self.workspace)
        self.client.succeed("create_checkpoint", executionId=self.name)
        self.acknowledged[self.name] = self.before
        return cut_short

    def check_listing(self):
        listed = self.client.succeed("list_checkpoints")
        assert not listed["hasMore"]
        names = {checkpoint["executionId"] for checkpoint in listed["checkpoints"]}
        kept = [name in names for name in self.acknowledged]
        assert kept == sorted(kept), "only the oldest may go"
        assert all(kept) or self.record_count() >= KEPT_BY_A_CLEAN_UP
        self.acknowledged = {n: files for n, files in self.acknowledged.items() if n in names}

    def check_restores(self, names):
        for name in names:
            self.client.succeed("restore_checkpoint", id=name)
            assert files_in(self.workspace) == self.acknowledged[name]


@pytest.fixture
def trial(envhost_program, tmp_path):
    trial = Trial(envhost_program, tmp_path)
    yield trial
    trial.client.process.kill()
    trial.client.close()


@pytest.mark.timeout(900)  # hundreds of starts, each slow under the sanitizers
def test_acknowledged_checkpoints_survive_kills(trial):
    trial.client.succeed("create_checkpoint")
    durations = {s: statistics.median(trial.duration_of(s) for _ in range(5)) for s in STEPS}
    plan = random.Random(4)
    landed = collections.Counter()
    wanted = collections.Counter({("host", step): 5 for step in STEPS})
    wanted.update([("guest", "checkpoint"), ("guest", "restore")])
    for kill in range(2 * KILLS):
        step, victim = plan.choice(STEPS), plan.choice(["host", "host", "guest"])
        if kill >= KILLS:
            # Where a kill lands depends on the machine, so aim more at whatever was missed.
            if not wanted - landed:
                break
            victim, step = next(iter(wanted - landed))
        # Squared, since a guest's part comes early in a step.
        delay = plan.random() ** 2 * durations[step]
        landed[victim, trial.kill_during(step, victim, delay, plan.random() < 0.2)] += 1
        trial.check_listing()
        assert_sound(trial.store)
        names = list(trial.acknowledged)
        trial.check_restores(names if kill % 20 == 19 else [trial.random.choice(names)])
    print("steps that the kills cut short:", dict(landed))
    assert not wanted - landed, landed


def test_a_half_written_file_goes_though_no_checkpoint_was_under_way(trial):
    trial.client.succeed("create_checkpoint")
    assert trial.client.close() == 0
    (trial.store / "tmp" / "part-of-a-journal").write_text("{")
    trial.client = RawClient(trial.argv)
    trial.client.succeed("create_checkpoint")
    assert_sound(trial.store)


@pytest.fixture
def on_small_disk(tmp_path):
    """The start of a command that sees a 4 MiB tmpfs at tmp_path/disk."""
    (tmp_path / "disk").mkdir()
    unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    mount = 'mount -t tmpfs -o size=4m tmpfs "$0" && exec "$@"'
    prefix = [*unshare, "sh", "-c", mount, tmp_path / "disk"]
    probe = subprocess.run([*prefix, "true"], capture_output=True, text=True, check=False)
    if probe.returncode != 0:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"cannot mount a tmpfs in a mount namespace: {probe.stderr}")
    return prefix


@pytest.mark.parametrize("room", [0, 20_000])
@pytest.mark.parametrize("file_count", [3, 40])
def test_a_full_disk_refuses_the_change_and_loses_nothing(
    envhost_program, tmp_path, on_small_disk, file_count, room
):
    settings = write_settings(tmp_path, store="disk/store")
    workspace = tmp_path / "workspace"
    seeded = random.Random(5)

    def rewrite():
        for number in range(file_count):
            (workspace / str(number)).write_bytes(seeded.randbytes(15_000))
        return files_in(workspace)

    first = rewrite()
    with RawClient([*on_small_disk, envhost_program, "-c", settings, "mcp"]) as client:
        first_id = client.succeed("create_checkpoint")["id"]
        disk = Path(f"/proc/{client.process.pid}/root{tmp_path}/disk")
        with pytest.raises(OSError, match="No space left"):
            (disk / "ballast").write_bytes(bytes(shutil.disk_usage(disk).total))
        os.truncate(disk / "ballast", (disk / "ballast").stat().st_size - room)
        second = rewrite()
        assert "No space left" in client.fail("execute_command", command="rm ./*")
        assert "No space left" in client.fail("restore_checkpoint", id=first_id)
        assert files_in(workspace) == second

        (disk / "ballast").unlink()
        client.succeed("execute_command", command="rm ./*")
        assert files_in(workspace) == {}
        client.succeed("undo")
        assert files_in(workspace) == second
        client.succeed("restore_checkpoint", id=first_id)
        assert files_in(workspace) == first
        assert_sound(shutil.copytree(disk / "store", tmp_path / "copy"))
