"""Runs clang-tidy on the sources that are, or include, the given files.

A pass is remembered in the user's cache folder, under a hash of all that could change the verdict.
The checkout's path is no part of it, so a fresh clone starts warm.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "envhost" / "clang-tidy"
JOBS = 2
# From this version on, its checks skip system headers, which halves its time.
TOOL = "clang-tidy-22"
# The flags are g++'s, and so is the last word on warnings.
OPTIONS = [
    "--quiet",
    f"--config-file={ROOT}/.clang-tidy",
    "--extra-arg=-w",
    "--extra-arg=-Wno-unknown-warning-option",
]


@dataclass
class Source:
    path: Path
    directory: str
    command: list[str]

    def flags(self) -> list[str]:
        return self.command[1 : self.command.index("-o")]

    def parts(self) -> list[Path]:
        """The sources that CMake has joined into this one, or else itself."""
        if self.path.parent.name != "Unity":
            return [self.path]
        names = re.findall(r'^#include "(.+)"$', self.path.read_text(), re.MULTILINE)
        return [Path(name).resolve() for name in names]

    def project_files(self) -> list[Path]:
        """Itself and its headers, bar the system's."""
        command = [self.command[0], *self.flags(), "-MM", str(self.path)]
        rule = subprocess.run(
            command, cwd=self.directory, stdout=subprocess.PIPE, text=True, check=True
        ).stdout
        names = re.findall(r"(?:\\ |[^\s\\])+", rule.partition(": ")[2])
        files = {Path(self.directory, name.replace("\\ ", " ")).resolve() for name in names}
        # A joined source holds the checkout's path, and nothing of its own.
        return sorted(files - {self.path} | set(self.parts()))


def without_precompiled(command: str) -> list[str]:
    """Clang cannot read g++'s precompiled headers, and each file should stand without them."""
    words = shlex.split(command)
    if "-Winvalid-pch" in words:
        start = words.index("-Winvalid-pch")
        del words[start : start + 3]
    return [word for word in words if word != "-fpch-preprocess"]


def read_sources() -> list[Source]:
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    by_file = {entry["file"]: entry for entry in entries}
    return [
        Source(Path(file).resolve(), entry["directory"], without_precompiled(entry["command"]))
        for file, entry in by_file.items()
        if "cmake_pch" not in file
    ]


def fingerprint(words: list[str], files: list[Path]) -> str:
    contents = [(str(file), hashlib.sha256(file.read_bytes()).hexdigest()) for file in files]
    text = json.dumps([words, contents], ensure_ascii=False).replace(f"{ROOT}/", "")
    return hashlib.sha256(text.encode()).hexdigest()


def check(source: Source, wanted: set[Path], version: str) -> str:
    """Returns what became of the source."""
    try:
        files = source.project_files()
    except subprocess.CalledProcessError:
        return "failed"
    if wanted.isdisjoint(files):
        return "not concerned"
    words = [version, *OPTIONS, *source.command]
    record = CACHE / fingerprint(words, [*files, ROOT / ".clang-tidy"])
    if record.exists():
        return "passed before"
    run = subprocess.run(
        [TOOL, *OPTIONS, source.path, "--", *source.flags()],
        cwd=source.directory,
        capture_output=True,
        text=True,
        check=False,
    )
    if run.returncode != 0:
        print(run.stdout + run.stderr, end="", flush=True)
        return "failed"
    record.touch()
    return "passed"


def main(names: list[str]) -> int:
    wanted = {Path(name).resolve() for name in names}
    sources = read_sources()
    if all(file.suffix in (".c", ".cpp") for file in wanted):
        sources = [source for source in sources if not wanted.isdisjoint(source.parts())]
    built = {part for source in sources for part in source.parts()}
    unbuilt = {file for file in wanted if file.suffix == ".cpp"} - built
    for file in sorted(unbuilt):
        print(f"{file}: no CMake target builds this file, so it cannot be checked")

    about = subprocess.run([TOOL, "--version"], capture_output=True, text=True, check=True).stdout
    version = "".join(line for line in about.splitlines() if "version" in line)
    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(JOBS) as pool:
        outcomes = Counter(pool.map(lambda source: check(source, wanted, version), sources))
    del outcomes["not concerned"]
    print(", ".join(f"{count} {outcome}" for outcome, count in outcomes.items()), file=sys.stderr)
    return 1 if outcomes["failed"] or unbuilt else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
