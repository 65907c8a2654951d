"""A slow, greedy or noisy client holds up nobody else."""

import contextlib
import select
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from raw_http import STREAM, HeldCall, RawConnection
from raw_mcp import has_ended, pid_in, wait_until
from server_fixtures import body_of, refusal

pytest_plugins = ["server_fixtures"]

# Longer than a test may take, so that no timeout can be what lets the others through.
PATIENT = "[server]\nclient_timeout = 600"
FLOOD = "echo $$ > pid; exec yes"


def assert_served(server, environment):
    for turn in range(3):
        assert server.sh(environment, f"echo {turn} | tee file") == f"{turn}\n"
    url = f"/v1/environments/{environment}/files?path=file"
    with RawConnection(server).head("GET", url) as newcomer:
        assert newcomer.response().content == b"2\n"


def stall_while_sending(server, environment):
    base = f"/v1/environments/{environment}"
    promise = {"Content-Length": 1000}
    return [
        RawConnection(server),
        RawConnection(server).send(b"GET /healthz HTTP/1.1\r\nHo"),
        RawConnection(server).head("POST", f"{base}/list_files", promise).send(b"{"),
        RawConnection(server).head("PUT", f"{base}/files?path=half", promise).send(b"half"),
    ]


@contextlib.contextmanager
def repeating(step):
    """Runs step over and over on another thread, from before the block until after it."""
    done = threading.Event()

    def repeat():
        while not done.is_set():
            step()

    step()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(repeat)
        try:
            yield
        finally:
            done.set()
        running.result()


def test_others_are_served_while_clients_stall_in_their_header_or_body(serve):
    server = serve(PATIENT)
    slow, other = server.create(), server.create()
    with contextlib.ExitStack() as stalled:
        for _ in range(16):
            for connection in stall_while_sending(server, slow):
                stalled.enter_context(connection)
        assert_served(server, other)
        assert_served(server, slow)


def test_others_are_served_while_nobody_reads_a_flood_or_a_download(serve):
    server = serve(PATIENT)
    noisy, other = server.create(), server.create()
    server.sh(noisy, "truncate -s 8G sparse")
    with (
        RawConnection(server).execute(noisy, FLOOD, STREAM) as flood,
        RawConnection(server).head("GET", f"/v1/environments/{noisy}/files?path=sparse") as file,
    ):
        for connection in (flood, file):
            assert connection.socket.recv(12) == b"HTTP/1.1 200"
        assert_served(server, other)
        assert_served(server, noisy)
        assert not has_ended(pid_in(server.workspace(noisy) / "pid"))


@pytest.mark.parametrize("live", [True, False], ids=["read", "kept"])
def test_others_are_served_while_a_command_floods(server, live):
    noisy, other = server.create(), server.create()
    with RawConnection(server).execute(noisy, FLOOD, STREAM if live else {}) as flood:
        pid = pid_in(server.workspace(noisy) / "pid")
        with repeating(lambda: flood.socket.recv(1 << 20)) if live else contextlib.nullcontext():
            assert_served(server, other)
        assert not has_ended(pid)
    wait_until(lambda: has_ended(pid))


def test_a_huge_body_is_refused_when_it_is_announced(serve):
    server = serve(PATIENT)
    base = f"/v1/environments/{server.create()}"
    for method, path in [("POST", f"{base}/list_files"), ("PUT", f"{base}/files?path=a")]:
        with RawConnection(server).head(method, path, {"Content-Length": 1 << 50}) as connection:
            assert refusal(connection.response()) == (413, "too_large")


def test_others_are_served_while_huge_bodies_are_announced_and_sent(serve):
    server = serve(PATIENT)
    greedy, other = server.create(), server.create()
    base = f"/v1/environments/{greedy}"
    with contextlib.ExitStack() as stack:
        for _ in range(16):
            announced = stack.enter_context(RawConnection(server))
            announced.head("POST", f"{base}/write_file", {"Content-Length": 150 << 20}).send(b"{")
        headers = {"Content-Type": "application/octet-stream", "Content-Length": 60 << 30}
        upload = stack.enter_context(RawConnection(server))
        upload.head("POST", f"{base}/execute_command?command=wc%20-c", headers)
        with repeating(lambda: upload.send(bytes(1 << 20))):
            assert_served(server, other)


def test_stalled_clients_are_cut_off_and_a_quiet_command_is_not(serve):
    server = serve("[server]\nclient_timeout = 1")
    slow, quiet = server.create(), server.create()
    with (
        HeldCall(server, quiet) as waiting,
        RawConnection(server).execute(slow, FLOOD, STREAM),
    ):
        silent, header, body, upload = stall_while_sending(server, slow)
        for connection in (silent, header):
            with connection:
                assert connection.read_to_end()[:12] in (b"", b"HTTP/1.1 408")
        for connection in (body, upload):
            with connection:
                assert refusal(connection.response()) == (408, "cancelled")
                assert connection.read_to_end() == b""
        flood = pid_in(server.workspace(slow) / "pid")
        wait_until(lambda: has_ended(flood))
        waiting.release()
        assert body_of(waiting.response())["stdout"] == "released\n"
    assert not (server.workspace(slow) / "half").exists()


def test_a_header_that_trickles_is_cut_off(serve):
    server = serve("[server]\nclient_timeout = 1")
    with RawConnection(server).send(b"GET /healthz HTTP/1.1\r\nX-Filler: ") as connection:
        wait_until(lambda: select.select([connection.send(b"x").socket], [], [], 0.05)[0])
        assert connection.read_to_end()[:12] in (b"", b"HTTP/1.1 408")
