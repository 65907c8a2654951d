"""Someone who saves files in a workspace all the time, past envhost."""

import contextlib
import errno
import threading

from findings import Broken, Invariant

FOLDER = "person"


class Person:
    def __init__(self, workspace, findings, random):
        self.workspace, self.findings, self.random = workspace, findings, random
        # What a person saves while a command runs counts as the command's, so commands hold this.
        self.hands = threading.Lock()
        self._files = {}
        self._is_done = threading.Event()
        self._thread = threading.Thread(target=self._edit)
        self._failure = None

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._is_done.set()
        self._thread.join()

    def save(self, path, data):
        """False on a full disk. The draft lies outside, so no checkpoint has half a file."""
        draft = self.workspace.with_name(f"{self.workspace.name}-draft")
        try:
            (self.workspace / path).parent.mkdir(exist_ok=True)
            draft.write_bytes(data)
            draft.rename(self.workspace / path)
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            return False
        self.findings.count("saves by a person")
        return True

    def _edit(self):
        try:
            while not self._is_done.wait(self.random.uniform(0.01, 0.1)):
                path, data = f"{FOLDER}/{self.random.randrange(8)}", self.random.randbytes(20)
                with self.hands:
                    self._check_file(path)  # or the save would hide a loss
                    if self.save(path, data):
                        self._files[path] = data
        except (Broken, OSError) as failure:
            self._failure = failure

    def _check_file(self, path):
        found = None
        with contextlib.suppress(FileNotFoundError):
            found = (self.workspace / path).read_bytes()
        if found != self._files.get(path):
            raise Broken(Invariant.PERSON, f"{self.workspace / path} holds {found!r}")

    def check(self):
        if self._failure:
            raise self._failure
        with self.hands:
            for path in self._files:
                self._check_file(path)
