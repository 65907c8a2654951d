"""docs/guides/plugins.md: its files are written and its commands are run."""

import os
import shlex

import pytest
from guide_blocks import block
from plugin_author import Project, assert_conforms
from server_fixtures import body_of

pytest_plugins = ["confine_fixtures", "server_fixtures"]

# A cold compiler cache takes most of it.
pytestmark = pytest.mark.timeout(600)

FILES = {
    "run.hpp": block("plugins", "struct Run {"),
    "clean.cpp": block("plugins", "class Clean"),
    "CMakeLists.txt": block("plugins", "find_package"),
    "envhost.toml": block("plugins", "[clean]"),
    "machines.cpp": block("plugins", "class Machines"),
    "machines.toml": block("plugins", '"machines"]'),
    "read_only.cpp": block("plugins", "class ReadOnly"),
    "mask.cpp": block("plugins", "class Mask"),
}
# The C example takes the whole suite through the same derived layer. "*" does so here too.
FILTER = os.environ.get("ENVHOST_TEST_TUTORIAL_FILTER", "lasting_shells,folders,environment,traits")


def test_the_tutorial_leads_from_an_empty_folder_to_forks_and_middleware(
    installed_prefix, tmp_path_factory, bubblewrap, serve
):
    project = Project(installed_prefix, tmp_path_factory.mktemp("tutorial"))
    for name, text in FILES.items():
        (project.folder / name).write_text(text)
    first_use = block("plugins", "cmake -B build")
    conformance = block("plugins", "envhost.toml conformance")
    machines = block("plugins", "conformance traits")
    with_pkg_config = block("plugins", "pkg-config")

    assert project.sh(first_use).splitlines()[-1] == "/usr/local/bin:/usr/bin:/bin"
    assert_conforms(project.sh(f"{conformance.strip()} {shlex.quote(FILTER)}"))

    project.sh(with_pkg_config)
    project.sh(with_pkg_config.replace("read_only", "mask"))
    project.settings_file.write_text(FILES["envhost.toml"].replace("checkpoint", "read_only"))
    assert "this environment is read-only" in project.envhost("rm", "note", code=1).stderr
    assert project.envhost("read", "note").stdout
    project.settings_file.write_text(FILES["envhost.toml"].replace("checkpoint", "mask"))
    assert project.envhost("exec", "echo a sk-key b").stdout == "a [masked] b\n"

    with (project.folder / "CMakeLists.txt").open("a") as file:
        file.write(block("plugins", "envhost_add_plugin(machines"))
    assert "1 passed, 0 failed" in project.sh(machines)
    server = serve(FILES["machines.toml"].replace('"build"', f'"{project.folder}/build"'))
    source = server.create()
    server.sh(source, "echo source > file")
    (fork,) = body_of(server.post(source, "fork"), 201)["environments"]
    assert server.sh(fork["id"], "cat file; echo fork > file") == "source\n"
    assert server.sh(source, "cat file") == "source\n"
