"""One sandbox: a container with no network, and what the control plane knows about it."""

import functools
import json
import os
import secrets
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

IMAGE = "envhost-test:python"
USERS = ["user", "root", "nobody"]


@functools.cache
def busybox():
    """It supplies the programs that a stock template has and the image lacks, such as tar."""
    run = ["docker", "run", "--rm", "--network=none", "--pull=never", "envhost-test:busybox"]
    return subprocess.check_output([*run, "cat", "/bin/busybox"])


class InsideError(Exception):
    def __init__(self, error, kind):
        super().__init__(error)
        self.kind = kind


class Sandbox:
    def __init__(self, template, timeout, env, metadata, secure, auto_pause):
        self.id = "i" + secrets.token_hex(10)
        self.template, self.metadata, self.auto_pause = template, metadata, auto_pause
        self.env = {"E2B_SANDBOX": "true", "E2B_SANDBOX_ID": self.id, "E2B_TEMPLATE_ID": template}
        self.env |= env
        self.token = secrets.token_hex(32) if secure else None
        self.paused = False
        self.processes = []
        # Only its owner may enter, so in the sandbox only root reaches the socket.
        self._folder = tempfile.TemporaryDirectory(prefix="e2b-stand-in-")
        Path(self._folder.name, "busybox").write_bytes(busybox())
        program = Path(__file__).with_name("inside.py").read_text()
        run = ["docker", "run", "--rm", "--interactive", "--init", "--network=none", "--pull=never"]
        run += [f"--name=e2b-stand-in-{self.id}", f"--volume={self._folder.name}:/stand-in"]
        self._container = subprocess.Popen(
            [*run, IMAGE, "python3", "-c", program],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        if self._container.stdout.readline() != b"ready\n":
            self.wait_until_gone()
            raise RuntimeError(f"no container of {IMAGE} started: run scripts/test-images")
        self.started_at = time.time()
        self.end_at = self.started_at + timeout

    def kill(self):
        self._container.stdin.close()

    def wait_until_gone(self):
        self.kill()
        self._container.wait()
        self._container.stdout.close()
        self._folder.cleanup()

    def lengthen(self, seconds):
        self.end_at = max(self.end_at, time.time() + seconds)

    def set_paused(self, paused):
        self.paused = paused
        self.signal(-1, signal.SIGSTOP if paused else signal.SIGCONT)

    def signal(self, pid, number):
        with self.ask("signal", "root", pid=pid, number=number) as connection:
            receive(connection)

    def open(self, path, user, mode):
        with self.ask("open", user, path=path, writing=mode == "wb") as connection:
            answer, (descriptor,) = receive(connection)
        return answer["path"], open(descriptor, mode)

    def ask(self, action, user, streams=(), **arguments):
        """Returns the connection on which inside.py answers."""
        with open(os.memfd_create("request"), "w+") as request:
            json.dump({"action": action, "user": user} | arguments, request)
            request.seek(0)
            connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
            connection.connect(f"{self._folder.name}/socket")
            socket.send_fds(connection, [b"?"], [request.fileno(), *streams])
        return connection


def receive(connection):
    message, descriptors, _, _ = socket.recv_fds(connection, 65536, 1)
    if not message:
        raise ConnectionResetError("the sandbox has ended")
    answer = json.loads(message)
    if "error" in answer:
        raise InsideError(**answer)
    return answer, descriptors
