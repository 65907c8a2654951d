"""The folder or file that deepagents' glob or grep starts from."""

import posixpath
from typing import Any

from envhost import EnvhostError, Environment


class SearchRoot:
    """Spells what a search finds as deepagents' deny rules need it: beneath the path asked for.

    envhost answers with links resolved, and from the working directory where it can.
    """

    def __init__(self, environment: Environment, path: str | None) -> None:
        self._environment = environment
        self._working_directory: str = environment.call("environment_status")["workingDirectory"]
        self._asked = self._whole(path or ".")
        self._resolved: str | None = None
        try:
            folder = environment.call("stat_file", path=posixpath.join(self._asked, "."))
            self._resolved = self._whole(folder["path"])
        except EnvhostError as error:
            if error.code != "not_directory":
                raise

    def search(self, operation: str, **arguments: object) -> dict[str, Any]:
        return self._environment.call(operation, path=self._asked, includeIgnored=True, **arguments)

    def relative(self, found: str) -> str:
        if self._resolved is None:
            return posixpath.basename(self._asked)
        return posixpath.relpath(self._whole(found), self._resolved)

    def absolute(self, found: str) -> str:
        if self._resolved is None:
            return self._asked
        return posixpath.join(self._asked, self.relative(found))

    def _whole(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self._working_directory, path))
