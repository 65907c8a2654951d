"""The workspace files that a container's commands must not change."""

import os
import re
import shutil
import subprocess

import pytest
from protected_probes import CHANGES, COMMIT, git, make_repository, script_of, succeeding

pytest_plugins = ["docker_fixtures"]

both_ways = pytest.mark.parametrize("protects", [True, False])
WRITE_HOOK = CHANGES[0]


@pytest.fixture
def repository(lab):
    """Moves the settings file into the workspace too."""
    make_repository(lab.workspace)
    usual = lab.command

    def command(**keys):
        *start, file = usual(**keys)
        (lab.workspace / "conf" / "envhost.toml").write_text(file.read_text())
        return [*start, lab.workspace / "conf" / "envhost.toml"]

    lab.command = command


@pytest.fixture
def kept(lab):
    """The keys for a container that stays."""
    yield {"container_name": lab.name, "auto_remove": False}
    lab.docker("rm", "-fv", lab.name, check=False)


@both_ways
def test_protected_files_change_only_with_protect_files_off(lab, repository, protects):
    keys = {} if protects else {"protect_files": False}
    worked = succeeding(lambda script: lab.sh(script, **keys), CHANGES)
    assert worked == ([] if protects else CHANGES)


def test_a_second_mount_opens_no_protected_file(lab, repository):
    probes = [f"cd /again && {change}" for change in CHANGES] + ["touch /git/hooks/x"]
    volumes = {str(lab.workspace): "/again", str(lab.workspace / ".git"): "/git"}
    assert succeeding(lambda script: lab.sh(script, volumes=volumes), probes) == []


def test_a_command_can_commit(lab, repository):
    # No test image has git, so this machine's is lent with its libraries.
    program, tools = shutil.which("git"), lab.folder / "tools"
    tools.mkdir()
    libraries = re.findall(r"/\S+", subprocess.check_output(["ldd", program], text=True))
    for file in [program, *libraries]:
        shutil.copy(file, tools)
    lent = 'git() { /tools/ld-* --library-path /tools /tools/git "$@"; }'
    lab.sh(f"{lent}; touch work && {COMMIT}", volumes={str(tools): "/tools:ro"})
    assert git(lab.workspace, "log", "--format=%s") == "Work\n"


@pytest.mark.parametrize("keys", [{"protect_files": False}, {"copy_workspace": True}], ids=str)
def test_a_state_folder_in_the_workspace_is_unseen(lab, monkeypatch, keys):
    state = lab.workspace / "var" / "state"
    state.mkdir(parents=True)
    (state / "token").write_text("secret")
    assert lab.sh("cat var/state/token", **keys) == "secret"
    monkeypatch.setenv("ENVHOST_STATE_DIR", str(state))
    probes = ["cat var/state/token", "mkdir -p var/state; echo x > var/state/token", "mv var aside"]
    assert probes[0] not in succeeding(lambda script: lab.sh(script, **keys), probes)
    assert (state / "token").read_text() == "secret"


@pytest.mark.parametrize("restarts", [False, True], ids=["new", "stopped"])
def test_a_planted_link_is_never_mounted(lab, repository, kept, restarts):
    outside = lab.folder / "outside"
    (outside / "hooks").mkdir(parents=True)
    for name in ["config", "hooks/key"]:
        (outside / name).touch()
    if restarts:
        lab.sh("true", **kept)
        lab.call("stop_environment", **kept)
    lab.sh(f"rm -r .git && ln -s {outside} .git", protect_files=False)
    done = lab.run("exec", f"find /workspace/.git/ {outside} -name key; true", **kept)
    assert done.stdout == b""
    assert b"is a link" in done.stderr


def test_a_stopped_container_starts_again_with_its_protection(lab, repository, kept):
    lab.sh("touch /tmp/mark", **kept)
    lab.call("stop_environment", **kept)
    done = lab.run("exec", f"test -e /tmp/mark && ! {WRITE_HOOK}", **kept)
    assert b"protect" not in done.stderr


def test_a_container_without_protection_is_reused_with_a_warning(lab, repository, kept):
    lab.sh("touch /tmp/mark", protect_files=False, **kept)
    warning = lab.run("exec", "test -e /tmp/mark", **kept).stderr.decode()
    for words in ["not protected", "/workspace/.git/hooks", "stop_environment"]:
        assert words in warning


@both_ways
def test_protected_files_are_not_copied_back(lab, repository, protects):
    config = (lab.workspace / ".git" / "config").read_text()
    script = script_of(CHANGES[:3]) + r"echo 1 > é; ln é twin; touch .git/made $(printf 'a\377')"
    done = lab.run("exec", script, copy_workspace=True, protect_files=protects)
    assert (lab.workspace / ".git" / "hooks" / "pre-commit").exists() != protects
    assert ((lab.workspace / ".git" / "config").read_text() == config) == protects
    assert ("# x" in (lab.workspace / "conf" / "envhost.toml").read_text()) != protects
    assert done.stderr.count(b"not copied back") == (3 if protects else 0)
    assert {"é".encode(), b"twin", b"a\xff"} < set(os.listdir(bytes(lab.workspace)))
    assert (lab.workspace / ".git" / "made").exists()


@pytest.mark.parametrize("then", ["true", "ln -s /tmp .git", "mkdir -p .git/config"])
def test_a_copy_neither_deletes_nor_replaces_them(lab, repository, then):
    config = (lab.workspace / ".git" / "config").read_text()
    done = lab.run("exec", f"rm -r .git && {then}", copy_workspace=True)
    assert (lab.workspace / ".git" / "config").read_text() == config
    assert done.stderr.count(b"not copied back") == 2
