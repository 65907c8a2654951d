"""Checkpoints outlast kill -9."""

import collections
import contextlib
import fcntl
import json
import os
import random
import signal
import statistics
import time
from pathlib import Path

import pytest
from checkpoint_store import assert_sound, files_in, write_settings
from raw_mcp import RawClient, has_ended, wait_until

KILLS = 200
CAP = 24
KEPT_BY_A_CLEAN_UP = CAP * 3 // 4
STEPS = ["checkpoint", "chunking", "restore", "clean-up", "merge"]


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
        self.step = None
        self.client = RawClient(self.argv)

    def step_under_way(self):
        """By the journal, and otherwise by the files that are being written."""
        if (self.store / "envhost-restoring").exists():
            return "restore"
        if self.step in ("restore", None) or not any((self.store / "tmp").iterdir()):
            return None
        # A clean-up or a merge follows the record of the call.
        logged = self.name.encode() + b'"' in (self.store / "envhost-log").read_bytes()
        is_later = self.step in ("clean-up", "merge")
        return self.step if logged == is_later else None

    def changes_counted(self):
        return json.loads((self.store / "envhost-lock").read_text().splitlines()[0])["changes"]

    def is_due(self, step):
        if step == "merge":
            return len(list(self.store.glob("objects/pack/*.idx"))) >= 12
        return step != "clean-up" or self.changes_counted() >= CAP

    def change_files(self):
        for number in self.random.sample(range(36), self.random.choice([3, 32])):
            file = self.workspace / f"folder{number % 3}" / f"file{number}"
            file.parent.mkdir(exist_ok=True)
            file.unlink(missing_ok=True)
            if self.random.random() < 0.9:
                file.write_bytes(self.random.randbytes(self.random.randrange(4000)))

    def begin(self, step):
        """Sends a call that includes the step."""
        while not self.is_due(step):
            (self.workspace / "filler").write_bytes(self.random.randbytes(8))
            self.client.succeed("create_checkpoint")
        self.change_files()
        (self.workspace / "filler").write_bytes(self.random.randbytes(8))
        (self.workspace / "large").unlink(missing_ok=True)
        if step == "chunking":
            (self.workspace / "large").write_bytes(self.random.randbytes(5_000_000))
        self.step = step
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
        # A merge comes after the reply.
        deadline = time.monotonic() + 0.2
        while condition() and (
            not self.client.has_unread() or (self.step == "merge" and time.monotonic() < deadline)
        ):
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
            cut_short = (
                "restore"
                if self.step_under_way() == "restore"
                else None
                if succeeded
                else "checkpoint"
            )
            assert self.client.close() == 0
        wait_until(lambda: has_ended(guest))
        # A kill seldom lands in the moment that leaves such a file.
        if cut_short == "restore" and files_in(self.workspace) != self.wanted:
            (self.workspace / ".envhost-0123456789ab.tmp").write_text("staged")

        self.client = RawClient(self.argv)
        self.client.succeed("list_files")
        must_be_done = succeeded or cut_short == "restore"
        assert files_in(self.workspace) in [self.wanted] + [self.before] * (not must_be_done)
        # This waits for the new host's first look, so the store is at rest afterwards.
        self.step = None
        self.name, self.before = next(self.names), files_in(self.workspace)
        self.client.succeed("create_checkpoint", executionId=self.name)
        self.acknowledged[self.name] = self.before
        return cut_short

    @contextlib.contextmanager
    def at_rest(self):
        """Keeps a merge in the background from running."""
        with (self.store / "envhost-lock").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def check_listing(self):
        listed = self.client.succeed("list_checkpoints")
        assert not listed["hasMore"]
        names = {checkpoint["executionId"] for checkpoint in listed["checkpoints"]}
        kept = [name in names for name in self.acknowledged]
        assert kept == sorted(kept), "only the oldest may go"
        assert all(kept) or len(listed["checkpoints"]) >= KEPT_BY_A_CLEAN_UP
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
        with trial.at_rest():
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


def test_a_persons_work_after_a_killed_undo_stays(trial):
    for number in range(3000):
        (trial.workspace / f"file{number}").write_text("old")
    (trial.workspace / "main.c").write_text("old")
    trial.client.succeed("execute_command", command="for f in *; do echo new > $f; done")
    guest = guest_of(trial.client.process.pid)
    trial.client.start("undo")
    trial.wait_while(lambda: (trial.workspace / "file0").read_text() != "old")
    os.kill(guest, signal.SIGKILL)
    trial.client.process.kill()
    trial.client.close()
    wait_until(lambda: has_ended(guest))
    assert trial.step_under_way() == "restore"
    for name in ["main.c", "file0", "mine"]:
        (trial.workspace / name).write_text("a person's")

    trial.client = RawClient(trial.argv)
    assert trial.client.succeed("read_file", path="main.c")["content"] == "a person's"
    contents = collections.Counter(files_in(trial.workspace).values())
    assert contents == {b"a person's": 3, b"old": 2999}
    assert "nothing to undo" in trial.client.fail("undo")
