"""The engine builds from all that it is sent, so a .dockerignore file is the client's to obey."""

import posixpath
import re
from pathlib import Path

_PART = re.compile(r"\*\*/?|\[[^]]+]|\\.|.")
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def _expression(part: str) -> str:
    if part.startswith("[") and len(part) > 1:
        return part
    return _WILDCARDS.get(part) or re.escape(part[-1])


class Ignored:
    """Takes paths relative to the folder. The last line that matches one or its parent wins."""

    def __init__(self, folder: Path, dockerfile: str) -> None:
        self._needed = (".dockerignore", posixpath.normpath(dockerfile))
        file = folder / ".dockerignore"
        lines = file.read_text("utf-8-sig", "surrogateescape").splitlines() if file.exists() else []
        self._rules: list[tuple[re.Pattern[str], bool]] = []
        for line in (each.strip() for each in lines if each.strip() and each[0] != "#"):
            pattern = posixpath.normpath(line.removeprefix("!").strip()).lstrip("/")
            expression = "".join(map(_expression, _PART.findall(pattern)))
            self._rules.append((re.compile(f"{expression}(?:/.*)?", re.DOTALL), line[0] != "!"))

    def __contains__(self, path: str) -> bool:
        verdicts = (ignores for rule, ignores in reversed(self._rules) if rule.fullmatch(path))
        return path not in self._needed and next(verdicts, False)

    def may_spare_part_of(self, folder: str) -> bool:
        has_exceptions = not all(ignores for _, ignores in self._rules)
        return has_exceptions or self._needed[1].startswith(f"{folder}/")
