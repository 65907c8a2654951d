"""Seeded histories, each with a command that does one kind of work on it."""

import json
import os
import re

from checkpoint_store import assert_sound, write_settings
from program_run import run
from raw_mcp import RawClient
from seeded_files import FOLDERS, changed, differences, put_state, state_of

CAP = 8
JOURNAL = "rename ./envhost-restoring"


class Scene:
    """A subclass prepares the history, and knows its work among the calls that change the store."""

    victims = ("host",)
    keys = ""

    def __init__(self, program, released, folder, random):
        self.program, self.released, self.random = program, released, random
        self.settings = write_settings(folder, self.keys)
        # The checks take checkpoints too, which must push no other out.
        self.uncapped = folder / "uncapped.toml"
        self.uncapped.write_text(self.settings.read_text().replace(self.keys, ""))
        self.workspace, self.store = folder / "workspace", folder / "store"
        self.has_large_file = random.random() < 0.15
        self.files = {}
        self.acknowledged = {}
        self.command = self.prepare()
        self.before, self._stored = state_of(self.workspace), state_of(self.store)
        self.after = self.before

    def change(self, folders=FOLDERS):
        large = self.has_large_file and self.random.random() < 0.5
        self.files = changed(self.files, self.random, folders, large)
        put_state(self.workspace, self.files)

    def take_checkpoints(self, count, program=None):
        # A new host takes a first look by itself, which must not find a change half made.
        self.change()
        with RawClient([program or self.program, "-c", self.settings, "mcp"]) as client:
            for number in range(count):
                if number > 0:
                    self.change()
                self.acknowledged[client.succeed("create_checkpoint")["id"]] = self.files

    def envhost(self, *arguments, **options):
        return run(self.program, "-c", self.settings, "--json", *arguments, **options)

    def play(self, variables, code=None):
        put_state(self.workspace, self.before)
        put_state(self.store, self._stored)
        return self.envhost(*self.command, code=code, env=os.environ | variables)

    def note_whole_run(self):
        self.after = state_of(self.workspace)

    def allowed_states(self, done):
        return [self.after]

    def check(self, done, allowed):
        """`done` is the command that was struck, which may have answered all the same."""
        acknowledged = dict(self.acknowledged)
        if "create_checkpoint" in self.command and done.stdout.startswith('{"id"'):
            acknowledged[json.loads(done.stdout)["id"]] = self.before
        with RawClient([self.program, "-c", self.uncapped, "mcp"]) as client:
            name = client.succeed("create_checkpoint")["id"]
            acknowledged[name] = found = state_of(self.workspace)
            wrong = min((differences(found, state) for state in allowed), key=len)
            assert not wrong, f"the workspace is not whole: {wrong}"
            self.go_on(client, found)
            for name, state in acknowledged.items():
                client.succeed("restore_checkpoint", id=name)
                wrong = differences(state_of(self.workspace), state)
                assert not wrong, f"the checkpoint {name} came back wrong: {wrong}"
        assert_sound(self.store)

    def go_on(self, client, found):
        """Checks what a user would try next."""


class Capture(Scene):
    name = "capture"
    victims = ("host", "host", "host", "guest")

    def prepare(self):
        self.take_checkpoints(self.random.randint(1, 3))
        self.change()
        return ["call", "create_checkpoint", "{}"]

    def work(self, calls):
        return range(calls.index("pwrite ./envhost-lock") + 1, self.end_of_capture(calls))

    def end_of_capture(self, calls):
        """The record of the call follows that of the change."""
        return [n for n, call in enumerate(calls) if call == "write-on ./envhost-log"][1] + 1


