"""The installed man page and completion, in the real man and shells."""

import os
import re

import pytest
from program_run import run

BASH = """
source "$1/share/bash-completion/completions/envhost"
read -ra COMP_WORDS <<<"$2"
COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
_envhost
printf '%s\\n' "${COMPREPLY[@]}"
"""

# Types the line and a tab into a second zsh, on a terminal. Ctrl-T then saves what the line became.
ZSH = """
cat > .zshrc <<END
fpath=("$1/share/zsh/site-functions" \\$fpath); autoload compinit; compinit -uD
save() { print -r -- \\${BUFFER%=} > line; print SAVED }; zle -N save; bindkey '^T' save
PS1=READY
END
zmodload zsh/zpty
zpty typed "TERM=vt100 ZDOTDIR=. zsh -di"
zpty -r typed screen '*READY*'
zpty -wn typed "$2"$'\\t\\C-T'
zpty -r typed screen '*SAVED*'
zpty -d typed
cat line
"""


def in_bash(prefix, line):
    return run("bash", "-c", BASH, "-", prefix, line).stdout.split()


def in_fish(prefix, line):
    script = "source $argv[1]/share/fish/vendor_completions.d/envhost.fish; complete -C $argv[2]"
    offers = run("fish", "--no-config", "-c", script, prefix, line).stdout.splitlines()
    return [offer.split("\t")[0] for offer in offers]


def in_zsh(prefix, line):
    return run("zsh", "-fc", ZSH, "-", prefix, line, timeout=60).stdout.split()[-1:]


@pytest.mark.parametrize("complete", [in_bash, in_zsh, in_fish])
@pytest.mark.parametrize(
    ("line", "offer"),
    [
        ("envhost und", "undo"),
        ("envhost --session mine exe", "exec"),
        ("envhost --json exec --time", "--timeout"),
        ("envhost read --works", "--workspace"),
    ],
)
def test_shell_completes(installed_prefix, complete, line, offer, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert complete(installed_prefix, line) == [offer]


def test_unknown_shell_is_refused(installed_prefix):
    refusal = run(installed_prefix / "bin/envhost", "--completion", "csh", code=2).stderr
    assert "use bash, zsh or fish" in refusal


def test_man_page_has_every_command_and_option_of_the_help(installed_prefix):
    variables = os.environ | {"MANWIDTH": "500", "MANPATH": str(installed_prefix / "share/man")}
    page = run("man", "--warnings", "envhost", env=variables)
    assert page.stderr == ""
    envhost = installed_prefix / "bin/envhost"
    listing = run(envhost, "--help").stdout.split("Commands:")[1].split("\n\n")[0]
    commands = re.findall(r"^  (\w+)", listing, re.MULTILINE)
    assert "exec" in commands
    for command in commands:
        assert f"envhost {command} [OPTIONS]" in page.stdout
        for option in re.findall(r"--[a-z-]+", run(envhost, command, "--help").stdout):
            assert option in page.stdout
