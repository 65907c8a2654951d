"""Each of the soak's checks fails when its invariant is broken by hand."""

import contextlib
import shutil
import signal
import socket
import subprocess
from random import Random

import pytest
from aftermath import Aftermath, check_runs
from caller import Caller
from docker_lab import BUSYBOX
from findings import Broken, Invariant
from raw_mcp import wait_until
from sites import docker
from team import Team
from worker import Worker

from host import text_of

pytest_plugins = ["docker_fixtures", "e2b_backend_fixtures"]


@contextlib.contextmanager
def breaks(invariant, words=None):
    with pytest.raises(Broken, match=words) as raised:
        yield
    assert raised.value.invariant is invariant, raised.value


@pytest.fixture
def site(open_site):
    return open_site("local")


@pytest.fixture
def worker(site):
    with Caller(site) as caller:
        worker = Worker(Team(site, caller), caller, "c0", Random(1))
        worker.begin()
        worker.write()
        worker.command()
        worker.finish()
        yield worker


def store_of(site, worker):
    return site.disk.from_outside(worker.call("list_checkpoints")["store"])


def test_a_lost_write_is_found(site, worker):
    workspace = site.disk.from_outside(site.folder_of(worker.environment) / "workspace")
    (workspace / worker.model.certain_paths()[0]).write_text("older")
    with breaks(Invariant.WRITE):
        worker.check()


def test_a_lost_checkpoint_is_found(site, worker):
    log = store_of(site, worker) / "envhost-log"
    log.write_text("".join(log.read_text().splitlines(keepends=True)[:-2]))
    with breaks(Invariant.CHECKPOINT):
        worker.finish()


def test_a_lost_object_is_found(site, worker):
    worker.team.check_store()
    next(
        path for path in (store_of(site, worker) / "objects").rglob("*") if path.is_file()
    ).unlink()
    with breaks(Invariant.CHECKPOINT):
        worker.team.check_store()


def test_a_second_run_is_found(site, worker):
    check_runs(site)
    worker.run(lambda **arguments: [worker.execute_under_key(**arguments) for _ in range(2)][-1])
    with breaks(Invariant.ONCE):
        check_runs(site)


def test_a_hang_is_found(site, worker):
    site.host.server.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: ") T " in text_of(site.host.pid, "stat"))
    worker.caller.patience = 0.2
    with breaks(Invariant.HANG):
        worker.write()


def test_a_process_left_in_an_environment_is_found(worker):
    worker.team.check_processes()
    worker.call("execute_command", command=f"({worker.team.sleeper()}; true) &")
    wait_until(worker.team.sleepers)
    with breaks(Invariant.PROCESS):
        worker.team.check_processes(patience=0)


def test_a_process_left_beside_the_server_is_found(site):
    argv = [*site.disk.enter, "cat"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE) as stray:
        wait_until(lambda: site.disk.holds(stray.pid))
        with breaks(Invariant.PROCESS):
            Aftermath(site, patience=0).check()


def test_a_descriptor_left_open_is_found(site):
    aftermath = Aftermath(site, patience=0)
    with (
        socket.create_connection(("127.0.0.1", site.host.server.port)),
        breaks(Invariant.DESCRIPTOR, "'socket': .* too many"),
    ):
        aftermath.check()


def test_a_descriptor_that_a_server_opens_late_in_its_start_is_no_leak(site):
    site.host.kill()
    # It clears these away after it has named its URL.
    for number in range(2000):
        site.disk.from_outside(site.folder_of(f"{number:020}")).mkdir(parents=True)
    site.host.start()
    Aftermath(site).check()


def test_a_container_left_is_found(open_site):
    site = open_site("docker")
    assert docker("create", f"--label=envhost.workspace={site.state}/left", BUSYBOX, "true")
    with breaks(Invariant.CONTAINER):
        Aftermath(site, patience=0).check()


def test_a_sandbox_left_is_found(open_site):
    site = open_site("e2b")
    with Caller(site) as caller:
        environment = caller.create()
    site.host.kill()
    shutil.rmtree(site.disk.from_outside(site.folder_of(environment)))
    site.host.start()
    with breaks(Invariant.CONTAINER):
        Aftermath(site, patience=0).check()
