"""Makes up a workspace's contents from a seed, and writes and reads them exactly."""

import os
import shutil
import stat

FOLDERS = [f"folder{number}" for number in range(4)]
CHUNKED_SIZE = 4_300_000


def state_of(folder, prefix=""):
    """By path: the mode and bytes of a file, the target of a link, or None for a folder."""
    state = {}
    with os.scandir(folder) as entries:
        for entry in entries:
            path = prefix + entry.name
            if entry.is_symlink():
                state[path] = os.readlink(entry)
            elif entry.is_dir():
                state |= {path: None} | state_of(entry, f"{path}/")
            else:
                with open(entry, "rb", buffering=0) as file:
                    state[path] = (stat.S_IMODE(entry.stat().st_mode), file.read())
    return state


def differences(one, other):
    return sorted(p for p in one.keys() | other.keys() if one.get(p, 0) != other.get(p, 0))


def put_state(folder, state, present=None):
    """The folder itself stays, since a store knows its workspace by the inode too."""
    present = state_of(folder) if present is None else present
    paths = differences(present, state)
    for path in reversed(paths):
        if path in present:
            (shutil.rmtree if present[path] is None else os.unlink)(f"{folder}/{path}")
    for path in (path for path in paths if path in state):
        if state[path] is None:
            os.mkdir(f"{folder}/{path}")
        elif isinstance(state[path], str):
            os.symlink(state[path], f"{folder}/{path}")
        else:
            mode, data = state[path]
            with open(f"{folder}/{path}", "wb") as file:
                os.fchmod(file.fileno(), mode)
                file.write(data)


def changed(state, random, folders=FOLDERS, large=False):
    """Each of the folders gets new bytes in one file, and perhaps other changes."""
    state = state | dict.fromkeys(FOLDERS)
    for folder in folders:
        first, second = (f"{folder}/file{number}" for number in random.sample(range(3), 2))
        state[first] = (random.choice([0o644, 0o755, 0o600]), random.randbytes(16))
        kind = random.randrange(6)
        if kind == 0:
            state.pop(second, None)
        elif kind == 1:
            state[second] = f"target{random.randrange(99)}"
        elif kind == 2:
            state[second] = (0o644, random.randbytes(random.randrange(6000)))
    if large:
        state["large"] = (0o644, random.randbytes(40_000).ljust(CHUNKED_SIZE, b"\0") + b"end")
    return state
