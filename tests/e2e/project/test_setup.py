"""The scripts: their names for packages on each system, and how they tell a failure."""

import os

import pytest
from checkout import ROOT
from program_run import run


@pytest.mark.parametrize(
    ("release", "command", "boost"),
    [
        ('ID=debian\nVERSION_ID="12"', "sudo apt-get install", "libboost1.81-dev"),
        ('ID=debian\nVERSION_ID="13"', "sudo apt-get install", "libboost-dev"),
        ('ID=linuxmint\nID_LIKE="ubuntu debian"', "sudo apt-get install", "libboost-dev"),
        ("ID=fedora\nVERSION_ID=42", "sudo dnf install", "boost-devel"),
        ("ID=arch", "install your system's equivalents", "libboost1.81-dev"),
    ],
)
def test_the_advice_is_in_the_systems_own_words(tmp_path, release, command, boost):
    (tmp_path / "os-release").write_text(release)
    variables = os.environ | {"ENVHOST_OS_RELEASE": str(tmp_path / "os-release")}
    script = "set -eu; source scripts/setup.sh; install_advice build"
    advice = run("bash", "-c", script, cwd=ROOT, env=variables).stdout
    assert advice.startswith(command)
    assert {boost, "cmake"} <= set(advice.split())


@pytest.mark.parametrize(
    ("command", "code"), [("true", 0), ("false", 1), ("fails_early", 1), ("kill_the_stage", 1)]
)
def test_a_run_fails_unless_every_stage_passed(command, code):
    script = f"""
        set -euo pipefail; source scripts/setup.sh; source scripts/stages.sh
        fails_early() {{ false; true; }}
        kill_the_stage() {{ kill -9 "$(cut -d ' ' -f 4 /proc/$own/stat)"; }}
        with_own_id() {{ own=$BASHPID; {command}; }}
        stage one true &
        stage other with_own_id &
        wait; summarize_stages
    """
    run("bash", "-c", script, cwd=ROOT, code=code)