class CleanUp(Capture):
    name = "clean-up"
    victims = ("host",)
    keys = f"max_checkpoints = {CAP}"

    def prepare(self):
        self.take_checkpoints(CAP)
        self.change()
        return ["call", "create_checkpoint", "{}"]

    def note_whole_run(self):
        """A clean-up drops the oldest checkpoints on purpose."""
        self.acknowledged = dict(list(self.acknowledged.items())[1 - CAP * 3 // 4 :])

    def work(self, calls):
        """No pack may be worth rewriting, and then the work ends with the refs."""
        ends = [
            number
            for number, call in enumerate(calls)
            if re.fullmatch(r"rename \./packed-refs|remove \./objects/pack/.*\.pack", call)
        ]
        return range(self.end_of_capture(calls) + 1, ends[-1] + 1)


class Repacking(CleanUp):
    name = "repacking"
    keys = ""

    def prepare(self):
        self.take_checkpoints(12)
        # A host's own first look may add a pack, and the thirteenth sets off a repacking too early.
        while len(list(self.store.glob("objects/pack/*.idx"))) != 12:
            self.take_checkpoints(1)
        self.change()
        return ["call", "create_checkpoint", "{}"]

    def note_whole_run(self):
        assert len(list(self.store.glob("objects/pack/*.idx"))) < 12

    def work(self, calls):
        """The repacking starts with a transaction of its own."""
        whole = super().work(calls)
        return range(
            next(n for n in whole if calls[n].startswith("write ./tmp/")) + 1,
            whole.stop,
        )


class Undo(Scene):
    name = "undo"
    victims = ("host", "host", "guest")

    def prepare(self):
        self.take_checkpoints(self.random.randint(1, 2))
        earlier = self.files
        source = self.workspace.with_name("source")
        source.mkdir()
        put_state(source, changed(earlier, self.random, large=self.has_large_file))
        self.envhost("exec", f"rm -rf ./* && cp -a {source}/. .")
        mine = {"mine": (0o644, self.random.randbytes(9))}
        put_state(self.workspace, state_of(source) | mine)
        self.wanted = earlier | mine
        return ["undo"]

    def note_whole_run(self):
        super().note_whole_run()
        assert not differences(self.after, self.wanted)

    def work(self, calls):
        return range(calls.index(JOURNAL) + 1, calls.index("remove ./envhost-restoring") + 1)

    def allowed_states(self, done):
        is_owed = done.returncode == 0 or (self.store / "envhost-restoring").exists()
        return [self.after] if is_owed else [self.before, self.after]

    def go_on(self, client, found):
        is_done = found == self.after
        client.succeed("redo" if is_done else "undo")
        assert not differences(state_of(self.workspace), self.before if is_done else self.after)


class Merge(Undo):
    name = "merge"

    def prepare(self):
        self.take_checkpoints(self.random.randint(1, 2))
        fork = json.loads(self.envhost("fork", "a").stdout)
        theirs = changed(self.files, self.random, FOLDERS[1:], self.has_large_file)
        put_state(fork["folder"], theirs)
        self.has_large_file = False
        self.change(FOLDERS[:1])
        self.wanted = {p: v for p, v in theirs.items() if not p.startswith(FOLDERS[0])}
        self.wanted |= {p: v for p, v in self.files.items() if p.startswith(FOLDERS[0])}
        return ["merge", "a"]

    def work(self, calls):
        first = next(n for n, call in enumerate(calls) if call.startswith("link "))
        return range(first + 1, super().work(calls).stop)

    def go_on(self, client, found):
        if found == self.before:
            self.envhost("merge", "a")
            assert not differences(state_of(self.workspace), self.after)
        client.succeed("undo")
        assert not differences(state_of(self.workspace), self.before)


class Migration(Scene):
    name = "migration"

    def prepare(self):
        self.has_large_file = False
        self.take_checkpoints(self.random.randint(2, 4), self.released)
        assert (self.store / "envhost-format").read_text() == "1\n"
        return ["log"]

    def work(self, calls):
        return range(1, calls.index("rename ./envhost-log") + 1)


SCENES = [Capture, Undo, Repacking, CleanUp, Merge, Migration]
