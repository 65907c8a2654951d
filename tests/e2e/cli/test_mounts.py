"""File operations where other file systems are mounted inside the workspace."""

import json

import pytest
from program_run import run

pytest_plugins = ["confine_fixtures"]


@pytest.fixture
def with_mounts(bubblewrap, envhost_program, tmp_path):
    """Runs shell text in a workspace where `other` is a tmpfs and `top/mounted` is `outside`."""
    for folder in ["outside", "work/other", "work/top/mounted"]:
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "outside/kept").write_text("mine")
    (tmp_path / "envhost.toml").write_text('pipeline = ["local"]')
    mounts = ["--bind", tmp_path / "outside", tmp_path / "work/top/mounted"]
    mounts += ["--tmpfs", tmp_path / "work/other", "--chdir", tmp_path / "work"]

    def sh(script):
        call = 'call() { "$0" -c ../envhost.toml call "$@"; }\n'
        argv = ["bwrap", "--dev-bind", "/", "/", *mounts, "sh", "-c", call + script]
        return run(*argv, envhost_program, code=None).stdout

    return sh


@pytest.mark.parametrize(
    "call",
    [
        """delete_file '{"path": "top"}'""",
        """move_file '{"path": "top", "destination": "other/a"}'""",
    ],
)
def test_a_mount_is_never_emptied(with_mounts, tmp_path, call):
    error = json.loads(with_mounts(f"call {call}; ls -A other"))["error"]
    assert (error["code"], "unmount it first" in error["message"]) == ("busy", True)
    assert (tmp_path / "outside/kept").read_text() == "mine"


def test_a_move_to_another_file_system_keeps_holes_and_hard_links(with_mounts, tmp_path):
    printed = with_mounts("""
        mkdir a; truncate -s 1G a/sparse; ln a/sparse a/same
        call move_file '{"path": "a", "destination": "other/b"}' > /dev/null
        ls -A other; stat -c '%s %b %h' other/b/same
    """)
    assert printed == f"b\n{1 << 30} 0 2\n"
    assert not (tmp_path / "work/a").exists()
