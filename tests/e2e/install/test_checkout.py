"""What someone with a new checkout runs first."""

import re
from importlib.metadata import distributions

import pytest
from checkout import ROOT
from guide_blocks import block
from packaging.specifiers import SpecifierSet
from program_run import run

DEBIANS_PYTHON = "3.11.2"


def test_the_first_command_of_the_readme_prints_only_what_its_command_does():
    first, second = block("README", "scripts/run").splitlines()
    assert second.startswith("scripts/test "), "which is what runs this test"
    command = re.fullmatch(r"scripts/run exec '(.*)' +#.*", first)[1]
    assert run("sh", "-c", first, cwd=ROOT).stdout == run("sh", "-c", command, cwd=ROOT).stdout


@pytest.mark.parametrize("folder", ["venv/lib/*/site-*", "platforms-venv/lib/*/site-*", "e2b-old"])
def test_the_pinned_tools_install_on_debians_own_python(folder):
    """They may have been installed here by a later one."""
    tools = list(distributions(path=[str(path) for path in (ROOT / "build").glob(folder)]))
    assert tools, "scripts/test installs them"
    needs = {tool.name: tool.metadata.get("Requires-Python", "") for tool in tools}
    assert [name for name in needs if DEBIANS_PYTHON not in SpecifierSet(needs[name])] == []
