"""A tmpfs in a mount namespace of its own. Whatever runs in that namespace is the test's."""

import contextlib
import errno
import os
import subprocess
from pathlib import Path

from docker_fixtures import lacking

MOUNT = 'mount -t tmpfs -o size="$1"m tmpfs "$0" && echo mounted && read -r _'


class SmallDisk:
    def __init__(self, path, mebibytes):
        if os.geteuid() != 0:
            lacking("only root can make a mount namespace and enter it")
        path.mkdir()
        self.path = path
        self._holder = subprocess.Popen(
            ["unshare", "--mount", "sh", "-c", MOUNT, path, str(mebibytes)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout.readline() == b"mounted\n", "cannot mount a tmpfs"
        self._namespace = os.readlink(f"/proc/{self._holder.pid}/ns/mnt")
        assert self._namespace != os.readlink("/proc/self/ns/mnt")
        self._ballast = self.from_outside(path / "ballast")
        self.enter = ["nsenter", f"--target={self._holder.pid}", "--mount"]
        self.fills = 0

    def close(self):
        self._holder.communicate()

    def from_outside(self, path):
        return Path(f"/proc/{self._holder.pid}/root{path}")

    def fill(self):
        """Takes all the room there is. Call it again for what has come free since."""
        self.fills += 1
        with self._ballast.open("ab") as file:
            step = 16 << 20
            while step >= 4096:
                try:
                    os.posix_fallocate(file.fileno(), os.fstat(file.fileno()).st_size, step)
                except OSError as error:
                    if error.errno != errno.ENOSPC:
                        raise
                    step //= 4

    def free(self):
        self._ballast.unlink(missing_ok=True)

    def holds(self, pid):
        with contextlib.suppress(OSError):
            return os.readlink(f"/proc/{pid}/ns/mnt") == self._namespace
        return False

    def processes(self):
        pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
        return [pid for pid in pids if pid != self._holder.pid and self.holds(pid)]
