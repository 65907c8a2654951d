"""docs/plugins.md: its files are written and its commands are run."""

import os
import re
import shlex

import pytest
from checkout import ROOT
from plugin_author import Project, assert_conforms

# A cold compiler cache takes most of it.
pytestmark = pytest.mark.timeout(600)

PAGE = (ROOT / "docs" / "plugins.md").read_text()
FILES = dict(re.findall(r"Write `([^`]+)`:\n\n```\w+\n(.*?)```", PAGE, re.DOTALL))
# The C example takes the whole suite through the same derived layer. "*" does so here too.
FILTER = os.environ.get("ENVHOST_TEST_TUTORIAL_FILTER", "lasting_shells,folders,environment")


def test_the_tutorial_leads_from_an_empty_folder_to_conformance(installed_prefix, tmp_path_factory):
    project = Project(installed_prefix, tmp_path_factory.mktemp("tutorial"))
    for name, text in FILES.items():
        (project.folder / name).write_text(text)
    first_use, conformance, with_pkg_config = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)

    assert project.sh(first_use).splitlines()[-1] == "/usr/local/bin:/usr/bin:/bin"
    assert_conforms(project.sh(f"{conformance.strip()} {shlex.quote(FILTER)}"))

    project.sh(with_pkg_config)
    project.settings_file.write_text(FILES["envhost.toml"].replace("checkpoint", "read_only"))
    assert "this environment is read-only" in project.envhost("rm", "note", code=1).stderr
    assert project.envhost("read", "note").stdout
