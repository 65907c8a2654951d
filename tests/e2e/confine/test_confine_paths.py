"""Paths in the settings that overlap, or lead through links."""

import pytest

pytest_plugins = ["confine_fixtures"]


def test_a_home_behind_a_link_works_as_it_is_spelt(machine, monkeypatch):
    link = machine.folder / "link"
    link.symlink_to(machine.home)
    monkeypatch.setenv("HOME", str(link))
    machine.file("home/.tool/file", "tool\n")
    machine.file("home/project/a", "work\n")
    command = f"cat ~/.tool/file {link}/.tool/file {link}/project/a; ls -A {link}/"
    printed = machine.sh(command, read_only=["~/.tool"], workspace=link / "project", tools=False)
    assert printed.split() == ["tool", "tool", "work", ".tool", "project"]


def test_read_only_holds_under_every_name(machine, confined):
    kept = machine.file("data/keep/file")
    (machine.folder / "alias").symlink_to("data")
    probes = [f"echo x >> {kept}", f"mv {kept.parent} {kept.parent}.old"]
    done = machine.succeeding(probes, read_write=["data"], read_only=["alias/keep"])
    assert done == ([] if confined else probes)


def test_settings_in_a_writable_folder_cannot_be_moved_aside(machine, confined):
    machine.settings_file = machine.file("config/envhost/envhost.toml")
    folder = machine.settings_file.parent
    probes = [f"grep -q confine {machine.settings_file}", f"mv {folder} {folder}.old"]
    assert machine.succeeding(probes, read_write=[folder.parent]) == ([] if confined else probes)


def test_a_submodules_settings_are_protected(machine, confined):
    machine.file("home/project/.git/modules/libs/a/HEAD")
    probes = [f"echo x >> {machine.file('home/project/.git/modules/libs/a/config')}"]
    assert machine.succeeding(probes) == ([] if confined else probes)


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        ({"read_only": ["data"], "read_write": ["data"]}, "keep one of the two"),
        ({"read_only": ["home/project"], "read_write": ["home/project/sub"]}, "keep one"),
        ({"read_only": ["home/project/out"]}, "name the real path"),
        ({"working_dir": "/var"}, "working_dir overlaps"),
        ({"memory": 512}, "give a unit"),
    ],
)
def test_what_cannot_be_honoured_is_refused(machine, keys, advice):
    machine.file("home/project/sub/file")
    (machine.workspace / "out").symlink_to(machine.file("data/file").parent)
    assert advice in machine.refusal(**keys)
    assert sorted(path.name for path in machine.workspace.iterdir()) == ["out", "sub"]


def test_a_variable_that_holds_a_token_or_key_reaches_no_command(envhost, tmp_path, monkeypatch):
    for name in ["MY_TOKEN", "MY_KEY", "MY_OTHER"]:
        monkeypatch.setenv(name, "value")
    (tmp_path / "a.toml").write_text(
        'server.token = "${MY_TOKEN}"\n'
        '[pipelines.far]\npipeline = ["e2b"]\ne2b.api_key = "${MY_KEY}"'
    )
    assert envhost("-c", "a.toml", "exec", "env | grep ^MY_").stdout == b"MY_OTHER=value\n"
