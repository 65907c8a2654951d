"""Prints each figure of `scripts/bench machine` on a line: name, measure and reference."""

import collections
import io
import os
import random
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "support/fixtures"))
sys.path.insert(0, str(Path(__file__).parents[2] / "clients/python"))

import envhost
from checkout import program_under_test

IMAGE, FILES, SIZE = "envhost-test:large", 100_000, 2000
samples = collections.defaultdict(list)


def docker(*arguments, **options):
    return subprocess.check_output(["docker", *arguments], **options).decode().strip()


def make_image():
    chance, data = random.Random(1), io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as tar:
        dockerfile = b"FROM envhost-test:busybox\nCOPY files /opt\nWORKDIR /testbed"
        files = {f"files/{n // 1000}/{n // 20}/{n}": chance.randbytes(SIZE) for n in range(FILES)}
        for name, content in (files | {"Dockerfile": dockerfile}).items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    docker("build", "--quiet", "--tag", IMAGE, "-", input=data.getvalue())


@contextmanager
def timed(*names):
    start = time.perf_counter()
    yield
    for name in names:
        samples[name].append(1000 * (time.perf_counter() - start))


def start(image):
    return docker("run", "--detach", "--init", image, "sleep", "9999")


def with_docker():
    with timed("run and exec"):
        source = start(IMAGE)
        docker("exec", source, "true")
    docker("exec", source, "sh", "-c", "echo 1 > /etc/changed")
    with ThreadPoolExecutor(8) as pool, timed("and execs"):
        with timed("commit and starts"):
            with timed("commit"):
                image = docker("commit", source)
            forks = list(pool.map(start, [image] * 8))
        list(pool.map(lambda fork: docker("exec", fork, "true"), forks))
    with timed("start"):
        again = start(image)
    docker("rm", "--force", source, again, *forks)
    docker("rmi", image)


def with_envhost(host):
    with timed("first"):
        source = host.create(image=IMAGE)
        source.execute("true")
    for number in range(10):
        with timed("step"):
            assert source.execute(f"echo {number} > /etc/changed").changes.paths == ["/etc/changed"]
        with timed("undo"):
            assert source.undo().changed == ["/etc/changed"]
    source.execute("rm /opt/0/0/0")
    with timed("fetch"):
        assert source.undo().changed == ["/opt/0/0/0"]
    source.execute("echo 1 > /etc/changed")
    with ThreadPoolExecutor(8) as pool, timed("used"):
        with timed("fork"):
            forks = source.fork(count=8)
        seen = pool.map(lambda fork: fork.execute("cat /etc/changed").stdout, forks)
        assert set(seen) == {"1\n"}
    for each in source, *forks:
        each.delete()


def create_cold(host):
    for name, pipeline in ("create", None), ("routed", "routed"), ("bridge", "bridge"):
        with timed(name):
            made = host.create(pipeline, image=IMAGE)
        made.delete()
    with timed("run"):
        started = start(IMAGE)
    docker("rm", "--force", started)


def resident_mib(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("RssAnon:")[1].split()[0]) / 1024


def footprint(settings, state, count=4):
    """The store's MB, and the MiB of the container's processes and of the server, for each."""
    with envhost.Host.start(settings) as host:
        own = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
        before = sum(map(resident_mib, own))
        boxes = [host.create(image=IMAGE) for _ in range(count)]
        for box in boxes:
            box.execute("echo 1 > /etc/changed; echo 1 > changed")
        stored = sum(file.stat().st_size for file in state.rglob("*") if file.is_file())
        container = boxes[0].call("environment_status")["containerId"]
        inside = docker("top", container, "-o", "pid").split()[1:]
        grown = sum(map(resident_mib, own)) - before
        return stored / count / 1e6, sum(map(resident_mib, inside)), grown / count


if not docker("images", "--quiet", IMAGE):
    make_image()
with tempfile.TemporaryDirectory() as temporary:
    os.environ |= {
        "ENVHOST_STATE_DIR": temporary,
        "TMPDIR": temporary,
        "ENVHOST_PROGRAM": str(program_under_test()),
    }
    settings = {"pipeline": ["checkpoint", "docker"], "docker": {"image": IMAGE}}
    others = {
        "routed": {"pipeline": ["checkpoint", "network", "docker"], "network": {"allow": []}},
        "bridge": {"docker": {"network": "bridge"}},
    }
    with envhost.Host.start(settings | {"pipelines": others}) as server:
        for _ in range(15):
            create_cold(server)
        for _ in range(3):
            with_docker()
            with_envhost(server)
    whole = footprint(settings, Path(temporary))
    narrow = footprint(settings | {"checkpoint": {"scope": "workspace"}}, Path(temporary))

for ours, theirs in {
    "step": "commit",
    "undo": "start",
    "create": "run",
    "routed": "run",
    "bridge": "run",
    "first": "run and exec",
    "fetch": "start",
    "fork": "commit and starts",
    "used": "and execs",
}.items():
    print(ours, statistics.median(samples[ours]), statistics.median(samples[theirs]))
print("store", whole[0], FILES * SIZE / 1e6)
print("guest", whole[1], narrow[1])
print("host", whole[2], narrow[2])
