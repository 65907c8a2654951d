"""One client's mixed work, in a folder of its own in an environment that others use too."""

import secrets

from caller import new_key, route
from findings import Broken, Invariant
from folder_model import FolderModel

# The largest is beyond what one frame, and one answer to a look at a sandbox, can carry.
SIZES = [20] * 8 + [3000] * 4 + [70_000, 300_000]


class Worker:
    def __init__(self, team, caller, name, random):
        self.team, self.caller, self.random = team, caller, random
        self.environment, self.findings = team.environment, team.site.findings
        self.model = FolderModel(name)
        self.checkpoints = {}  # the files of each, by its id or the executionId that names it

    def begin(self):
        """A file that stays, so that every checkpoint has the folder."""
        self.insist("write_file", path=f"{self.model.name}/first", content="")

    def step(self):
        kinds = [self.write, self.upload, self.append, self.edit, self.move, self.delete] * 2
        kinds += [self.command, self.live_command, self.background, self.checkpoint] * 2
        kinds += [self.repeated_command, self.abandoned_command, self.restore, self.check]
        (self.fork if self.random.random() < 0.005 else self.random.choice(kinds))()

    def call(self, operation, **arguments):
        return self.caller.call(self.environment, operation, **arguments)

    def insist(self, operation, **arguments):
        return self.caller.insist(self.caller.call, self.environment, operation, **arguments)

    def text(self, size=20):
        return self.random.randbytes(size // 2).hex()

    def some_path(self):
        paths = self.model.certain_paths()
        return self.random.choice(paths) if len(paths) > 5 else self.model.new_path()

    def change(self, changes, attempt):
        execution = secrets.token_hex(8)
        if acknowledged := bool(attempt(executionId=execution)):
            self.checkpoints[execution] = self.model.files
            self.findings.count("acknowledged changes")
        self.model.note(changes, acknowledged)

    def operate(self, changes, operation, **arguments):
        call = self.random.choice([self.caller.call] * 3 + [self.caller.call_under_key])
        self.change(
            changes, lambda **named: call(self.environment, operation, **arguments, **named)
        )

    def write(self):
        path, text = self.some_path(), self.text(self.random.choice(SIZES))
        self.operate({path: text.encode()}, "write_file", path=path, content=text)

    def upload(self):
        path, data = self.some_path(), self.text(self.random.choice(SIZES)).encode()
        files = route(self.environment, "files")

        def put(**named):
            return self.caller.succeed("PUT", files, params={"path": path} | named, content=data)

        self.change({path: data}, put)

    def append(self):
        path, text = self.some_path(), self.text()
        longer = self.model.files.get(path, b"") + text.encode()
        self.operate({path: longer}, "write_file", path=path, content=text, mode="append")

    def edit(self):
        if old := self.model.files.get(path := self.some_path()):
            start, text = old[:20].decode(), self.text()
            edited = text.encode() + old[20:]
            self.operate({path: edited}, "edit_file", path=path, search=start, replace=text)

    def move(self):
        if data := self.model.files.get(path := self.some_path()):
            new = self.model.new_path()
            self.operate({path: None, new: data}, "move_file", path=path, destination=new)

    def delete(self):
        if (path := self.some_path()) in self.model.files:
            self.operate({path: None}, "delete_file", path=path)

    def run(self, attempt, ending=""):
        """A command that notes its run, and then replaces a file."""
        path, mark = self.some_path(), secrets.token_hex(10)
        command = f"echo {mark} >>$RUNS && printf {mark} >{path}~ && mv {path}~ {path}{ending}"

        def succeeds(**named):
            if (attempt(command=command, **named) or {}).get("exitCode") == 0:
                self.findings.acknowledged_runs.append(mark)
                return True
            return False

        self.change({path: mark.encode()}, succeeds)

    def execute_under_key(self, **arguments):
        return self.caller.call_under_key(self.environment, "execute_command", **arguments)

    def command(self):
        shell = self.random.choice([{}, {"shellId": self.model.name}])
        self.run(lambda **arguments: self.execute_under_key(**arguments, **shell))

    def live_command(self):
        lines = self.random.choice([1, 100, 30_000])

        def attempt(**arguments):
            events = self.caller.events(self.environment, **arguments)
            result = dict(events).get("result", {})
            if result.get("exitCode") == 0:
                output = "".join(data["text"] for name, data in events if name == "stdout")
                is_whole = output == "".join(f"{line + 1}\n" for line in range(lines))
                assert is_whole, f"of {lines} lines of live output came {output!r:.200}"
            return result

        self.run(attempt, f" && seq {lines}")

    def repeated_command(self):
        """Hangs up on a command that is running, and sends it again under the same key."""

        def attempt(**arguments):
            key = new_key()
            self.caller.events(self.environment, most=1, headers=key, **arguments)
            return self.execute_under_key(headers=key, **arguments)

        self.run(attempt, " && echo begun && sleep 0.05")

    def abandoned_command(self):
        sleep = self.team.sleeper(self.team.site.host.life)
        self.caller.events(self.environment, most=1, command=f"echo begun; {sleep} & {sleep}")

    def background(self):
        """Its input goes to the ledger too. Some are left for the team to end."""
        command = f"({self.team.sleeper()} &); cat >>$RUNS"
        if process := self.call("start_process", command=command):
            which = {"processId": process["processId"]}
            line = secrets.token_hex(10) + "\n"
            self.caller.call_under_key(self.environment, "write_to_process", input=line, **which)
            if self.random.random() < 0.8:
                self.call("terminate_process", **which)

    def checkpoint(self):
        if made := self.call("create_checkpoint"):
            self.checkpoints[made["id"]] = self.model.files
            self.findings.count("acknowledged create_checkpoint")

    def check(self):
        self.model.check(self.caller, self.environment)

    def kept_out(self, result):
        """The files that a full disk kept out of a checkpoint, which a result must name."""
        paths = [each["path"] for each in result["notCaptured"] if each["reason"] == "no_room"]
        for _ in paths:
            self.findings.count("files named as not captured")
        return paths

    def restore(self):
        if self.checkpoints:
            name = self.random.choice(list(self.checkpoints))
            self.check()  # or the restore would hide a loss
            result = self.insist("restore_checkpoint", id=name, paths=[self.model.name], force=True)
            kept_out = self.kept_out(result)
            self.model.note({path: self.model.files.get(path) for path in kept_out}, False)
            self.model.files = self.checkpoints[name]
            self.model.check(self.caller, self.environment, Invariant.CHECKPOINT)
            self.findings.count("restores")

    def fork(self):
        if not self.checkpoints:
            return
        name = self.random.choice(list(self.checkpoints))
        if not (forked := self.call("fork", checkpoint=name)):
            return
        fork = forked["environments"][0]["id"]
        files = self.checkpoints[name] | dict.fromkeys(self.kept_out(forked))
        self.model.check(self.caller, fork, Invariant.CHECKPOINT, files)
        # Nobody else works in a fork, so here an undo has only one meaning.
        deleted = self.caller.call(fork, "delete_file", path=self.model.name)
        if deleted and self.caller.call(fork, "undo"):
            self.model.check(self.caller, fork, Invariant.CHECKPOINT, files)
            self.findings.count("undos in a fork")
        self.caller.delete(fork)

    def finish(self):
        self.check()
        history = self.insist("list_checkpoints", limit=100_000)["checkpoints"]
        known = {each[key] for each in history for key in ("id", "executionId")}
        if lost := self.checkpoints.keys() - known:
            raise Broken(Invariant.CHECKPOINT, f"{self.environment} does not list {lost}")
