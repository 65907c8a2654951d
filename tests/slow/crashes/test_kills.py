"""Every acknowledged checkpoint outlasts SIGKILL at a seeded point of each kind of work."""

import collections
import contextlib
import itertools
import os
import shutil
import signal
import tempfile
from pathlib import Path
from random import Random

import pytest
from checkpoint_store import write_settings
from kill_scenes import JOURNAL, SCENES, Capture, Merge, Undo
from preload import library
from program_run import run
from released import released_program
from seeded_files import FOLDERS, changed, put_state, state_of
from small_disk import SmallDisk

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
@pytest.mark.parametrize("kind", SCENES, ids=lambda kind: kind.name)
def test_nothing_acknowledged_is_lost(envhost_program, released, preloaded, folder, kind):
    landed, missed = collections.Counter(), 0
    try:
        for turn in itertools.count():
            if (owed := KILLS_OF_A_KIND - landed.total()) == 0:
                break
            folder.mkdir()
            random = Random(f"{SEED} {kind.name} {turn}")
            killer = Killer(kind(envhost_program, released, folder, random), preloaded, random)
            victims = [killer.strike() for _ in range(min(owed, KILLS_IN_A_SCENE))]
            landed.update(victim for victim in victims if victim)
            missed += victims.count(None)
            assert missed <= KILLS_OF_A_KIND, "most kills miss the work"
            shutil.rmtree(folder)
    finally:
        print(f"kills inside {kind.name}: {dict(landed)}, and {missed} outside")


def test_a_merge_can_be_repeated_after_a_kill_between_a_pack_and_its_index(
    envhost_program, preloaded, folder
):
    folder.mkdir()
    scene = Merge(envhost_program, None, folder, Random(1))
    killer = Killer(scene, preloaded, Random(1))
    links = [n for n, call in enumerate(killer.calls) if call.startswith("link ")]
    assert links
    for at in links:
        done = killer.play("host", at)
        scene.check(done, [scene.before])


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


def test_an_undo_that_was_killed_waits_for_room_on_a_full_disk(
    envhost_program, preloaded, tmp_path
):
    with contextlib.closing(SmallDisk(tmp_path / "disk", 16)) as disk:
        settings, workspace = write_settings(tmp_path, store=disk.path), tmp_path / "workspace"

        def envhost(*arguments, variables=(), code=0):
            argv = [*disk.enter, "env", *variables, envhost_program, "-c", settings, *arguments]
            run(*argv, code=code)

        put_state(workspace, wanted := changed({}, Random(1)))
        envhost("exec", "for file in */*; do rm $file; echo new > $file; done")
        by_step = state_of(workspace)
        plan = [f"LD_PRELOAD={preloaded}", f"KILL_TRACE={tmp_path}/trace", "KILL_AT=0"]
        plan += [f"KILL_STORE={disk.path}/envhost-restoring", "KILL_VICTIM=host"]
        plan += [f"KILL_FOLDER={workspace / FOLDERS[1]}", f"KILL_EVENTS={CHANGES}"]
        envhost("undo", variables=plan, code=-signal.SIGKILL)
        assert disk.from_outside(disk.path / "envhost-restoring").exists()
        # The guest may have gone on for a moment, so this puts one file back as the step left it.
        left = next(path for path in sorted(wanted, reverse=True) if wanted[path])
        mine = {"mine": (0o644, b"mine")}
        put_state(workspace, state_of(workspace) | {left: by_step[left]} | mine)
        disk.from_outside(disk.path / "envhost-reserve").unlink()
        disk.fill()
        envhost("call", "create_checkpoint", "{}", code=1)
        disk.free()
        envhost("call", "create_checkpoint", "{}")
        assert state_of(workspace) == wanted | mine
