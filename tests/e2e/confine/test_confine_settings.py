"""Confinement that cannot be had is refused, and `envhost check` says what is in force."""

import os

import pytest

pytest_plugins = ["confine_fixtures"]


def stub_bubblewrap(machine, monkeypatch, folder, script):
    stub = machine.file(f"{folder}/bwrap", f"#!/bin/sh\n{script}\n")
    stub.chmod(0o755)
    monkeypatch.setenv("PATH", str(stub.parent), prepend=os.pathsep)


def test_without_bubblewrap_nothing_runs(machine, monkeypatch):
    monkeypatch.setenv("PATH", str(machine.folder))
    refusal = machine.refusal()
    assert "apt install bubblewrap" in refusal
    assert "confine = false" in refusal
    assert machine.sh("echo runs", confine=False, shell="/bin/sh") == "runs\n"


@pytest.mark.parametrize(
    ("said", "advice"),
    [
        ("bwrap: No permissions to create new namespace", "user.max_user_namespaces"),
        ("bwrap: Unknown option --bind-fd", "Install bubblewrap"),
        ("", "confine = false"),
    ],
)
def test_with_a_bubblewrap_that_fails_nothing_runs(machine, monkeypatch, said, advice):
    stub_bubblewrap(machine, monkeypatch, "bin", f"printf '{said}' >&2; exit 1")
    refusal = machine.refusal()
    assert said in refusal
    assert advice in refusal
    assert machine.run("check").returncode != 0


def test_a_bubblewrap_in_the_workspace_is_passed_over(machine, monkeypatch):
    stub_bubblewrap(machine, monkeypatch, "home/project/bin", "exit 1")
    assert machine.sh("echo runs") == "runs\n"


def test_check_reports_what_is_in_force(machine):
    shown, opened = machine.file("shown"), machine.file("open")
    report = machine.run("check", read_only=[shown], read_write=[opened], memory="1GiB")
    assert report.returncode == 0, report
    lines = [line.split(maxsplit=1) for line in report.stdout.splitlines()]
    facts = dict(line[1].split(": ", 1) for line in lines if line[:1] == ["confined"])
    assert set(facts["writable"].split()) == {str(machine.workspace), str(opened)}
    assert {"/usr", str(shown)} <= set(facts["read-only"].split())
    assert facts["network"] == "none"
    assert facts["memory"].startswith("1")
    assert ("no limit" in facts["processes"]) == (os.getuid() == 0)
    assert "network: this machine's" in machine.run("check", network=True).stdout
    assert "can do all that you can" in machine.run("check", confine=False).stdout


@pytest.mark.parametrize(
    "keys", [{"network": False}, {"read_only": ["/usr"]}, {"pids": 99}], ids=str
)
def test_a_confinement_key_without_confine_is_an_error(machine, keys):
    assert f"{next(iter(keys))} has an effect only with confine = true" in machine.refusal(
        confine=None, **keys
    )


@pytest.mark.parametrize(
    "keys",
    [
        {"read_only": ["missing"]},
        {"read_only": ["/"]},
        {"working_dir": "relative"},
        {"working_dir": "/usr/work"},
    ],
    ids=str,
)
def test_a_path_that_cannot_be_used_is_refused_by_its_key(machine, keys):
    assert f"[local] {next(iter(keys))}" in machine.refusal(**keys)
