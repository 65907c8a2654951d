"""Plugins of the last release: as binaries built with its SDK, and as sources built with ours."""

import io
import json
import subprocess
import tarfile

import pytest
from checkout import RELEASE, ROOT
from docker_fixtures import lacking
from plugin_author import Project, assert_conforms

pytestmark = pytest.mark.timeout(1800)

BUILD = """
cmake_minimum_required(VERSION 3.25)
project(released LANGUAGES CXX)
{sdk}
envhost_add_plugin(read_many release/examples/plugins/read_many/read_many.cpp)
envhost_add_plugin(via_command release/examples/plugins/via_command/via_command.cpp)
target_link_libraries(via_command_plugin PRIVATE envhost::link)
"""


@pytest.mark.parametrize(
    "sdk",
    ["add_subdirectory(release)", "find_package(envhost 0.1 REQUIRED)"],
    ids=["binary", "source"],
)
def test_the_releases_examples_load_and_answer(installed_prefix, tmp_path_factory, sdk):
    wanted = ["CMakeLists.txt", "cmake", "examples", "sdk"]
    git = subprocess.run(["git", "-C", ROOT, "archive", RELEASE, *wanted], capture_output=True)
    if git.returncode != 0:
        lacking(f"this checkout has no commit {RELEASE}; fetch its history")
    project = Project(installed_prefix, tmp_path_factory.mktemp("released"))
    with tarfile.open(fileobj=io.BytesIO(git.stdout)) as archive:
        archive.extractall(project.folder / "release")
    (project.folder / "CMakeLists.txt").write_text(BUILD.format(sdk=sdk))
    project.sh("cmake -B build; cmake --build build")
    project.settings_file.write_text(f"""
        pipeline = ["policy", "read_many", "checkpoint", "via_command"]
        plugin_path = ["build"]
        policy.deny_paths = ["hidden.md"]
        via_command = {{ command = ["sh", "-c"], workspace = "{project.folder}/far" }}
    """)

    project.envhost("exec", "echo kept > a.md; echo secret > hidden.md")
    project.envhost("exec", "rm a.md")
    project.envhost("undo")
    read = json.loads(project.envhost("call", "read_files", '{"pattern": "*.md"}').stdout)
    assert read["files"] == [{"path": "a.md", "content": "kept\n", "truncated": False}]
    assert "hidden.md" in project.envhost("read", "hidden.md", code=1).stderr
    assert_conforms(project.envhost("conformance", "folders,environment").stdout)
