"""What gets out of an environment that has the network middleware, and what does not."""

import json
import os
import signal
import socket
import sys
from pathlib import Path

import pytest
from network_fixtures import GET, every_way
from network_lab import ALLOWED, HOME, NAMES, PRIVATE, REFUSED
from program_run import run
from raw_mcp import wait_until

pytest_plugins = ["network_fixtures"]

ECHO = """
import hashlib, os, socket, threading
sent = os.urandom(20_000_000)
with socket.create_connection(("allowed.test", 7)) as link:
    assert link.recv(6) == b"hello\\n"
    threading.Thread(target=lambda: (link.sendall(sent), link.shutdown(socket.SHUT_WR))).start()
    print(link.makefile("rb").read() == sent + b"bye\\n")
"""


@every_way
def test_an_allowed_name_is_reached_and_nothing_leaves_for_another(routed):
    with routed.agent("allowed.test", "six.test") as agent:
        assert agent.reached("allowed.test", "ALLOWED.test.") == [ALLOWED] * 2
        assert agent.reached("six.test") == [NAMES["six.test"]]
        others = ["refused.test", "refused.allowed.test", REFUSED, PRIVATE, ALLOWED]
        assert set(agent.reached(*others)) == {"failed"}
        udp = f"import socket; socket.socket(2, 2).sendto(b'refused', ('{ALLOWED}', 53))"
        assert agent.python(udp)["exitCode"] == 0
    assert b"allowed" in routed.internet.assert_nothing_refused_arrived()


@every_way
def test_a_server_may_speak_first_and_each_side_may_close_alone(routed):
    with routed.agent("allowed.test:7") as agent:
        assert agent.python(ECHO)["stdout"] == "True\n"


@every_way
def test_commands_cannot_change_the_network(routed):
    with routed.agent() as agent:
        status = agent.sh("grep CapPrm /proc/self/status; tail -n +3 /proc/net/dev | cut -d: -f1")
        _, capabilities, *devices = status.split()
        net_admin = 1 << 12
        assert (int(capabilities, 16) & net_admin, devices) == (0, ["lo"])


def test_wildcards_ports_and_deny(routed):
    with routed.agent("*.allowed.test:80", "allowed.test:443") as agent:
        hosts = ["a.b.allowed.test", "allowed.test", "notallowed.test", "a.b.allowed.test:7"]
        assert agent.reached(*hosts) == [ALLOWED, "failed", "failed", "failed"]
    with routed.agent("public", deny=["refused.test", f"{REFUSED}/32"]) as agent:
        hosts = ["allowed.test", ALLOWED, "refused.test", "notallowed.test", "missing.test"]
        assert agent.reached(*hosts) == [ALLOWED, ALLOWED, "failed", "failed", "failed"]
    routed.internet.assert_nothing_refused_arrived()


@pytest.fixture
def home_server(internet):
    """Listens on every address of the machine that envhost runs on."""
    argv = [sys.executable, "-uc", SERVE_AT_HOME]
    server = internet.start(*internet.at_home, *argv)
    return int(server.stdout.readline())


SERVE_AT_HOME = """
import socket
listener = socket.create_server(("0.0.0.0", 0))
print(listener.getsockname()[1])
while link := listener.accept()[0]:
    link.recv(9999)
    link.sendall(b"HTTP/1.0 200 OK\\r\\nReached: home\\r\\n\\r\\n")
    link.close()
"""


@every_way
def test_a_private_address_needs_a_rule_of_its_own(routed, home_server):
    at_home = [
        f"{host}:{home_server}" for host in ["loopback.test", "home.test", HOME, "localhost"]
    ]
    with routed.agent("public", "0.0.0.0/0", "*.test") as agent:
        assert set(agent.reached("private.test", PRIVATE, *at_home)) == {"failed"}
        routed.internet.assert_nothing_refused_arrived()
        rules = ["*.test", "10.9.0.0/16:80", f"localhost:{home_server}"]
        assert agent.succeed("set_network_rules", allow=rules)["allow"] == rules
        assert agent.reached("private.test", PRIVATE) == [PRIVATE] * 2
        assert agent.reached(*at_home) == ["home", "failed", "failed", "home"]
        agent.succeed("stop_environment")
        agent.succeed("start_environment")
        assert agent.reached(f"localhost:{home_server}") == ["home"]


