"""Seeded work on a recorded disk, with what envhost had promised at each place in the record."""

import contextlib
import dataclasses
import json
from pathlib import Path

from checkpoint_store import write_settings
from raw_mcp import RawClient
from seeded_files import CHUNKED_SIZE, FOLDERS, changed, differences, put_state, state_of

CAP = "max_checkpoints = 16"
FSCK = ["fsck", "--strict", "--no-dangling"]


class Lost(AssertionError):
    pass


@dataclasses.dataclass
class Deed:
    """One call. `start` and `answered` are places in the disk's log."""

    kind: str
    start: int
    answered: int = 0
    # These two give files by a checkpoint's name: what it promised, and what a clean-up has left.
    promised: dict = dataclasses.field(default_factory=dict)
    kept: dict = dataclasses.field(default_factory=dict)
    # A power cut may take what a person or a command wrote, so only envhost's writes have these.
    before: dict | None = None
    after: dict | None = None
    fork: str | None = None


class RecordedWork:
    def __init__(self, program, disk, folder, random, variables=()):
        self.program, self.disk, self.random, self.variables = program, disk, random, variables
        self.top = disk.from_outside(disk.path)
        self.workspace, self.source = self.top / "workspace", folder / "source"
        self.source.mkdir()
        self.files, self.kept, self.deeds = {}, {}, []

    def argv(self, settings="envhost.toml", program=None):
        variables = [f"ENVHOST_STATE_DIR={self.disk.path}/state", *self.variables]
        return ["env", *variables, program or self.program, "-c", self.disk.path / settings]

    def client(self, *arguments):
        return RawClient([*self.disk.enter, *self.argv(*arguments), "mcp"])

    def envhost(self, *arguments):
        return json.loads(self.disk.run(*self.argv(), "--json", *arguments).stdout)

    def record(self, released, rounds):
        with self.disk.recording():
            settings = write_settings(self.top, CAP)
            # The checks take checkpoints too, which must push no other out.
            (self.top / "uncapped.toml").write_text(settings.read_text().replace(CAP, ""))
            self.migrate(released)
            for _ in range(rounds):
                deck = [self.checkpoint, self.command, self.command_and_undo] * 2
                deck += [self.overwrite, self.restore, self.fork_and_merge, self.large_undo]
                for deed in self.random.sample(deck, len(deck)):
                    deed()
            # Nothing else syncs the disk meanwhile, and a clean-up drops all that came before.
            for _ in range(18):
                self.checkpoint("one of many checkpoints")

    @contextlib.contextmanager
    def deed(self, kind, **fields):
        """The body calls answer() as soon as it has envhost's reply."""
        deed = Deed(kind, self.disk.position(), **fields)
        with self.client() as client:
            yield deed, client
            listed = client.succeed("list_checkpoints")["checkpoints"]
        names = {each.get(key) for each in listed for key in ("id", "step", "executionId")}
        deed.kept = {name: files for name, files in self.kept.items() if name in names}
        if len(deed.kept) < len(self.kept):
            assert len(listed) >= 10, "only a clean-up may drop a checkpoint"
            deed.kind += " with a clean-up"
        self.kept = deed.kept | deed.promised
        self.deeds.append(deed)

    def answer(self, deed, promised=()):
        deed.answered = self.disk.position()
        deed.promised = dict(promised)

    def new_files(self, folders=FOLDERS):
        return changed(self.files, self.random, folders, large=self.random.random() < 0.1)

    def migrate(self, released):
        with self.client("envhost.toml", released) as client:
            for _ in range(2):
                self.files = changed(self.files, self.random)
                put_state(self.workspace, self.files)
                self.kept[client.succeed("create_checkpoint")["id"]] = self.files
        self.disk.sync()
        with self.deed("migration", before=self.files, after=self.files) as (deed, client):
            client.succeed("list_checkpoints")
            self.answer(deed)

    def checkpoint(self, kind="checkpoint"):
        self.files = self.new_files()
        put_state(self.workspace, self.files)
        with self.deed(kind) as (deed, client):
            name = f"call{len(self.deeds)}"
            made = client.succeed("create_checkpoint", executionId=name)
            self.answer(deed, dict.fromkeys([made["id"], name], self.files))

    def run(self, kind, command, files):
        with self.deed(kind) as (deed, client):
            step = client.succeed("execute_command", command=command)["changes"]["step"]
            self.answer(deed, {step: self.files})
        self.files = files
        assert not differences(state_of(self.workspace), files)

    def command(self):
        put_state(self.source, files := self.new_files())
        self.run("command", f"rm -rf ./* && cp -a {self.source}/. .", files)

    def overwrite(self):
        """The file's new time can reach the disk without its new bytes."""
        path = next(p for p, file in self.files.items() if isinstance(file, tuple) and file[1])
        mode, old = self.files[path]
        new = self.random.randbytes(len(old))
        (source := self.source.with_name("bytes")).write_bytes(new)
        self.disk.sync()
        command = f"dd if={source} of={path} conv=notrunc bs=1M && sleep 0.03"
        self.run("overwrite", command, self.files | {path: (mode, new)})
        with self.deed("checkpoint after an overwrite") as (deed, client):
            made = client.succeed("create_checkpoint", label=f"label{len(self.deeds)}")
            self.answer(deed, {made["id"]: self.files})

    def put_back(self, kind, files, call):
        self.disk.sync()
        with self.deed(kind, before=self.files, after=files) as (deed, client):
            call(client)
            self.answer(deed)
        self.files = files
        assert not differences(state_of(self.workspace), files)

    def command_and_undo(self):
        earlier = self.files
        self.command()
        self.put_back("undo", earlier, lambda client: client.succeed("undo"))

    def large_undo(self):
        """It has too many paths to sync one by one, and a file of several chunks."""
        earlier = {path: file for path, file in self.files.items() if not path.startswith("many")}
        many = {f"many/{number}": (0o644, self.random.randbytes(5000)) for number in range(80)}
        many |= {"many": None, "many/large": (0o644, self.random.randbytes(CHUNKED_SIZE))}
        put_state(self.workspace, earlier | many)
        self.files = earlier | many
        self.run("command", "rm -r many", earlier)
        self.put_back("large undo", earlier | many, lambda client: client.succeed("undo"))
        self.run("command", "rm -r many", earlier)

    def restore(self):
        name = self.random.choice(list(self.kept))
        self.put_back(
            "restore", self.kept[name], lambda client: client.succeed("restore_checkpoint", id=name)
        )

    def fork_and_merge(self):
        name = f"fork{len(self.deeds)}"
        self.disk.sync()
        with self.deed("fork", before=self.files, after=self.files) as (deed, _):
            deed.fork = self.envhost("fork", name)["folder"]
            self.answer(deed)
        put_state(self.disk.from_outside(Path(deed.fork)), theirs := self.new_files())
        self.put_back("merge", theirs, lambda _: self.envhost("merge", name))
        self.envhost("drop", "--force", name)

    def check(self, deed, position):
        """On the disk as a power cut at that position has left it."""
        is_answered = position >= deed.answered
        owed = deed.kept | (deed.promised if is_answered else {})
        as_left = self._fsck()
        if deed.fork and is_answered:
            self._compare("the fork", self.disk.from_outside(Path(deed.fork)), deed.after)
        with self.client("uncapped.toml") as client:
            present = self._call(client, "create_checkpoint")["id"]
            if deed.after is not None:
                states = [deed.after] if is_answered else [deed.after, deed.before]
                self._compare("the workspace", self.workspace, *states)
            found = state_of(self.workspace)
            for name, files in [*reversed(owed.items()), (present, found)]:
                self._call(client, "restore_checkpoint", id=name)
                self._compare(f"the checkpoint {name}", self.workspace, files)
        for fsck in as_left, self._fsck():
            if fsck.returncode != 0 or fsck.stdout:
                raise Lost(f"git fsck says {fsck.stdout}{fsck.stderr}")
        return len(owed)

    def _fsck(self):
        return self.disk.run("git", "--git-dir", self.disk.path / "store", *FSCK, code=None)

    def _call(self, client, operation, **arguments):
        result = client.call(operation, **arguments)
        if result["isError"]:
            raise Lost(f"{operation} {arguments}: {result['content'][0]['text']}")
        return result["structuredContent"]

    def _compare(self, what, folder, *states):
        found = state_of(folder)
        if wrong := min((differences(found, state) for state in states), key=len):
            raise Lost(f"{what} differs in {wrong}; the first is {found.get(wrong[0])!r:.60}")
