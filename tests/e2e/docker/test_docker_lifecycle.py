"""Starting, stopping and outliving, and what happens when a part goes away."""

import pytest
from raw_mcp import error_text, wait_until

pytest_plugins = ["docker_fixtures"]


def test_without_auto_start_it_runs_between_start_and_stop(lab):
    with lab.mcp(auto_start=False, ports={"auto": 80}) as client:
        assert "start_environment" in client.fail("execute_command", command="true")
        assert lab.containers() == []
        started = client.succeed("start_environment")
        assert lab.containers() == [started["containerId"]]
        assert [port["containerPort"] for port in started["ports"]] == [80]
        client.sh("echo kept > /tmp/note")

        assert client.succeed("stop_environment")["status"] == "disconnected"
        assert not lab.inspect(started["containerId"])["State"]["Running"]
        assert "start_environment" in client.fail("execute_command", command="true")
        client.succeed("start_environment")
        assert client.sh("cat /tmp/note") == "kept\n"

        assert "containerId" not in client.succeed("stop_environment", remove=True)
        assert lab.containers() == []


def test_without_auto_remove_a_process_lasts_between_calls(lab):
    start = {"command": "echo first; read word; echo $word"}
    assert lab.call("start_process", start, code=1)["error"]["code"] == "unsupported"
    process = {"processId": lab.call("start_process", start, auto_remove=False)["processId"]}
    lab.call("write_to_process", process | {"input": "second\n"}, auto_remove=False)
    with lab.mcp(auto_remove=False) as client:
        assert client.output_of(process["processId"]) == "first\nsecond\n"
    assert len(lab.containers()) == 1
    lab.call("stop_environment", {"remove": True}, auto_remove=False)


@pytest.mark.parametrize(
    ("action", "causes"), [(["kill"], ["was killed"]), (["rm", "-f"], ["removed", "was killed"])]
)
def test_the_containers_end_is_an_event_and_the_next_call_goes_on(lab, action, causes):
    with lab.mcp() as client:
        client.sh("echo kept > note")
        lab.docker(*action, client.container())
        event = client.await_status("disconnected")
        assert event["environmentType"] == "docker"
        assert any(cause in event["message"] for cause in causes), event
        assert client.sh("cat note") == "kept\n"
        client.await_status("connected")


def test_running_out_of_memory_is_given_as_the_cause(lab):
    with lab.mcp(memory="32MiB", read_only_root=True) as client:
        # A file in a tmpfs belongs to no process, so killing the writer frees nothing.
        hog = "while :; do cat /dev/zero >> /tmp/hog; done"
        client.call("start_process", command=f"for i in 1 2 3 4 5 6; do ({hog}) & done; wait")
        assert "out of memory" in client.await_status("disconnected")["message"]


def test_the_next_start_removes_a_dead_hosts_container_but_not_a_lasting_one(lab):
    containers = []
    for auto_remove in [False, True]:
        client = lab.mcp(auto_remove=auto_remove)
        try:
            containers.append(client.container())
        finally:
            client.process.kill()
            client.close()
    lab.sh("true")
    wait_until(lambda: containers[1] not in lab.containers())
    assert lab.containers() == [containers[0]]
    lab.call("stop_environment", {"remove": True}, auto_remove=False)


def test_a_direct_socket_needs_no_engine_once_it_is_open(lab, proxy):
    with lab.mcp(host=proxy.host) as client:
        client.sh("true")
        proxy.go_away()
        assert client.sh("echo up; ls -A /.envhost-sockets") == "up\n"
        assert "Read-only" in client.sh("touch /.envhost-sockets/x 2>&1 || true")
        proxy.come_back()


def test_cutting_the_stream_loses_no_background_output(lab, proxy):
    count = "i=0; until [ -e stop ]; do echo $i; i=$((i+1)); sleep 0.002; done; echo $i > total"
    with lab.mcp(host=proxy.host, direct_socket=False) as client:
        process = client.succeed("start_process", command=count)["processId"]
        offset = 0
        for _ in range(3):
            news = client.succeed(
                "process_output", processId=process, stdoutOffset=offset, waitMs=10_000
            )
            assert news["stdoutOffset"] > offset
            offset = news["stdoutOffset"]
            proxy.cut()
            assert "stream" in client.await_status("disconnected")["message"]
            client.await_status("connected")
        (lab.workspace / "stop").touch()
        lines = client.output_of(process).split()
    assert lines == [str(n) for n in range(int((lab.workspace / "total").read_text()))]


def test_it_reconnects_when_the_engine_comes_back(lab, proxy):
    with lab.mcp(host=proxy.host, direct_socket=False) as client:
        process = client.succeed("start_process", argv=["sleep", "300"])["processId"]
        container = client.container()
        proxy.go_away()
        assert proxy.host in client.await_status("disconnected")["message"]
        assert client.fail("execute_command", command="true").startswith("unavailable: ")
        proxy.come_back()
        client.await_status("connected")
        assert client.container() == container
        assert client.succeed("process_status", processId=process)["running"]


def test_a_command_in_flight_fails_and_is_not_run_again(lab, proxy):
    runs = lab.workspace / "runs"
    with lab.mcp(host=proxy.host, direct_socket=False) as client:
        client.start("execute_command", command="echo $$ >> runs; exec sleep 300")
        wait_until(lambda: runs.exists() and runs.read_text())
        proxy.cut()
        assert error_text(client.receive()["result"]).startswith("unavailable: ")
        client.sh("while [ -e /proc/$(head -1 runs) ]; do sleep 0.01; done", timeoutMs=20_000)
    assert len(runs.read_text().split()) == 1
