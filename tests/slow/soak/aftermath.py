"""The checks that need a server at rest, with all of its environments deleted."""

import collections
import contextlib
import re
import time
from pathlib import Path

from caller import PATIENCE_S, Caller
from findings import Broken, Invariant

from host import text_of


def kind_of(target):
    """Without the inode of a socket or pipe, which is another in a restarted server."""
    return re.sub(r":\[\d+\]$", "", target)


def check_runs(site):
    runs = collections.Counter()
    for ledger in site.ledgers():
        with contextlib.suppress(FileNotFoundError):
            runs.update(Path(ledger).read_text().split())
    wrong = {mark: count for mark, count in runs.items() if count > 1}
    wrong |= {mark: 0 for mark in site.findings.acknowledged_runs if mark not in runs}
    if wrong:
        raise Broken(Invariant.ONCE, wrong)
    site.findings.counts["commands and inputs that ran"] = len(runs)


class Aftermath:
    """Make it while the server is new, to learn which descriptors that needs."""

    def __init__(self, site, patience=PATIENCE_S):
        self.site, self.host, self.patience = site, site.host, patience
        self._at_start = self._descriptors()

    def check(self):
        # Those too whose creation was never acknowledged.
        with Caller(self.site) as caller:
            listed = caller.insist(caller.succeed, "GET", "/v1/environments").json()
            for environment in listed["environments"]:
                caller.delete(environment["id"])
        check_runs(self.site)
        self._await_none(Invariant.PROCESS, self._processes)
        self._await_none(Invariant.CONTAINER, self.site.containers)
        self._await_none(Invariant.DESCRIPTOR, self._new_descriptors)
        self.host.is_up.clear()
        self.host.server.stop()

    def _await_none(self, invariant, find):
        deadline = time.monotonic() + self.patience
        while left := find():
            if time.monotonic() > deadline:
                raise Broken(invariant, left)
            time.sleep(0.1)

    def _processes(self):
        pids = {*self.site.disk.processes(), *self.host.children()} - {self.host.pid}
        return {pid: text_of(pid, "cmdline") for pid in pids}

    def _descriptors(self):
        """By kind, with one connection's. A server names its URL before it has opened them all."""
        with Caller(self.site) as caller:
            caller.insist(caller.succeed, "GET", "/healthz")
            return {n: kind_of(target) for n, target in self.host.descriptors().items()}

    def _new_descriptors(self):
        now = self._descriptors()
        extra = collections.Counter(now.values()) - collections.Counter(self._at_start.values())
        return extra and f"{dict(extra)} too many in {now}, which were {self._at_start}"
