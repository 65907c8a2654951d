"""Every row of docs/reference/limits.md is accounted for, and the memory cap is real."""

import importlib
import re
from pathlib import Path

import pytest
from checkout import ROOT
from limit_rows import MARKED
from other_rows import ELSEWHERE, UNREACHED

FOLDER = Path(__file__).resolve().parent


def documented_rows():
    for part in (ROOT / "docs/reference/limits.md").read_text().split("\n## ")[1:]:
        section = part.partition("\n")[0]
        cells = re.findall(r"^\| (.+?) \|", part, re.MULTILINE)
        yield from ((section, cell) for cell in cells if cell != "What")


def rows_named(section, start):
    rows = [row for row in documented_rows() if row[0] == section and row[1].startswith(start)]
    return [(section, start)] if (section, start) in rows else rows


@pytest.fixture
def claims():
    for file in FOLDER.glob("test_*.py"):
        importlib.import_module(file.stem)
    return {*MARKED, *ELSEWHERE, *UNREACHED}


def test_every_row_has_a_test_or_a_reason(claims):
    claimed = {row for claim in claims for row in rows_named(*claim)}
    assert [row for row in documented_rows() if row not in claimed] == []


def test_every_claim_names_one_row(claims):
    assert [claim for claim in claims if len(rows_named(*claim)) != 1] == []


def test_the_tests_elsewhere_exist():
    missing = [
        (file, name)
        for file, name in ELSEWHERE.values()
        if not re.search(rf"\b{name}\b", (ROOT / file).read_text())
    ]
    assert missing == []


@pytest.mark.parametrize(("size", "code"), [("1M", 0), ("300M", 1)])
def test_the_cap_reaches_the_programs_children(envhost, size, code):
    done = envhost("exec", f"LC_ALL=C dd if=/dev/zero of=/dev/null count=1 bs={size}", code=code)
    assert (b"memory exhausted" in done.stderr) == bool(code)
