"""A pod that cannot start says why, in the error and the status event, and is not left behind."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from cluster_lab import eventually, main_container, succeeded
from raw_mcp import PATIENCE_S, RawClient
from server_fixtures import refusal

pytest_plugins = ["server_fixtures"]

GATED = {"spec": {"schedulingGates": [{"name": "test"}]}}


@pytest.fixture
def start_fails(namespace, envhost_program, tmp_path):
    def check(code, *words, **settings):
        file = tmp_path / "envhost.toml"
        file.write_text(namespace.settings(**settings))
        with RawClient([envhost_program, "-c", file, "mcp"]) as client:
            result = client.call("execute_command", command="true")
            assert result["isError"], result
            error = result["content"][0]["text"]
            events = client.succeed("wait_events", after=0)["events"]
        told = next(event["message"] for event in events if event.get("status") == "error")
        assert error.startswith(f"{code}: "), error
        for word in words:
            assert word in error
            assert word in told
        assert namespace.pods() == set()

    return check


def test_an_image_that_the_node_lacks(start_fails):
    template = main_container(imagePullPolicy="Never")
    image = "envhost-test:absent"
    start_fails("not_found", image, "ErrImageNeverPull", image=image, template=template)


def test_an_image_whose_registry_does_not_answer(start_fails):
    # This is the loopback of the cluster's own network namespace.
    image = "127.0.0.1:1/absent:1"
    start_fails("not_found", f'cannot pull the image "{image}"', "refused", image=image)


def test_no_node_with_room(start_fails):
    start_fails("unavailable", "Insufficient memory", "schedule_timeout", memory="4000GiB")


def test_schedule_timeout_waits_for_a_node(namespace, cli, request):
    """The room comes from a label, as it would from a new node."""
    selector = {namespace.name: "yes"}
    template = {"spec": {"nodeSelector": selector}}
    headers = {"Content-Type": "application/merge-patch+json"}

    def label_node(value):
        patch = json.dumps({"metadata": {"labels": {namespace.name: value}}})
        succeeded(namespace.api.patch("/api/v1/nodes/node", content=patch, headers=headers))

    request.addfinalizer(lambda: label_node(None))
    with ThreadPoolExecutor() as threads:
        done = threads.submit(cli(template=template, schedule_timeout=50), "exec", "echo ran")
        eventually(lambda: "Unschedulable" in json.dumps(namespace.get("pods")))
        label_node("yes")
    assert done.result().stdout == b"ran\n"


def test_a_full_quota(namespace, start_fails, serve):
    namespace.add("resourcequotas", {"metadata": {"name": "few"}, "spec": {"hard": {"pods": "0"}}})
    namespace.await_refusal("exceeded quota")
    start_fails("busy", "exceeded quota: few")
    server = serve(namespace.settings())
    refused = server.http.post("/v1/environments")
    assert refusal(refused) == (503, "unavailable")
    assert "exceeded quota: few" in refused.text
    assert server.ids() == []


@pytest.mark.parametrize(("resource", "verb"), [("pods", "create"), ("pods/exec", "get")])
def test_a_missing_permission(namespace, start_fails, resource, verb):
    rules = namespace.get("roles/envhost")["rules"]
    next(rule for rule in rules if resource in rule["resources"])["verbs"].remove(verb)
    namespace.patch("roles/envhost", {"rules": rules})
    namespace.await_right(resource, verb, allowed=False)
    start_fails("permission_denied", "forbidden", f'"{resource}"')


def test_an_unknown_runtime_class(start_fails):
    start_fails("permission_denied", 'RuntimeClass "absent" not found', runtime_class="absent")


def test_a_volume_that_cannot_be_mounted(start_fails):
    template = main_container(volumeMounts=[{"name": "notes", "mountPath": "/notes"}])
    template["spec"]["volumes"] = [{"name": "notes", "configMap": {"name": "absent"}}]
    start_fails("unavailable", "FailedMount", '"absent" not found', template=template)


def test_start_timeout(start_fails):
    start_fails("unavailable", "within 1 s", "start_timeout", template=GATED, start_timeout=1)


def test_a_host_that_stops_during_the_start_deletes_the_pod(namespace, envhost_program, tmp_path):
    file = tmp_path / "envhost.toml"
    file.write_text(namespace.settings(template=GATED))
    host = subprocess.Popen([envhost_program, "-c", file, "exec", "true"], stdin=subprocess.DEVNULL)
    try:
        eventually(namespace.pods)
        host.terminate()
        assert host.wait(PATIENCE_S) == 143
    finally:
        host.kill()
    assert namespace.pods() == set()