def test_a_name_that_a_resolver_could_misread_is_not_looked_up(routed):
    script = """
import socket
for label in b"refused.test\\0", b"refused.test", b"refused\\n":
    name = b"".join(bytes([len(one)]) + one for one in [label, b"allowed", b"test", b""])
    link = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    link.sendto(b"id\\1\\0\\0\\1" + bytes(6) + name + b"\\0\\1\\0\\1", ("127.0.0.53", 53))
    print(link.recv(512)[3] & 15)
"""
    with routed.agent("*.allowed.test") as agent:
        no_such_name = "3"
        assert agent.python(script)["stdout"].split() == [no_such_name] * 3
    routed.internet.assert_nothing_refused_arrived()


def test_an_allowed_name_cannot_be_paired_with_another_address(routed):
    command = f"curl -s --resolve allowed.test:80:{REFUSED} http://allowed.test/page"
    with routed.agent("allowed.test") as agent:
        assert agent.succeed("execute_command", command=command)["exitCode"] != 0
    routed.internet.assert_nothing_refused_arrived()


def test_a_name_that_turns_private_after_its_lookup_is_refused(routed):
    names = routed.internet.folder / "names.json"
    names.write_text(json.dumps(NAMES | {"turns.test": ALLOWED}))
    with routed.agent("turns.test") as agent:
        made_up = agent.sh("getent ahostsv4 turns.test").split()[0]
        assert agent.reached(made_up) == [ALLOWED]
        names.write_text(json.dumps(NAMES | {"turns.test": PRIVATE}))
        wait_until(lambda: agent.sh("sleep 0.5") or agent.reached(made_up) == ["failed"])
    routed.internet.assert_nothing_refused_arrived()


def test_a_refusal_is_told_listed_and_audited(routed):
    with routed.agent("allowed.test", before=["audit"]) as agent:
        urls = ["http://allowed.test/page"] * 2 + ["https://refused.test", "http://allowed.test:81"]
        note = agent.python(GET, *urls, executionId="first")["note"]
        assert 'refused.test:443: the user can add "refused.test:443" to [network] allow' in note
        assert "allowed.test:81 failed: cannot connect" in note
        assert "note" not in agent.succeed("execute_command", command="true")
        process = agent.succeed("start_process", command="curl -s 10.1.2.3", executionId="second")
        wait_until(lambda: not agent.succeed("process_status", **process_id(process))["running"])
        assert "not public" in agent.succeed("process_output", **process_id(process))["note"]
        listed = agent.succeed("list_connections")["connections"]
        events = agent.succeed("wait_events")["events"]
    wanted = [
        ("allowed.test", 80, True, "first"),
        ("refused.test", 443, False, "first"),
        ("allowed.test", 81, True, "first"),
        ("10.1.2.3", 80, False, "second"),
    ]
    for each in listed, [one for one in events if one["type"] == "network_connection"]:
        assert [(one["host"], one["port"], one["allowed"], one["step"]) for one in each] == wanted
    assert listed[0]["count"] == 2
    [log] = routed.machine.folder.rglob("audit.jsonl")
    records = [json.loads(line) for line in log.read_text().splitlines()]
    outcomes = [one["outcome"] for one in records if one["operation"] == "network_connection"]
    assert outcomes == ["ok", "permission_denied", "unavailable", "permission_denied"]


def process_id(result):
    return {"processId": result["processId"]}


def test_a_run_under_public_prints_the_rules_that_would_have_sufficed(routed):
    command = "curl -s allowed.test/page six.test/page private.test"
    errors = run(*routed.command("public"), "exec", command, code=None).stderr
    assert 'allow = ["allowed.test:80", "six.test:80"]' in errors
    assert f'can add "{PRIVATE}:80"' in errors


