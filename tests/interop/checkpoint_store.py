"""Looks at a checkpoint store, and the workspace that it serves, from outside."""

import subprocess
from pathlib import Path

Files = dict[str, bytes]


def files_in(folder: Path) -> Files:
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def write_settings(folder: Path, keys: str = "", store: str = "store") -> Path:
    """For the workspace `folder`/workspace, which this makes."""
    (folder / "workspace").mkdir()
    settings = folder / "envhost.toml"
    settings.write_text(
        'pipeline = ["checkpoint", "local"]\n'
        '[local]\nworkspace = "workspace"\nshell = "sh"\n'
        f'[checkpoint]\nstore = "{store}"\n{keys}\n'
    )
    return settings


def assert_sound(store: Path) -> None:
    fsck = subprocess.run(
        ["git", "--git-dir", store, "fsck", "--strict", "--no-dangling"],
        capture_output=True,
        check=False,
    )
    assert (fsck.returncode, fsck.stdout, fsck.stderr) == (0, b"", b"")
    assert list((store / "tmp").iterdir()) == []
