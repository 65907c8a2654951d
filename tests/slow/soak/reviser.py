"""An agent alone in an environment beside a person, which takes back any of its steps."""

import contextlib
import secrets

from caller import route
from findings import Broken, Invariant
from folder_model import FolderModel
from person import Person

NOTES = "notes"


class Reviser:
    def __init__(self, site, caller, random):
        self.site, self.caller, self.random, self.findings = site, caller, random, site.findings
        self.goals = {"undos of an earlier step": self.undo_earlier, "merges": self.merge}
        self.models = [FolderModel("agent")]
        self.steps = []  # each has an id, a model, a path, and its bytes before and after

    @contextlib.contextmanager
    def opened(self):
        self.environment = self.caller.create()
        if self.site.covers_machine:
            self.models.append(FolderModel("/opt/agent"))
            self.goals["undos outside the workspace"] = self.undo_outside
        for model in self.models:
            self.insist(self.environment, "write_file", path=f"{model.name}/first", content="")
        with contextlib.ExitStack() as stack:
            self.person = None
            if workspace := self.site.workspace_of(self.environment):
                person = Person(workspace, self.findings, self.random)
                self.person = stack.enter_context(person)
                self.goals["undos that kept a person's line"] = self.share_a_file
            yield
            self.check()
        self.caller.delete(self.environment)

    def insist(self, environment, operation, **arguments):
        return self.caller.insist(self.caller.call, environment, operation, **arguments)

    def step(self):
        kinds = [self.change] * 8 + [self.undo] * 5 + [self.check, *self.goals.values()]
        self.random.choice(kinds)()

    def check(self, invariant=Invariant.WRITE):
        for model in self.models:
            model.check(self.caller, self.environment, invariant)
        if self.person:
            self.person.check()

    def note(self, model, path, data, attempt):
        """A file that a full disk kept out of its checkpoint goes with its container."""
        fills, was_full = self.site.disk.fills, self.site.is_short_of_room
        result = attempt()
        had_room = not was_full and fills == self.site.disk.fills
        model.note({path: data}, result is not None and (had_room or model is self.models[0]))
        return result

    def change(self, model=None):
        model = model or self.random.choice(self.models)
        paths = model.certain_paths()
        path = self.random.choice(paths) if len(paths) > 4 else model.new_path()
        before, after = model.files.get(path), secrets.token_hex(8).encode()
        operation, arguments = "write_file", {"path": path, "content": after.decode()}
        if self.random.random() < 0.4:
            command = f"printf {after.decode()} >{path}~ && mv {path}~ {path}"
            operation, arguments = "execute_command", {"command": command}
        elif before and self.random.random() < 0.3:
            operation, arguments, after = "delete_file", {"path": path}, None

        def attempt():
            waits = self.person and operation == "execute_command"
            with self.person.hands if waits else contextlib.nullcontext():
                result = self.caller.call(self.environment, operation, **arguments)
            return result if result is not None and not result.get("exitCode") else None

        if step := (self.note(model, path, after, attempt) or {}).get("changes", {}).get("step"):
            self.steps.append((step, model, path, before, after))
        return bool(step)

    def undo(self, index=None):
        """True if it took the step back."""
        if not self.steps:
            return False
        index = self.random.randrange(len(self.steps)) if index is None else index
        step, model, path, before, after = self.steps.pop(index)
        if model.is_in_doubt(path):
            return False
        answer = self.caller.send("POST", route(self.environment, "undo"), json={"step": step})
        if answer is not None and answer.is_error and answer.json()["code"] == "conflict":
            model.check(self.caller, self.environment, Invariant.UNDO)
            self.findings.count("undos refused, with nothing changed")
            return False
        is_done = answer is not None and answer.is_success
        if is_done and model.files.get(path) not in (before, after):
            raise Broken(Invariant.UNDO, f"{path} had changed again, and {step} was undone")
        self.note(model, path, before, lambda: answer if is_done else None)
        self.check(Invariant.UNDO)
        if is_done:
            self.findings.count("undos of a step")
        return is_done

    def undo_earlier(self):
        if self.change() and self.change() and self.undo(-2):
            self.findings.count("undos of an earlier step")

    def undo_outside(self):
        if self.change(self.models[1]) and self.undo(-1):
            self.findings.count("undos outside the workspace")

    def share_a_file(self):
        """The person edits the last line, after the agent has edited the first."""
        path = f"{NOTES}/{secrets.token_hex(4)}"
        with self.person.hands:
            if not self.person.save(path, b"old\n\n\n\nold too\n"):
                return
        edit = {"path": path, "search": "old\n", "replace": "agent\n"}
        changes = (self.caller.call(self.environment, "edit_file", **edit) or {}).get("changes")
        with self.person.hands:
            if not changes or not self.person.save(path, b"agent\n\n\n\nperson\n"):
                return
        if self.caller.call(self.environment, "undo", step=changes["step"]):
            if (found := (self.person.workspace / path).read_bytes()) != b"old\n\n\n\nperson\n":
                raise Broken(Invariant.PERSON, f"{path} in {self.environment} holds {found!r}")
            self.findings.count("undos that kept a person's line")

    def merge(self):
        if not (forked := self.caller.call(self.environment, "fork")):
            return
        fork, model = forked["environments"][0]["id"], self.models[0]
        path, text = model.new_path(), secrets.token_hex(8)
        if self.caller.call(fork, "write_file", path=path, content=text):
            self.change(model)
            merged = self.caller.call(self.environment, "merge", **{"from": fork})
            model.note({path: text.encode()}, merged is not None)
            self.check(Invariant.MERGE)
            if merged is not None:
                self.findings.count("merges")
        self.caller.delete(fork)
