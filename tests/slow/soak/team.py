"""Clients that share one environment, from its creation to its audit and deletion."""

import secrets
import subprocess
import time

from caller import PATIENCE_S
from findings import Broken, Invariant


class Team:
    def __init__(self, site, caller):
        self.site, self.caller = site, caller
        self.environment = caller.create()
        self._mark = f"{secrets.randbelow(10**9):09}"

    def sleeper(self, life=0):
        """A command that only a kill ends. It names this team, and any host that it waits for."""
        return f"sleep 3600.{self._mark}{life:04}"

    def insist(self, operation, **arguments):
        return self.caller.insist(self.caller.call, self.environment, operation, **arguments)

    def sleepers(self):
        lives = "" if self.site.ends_orphans_at_once else f"(0000|{self.site.host.life:04})"
        command = f"grep -lasE '3600[.]{self._mark}{lives}' /proc/[0-9]*/cmdline; exit 0"
        result = self.insist("execute_command", command=command)
        return result["stdout"].split() if result["exitCode"] == 0 else [result]

    def check_processes(self, patience=PATIENCE_S):
        """All that the team has started ends with its call, or with terminate_process."""
        deadline = time.monotonic() + patience
        while True:
            for process in self.insist("list_processes")["processes"]:
                if process["running"]:
                    which = process["processId"]
                    self.caller.call(self.environment, "terminate_process", processId=which)
            if not (left := self.sleepers()):
                return
            if time.monotonic() > deadline:
                raise Broken(Invariant.PROCESS, f"{left} in {self.environment}")
            time.sleep(0.1)

    def check_store(self):
        store = self.insist("list_checkpoints", limit=1)["store"]
        argv = [*self.site.disk.enter, "git", "--git-dir", store, "fsck", "--no-dangling"]
        fsck = subprocess.run(argv, capture_output=True, timeout=self.caller.patience, check=False)
        if fsck.returncode != 0:
            raise Broken(Invariant.CHECKPOINT, fsck)

    def finish(self):
        self.check_processes()
        self.check_store()
        self.site.in_use.discard(self.environment)
        self.caller.delete(self.environment)
        self.site.findings.count("environments audited")
