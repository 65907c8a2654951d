"""What a confined command can read and write, and that an unconfined one can do the rest."""

import os

import pytest
from protected_probes import CHANGES, COMMIT, git, make_repository

pytest_plugins = ["confine_fixtures"]


def test_only_the_workspace_and_read_write_paths_change_on_the_host(machine, confined):
    names = ["home/project", "open", "shown", "home", "elsewhere", "."]
    files = [machine.file(f"{name}/file", "old") for name in names]
    probes = [f"echo new > {file}" for file in files]
    machine.succeeding(probes, read_write=[files[1].parent], read_only=[files[2].parent])
    changed = [file for file in files if file.read_text() == "new\n"]
    assert changed == (files[:2] if confined else files)


def test_system_folders_are_mounted_read_only(machine):
    probes = [f"test -w {folder}" for folder in ["/", "/usr", "/usr/bin", "/etc", "/dev", "/tmp"]]
    assert machine.succeeding(probes) == ["test -w /tmp"]


def test_a_read_only_path_is_read_and_its_neighbour_is_not(machine, confined):
    tool, key = machine.file("home/.tools/tool"), machine.file("home/.ssh/key")
    probes = [f"cat {tool}", f"cat {key}", f"echo >> {tool}", f"rm {tool}"]
    worked = machine.succeeding(probes, read_only=[tool.parent])
    assert worked == (probes[:1] if confined else probes)


def test_a_read_only_path_in_the_workspace_stays_as_it_is(machine, confined):
    kept = machine.file("home/project/vendor/lib/kept")
    probes = ["touch vendor/other", "echo >> vendor/lib/kept", "mv vendor aside"]
    worked = machine.succeeding(probes, read_only=[kept.parent])
    assert worked == (probes[:1] if confined else probes)


def test_tmp_and_home_are_private_to_one_environment(machine, confined):
    files = f"{machine.folder}/in-tmp ~/in-home"
    with machine.mcp() as first:
        first.sh(f"echo kept | tee {files}")
        assert first.sh(f"cat {files}") == "kept\nkept\n"
        probes = [f"cat {file}" for file in files.split()]
        assert machine.succeeding(probes) == ([] if confined else probes)
    assert (machine.home / "in-home").exists() != confined


@pytest.mark.parametrize("shown_by", [None, "read_only", "read_write"])
def test_home_state_and_settings_are_unseen(machine, confined, shown_by):
    secrets = ["home/.ssh/key", "state/token", "state/server/environments/other/workspace/file"]
    probes = [f"grep secret {machine.file(path)}" for path in secrets]
    probes.append(f"grep pipeline {machine.settings_file}")
    plain = f"cat {machine.file('plain')}"
    keys = {shown_by: [machine.folder]} if shown_by else {}
    expected = ([] if confined else probes) + ([plain] if shown_by or not confined else [])
    assert machine.succeeding([*probes, plain], **keys) == expected


def test_a_state_folder_in_the_workspace_is_unseen_and_stays_put(machine, confined, monkeypatch):
    token = machine.file("home/project/var/state/token")
    monkeypatch.setenv("ENVHOST_STATE_DIR", str(token.parent))
    assert ("error" in machine.call("read_file", {"path": "var/state/token"})) == confined
    probes = [
        "cat var/state/token",
        "touch var/state/new",
        "mv var/state var/aside",
        "mv var aside",
    ]
    assert machine.succeeding(probes) == ([] if confined else probes)


def test_a_home_folder_in_the_workspace_is_unseen(machine, confined):
    probes = [f"cat {machine.file('home/.ssh/key')}"]
    assert machine.succeeding(probes, workspace=machine.folder) == ([] if confined else probes)


def test_a_link_in_the_workspace_leads_nowhere_hidden(machine, confined):
    (machine.workspace / "link").symlink_to(machine.file("home/.ssh/key"))
    assert machine.succeeding(["cat link"]) == ([] if confined else ["cat link"])


@pytest.fixture
def repository(machine):
    make_repository(machine.workspace)
    machine.settings_file = machine.workspace / "conf" / "envhost.toml"


@pytest.mark.parametrize("keys", [{}, {"protect_files": False}, {"confine": False}], ids=str)
def test_protected_files_change_only_where_a_setting_says_so(machine, repository, keys):
    assert machine.succeeding(CHANGES, **keys) == (CHANGES if keys else [])


def test_a_writable_folder_around_the_workspace_opens_no_protected_file(machine, repository):
    probes = [f"cd {machine.workspace} && {change}" for change in CHANGES]
    assert machine.succeeding(probes, read_write=[machine.home], working_dir="/work") == []


def test_a_workspace_in_a_writable_folder_cannot_be_swapped(machine, confined):
    workspace = machine.file("open/group/project/file").parent
    make_repository(workspace)
    hook = workspace / ".git" / "hooks" / "pre-commit"
    swap = f"mv {workspace.parent} {machine.folder}/open/aside && mkdir -p {hook.parent}"
    keys = {"workspace": workspace, "read_write": [machine.folder / "open"]}
    machine.succeeding([f"{swap} && touch {hook}"], **keys)
    assert hook.exists() != confined


def test_file_operations_cannot_change_protected_files_either(machine, repository, confined):
    reply = machine.call("write_file", {"path": ".git/hooks/pre-commit", "content": "x"})
    assert ("error" in reply) == confined
    assert (machine.workspace / ".git" / "hooks" / "pre-commit").exists() != confined


def test_a_command_can_commit(machine, repository):
    machine.sh(f"touch work && {COMMIT}")
    assert git(machine.workspace, "log", "--format=%s") == "Work\n"


@pytest.mark.parametrize("planted", [".git", ".git/hooks"])
def test_a_planted_link_is_not_mounted_by_the_next_start(machine, planted):
    outside = machine.file("home/.ssh/hooks/key").parents[1]
    machine.sh(f"mkdir -p {os.path.dirname(planted) or '.'} && ln -s {outside} {planted}")
    done = machine.run("exec", "find -L .git -name key")
    assert done.stdout == ""
    assert "is a link" in done.stderr
    assert "key" in machine.sh("find -L .git -name key", confine=False)
    assert os.listdir(outside) == ["hooks"]


def test_the_workspace_is_mounted_at_working_dir(machine):
    with machine.mcp(working_dir="/workspace") as client:
        client.succeed("write_file", path="/workspace/a", content="1")
        client.succeed("write_file", path=f"{machine.workspace}/b", content="2")
        assert client.sh(f"pwd; cat a b; test ! -e {machine.workspace}") == "/workspace\n12"
    assert sorted(os.listdir(machine.workspace)) == ["a", "b"]
    assert machine.sh("pwd") == f"{machine.workspace}\n"
