"""Prints each figure of `scripts/bench network` on a line: name, measure and reference."""

import functools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "support/fixtures"))

import httpx2
from checkout import program_under_test
from docker_lab import PYTHON, Client
from network_lab import made_up_internet

PROGRAM = program_under_test()
# Confinement as it was before it had a network, the user's tools and a filter.
PLAIN = "local = {confine = true, tools = false, filter_calls = false}\n"
ROUTED = 'local.confine = true\nnetwork.allow = ["allowed.test"]\n'
DOCKER = (
    f'pipeline = ["network", "docker"]\ndocker.image = "{PYTHON}"\nnetwork.allow = ["allowed.test"]'
)

DOWNLOAD = """
import socket, time
link, buffer, size = socket.create_connection(("allowed.test", 80)), bytearray(1 << 20), 0
start = time.perf_counter()
link.sendall(b"GET /large HTTP/1.0\\r\\n\\r\\n")
while count := link.recv_into(buffer):
    size += count
assert size > 1 << 30
print(size / 1e6 / (time.perf_counter() - start))
"""
CONNECT = """
import socket, statistics, time
address = socket.gethostbyname("allowed.test")
def once():
    start = time.perf_counter()
    with socket.create_connection((address, 7)) as link:
        assert link.recv(6)
        return 1000 * (time.perf_counter() - start)
print(statistics.median(once() for _ in range(200)))
"""


def medians(*samples, rounds):
    """They take turns, so that changes in load reach all alike."""
    runs = [[sample() for sample in samples] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*runs, strict=True)]


def command(folder, settings):
    file = folder / f"{abs(hash(settings))}.toml"
    file.write_text(settings)
    return [PROGRAM, "-c", file, "--workspace", folder / "workspace"]


def start_ms(argv):
    """To the first command's result."""
    start = time.perf_counter()
    with Client([*argv, "mcp"]) as client:
        client.sh("true")
        return 1000 * (time.perf_counter() - start)


def traffic(folder):
    with made_up_internet("--no-capture") as internet:
        (internet.www / "large").write_bytes(bytes(1 << 30))
        for name, settings in ("confined", ROUTED), ("docker", DOCKER):
            with Client([*internet.at_home, *command(folder, settings), "mcp"]) as client:
                for figure, script in ("download", DOWNLOAD), ("connect", CONNECT):
                    argv = ["/usr/bin/python3", "-c", script]
                    inside, direct = medians(
                        lambda argv=argv: float(
                            client.succeed("execute_command", argv=argv)["stdout"]
                        ),
                        lambda argv=argv: float(
                            subprocess.check_output([*internet.at_home, *argv])
                        ),
                        rounds=5,
                    )
                    print(f"{figure}-{name}", inside, direct)


def start(folder):
    routed = f'pipeline = ["network", "local"]\n{ROUTED}'
    forms = f'pipeline = ["local"]\n{PLAIN}', routed + "local.tools = false", routed
    samples = [functools.partial(start_ms, command(folder, one)) for one in forms]
    plain, routed, whole = medians(*samples, rounds=60)
    print("start", routed, plain)
    print("start-tools", whole, plain)


def proportional_mib(pid):
    own = Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]
    children = " ".join(file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/children"))
    return int(own) / 1024 + sum(map(proportional_mib, children.split()))


def kernel_mib():
    fields = dict(line.split()[:2] for line in Path("/proc/meminfo").read_text().splitlines())
    return (
        sum(int(fields[name]) for name in ["SUnreclaim:", "KernelStack:", "PageTables:", "Percpu:"])
        / 1024
    )


def idle_mib(folder, settings, count=500):
    time.sleep(3)  # the kernel frees earlier namespaces late
    before = kernel_mib()
    argv = [*command(folder, settings), "serve", "--private"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        url, token = server.stdout.readline().decode().split('"')[3::4]
        headers = {"Authorization": f"Bearer {token}"}
        with httpx2.Client(base_url=url, headers=headers, trust_env=False, timeout=60) as http:
            for _ in range(count):
                made = http.post("/v1/environments", json={}).raise_for_status().headers["location"]
                http.post(f"{made}/execute_command", json={"command": "true"}).raise_for_status()
        time.sleep(12)  # spare threads and keepers end after 10 s
        return (proportional_mib(server.pid) + kernel_mib() - before) / count


with tempfile.TemporaryDirectory() as temporary:
    top = Path(temporary)
    (top / "workspace").mkdir()
    os.environ |= {"ENVHOST_STATE_DIR": str(top / "state"), "ENVHOST_LOG": "error"}
    parts = sys.argv[1:] or ["traffic", "start", "idle"]
    if "traffic" in parts:
        traffic(top)
    if "start" in parts:
        start(top)
    if "idle" in parts:
        print("idle", idle_mib(top, ROUTED), idle_mib(top, PLAIN))
