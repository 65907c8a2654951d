"""What one server's soak has done, and the invariants that it has found broken."""

import collections
import enum
import re
import threading
import time


class Invariant(enum.Enum):
    WRITE = "an acknowledged write was lost"
    CHECKPOINT = "an acknowledged checkpoint was lost"
    UNDO = "an undo did more or less than take back its step"
    MERGE = "a merge did more or less than bring its fork's work"
    PERSON = "a person's work was lost"
    NETWORK = "a connection went where it must not"
    ONCE = "a command did not run exactly once"
    HANG = "a call hung, or never succeeded again"
    PROCESS = "a process leaked"
    CONTAINER = "a container leaked"
    DESCRIPTOR = "a descriptor leaked"


class Broken(AssertionError):
    def __init__(self, invariant, details):
        super().__init__(f"{invariant.value}: {details}")
        self.invariant = invariant


class Findings:
    def __init__(self, name):
        self.name = name
        self.counts = collections.Counter()
        self.acknowledged_runs = []
        self.longest_call = 0
        self.failures = []
        self._faults = []
        self._began = time.monotonic()
        self._lock = threading.Lock()

    def count(self, what):
        with self._lock:
            self.counts[what] += 1

    def refusal(self, text):
        self.count("refused: " + re.sub(r'"[^"]*"|\w*\d\w*', "_", text)[:200])

    def fault(self, name):
        self.count(f"fault: {name}")
        self._faults.append(f"{name} at {time.monotonic() - self._began:.1f}")

    def call_took(self, seconds):
        with self._lock:
            self.counts["calls"] += 1
            self.longest_call = max(self.longest_call, seconds)

    def __str__(self):
        return "\n".join(
            [
                f"{self.name}: {time.monotonic() - self._began:.0f} s",
                f"  the longest call took {self.longest_call:.1f} s",
                f"  the last faults: {', '.join(self._faults[-8:])}",
                *(f"{count:8} {what}" for what, count in sorted(self.counts.items())),
            ]
        )
