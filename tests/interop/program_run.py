"""Runs a program to its end, within the test's own time limit."""

import subprocess


def run(*argv, code=0, text=True, **options):
    """Checks the exit code unless `code` is None. Its stdin is empty unless given."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run(argv, capture_output=True, text=text, check=False, **options)
    assert code in (None, done.returncode), (
        f"{argv} ended with {done.returncode}\n{done.stdout}\n{done.stderr}"
    )
    return done
