"""File operations where other file systems are mounted inside the workspace."""

import json

import pytest
from whole_root import run_with_whole_root

pytest_plugins = ["confine_fixtures"]


@pytest.fixture
def with_mounts(bubblewrap, envhost_program, tmp_path):
    """Runs shell text where `other` is a tmpfs, `top/mounted` is `outside`, `alias` `a/sub`."""
    for folder in ["outside", "work/other", "work/top/mounted", "work/a/sub", "work/alias"]:
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "outside/kept").write_text("mine")
    (tmp_path / "envhost.toml").write_text('pipeline = ["local"]')
    mounts = ["--bind", tmp_path / "outside", tmp_path / "work/top/mounted"]
    mounts += ["--bind", tmp_path / "work/a/sub", tmp_path / "work/alias", "--cap-drop", "ALL"]
    mounts += ["--tmpfs", tmp_path / "work/other", "--chdir", tmp_path / "work"]

    def sh(script):
        call = 'call() { "$0" -c ../envhost.toml call "$@"; }\n'
        argv = [*mounts, "sh", "-c", call + script, envhost_program]
        return run_with_whole_root(argv, input="").stdout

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


def test_a_move_to_another_file_system_keeps_holes_links_and_modes(with_mounts, tmp_path):
    printed = with_mounts("""
        mkdir c; truncate -s 1G c/sparse; ln c/sparse c/same; chmod 555 c
        call move_file '{"path": "c", "destination": "other/b"}' > /dev/null
        ls -A other; stat -c '%s %b %h' other/b/same; stat -c %a other/b
    """)
    assert printed == f"b\n{1 << 30} 0 2\n555\n"
    assert not (tmp_path / "work/c").exists()


@pytest.mark.parametrize(("path", "destination"), [("a", "alias/x"), ("a/sub/file", "alias/file")])
def test_a_move_onto_itself_through_a_mount_loses_nothing(with_mounts, tmp_path, path, destination):
    (tmp_path / "work/a/sub/file").write_text("only copy")
    arguments = json.dumps({"path": path, "destination": destination, "overwrite": True})
    assert json.loads(with_mounts(f"call move_file '{arguments}'"))
    assert [each.read_text() for each in (tmp_path / "work/a/sub").iterdir()] == ["only copy"]
