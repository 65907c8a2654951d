"""A real sshd on 127.0.0.1, with keys and settings of its own."""

import contextlib
import os
import socket
import subprocess
import time
from pathlib import Path

import pytest

SSHD = "/usr/sbin/sshd"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.contextmanager
def listening(folder):
    """Yields the port. Another process may take a free port first, so it tries a few."""
    log = folder / "sshd.log"
    for _ in range(5):
        port = free_port()
        log.write_text("")
        argv = [SSHD, "-D", "-E", log, "-f", folder / "sshd_config", "-p", str(port)]
        with subprocess.Popen(argv) as sshd:
            try:
                while sshd.poll() is None and "Server listening" not in log.read_text():
                    time.sleep(0.01)
                if sshd.poll() is None:
                    yield port
                    return
            finally:
                sshd.terminate()
    pytest.fail(f"sshd did not start: {log.read_text()}")


@contextlib.contextmanager
def shared_connection(ssh, control):
    """Yields the options that use it. Conformance would otherwise log in hundreds of times."""
    with subprocess.Popen([*ssh, "-MN", "-S", control, "box"], stdin=subprocess.DEVNULL) as master:
        try:
            while not control.exists():
                assert master.poll() is None, "ssh could not log in"
                time.sleep(0.01)
            yield ["-S", str(control)]
        finally:
            master.terminate()


@pytest.fixture(scope="module")
def ssh_command(tmp_path_factory):
    """An ssh command line that logs in there as this user, with a home folder of its own."""
    folder = tmp_path_factory.mktemp("sshd")
    for key in ["host_key", "user_key"]:
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / key], check=True)
    if os.geteuid() == 0:
        # Root's sshd needs this empty folder, which the system's service would make.
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
    (folder / "sshd_config").write_text(f"""
        ListenAddress 127.0.0.1
        HostKey {folder}/host_key
        AuthorizedKeysFile {folder}/user_key.pub
        AuthenticationMethods publickey
        DisableForwarding yes
        PermitUserRC no
        PidFile none
        StrictModes no
        SetEnv HOME={folder} TMPDIR={folder}
    """)
    (folder / "known_hosts").write_text(f"box {(folder / 'host_key.pub').read_text()}")
    with listening(folder) as port:
        (folder / "ssh_config").write_text(f"""
            HostName 127.0.0.1
            Port {port}
            HostKeyAlias box
            UserKnownHostsFile {folder}/known_hosts
            IdentityFile {folder}/user_key
            IdentityAgent none
            BatchMode yes
        """)
        ssh = ["ssh", "-F", str(folder / "ssh_config")]
        with shared_connection(ssh, folder / "s") as sharing:
            yield [*ssh, *sharing, "box"]
