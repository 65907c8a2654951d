"""The ways in which another project builds a plugin."""

import json
import os
import re
import shlex
import shutil

import pytest
from checkout import ROOT
from program_run import run

pytestmark = pytest.mark.timeout(600)

C_PLUGIN = """
#include <envhost/abi.h>

static envhost_status refuse(const envhost_setup* setup, const envhost_sink* errors,
                             const envhost_layer** layer) {
  (void)setup, (void)errors, (void)layer;
  return ENVHOST_UNSUPPORTED;
}

const envhost_plugin* envhost_plugin_entry(void) {
  static const envhost_plugin plugin = {sizeof plugin, ENVHOST_ABI_MAJOR, ENVHOST_ABI_MINOR,
      ENVHOST_KIND_BACKEND, "mine", "7.0.0", "A test.", NULL, refuse};
  return &plugin;
}
"""

CXX_PLUGIN = """
#include <envhost/plugin.hpp>

struct Mine : envhost::Middleware {
  using Middleware::Middleware;
  envhost::Result call(envhost::Call& call) override { return next(call); }
};

ENVHOST_PLUGIN(Mine, "mine", "7.0.0", "A test.")
"""

STRICT_C = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
NO_CXX = ["-DCMAKE_CXX_COMPILER=/nonexistent", "-DCMAKE_DISABLE_FIND_PACKAGE_Boost=ON"]
NO_BOOST = ["-DCMAKE_DISABLE_FIND_PACKAGE_Boost=ON"]


def configure(folder, languages, body, *options, code=0):
    (folder / "mine.c").write_text(C_PLUGIN)
    (folder / "mine.cpp").write_text(CXX_PLUGIN)
    (folder / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.20)\nproject(mine {languages})\n{body}\n"
    )
    done = run("cmake", "-G", "Ninja", "-S", folder, "-B", folder / "build", *options, code=code)
    return " ".join(done.stderr.split())


def assert_loads(prefix, folder, name="mine"):
    variables = os.environ | {"ENVHOST_PLUGIN_PATH": str(folder)}
    listing = run(prefix / "bin/envhost", "--json", "plugins", env=variables).stdout
    (mine,) = [plugin for plugin in json.loads(listing)["plugins"] if plugin["name"] == name]
    assert mine.get("version") == "7.0.0", mine
    exported = run("nm", "--dynamic", "--defined-only", "-j", folder / f"{name}.so").stdout
    assert exported.split() == ["envhost_plugin_entry"]


@pytest.fixture
def pkg_config(installed_prefix):
    variables = os.environ | {"PKG_CONFIG_PATH": str(installed_prefix / "lib/pkgconfig")}
    return lambda *options: shlex.split(
        run("pkg-config", *options, "envhost", env=variables).stdout
    )


