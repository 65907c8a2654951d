"""What the e2b backend's calls cost in requests, and how they survive a bad network."""

import itertools

import pytest
from raw_mcp import wait_until

pytest_plugins = ["docker_fixtures", "e2b_backend_fixtures"]


@pytest.fixture
def faults(cloud):
    from stand_in import Fault

    return Fault


def suffered(cloud, fault):
    return [request for request in cloud.log if request.fault is fault]


def test_a_command_runs_once_and_answers_whatever_is_lost(backend, cloud, faults):
    with backend.mcp() as client:
        client.sh("true")
        plans = [
            [(faults.LOST_ANSWER, "/SendInput")],
            [(faults.CUT_STREAM, "")],
            [(faults.LOST_ANSWER, "/SendInput"), (faults.CUT_STREAM, ""), (faults.CUT_STREAM, "")],
            [(faults.RATE_LIMIT, "/SendInput"), (faults.UNAVAILABLE, "/SendInput")],
            [(faults.CUT_STREAM, ""), (faults.UNAVAILABLE, "/Connect")],
        ]
        for count, plan in enumerate(plans, 1):
            for step in plan:
                cloud.faults.plan(*step)
            assert client.sh("echo >> runs; wc -l < runs") == f"{count}\n"
            wait_until(cloud.faults.have_all_struck)
        assert client.sh("wc -l < runs") == f"{len(plans)}\n"
        events = client.succeed("wait_events", after=0, waitMs=0)["events"]
        assert "disconnected" not in [event.get("status") for event in events]


def test_output_printed_while_no_stream_is_open_is_not_lost(backend, cloud, faults):
    with backend.mcp() as client:
        command = "for n in $(seq 0 9); do read go; seq ${n}001 ${n}999; done"
        process = client.succeed("start_process", command=command)["processId"]
        for _ in range(10):
            client.succeed("write_to_process", processId=process, input="\n")
            wait_until(cloud.drop_streams)
        cloud.faults.plan(faults.CUT_STREAM, "", times=3)
        expected = "".join(f"{n}\n" for n in range(10_000) if n % 1000)
        assert client.output_of(process) == expected
        assert suffered(cloud, faults.CUT_STREAM)


def test_it_waits_as_long_as_a_429_says_on_both_planes(backend, cloud, faults):
    cloud.faults.retry_after = 1
    cloud.faults.plan(faults.RATE_LIMIT, "/sandboxes")
    cloud.faults.plan(faults.RATE_LIMIT, "/Start")
    assert backend.sh("echo done") == "done\n"
    limited = suffered(cloud, faults.RATE_LIMIT)
    assert len(limited) == 2
    for refused in limited:
        later = cloud.log[cloud.log.index(refused) + 1 :]
        retry = next(request for request in later if request.path == refused.path)
        assert retry.time - refused.time >= 1


def test_a_connect_outlasts_a_change_of_state_and_a_failed_kill_is_repeated(backend, cloud, faults):
    with backend.mcp() as client:
        client.succeed("start_environment")
        client.succeed("stop_environment", freeze=True)
        cloud.faults.plan(faults.CHANGING_STATE, "/connect", times=2)
        client.succeed("start_environment")
        cloud.faults.plan(faults.FAILED_KILL, "")
    assert cloud.faults.have_all_struck()
    assert cloud.sandboxes == {}


@pytest.mark.parametrize(
    ("pipeline", "most"), [(["e2b"], 1), (["checkpoint", "e2b"], 3)], ids=["plain", "checkpoint"]
)
def test_a_command_and_an_edit_take_few_requests_on_kept_connections(
    backend, cloud, pipeline, most
):
    def requests_of(operation, **arguments):
        before = len(cloud.log)
        client.succeed(operation, **arguments)
        return len(cloud.log) - before

    with backend.mcp(pipeline=pipeline) as client:
        client.sh("echo 0 > file")
        client.sh("true")
        start = len(cloud.log)
        counts = []
        for old, new in itertools.pairwise("012345"):
            counts.append(requests_of("execute_command", command="echo >> log; echo said"))
            counts.append(requests_of("edit_file", path="file", search=old, replace=new))
        assert min(counts) >= 1
        assert max(counts) <= most, counts
        # A result may overtake its request's answer, so up to four connections take turns.
        assert len({request.client_port for request in cloud.log[start:]}) <= 4
