"""Shell scripts that stand in for other programs."""

import os


def scripts_on_path(folder, monkeypatch):
    """Makes the folder, first on PATH, and returns a function that adds a script to it."""
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)

    def put(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)

    return put
