"""What one client's folder must hold, going by the answers that the client got."""

import io
import tarfile

from caller import route
from findings import Broken, Invariant


class FolderModel:
    def __init__(self, name):
        self.name = name
        self.files = {}
        # A call that was not acknowledged may have acted, or may yet. So its file is never changed
        # again, and may also hold what that call would have left. None stands for no file.
        self._doubts = {}
        self._paths = []

    def new_path(self):
        self._paths.append(f"{self.name}/{len(self._paths)}")
        return self._paths[-1]

    def certain_paths(self):
        return [path for path in self.files if path not in self._doubts]

    def is_in_doubt(self, path):
        return path in self._doubts

    def note(self, changes, acknowledged):
        if acknowledged:
            merged = self.files | changes
            self.files = {path: data for path, data in merged.items() if data is not None}
        else:
            for path, data in changes.items():
                self._doubts.setdefault(path, set()).add(data)

    def check(self, caller, environment, invariant=Invariant.WRITE, files=None):
        def download():
            answer = caller.send("GET", route(environment, "archive"), params={"path": self.name})
            if answer is not None and answer.status_code == 404:
                raise Broken(invariant, f"{environment}: {answer.text}")
            return answer.content if answer is not None and answer.is_success else None

        with tarfile.open(fileobj=io.BytesIO(caller.insist(download))) as archive:
            members = (member for member in archive if member.isfile())
            found = {f"{self.name}/{m.name}": archive.extractfile(m).read() for m in members}
        for path in self._paths:
            expected = (self.files if files is None else files).get(path)
            if found.get(path) not in (expected, *self._doubts.get(path, ())):
                details = f"{path} in {environment} holds {found.get(path)!r:.80}"
                raise Broken(invariant, f"{details}, and not {expected!r:.80}")
        caller.findings.count("checks of a folder")
