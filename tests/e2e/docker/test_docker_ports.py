"""Published ports."""

import contextlib
import socket

from docker_lab import PYTHON, fetch, free_port
from raw_mcp import wait_until

pytest_plugins = ["docker_fixtures"]


def published(client):
    ports = client.succeed("list_ports")["ports"]
    return {port["containerPort"]: (port["address"], port["hostPort"]) for port in ports}


def serve(client, port):
    client.succeed("start_process", argv=["python3", "-m", "http.server", str(port)])


def test_ports_are_on_loopback_unless_an_address_is_given(lab):
    (lab.workspace / "page").write_text("served")
    port = free_port()
    with lab.mcp(image=PYTHON, ports={port: 80, f"127.0.0.2:{port}": 81}, user="0") as client:
        assert published(client) == {80: ("127.0.0.1", port), 81: ("127.0.0.2", port)}
        serve(client, 80)
        assert fetch(port, "/page") == "served"


def test_a_second_environment_cannot_have_the_same_port(lab):
    port = free_port()
    with lab.mcp(ports={port: 80}) as first:
        container = first.container()
        assert f"{port} is already in use" in lab.refusal(ports={port: 80})
        assert lab.containers() == [container]


def test_a_port_that_a_host_program_has_is_busy(lab):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        assert lab.refusal(ports={port: 80}).startswith(f"busy: the host port {port} is already")


def test_automatic_ports_never_collide(lab):
    keys = {"ports": {"auto": 80, "auto-db": 5432}, "expose_common_ports": None}
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(lab.mcp(**keys)) for _ in range(3)]
        each = [published(client) for client in clients]
        assert [sorted(ports) for ports in each] == [[80, 2664, 5432]] * 3
        assert len({place for ports in each for place in ports.values()}) == 9


def test_the_common_port_is_not_passed_over_while_it_is_free(lab):
    def is_taken_once_we_run():
        with lab.mcp(expose_common_ports=None) as client, socket.socket() as probe:
            client.container()
            return probe.connect_ex(("127.0.0.1", 2664)) == 0

    # Another test may hold it as this container starts, and have let go by the time of the probe.
    wait_until(is_taken_once_we_run)


def test_a_new_port_takes_a_restart_that_keeps_the_workspace(lab):
    port = free_port()
    with lab.mcp(image=PYTHON) as client:
        client.sh("echo kept > page")
        first = client.container()
        added = client.succeed("add_port_mapping", hostPort=port, containerPort=8000)
        assert added == {"ports": [], "restartRequired": True}
        assert client.container() == first
        added = client.succeed("add_port_mapping", hostPort=0, containerPort=8001, restart=True)
        assert not added["restartRequired"]
        assert sorted(published(client)) == [8000, 8001]
        serve(client, 8000)
        assert fetch(port, "/page") == "kept\n"
        assert lab.containers() == [client.container()] != [first]


def test_adding_a_busy_port_does_not_spoil_the_environment(lab):
    with socket.create_server(("127.0.0.1", 0)) as listener, lab.mcp() as client:
        port = listener.getsockname()[1]
        refusal = client.fail("add_port_mapping", hostPort=port, containerPort=80, restart=True)
        assert f"{port} is already in use" in refusal
        assert client.sh("echo up") == "up\n"
