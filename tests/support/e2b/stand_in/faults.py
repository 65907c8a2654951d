"""Decides when the stand-in misbehaves."""

import enum
import random
import threading


class Fault(enum.Enum):
    RATE_LIMIT = enum.auto()  # 429 with Retry-After, and nothing is done
    UNAVAILABLE = enum.auto()  # 502, 503 or 504, from envd also 409 or 500, and nothing is done
    CHANGING_STATE = enum.auto()  # 409 to a connect, and nothing is done; only as planned
    FAILED_KILL = enum.auto()  # 500 to a kill, and nothing is done; only as planned
    LOST_ANSWER = enum.auto()  # the request is carried out, then the connection closes
    CUT_STREAM = enum.auto()  # the connection closes in the middle of a frame


class Faults:
    def __init__(self):
        self.retry_after = 0  # seconds
        self._lock = threading.Lock()
        self._planned = []
        self.at_random(0)

    def at_random(self, chance, seed=1):
        """Each fault strikes with this chance; only SendInput loses its answer."""
        self._chance, self._random = chance, random.Random(seed)

    def plan(self, fault, path_end, times=1):
        """The fault strikes at its next chances on a path that ends like this."""
        with self._lock:
            self._planned += [(fault, path_end)] * times

    def have_all_struck(self):
        return not self._planned

    def strikes(self, fault, path):
        with self._lock:
            for planned in self._planned:
                if planned[0] is fault and path.endswith(planned[1]):
                    self._planned.remove(planned)
                    return True
            if fault is Fault.LOST_ANSWER and not path.endswith("/SendInput"):
                return False
            if fault in (Fault.CHANGING_STATE, Fault.FAILED_KILL):
                return False
            return self._random.random() < self._chance

    def pick(self, choices):
        return self._random.choice(choices)
