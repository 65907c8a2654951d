"""An agent with tools of its own, whose hooks report to envhost while a person edits."""

import contextlib
import json
import secrets

from findings import Broken, Invariant
from person import Person
from program_run import run

from host import text_of


class HookedAgent:
    """It needs no server, but shares the server's disk, and its resident process gets killed."""

    def __init__(self, site, caller, random):
        self.site, self.caller, self.random, self.findings = site, caller, random, site.findings
        self.goals = {"undos of a hooked step": self.undo, "killed residents": self.kill_resident}
        self.folder = site.disk.path / f"hooked-{secrets.token_hex(4)}"
        self.project = site.disk.from_outside(self.folder / "project")
        self.files = {}  # each is written by one call, and is named after it
        self.steps = []

    @contextlib.contextmanager
    def opened(self):
        self.project.mkdir(parents=True)
        try:
            with Person(self.project, self.findings, self.random) as self.person:
                yield
                self.check()
        finally:
            self.kill_resident()

    def envhost(self, *arguments, **options):
        place = [f"--chdir={self.folder}/project", f"ENVHOST_STATE_DIR={self.folder}/state"]
        argv = [*self.site.disk.enter, "env", *place, self.site.program, *arguments]
        return run(*argv, code=None, timeout=self.caller.patience, **options)

    def hook(self, event, call):
        payload = {"hook_event_name": event, "session_id": "soak", "cwd": f"{self.folder}/project"}
        done = self.envhost("hook", "claude", input=json.dumps(payload | call))
        if done.returncode != 0:
            self.findings.refusal(f"hook: {done.stderr.strip()}")
        return done.returncode == 0

    def step(self):
        self.random.choice([self.use_tool] * 6 + [self.undo] * 3 + [self.kill_resident])()

    def use_tool(self):
        name, data = secrets.token_hex(8), self.random.randbytes(20)
        call = {"tool_use_id": name, "tool_name": "Bash", "tool_input": {"command": name}}
        if is_edit := self.random.random() < 0.5:
            path = f"{self.folder}/project/{name}"
            call |= {"tool_name": "Write", "tool_input": {"file_path": path}}
        with contextlib.nullcontext() if is_edit else self.person.hands:
            if not self.hook("PreToolUse", call):
                return
            if self.random.random() < 0.1:
                self.kill_resident()
            with contextlib.suppress(OSError):  # the disk may be full
                (self.project / name).write_bytes(data)
            is_reported = self.hook("PostToolUse", call)
        if (self.project / name).exists():
            self.files[name] = (self.project / name).read_bytes()
            self.steps += [name] * is_reported
            self.findings.count("hooked steps")

    def undo(self):
        if not self.steps:
            return self.use_tool()
        name = self.steps.pop(self.random.randrange(len(self.steps)))
        done = self.envhost("undo", name)
        data = self.files.pop(name)
        if done.returncode == 0:
            if (self.project / name).exists():
                raise Broken(Invariant.UNDO, f"{self.project / name} is left: {done}")
            self.findings.count("undos of a hooked step")
        else:
            self.findings.refusal(f"undo of a hooked step: {done.stderr.strip()}")
            if "nothing was changed" in done.stderr:
                self.files[name] = data
        return self.check()

    def kill_resident(self):
        for file in self.project.parent.glob("state/hooks/*/*.pid"):
            pid = file.read_text().strip()
            is_resident = pid and " hook claude" in text_of(pid, "cmdline")
            if is_resident and self.site.host.kill_process(int(pid)):
                self.findings.count("killed residents")

    def check(self):
        self.person.check()
        for name, data in self.files.items():
            if not (self.project / name).exists() or (self.project / name).read_bytes() != data:
                raise Broken(Invariant.UNDO, f"{self.project / name} has gone or changed")
