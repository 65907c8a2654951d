"""How long a warm pool waits, and how much it starts at once."""

import os
import signal
import threading
from pathlib import Path

from limit_rows import limit
from mock_api import answer
from raw_mcp import PATIENCE_S, stop_process, wait_until
from test_serve_warm import await_figures, figures, waiting

pytest_plugins = ["mock_api", "server_fixtures"]

LOCAL = 'pipeline = ["local"]\nwarm = 1\n[pipelines.cold]\n[server]\nclient_timeout = 100000\n'


def wake_the_pool(server):
    """So that it sees a jump of the clock."""
    server.http.delete(f"/v1/environments/{server.create('cold')}")


@limit("Server", "A waiting environment's answer")
def test_a_silent_environment_is_not_handed_out(serve):
    server = serve(LOCAL)
    (silent,) = waiting(server, 1)
    tasks = f"/proc/{server.process.pid}/task"
    (guest,) = (
        int(pid)
        for task in os.listdir(tasks)
        for pid in Path(tasks, task, "children").read_text().split()
    )
    stop_process(guest)
    try:
        made = server.create()
    finally:
        os.kill(guest, signal.SIGCONT)
    assert made != silent
    await_figures(server, lost=1, hits=0, misses=1)
    assert waiting(server, 1) != {silent}


@limit("Server", "An environment's wait in a full pool")
def test_an_environment_that_has_waited_an_hour_is_replaced(serve, clock):
    server = serve(LOCAL)
    before = waiting(server, 1)
    clock.jump(3601)
    wake_the_pool(server)
    wait_until(lambda: waiting(server, 1) != before)
    assert figures(server)["lost"] == 0


@limit("Server", "The pause after a pool's failed start")
def test_the_pause_stops_growing_at_a_minute(serve, clock, tmp_path):
    (tmp_path / "seed").write_text("not a folder")
    server = serve(f"{LOCAL}[pipelines.bad]\nwarm = 3\nlocal.workspace = '{tmp_path}/seed'")
    wait_until(lambda: figures(server, "bad")["failures"])
    while (failures := figures(server, "bad")["failures"]) < 10:
        clock.jump(61)
        wake_the_pool(server)
        wait_until(lambda: figures(server, "bad")["failures"] > failures)
    assert failures == 10


@limit("Server", "`warm`")
def test_one_starts_at_a_time_until_a_start_has_worked(api, serve):
    released = threading.Event()

    def refuse_late(handler):
        released.wait(PATIENCE_S)
        answer(400, {})(handler)

    api.on("POST ", refuse_late)
    url = f"http://{api.address}"
    server = serve(f'pipeline = ["e2b"]\nwarm = 9\n[e2b]\napi_url = "{url}"\napi_key = "e2b_key"')
    wait_until(lambda: api.count("POST "))
    assert figures(server)["starting"] == 1
    released.set()