@every_way
def test_new_rules_end_the_connections_that_they_refuse(routed):
    script = """
import socket
link = socket.create_connection(("allowed.test", 7))
print(link.recv(6), flush=True)
link.recv(1)
"""
    with routed.agent("allowed.test") as agent:
        process = process_id(agent.succeed("start_process", argv=["python3", "-c", script]))
        assert "hello" in agent.succeed("process_output", **process, waitMs=60_000)["stdout"]
        assert "one port" in agent.fail("set_network_rules", allow=["a.test:0"])
        agent.succeed("set_network_rules", allow=["allowed.test:80"])
        wait_until(lambda: not agent.succeed("process_status", **process)["running"])
        assert "ConnectionResetError" in agent.succeed("process_output", **process)["stderr"]


KEEP_TRYING = f"""
import socket, time
for count in range(600):
    for host in "refused.test", "{REFUSED}":
        try:
            socket.create_connection((host, 80), timeout=0.1).send(b"refused")
        except OSError:
            pass
    open("tries", "a").write("x")
    time.sleep(0.05)
"""


@pytest.mark.parametrize("routed", ["docker"], indirect=True)
@pytest.mark.parametrize("victim", ["host", "guest"])
def test_killing_the_host_or_the_guest_opens_nothing(routed, victim):
    """A container's processes can outlive both, unlike confined ones."""
    routed.backend["docker"]["auto_remove"] = False  # or any other envhost clears the orphan away
    agent = routed.agent("allowed.test")
    (routed.machine.workspace / "try.py").write_text(KEEP_TRYING)
    container = agent.container()
    options = ["-dw/workspace", "-eRES_OPTIONS=timeout:1 attempts:1"]  # lookups may get no answer
    run("docker", "exec", *options, container, "python3", "try.py")
    tries = routed.machine.workspace / "tries"
    wait_until(tries.exists)
    if victim == "host":
        agent.process.kill()
    else:
        listing = run("docker", "top", container, "-o", "pid,args").stdout.splitlines()
        [guest] = [line.split()[0] for line in listing if " attach " in line]
        os.kill(int(guest), signal.SIGKILL)
    count = tries.stat().st_size
    wait_until(lambda: tries.stat().st_size > count + 2)
    if victim == "guest":
        wait_until(lambda: not agent.call("execute_command", command="true")["isError"])
        assert agent.reached("allowed.test", "refused.test") == [ALLOWED, "failed"]
    agent.close()
    routed.internet.assert_nothing_refused_arrived()


def test_a_confined_guest_that_is_killed_comes_back_with_its_network(routed):
    with routed.agent("allowed.test") as agent:
        agent.sh("true")
        tasks = Path(f"/proc/{agent.process.pid}/task")
        [bwrap] = "".join(file.read_text() for file in tasks.glob("*/children")).split()
        os.kill(int(Path(f"/proc/{bwrap}/task/{bwrap}/children").read_text()), signal.SIGKILL)
        agent.await_status("disconnected")
        assert agent.reached("allowed.test", "refused.test") == [ALLOWED, "failed"]
    assert socket.inet_aton(ALLOWED) in routed.internet.assert_nothing_refused_arrived()


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ("[network]", "confine = true"),
        ("[network]\n[local]\nconfine = true\nnetwork = true", "shares this machine's network"),
        (
            'pipeline = ["network", "docker"]\ndocker = {image = "x", network = "host"}',
            "no rule holds",
        ),
        ('pipeline = ["network", "e2b"]\ne2b.api_key = "x"', "cannot enforce"),
        ('local.confine = true\nnetwork.allow = ["https://a.test/"]', "is a URL"),
    ],
)
def test_what_cannot_be_enforced_is_refused(machine, settings, advice):
    machine.settings_file.write_text(settings)
    done = run(
        machine.program,
        "-c",
        machine.settings_file,
        "exec",
        "touch ran",
        code=125,
        cwd=machine.workspace,
    )
    assert advice in done.stderr
    assert not (machine.workspace / "ran").exists()
