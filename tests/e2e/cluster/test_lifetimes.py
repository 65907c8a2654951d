"""Pods that outlast a call, a host or a server, and pods that are not envhost's."""

import json
import signal

from cluster_lab import BARE, BUSYBOX, eventually, pod_of
from raw_mcp import RawClient
from server_fixtures import refusal

pytest_plugins = ["server_fixtures"]


def call(run, operation, **arguments):
    return json.loads(run("call", operation, json.dumps(arguments)).stdout)


def test_attaching_picks_a_container_as_kubectl_does_and_never_deletes(namespace, cli):
    def container(name):
        variables = [{"name": "WHO", "value": name}]
        return {"name": name, "image": BUSYBOX, "command": ["sleep", "500"], "env": variables}

    bare = {"name": "bare", "image": BARE, "command": ["/cat"], "stdin": True}
    annotations = {"kubectl.kubernetes.io/default-container": "second"}
    spec = {
        "containers": [container("first"), container("second"), bare],
        "terminationGracePeriodSeconds": 1,
    }
    namespace.add("pods", {"metadata": {"name": "web", "annotations": annotations}, "spec": spec})
    rules = [
        {"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list", "watch"]},
        {"apiGroups": [""], "resources": ["pods/exec"], "verbs": ["get", "create"]},
    ]
    namespace.patch("roles/envhost", {"rules": rules})
    namespace.await_right("pods", "create", allowed=False)

    run = cli(pod="web")
    assert run("exec", "echo $WHO | tee note").stdout == b"second\n"
    assert call(run, "environment_status")["sandboxId"] == "web"
    call(run, "stop_environment", remove=True)
    assert run("read", "/workspace/note").stdout == b"second\n"
    assert cli(pod="web", container="first")("exec", "echo $WHO").stdout == b"first\n"
    for settings, words in [
        ({"container": "third"}, b'no container "third"; it has "first" "second" "bare"'),
        ({"container": "bare"}, b"has no /bin/sh"),
        ({"pod": "absent"}, f'is not in the namespace "{namespace.name}"'.encode()),
    ]:
        assert words in cli(**{"pod": "web"} | settings)("exec", "true", code=125).stderr
    assert namespace.pods() == {"web"}


def test_without_auto_remove_a_sessions_calls_share_a_pod(namespace, cli):
    run = cli(auto_remove=False)
    run("exec", "echo kept > /tmp/note")
    process = call(run, "start_process", command="cat")["processId"]
    assert run("exec", "cat /tmp/note").stdout == b"kept\n"
    assert call(run, "process_status", processId=process)["running"]
    (pod,) = namespace.pods()

    # Its hosts are all dead, and yet this one's sweep leaves it.
    assert run("--session", "other", "exec", "ls /tmp").stdout == b""
    call(lambda *words: run("--session", "other", *words), "stop_environment", remove=True)
    assert namespace.pods() == {pod}

    call(run, "stop_environment")
    assert run("exec", "cat /tmp/note; pidof cat", code=1).stdout == b"kept\n"
    call(run, "stop_environment", remove=True)
    assert namespace.pods() == set()


def test_stopping_ends_processes_and_keeps_files(namespace, serve):
    server = serve(namespace.settings(["kubernetes"]))
    environment = server.create()
    pod = pod_of(server, environment)
    server.sh(environment, "echo kept > note; sleep 500 &")
    server.call(environment, "stop_environment")
    assert refusal(server.post(environment, "list_files")) == (409, "unavailable")
    assert server.call(environment, "start_environment")["sandboxId"] == pod
    assert server.sh(environment, "cat note; ! ps | grep 'sleep 50[0]'") == "kept\n"
    server.call(environment, "stop_environment", remove=True)
    assert namespace.pods() == set()


def test_the_next_host_deletes_a_dead_hosts_pod_only(namespace, cli, envhost_program, tmp_path):
    file = tmp_path / "envhost.toml"
    file.write_text(namespace.settings(["kubernetes"]))
    argv = [envhost_program, "-c", file, "mcp"]
    doomed = RawClient(argv)
    try:
        with RawClient(argv) as living:
            doomed.start("environment_status")
            kept = living.succeed("environment_status")["sandboxId"]
            orphan = doomed.receive()["result"]["structuredContent"]["sandboxId"]
            doomed.process.kill()
            doomed.close()
            assert namespace.pods() == {kept, orphan}
            cli()("exec", "true")
            assert namespace.pods() == {kept}
        assert namespace.pods() == set()
    finally:
        doomed.process.kill()


def test_a_pod_ends_itself_when_its_host_stays_away(namespace, serve):
    server = serve(namespace.settings(orphan_timeout=3))
    environment = server.create()
    server.sh(environment, "sleep 500 &")
    pod = pod_of(server, environment)
    server.stop()
    eventually(lambda: namespace.pod(pod)["status"]["phase"] == "Succeeded")


def test_a_restarted_server_finds_its_pods_and_processes(namespace, serve):
    server = serve(namespace.settings())
    environment = server.create()
    pod = pod_of(server, environment)
    process = {"processId": server.call(environment, "start_process", command="cat")["processId"]}

    def output():
        return server.call(environment, "process_output", **process)["stdout"]

    for said, number in [("a", signal.SIGTERM), ("ab", signal.SIGKILL)]:
        server.restart(number)
        server.call(environment, "write_to_process", input=said[-1], **process)
        eventually(lambda said=said: output().replace("\n", "") == said)
        assert namespace.pods() == {pod}

    server.restart()
    server.http.delete(f"/v1/environments/{environment}")
    assert namespace.pods() == set()
