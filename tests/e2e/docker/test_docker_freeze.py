"""stop_environment with freeze: the container is paused, and its processes go on afterwards."""

import pytest
from raw_mcp import wait_until
from test_serve_docker import container_of, containers, delete, start  # noqa: F401 (fixtures)

pytest_plugins = ["docker_fixtures", "server_fixtures"]

ECHO = "echo first; read word; echo $word"


def state_of(lab, container):
    return lab.inspect(container)["State"]["Status"]


@pytest.mark.parametrize("direct_socket", [True, False])
def test_a_frozen_process_goes_on_after_a_start(lab, direct_socket):
    with lab.mcp(direct_socket=direct_socket) as client:
        process = client.succeed("start_process", command=ECHO)["processId"]
        container = client.container()
        for _ in range(2):
            assert client.succeed("stop_environment", freeze=True)["status"] == "disconnected"
            assert state_of(lab, container) == "paused"
        assert "start_environment" in client.fail("execute_command", command="true")
        client.succeed("start_environment")
        client.succeed("write_to_process", processId=process, input="second\n")
        assert client.output_of(process) == "first\nsecond\n"
        client.succeed("stop_environment", freeze=True)  # closing must remove it all the same


def test_a_paused_container_can_be_stopped_and_removed(lab):
    with lab.mcp(copy_workspace=True) as client:
        client.sh("echo kept > note")
        container = client.container()
        client.succeed("stop_environment", freeze=True)
        client.succeed("stop_environment")
        client.succeed("stop_environment", freeze=True)
        assert state_of(lab, container) == "exited"
        client.succeed("start_environment")
        client.succeed("stop_environment", freeze=True)
        client.succeed("stop_environment", remove=True)
        assert lab.containers() == []
        assert (lab.workspace / "note").read_text() == "kept\n"


def test_a_served_environment_stays_frozen_across_a_restart(lab, start):  # noqa: F811
    server = start()
    environment = server.create("box")
    process = server.call(environment, "start_process", command=ECHO)["processId"]
    container = container_of(server, environment)
    server.call(environment, "stop_environment", freeze=True)
    server.restart()
    assert server.call(environment, "environment_status")["status"] == "disconnected"
    assert state_of(lab, container) == "paused"
    server.call(environment, "start_environment")
    server.call(environment, "write_to_process", processId=process, input="second\n")

    def printed():
        return server.call(environment, "process_output", processId=process)["stdout"]

    wait_until(lambda: printed() == "first\nsecond\n")
    server.call(environment, "stop_environment", freeze=True)
    delete(server, environment)
