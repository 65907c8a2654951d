"""The dependency arrows in docs/internals/architecture.md are true of the code."""

import re
import subprocess

import pytest
from checkout import ROOT

EVERYONES = ["sdk/include", "sdk/text", "sdk/threads"]


def documented_arrows():
    page = (ROOT / "docs/internals/architecture.md").read_text().partition("## Folders")[2]
    rows = re.findall(r"^\| `(.+?)` \|.*\|(.*)\|$", page.partition("\n## ")[0], re.MULTILINE)
    return {
        folder: [ROOT / name for name in [*EVERYONES, *re.findall("`(.+?)`", allowed)]]
        for pattern, allowed in rows
        for folder in ROOT.glob(pattern)
        if folder.is_dir()
    }


ARROWS = documented_arrows()


def sources_in(folder):
    return [file for file in folder.rglob("*") if file.suffix in {".c", ".h", ".cpp", ".hpp"}]


def headers_of(source, folder):
    """The project's own, wherever a compiler could be told to look."""
    places = [source.parent, folder, ROOT / "sdk/include", ROOT / "sdk", ROOT]
    for opening, name in re.findall(r'^#include ([<"])(.+?)[>"]', source.read_text(), re.MULTILINE):
        found = [file.resolve() for place in places if (file := place / name).is_file()]
        assert found or opening == "<", f"{source} reaches {name} by a path of its own"
        yield from found[:1]


@pytest.mark.parametrize("folder", ARROWS, ids=lambda folder: str(folder.relative_to(ROOT)))
def test_a_folder_includes_only_what_the_page_allows(folder):
    crossings = [
        f"{source} includes {header}"
        for source in sources_in(folder)
        for header in headers_of(source, folder)
        if not any(header.is_relative_to(allowed) for allowed in [folder, *ARROWS[folder]])
    ]
    assert crossings == []


def test_the_page_lists_every_folder():
    tops = ["host", "lib", "plugins", "sdk", "server"]
    folders = {ROOT / "guest", *(each for top in tops for each in (ROOT / top).iterdir())}
    assert {each for each in folders if each.is_dir() and sources_in(each)} == set(ARROWS)


def test_plugins_and_the_sdk_may_include_nothing_but_the_sdk():
    outside = [
        (folder, allowed)
        for folder, arrows in ARROWS.items()
        for allowed in arrows
        if folder.parent.name in {"plugins", "sdk"} and not allowed.is_relative_to(ROOT / "sdk")
    ]
    assert outside == []


def test_the_program_leaves_the_large_libraries_to_its_plugins_and_the_server(envhost_program):
    libraries = subprocess.run(["ldd", envhost_program], capture_output=True, check=True).stdout
    assert b"libc.so" in libraries
    assert not re.findall(rb"lib(?:curl|git2|ssl|yaml)", libraries)
