"""The README's first commands. They build, so they are not among the tests of any one build."""

import re

from fresh_debian import ROOT
from program_run import run


def test_the_first_command_of_the_readme_prints_only_what_its_command_does():
    first, second = re.search(r"```sh\n(.*)\n(.*)\n```", (ROOT / "README.md").read_text()).groups()
    assert second.startswith("scripts/test "), "which is what runs this test"
    command = re.fullmatch(r"scripts/run exec '(.*)' +#.*", first)[1]
    assert run("sh", "-c", first, cwd=ROOT).stdout == run("sh", "-c", command, cwd=ROOT).stdout
