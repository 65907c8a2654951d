"""The server under test, as a process that can be looked into, harmed and started again."""

import contextlib
import ctypes
import os
import secrets
import signal
import socket
import threading
from pathlib import Path

from server_fixtures import Server

PIDFD_GETFD = 438  # the same on every architecture
LIBC = ctypes.CDLL(None)


def text_of(pid, name):
    """Empty once the process has gone."""
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace").replace("\0", " ")
    return ""


class Host:
    def __init__(self, program, folder, settings, state, disk):
        variables = {
            "ENVHOST_STATE_DIR": state,
            "ENVHOST_TOKEN": secrets.token_hex(16),
            "ENVHOST_LOG": "warning",
        }
        self.server = Server(program, folder, settings, variables, (), None)
        self.server.argv[:0] = [*disk.enter, "env", f"--chdir={self.server.cwd}"]
        self.disk = disk
        self.is_up = threading.Event()
        self.life = 0

    @property
    def pid(self):
        return self.server.process.pid

    def start(self):
        self.server.start()
        self.url = self.server.url
        self.life += 1
        self.is_up.set()

    def kill(self):
        # First, since the port may soon be someone else's.
        self.is_up.clear()
        self.server.stop(signal.SIGKILL)

    def close(self):
        if self.is_up.is_set():
            self.is_up.clear()
            self.server.process.kill()
            self.server.wait()
        for pid in self.disk.processes():
            self.kill_process(pid)

    def kill_process(self, pid):
        """By a handle, so that a number that was used again harms nothing else."""
        with contextlib.suppress(ProcessLookupError), open(os.pidfd_open(pid)) as handle:
            if self.disk.holds(pid):
                signal.pidfd_send_signal(handle.fileno(), signal.SIGKILL)
                return True
        return False

    def children(self):
        """Those that have ended and were not waited for, too."""
        parent = [str(self.pid)]
        pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
        return [p for p in pids if text_of(p, "stat").rpartition(") ")[2].split()[1:2] == parent]

    def descriptors(self):
        targets = {}
        for entry in Path(f"/proc/{self.pid}/fd").iterdir():
            with contextlib.suppress(OSError):
                targets[int(entry.name)] = os.readlink(entry)
        return targets

    def cut_stream(self, random, is_to_guest):
        """Shuts one of the server's own Unix sockets down, which both of its ends then notice."""
        numbers = [n for n, target in self.descriptors().items() if target.startswith("socket:")]
        random.shuffle(numbers)
        with open(os.pidfd_open(self.pid)) as handle:
            for number in numbers:
                if (copy := LIBC.syscall(PIDFD_GETFD, handle.fileno(), number, 0)) < 0:
                    continue
                try:
                    stream = socket.socket(fileno=copy)
                except OSError:  # the number is a file's by now
                    os.close(copy)
                    continue
                with stream, contextlib.suppress(OSError):
                    names = stream.getsockname(), stream.getpeername()
                    if stream.family == socket.AF_UNIX and is_to_guest(*names):
                        stream.shutdown(socket.SHUT_RDWR)
                        return True
        return False
