"""The .deb, the tarball and the wheel, each in a container that has never seen the checkout."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from checkout import ROOT
from first_use import assert_every_plugin_loads, assert_exec_undo_and_mcp_work
from fresh_debian import container_of, minimal_image, python_image
from plugin_author import EXAMPLES, Project
from program_run import run

# The first run makes the images.
pytestmark = pytest.mark.timeout(600)

VENV = "/opt/my venv/bin"


@pytest.fixture(scope="module")
def packages():
    paths = run(ROOT / "scripts/package", "--deb", "--tarball", "--wheel").stdout.splitlines()
    return {Path(path).suffix: Path(path) for path in paths}


def as_nobody(container, program):
    container.run("mkdir", "-p", "/tmp/home/work", user="nobody")
    argv = ["env", "HOME=/tmp/home", program, "--workspace", "/tmp/home/work"]
    return container.argv(*argv, user="nobody")


def assert_works(container, program):
    envhost = as_nobody(container, program)
    assert_exec_undo_and_mcp_work(*envhost)
    assert_every_plugin_loads(*envhost)
    # The default would need bubblewrap. The server ends at once, since its input does.
    container.run("sh", "-c", """echo 'pipeline = ["local"]' > /tmp/unconfined.toml""")
    served = run(*envhost, "-c", "/tmp/unconfined.toml", "serve", "--private", input="")
    assert "token" in json.loads(served.stdout)


def test_deb_needs_only_what_it_declares_and_leaves_nothing_behind(packages, tmp_path):
    deb = packages[".deb"]
    with container_of(minimal_image(tmp_path)) as container:
        container.receive(deb, "/envhost.deb")
        refusal = container.run("dpkg", "--install", "/envhost.deb", code=1).stderr
        assert "envhost depends on libgit2" in refusal
        container.run("dpkg", "--purge", "envhost")

        depends = run("dpkg-deb", "--field", deb, "Depends").stdout
        container.install_dependencies(deb, depends, tmp_path)
        container.run("dpkg", "--install", "/envhost.deb")
        assert_works(container, "envhost")
        container.run("test", "-f", "/usr/share/zsh/vendor-completions/_envhost")

        container.run("dpkg", "--purge", "envhost")
        assert container.run("find", "/usr", "-name", "*envhost*").stdout == ""


def test_tarball_runs_from_any_folder_and_through_a_link(packages, tmp_path):
    with container_of(minimal_image(tmp_path)) as container:
        container.receive(packages[".gz"], "/envhost.tar.gz")
        container.run("mkdir", "/opt/a place")
        container.run("tar", "-xf", "/envhost.tar.gz", "--strip-components=1", "-C", "/opt/a place")
        container.run("ln", "-s", "/opt/a place/bin/envhost", "/usr/local/bin")
        assert_works(container, "envhost")

        programs = container.run("sh", "-c", 'ldd "$0"/lib/envhost/envhost-c*', "/opt/a place")
        assert "not found" not in programs.stdout
        container.run("test", "-s", "/opt/a place/share/doc/envhost/licences/libcurl4")


@pytest.fixture(scope="module")
def wheel_installed(packages, tmp_path_factory):
    # The wheel and its dependencies, for the container's Python.
    wheels = tmp_path_factory.mktemp("wheels")
    download = [sys.executable, "-m", "pip", "download", "--only-binary=:all:"]
    run(*download, "--python-version=3.11", "--dest", wheels, packages[".whl"])
    with container_of(python_image(tmp_path_factory.mktemp("image"))) as container:
        container.receive(wheels, "/wheels")
        install = [f"{VENV}/python", "-m", "pip", "install", "--no-index", "--no-compile"]
        container.run(*install, "--find-links=/wheels", "envhost")
        yield container


def test_wheel_gives_the_command(wheel_installed):
    assert_works(wheel_installed, f"{VENV}/envhost")


def test_wheels_python_package_runs_its_own_program(wheel_installed):
    script = """
import envhost, json
with envhost.create_environment("local", {"workspace": "/srv"}) as environment:
    print(json.dumps([envhost.find_program(), environment.execute("pwd").stdout]))
"""
    program, output = json.loads(wheel_installed.run(f"{VENV}/python", "-c", script).stdout)
    assert program.endswith("/site-packages/envhost/_native/bin/envhost")
    assert output == "/srv\n"


def test_wheels_command_becomes_the_program_with_nothing_of_python_left(wheel_installed):
    script = """
        mkdir /tmp/signalled && cd /tmp/signalled && mkfifo /tmp/started
        "$0" exec 'echo "${LC_CTYPE-unset}" > /tmp/started; sleep 600' &
        cat /tmp/started; basename "$(readlink /proc/$!/exe)"; kill $!; wait $!
    """
    done = wheel_installed.run("sh", "-c", script, f"{VENV}/envhost", code=143)
    assert done.stdout.split() == ["unset", "envhost"]


def test_wheels_sdk_is_found_through_the_path(packages, tmp_path):
    venv = tmp_path / "my venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
    run(*pip, "install", "--no-deps", "--no-compile", packages[".whl"])
    project = Project(venv, shutil.copytree(EXAMPLES / "plain_sh", tmp_path / "plain_sh"))
    project.sh("cmake -B build; cmake --build build")
    assert project.envhost("exec", "echo built").stdout == "built\n"


def test_unknown_option_is_refused():
    assert "usage: scripts/package" in run(ROOT / "scripts/package", "--rpm", code=1).stderr
