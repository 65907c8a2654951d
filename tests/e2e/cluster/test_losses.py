"""What happens when the API server or a running pod goes away."""

from concurrent.futures import ThreadPoolExecutor

from cluster_lab import await_status, eventually, pod_of
from raw_http import events_of
from server_fixtures import refusal

pytest_plugins = ["server_fixtures"]


def counting(step, name):
    """Prints 1, 2, 3... until told to stop, and notes how far it came."""
    return f"""n=0
        until [ -e /tmp/stop ]; do seq $((n + 1)) $((n += {step})); sleep 0.03; done
        echo $n > /tmp/{name}"""


def assert_counted(text, last):
    lines = text.splitlines()
    wrong = next((n for n, line in enumerate(lines, 1) if line != str(n)), None)
    assert (wrong, len(lines)) == (None, int(last))


def test_an_api_server_restart_loses_and_repeats_no_output(cluster, namespace, serve):
    server = serve(namespace.settings())
    environment = server.create()
    process = server.call(environment, "start_process", command=counting(1, "back"))["processId"]
    pieces = []

    def stream():
        with server.http.stream(
            "POST",
            f"/v1/environments/{environment}/execute_command",
            json={"command": counting(2000, "front"), "maxOutputBytes": 1000},
            headers={"Accept": "text/event-stream"},
        ) as response:
            for event in events_of(response):
                if event.event == "stdout":
                    pieces.append(event.json()["text"])
            return event.json()

    with ThreadPoolExecutor() as threads:
        result = threads.submit(stream)
        try:
            eventually(lambda: len(pieces) > 3)
            cluster.restart_api()
            server.sh(environment, "true")
            so_far = len(pieces)
            eventually(lambda: len(pieces) > so_far or result.done())
        finally:
            server.post(environment, "execute_command", command="touch /tmp/stop")
    assert result.result().get("exitCode") == 0, result.result()
    assert_counted("".join(pieces), server.sh(environment, "cat /tmp/front"))

    eventually(lambda: not server.call(environment, "process_status", processId=process)["running"])
    output = server.call(environment, "process_output", processId=process)
    assert_counted(output["stdout"], server.sh(environment, "cat /tmp/back"))
    events = server.call(environment, "wait_events", after=0)["events"]
    assert not [event for event in events if event.get("status") in ("disconnected", "error")]


def test_a_deleted_pod_is_disconnected_and_a_new_one_gets_the_files(namespace, serve):
    server = serve(namespace.settings())
    environment = server.create()
    server.sh(environment, "mkdir src; echo one > src/a; chmod 755 src/a; ln -s src/a link")
    early = server.call(environment, "create_checkpoint")["id"]
    server.sh(environment, "echo two > src/a; echo new > b; touch /tmp/outside")
    first = pod_of(server, environment)

    with ThreadPoolExecutor() as threads:
        command = "touch /tmp/begun; sleep 100"
        in_flight = threads.submit(server.post, environment, "execute_command", command=command)
        eventually(lambda: server.post(environment, "stat_file", path="/tmp/begun").is_success)
        namespace.delete_pod(first)
    assert refusal(in_flight.result()) == (503, "unavailable")
    assert f"{first} was deleted" in in_flight.result().text
    assert f"{first} was deleted" in await_status(server, environment, "disconnected")

    assert server.sh(environment, "cat link b; ls /tmp") == "two\nnew\noutside\n"
    second = pod_of(server, environment)
    assert namespace.pods() == {second} != {first}

    namespace.delete_pod(second)
    status = lambda: server.call(environment, "environment_status")["status"]  # noqa: E731
    eventually(lambda: status() == "disconnected")
    server.call(environment, "restore_checkpoint", id=early)
    assert server.sh(environment, "cat link; ls; stat -c %a src/a") == "one\nlink\nsrc\n755\n"
    assert namespace.pods().isdisjoint({first, second})


def test_without_checkpoints_one_call_fails_after_an_eviction(namespace, serve, request):
    # The finalizer keeps the pod's own account there for as long as a loaded machine needs.
    template = {"metadata": {"finalizers": ["envhost.test/hold"]}, "spec": {}}
    server = serve(namespace.settings(["kubernetes"], template=template))

    @request.addfinalizer
    def let_go():
        for pod in namespace.get("pods")["items"]:
            namespace.patch(f"pods/{pod['metadata']['name']}", {"metadata": {"finalizers": None}})

    environment = server.create()
    server.sh(environment, "touch lost")
    pod = pod_of(server, environment)
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    namespace.add(f"pods/{pod}/eviction", eviction)
    assert f"{pod} was evicted" in await_status(server, environment, "disconnected")
    failed = server.post(environment, "execute_command", command="true")
    assert refusal(failed) == (503, "unavailable")
    assert "was evicted" in failed.text
    assert server.sh(environment, "ls") == ""


def test_running_out_of_memory_is_told(namespace, serve):
    server = serve(namespace.settings(memory="48MiB"))
    environment = server.create()
    kills_all = server.sh(environment, "cat /sys/fs/cgroup/memory.oom.group || true") == "1\n"
    greedy = server.post(environment, "execute_command", command="dd if=/dev/zero bs=200M count=1")
    if not kills_all:
        assert greedy.json()["exitCode"] == 137
        assert server.sh(environment, "echo alive") == "alive\n"
        # Under cgroup v2 the kernel would have ended the first process too.
        server.post(environment, "execute_command", command="while kill 1; do sleep 0.1; done")
    reason = await_status(server, environment, "disconnected")
    assert "ran out of memory" in reason
    assert "[kubernetes] memory" in reason


def test_a_pod_past_its_deadline_is_told(namespace, serve):
    server = serve(namespace.settings(deadline=900))
    environment = server.create()
    pod = pod_of(server, environment)
    assert namespace.pod(pod)["spec"]["activeDeadlineSeconds"] == 900
    # A deadline short enough to wait for could pass before a loaded node has started the pod.
    namespace.patch(f"pods/{pod}", {"spec": {"activeDeadlineSeconds": 1}})
    assert "reached its deadline" in await_status(server, environment, "disconnected")
