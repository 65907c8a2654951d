"""Someone who has an installed envhost and no checkout, and writes plugins."""

import os
import shutil

import pytest
from checkout import ROOT
from program_run import run

EXAMPLES = ROOT / "examples" / "plugins"


class Project:
    def __init__(self, prefix, folder):
        self.program = prefix / "bin" / "envhost"
        self.folder = folder
        self.settings_file = folder / "envhost.toml"
        self._variables = {
            "PATH": f"{prefix / 'bin'}:{os.environ['PATH']}",
            "PKG_CONFIG_PATH": str(prefix / "lib" / "pkgconfig"),
            "CMAKE_BUILD_PARALLEL_LEVEL": os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", "2"),
        }
        if shutil.which("ccache"):
            # With relative paths, all projects and all runs share the objects of the SDK.
            self._variables |= {
                "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
                "CCACHE_BASEDIR": os.path.commonpath([prefix, folder]),
            }

    def run(self, *argv, code=0):
        return run(*argv, code=code, cwd=self.folder, env=os.environ | self._variables)

    def sh(self, script):
        return self.run("sh", "-ec", script).stdout

    def envhost(self, *arguments, code=0):
        return self.run(self.program, "-c", self.settings_file, *arguments, code=code)


def example(name):
    """A fixture for that example, copied out of the checkout and built."""

    @pytest.fixture(scope="module")
    def built(installed_prefix, tmp_path_factory):
        folder = tmp_path_factory.mktemp(name)
        ignore = shutil.ignore_patterns("build", "workspace")
        shutil.copytree(EXAMPLES / name, folder, dirs_exist_ok=True, ignore=ignore)
        project = Project(installed_prefix, folder)
        project.sh("cmake -B build; cmake --build build")
        return project

    return built


def assert_conforms(table):
    """The table of a run that passed. Every operation must have been there to test."""
    assert ", 0 failed, 0 unsupported, " in table.splitlines()[-1], table
