"""Every acknowledged checkpoint outlasts SIGKILL at a seeded point of each kind of work."""

import collections
import itertools
import os
import shutil
import signal
import tempfile
from pathlib import Path
from random import Random

import pytest
from kill_scenes import JOURNAL, SCENES, Capture, Undo
from preload import library
from released import released_program
from seeded_files import FOLDERS

KILLS = int(os.environ.get("ENVHOST_TEST_KILLS", "48"))
SEED = int(os.environ.get("ENVHOST_TEST_KILL_SEED", "1"))
KILLS_OF_A_KIND = -(-KILLS // len(SCENES))
KILLS_IN_A_SCENE = 20
# These are masks of inotify: IN_OPEN, and IN_MOVE, IN_CREATE and IN_DELETE.
READS, CHANGES = 0x20, 0x3C0


class Killer:
    """Learns a scene's calls from a run that it leaves alone, and then strikes among them."""

    def __init__(self, scene, preloaded, random):
        self.scene, self.random = scene, random
        self._trace = scene.store.with_name("trace")
        self._variables = {
            "LD_PRELOAD": str(preloaded),
            "KILL_STORE": str(scene.store),
            "KILL_TRACE": str(self._trace),
        }
        scene.play(self._variables, code=0)
        self.calls = self._trace.read_text().splitlines()
        scene.note_whole_run()
        self.work = scene.work(self.calls)
        self._points = itertools.cycle(random.sample(self.work, len(self.work)))

    def play(self, victim, at, folder=None, events=CHANGES):
        plan = {"KILL_VICTIM": victim, "KILL_AT": str(at)}
        if folder:
            plan["KILL_FOLDER"] = str(self.scene.workspace / folder)
            plan["KILL_EVENTS"] = str(events)
        self._trace.unlink()
        return self.scene.play(self._variables | plan)

    def strike(self):
        """Returns the victim if the kill cut the work short, and otherwise None."""
        victim = self.random.choice(self.scene.victims)
        if JOURNAL in self.calls and (victim == "guest" or self.random.random() < 0.3):
            plan = victim, self.calls.index(JOURNAL), self.random.choice(FOLDERS[1:])
        elif victim == "guest":
            plan = victim, 0, self.random.choice(FOLDERS), READS
        else:
            plan = victim, next(self._points)
        done = self.play(*plan)
        calls = self._trace.read_text().splitlines()
        try:
            self.scene.check(done, self.scene.allowed_states(done))
        except AssertionError as error:
            error.add_note(f"seed {SEED}, {plan}, after {calls[-5:]}: {done}")
            raise
        if victim == "guest":
            return victim if done.returncode != 0 or done.stderr else None
        is_inside = done.returncode == -signal.SIGKILL and len(calls) - 1 in self.work
        return victim if is_inside else None


@pytest.fixture(scope="module")
def preloaded(tmp_path_factory):
    return library("kill_at", tmp_path_factory.mktemp("preload"))


@pytest.fixture(scope="module")
def released():
    return released_program()


@pytest.fixture
def folder(monkeypatch):
    """A kill leaves the page cache as it is, so a real disk would only make this slower."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as top:
        monkeypatch.setenv("ENVHOST_STATE_DIR", f"{top}/scene/state")
        yield Path(top) / "scene"


@pytest.mark.timeout(900 + 5 * KILLS)  # the last release may have to be built first
def test_nothing_acknowledged_is_lost(envhost_program, released, preloaded, folder):
    landed, missed = collections.Counter(), collections.Counter()
    try:
        for turn in range(2 * KILLS_OF_A_KIND):
            for kind in SCENES:
                owed = KILLS_OF_A_KIND - landed[kind.name, "host"] - landed[kind.name, "guest"]
                if owed == 0:
                    continue
                folder.mkdir()
                random = Random(f"{SEED} {kind.name} {turn}")
                killer = Killer(kind(envhost_program, released, folder, random), preloaded, random)
                for _ in range(min(owed, KILLS_IN_A_SCENE)):
                    victim = killer.strike()
                    (landed if victim else missed)[kind.name, victim] += 1
                shutil.rmtree(folder)
    finally:
        print(f"{landed.total()} kills inside the work: {dict(landed)}; outside: {dict(missed)}")
    assert landed.total() == KILLS_OF_A_KIND * len(SCENES)


@pytest.mark.parametrize("lost", ["objects/pack/*.idx", "envhost-log"])
def test_a_lost_checkpoint_is_found(envhost_program, folder, lost):
    folder.mkdir()
    scene = Capture(envhost_program, None, folder, Random(1))
    done = scene.play({}, code=0)
    for file in scene.store.glob(lost):
        file.unlink()
    with pytest.raises(AssertionError, match="isError"):
        scene.check(done, scene.allowed_states(done))


def test_an_undo_that_is_left_half_done_is_found(envhost_program, preloaded, folder):
    folder.mkdir()
    scene = Undo(envhost_program, None, folder, Random(1))
    killer = Killer(scene, preloaded, Random(1))
    done = killer.play("guest", killer.calls.index(JOURNAL), FOLDERS[2])
    (scene.store / "envhost-restoring").unlink()
    with pytest.raises(AssertionError, match="not whole"):
        scene.check(done, scene.allowed_states(done))
