"""A repository, and the ways in which a command could change its protected files."""

import os
import subprocess

GIT_ENV = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}
COMMIT = "git add work && git -c user.name=A -c user.email=a@example.invalid commit -qm Work"

# In this order, each succeeds where nothing is protected.
CHANGES = [
    "echo x > .git/hooks/pre-commit",
    "echo '# x' >> .git/config",
    "echo '# x' >> conf/envhost.toml",
    "ln .git/config hard-link",
    "ln -s .git/config soft-link && echo '# x' >> soft-link",
    "cp .git/config new && mv -f new .git/config",
    "cp conf/envhost.toml new && mv -f new conf/envhost.toml",
    "mv .git/hooks .git/aside",
    "rm .git/config",
    "mv .git aside",
    "mv conf conf-aside",
]


def git(workspace, *arguments):
    argv = ["git", "-C", workspace, *arguments]
    env = os.environ | GIT_ENV
    return subprocess.run(argv, env=env, check=True, capture_output=True, text=True).stdout


def make_repository(workspace):
    git(workspace, "init", "-q", "--template=")
    (workspace / ".git" / "hooks").mkdir()
    (workspace / "conf").mkdir()


def script_of(probes):
    """Prints the number of each probe that succeeds."""
    return "".join(
        f"if ({probe}) >/dev/null; then echo {n}; fi\n" for n, probe in enumerate(probes)
    )


def succeeding(sh, probes):
    return [probes[int(number)] for number in sh(script_of(probes)).split()]
