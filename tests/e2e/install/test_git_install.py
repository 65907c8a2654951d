"""`pip install` of a git URL, which builds everything from the latest commit."""

import os
import sys

import pytest
from checkout import ROOT
from first_use import assert_exec_undo_and_mcp_work
from program_run import run
from whole_root import WITH_WHOLE_ROOT


@pytest.mark.timeout(1800)
@pytest.mark.skipif(
    os.environ.get("ENVHOST_TEST_GIT_INSTALL") != "1",
    reason="it builds the project again; set ENVHOST_TEST_GIT_INSTALL=1, as --all does",
)
def test_git_url_gives_the_command_and_the_package(tmp_path):
    for name in ["temporary", "work"]:
        (tmp_path / name).mkdir()
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    # With the paths and flags of scripts/build, the compiler cache holds most of it.
    variables = {
        "TMPDIR": str(tmp_path / "temporary"),
        "CCACHE_BASEDIR": str(tmp_path / "temporary"),
        "CCACHE_NOHASHDIR": "1",
        "CC": "cc",
        "CXX": "c++",
        "CMAKE_BUILD_PARALLEL_LEVEL": str(os.cpu_count()),
        "SKBUILD_BUILD_DIR": "build",
        "SKBUILD_CMAKE_DEFINE": "CMAKE_COMPILE_WARNING_AS_ERROR=ON;ENVHOST_BUILD_TESTS=OFF",
    }
    tools = tmp_path / "venv" / "bin"
    url = f"git+{ROOT.as_uri()}"
    run(tools / "pip", "install", "--no-cache-dir", url, env=os.environ | variables)

    hidden = [*WITH_WHOLE_ROOT, "--tmpfs", ROOT, "--tmpfs", tmp_path / "temporary"]
    hidden += ["--chdir", tmp_path / "work"]
    assert_exec_undo_and_mcp_work(*hidden, tools / "envhost")
    found = run(*hidden, tools / "python", "-c", "import envhost; print(envhost.find_program())")
    assert found.stdout.endswith("/site-packages/envhost/_native/bin/envhost\n")


def test_build_under_pip_names_every_missing_package(tmp_path):
    # Headers and programs are looked for beneath an empty folder.
    nothing_installed = [f"-DCMAKE_FIND_ROOT_PATH={tmp_path}"] + [
        f"-DCMAKE_FIND_ROOT_PATH_MODE_{kind}=ONLY" for kind in ["INCLUDE", "PROGRAM"]
    ]
    failure = run("cmake", "-S", ROOT, "-B", tmp_path, "-DSKBUILD=2", *nothing_installed, code=1)
    missing, _, advice = failure.stderr.partition("To get all that it needs")
    listed = run(
        "bash", "-c", "source scripts/setup.sh; packages_in build", cwd=ROOT
    ).stdout.split()
    # Boost's headers are looked for, and its compiled libraries are not.
    libraries = {name for name in listed if name.endswith("-dev") and "libboost-test" not in name}
    assert libraries <= set(missing.split())
    assert set(listed) <= set(advice.split())