@pytest.fixture(scope="module")
def fetch_content(tmp_path_factory):
    """Fetches the checkout as it is now, committed or not."""
    origin = tmp_path_factory.mktemp("origin")
    shutil.copy(ROOT / "CMakeLists.txt", origin)
    for name in ["cmake", "sdk"]:
        shutil.copytree(ROOT / name, origin / name)
    git = ["git", "-C", origin, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    run(*git, "init", "--initial-branch=main")
    run(*git, "add", ".")
    run(*git, "commit", "--no-gpg-sign", "--no-verify", "--message=SDK")
    return f"""
        include(FetchContent)
        FetchContent_Declare(envhost GIT_REPOSITORY {origin.as_uri()} GIT_TAG main)
        FetchContent_MakeAvailable(envhost)
    """


def test_c_plugin_needs_no_cxx_compiler_and_installs(installed_prefix, tmp_path):
    body = "find_package(envhost REQUIRED)\nenvhost_add_plugin(mine mine.c)"
    configure(tmp_path, "C", body, f"-DCMAKE_PREFIX_PATH={installed_prefix}", *NO_CXX)
    run("cmake", "--build", tmp_path / "build")
    run("cmake", "--install", tmp_path / "build", "--prefix", tmp_path / "prefix")
    assert_loads(installed_prefix, tmp_path / "prefix/lib/envhost/plugins")


def test_only_cxx_plugins_need_boost(installed_prefix, tmp_path):
    options = [f"-DCMAKE_PREFIX_PATH={installed_prefix}", *NO_BOOST]
    body = "find_package(envhost REQUIRED)\nenvhost_add_plugin(mine {})"
    configure(tmp_path, "C CXX", body.format("mine.c"), *options)
    assert "Boost 1.81" in configure(tmp_path, "C CXX", body.format("mine.cpp"), *options, code=1)


def test_version_must_match_up_to_the_minor(installed_prefix, pkg_config, tmp_path):
    major, minor, _ = map(int, pkg_config("--modversion")[0].split("."))
    for asked, code in [(minor, 0), (minor - 1, 1), (minor + 1, 1)]:
        body = f'find_package(envhost {major}.{asked} REQUIRED PATHS "{installed_prefix}")'
        assert ("compatible" in configure(tmp_path, "NONE", body, code=code)) == bool(code)


def test_pkg_config_builds_strict_c99(installed_prefix, pkg_config, tmp_path):
    (tmp_path / "mine.c").write_text(C_PLUGIN)
    run("cc", "-shared", *STRICT_C, *pkg_config("--cflags"), "mine.c", "-omine.so", cwd=tmp_path)
    assert_loads(installed_prefix, tmp_path)


def test_pkg_config_builds_cxx(installed_prefix, pkg_config, tmp_path):
    (tmp_path / "mine.cpp").write_text(CXX_PLUGIN)
    sources = ["mine.cpp", pkg_config("--variable=sourcedir")[0] + "/boost_json.cpp"]
    flags = pkg_config("--cflags", "--libs")
    run("c++", "-std=c++20", "-shared", *sources, *flags, "-omine.so", cwd=tmp_path)
    assert_loads(installed_prefix, tmp_path)


def test_fetch_content_builds_a_c_plugin(installed_prefix, fetch_content, tmp_path):
    configure(tmp_path, "C", fetch_content + "envhost_add_plugin(mine mine.c)", *NO_CXX)
    run("cmake", "--build", tmp_path / "build")
    assert_loads(installed_prefix, tmp_path / "build")


def test_fetch_content_brings_the_cxx_targets_and_none_of_our_habits(fetch_content, tmp_path):
    body = """
        envhost_add_plugin(mine mine.cpp)
        target_link_libraries(mine_plugin PRIVATE envhost::link)
    """
    configure(tmp_path, "CXX", fetch_content + body)
    commands = run("ninja", "-C", tmp_path / "build", "-t", "commands").stdout
    for source in ["boost_json.cpp", "link/guest_backend.cpp", "wire/frame.cpp"]:
        assert source in commands
    for habit in ["-Werror", "CCACHE", "cmake_pch", "/guest/"]:
        assert habit not in commands
    run("ninja", "-C", tmp_path / "build", "CMakeFiles/mine_plugin.dir/mine.cpp.o")


def test_a_bundled_plugin_builds_from_the_installed_sdk_alone(installed_prefix, tmp_path):
    shutil.copytree(ROOT / "plugins/remote", tmp_path / "remote")
    body = """
        find_package(envhost REQUIRED)
        file(GLOB sources remote/*.cpp)
        envhost_add_plugin(remote ${sources})
        target_compile_definitions(remote_plugin PRIVATE ENVHOST_VERSION="7.0.0")
        target_link_libraries(remote_plugin PRIVATE envhost::http envhost::link)
    """
    options = [f"-DCMAKE_PREFIX_PATH={installed_prefix}", "-DCMAKE_UNITY_BUILD=ON"]
    configure(tmp_path, "CXX", body, *options)
    run("cmake", "--build", tmp_path / "build", "--parallel", "2")
    assert_loads(installed_prefix, tmp_path / "build", "remote")


def test_the_installed_pages_link_only_to_installed_files(installed_prefix):
    links = [
        page.parent / path
        for page in (installed_prefix / "share/doc/envhost").rglob("*.md")
        for path in re.findall(r"\]\(([^)#:\s]+)(?:#[^)]*)?\)", page.read_text())
    ]
    assert len(links) > 100
    assert [link for link in links if not link.exists()] == []
