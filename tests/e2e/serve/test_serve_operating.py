"""The log, the metrics and a shortage of descriptors."""

import json
import resource
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from prometheus_client.parser import text_string_to_metric_families
from raw_http import HeldCall, RawConnection
from raw_mcp import PATIENCE_S, wait_until
from server_fixtures import body_of

pytest_plugins = ["server_fixtures"]


def families(server):
    return list(text_string_to_metric_families(server.http.get("/metrics").text))


def metric(server, name, **labels):
    samples = [sample for family in families(server) for sample in family.samples]
    [value] = [each.value for each in samples if (each.name, each.labels) == (name, labels)]
    return value


def limit_descriptors(soft, hard):
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def test_the_log_is_json_lines_with_no_query_header_or_body(server):
    environment = server.create()
    base = f"/v1/environments/{environment}"
    server.http.get(f"{base}/files?path=private-query", headers={"X-Note": "private-header"})
    server.sh(environment, "echo private-body; echo private-error >&2")
    with RawConnection(server).send(b'GET /"\xff%0A\\ HTTP/1.1\r\nHost: localhost\r\n\r\n') as odd:
        assert odd.response().is_client_error
    server.stop()

    lines = [json.loads(line) for line in (server.folder / "stderr").read_bytes().splitlines()]
    for line in lines:
        assert datetime.fromisoformat(line["time"]).tzinfo
        assert line["level"] and line["message"]
    [request] = [line for line in lines if line.get("path") == f"{base}/files"]
    assert (request["method"], request["status"]) == ("GET", 404)
    assert request["client"].startswith("127.0.0.1")
    assert request["durationMs"] >= 0
    assert "private-" not in server.log()


def test_the_level_warning_turns_request_lines_off(serve):
    server = serve(env={"ENVHOST_LOG": "warning"})
    server.create()
    server.stop()
    assert "/v1/environments" not in server.log()


def test_metrics_count_requests_and_operations(server):
    environment, _ = server.create(), server.create()
    for path in [".", ".", "missing"]:
        server.post(environment, "stat_file", path=path)
    server.post(environment, "made_up_name")
    operation = {"operation": "stat_file"}
    assert metric(server, "envhost_environments") == 2
    assert metric(server, "envhost_http_requests_total", status="201") == 2
    assert metric(server, "envhost_http_requests_total", status="404") == 2
    assert metric(server, "envhost_operations_total", **operation, outcome="ok") == 2
    assert metric(server, "envhost_operations_total", **operation, outcome="not_found") == 1
    duration = "envhost_operation_duration_seconds"
    assert metric(server, f"{duration}_count", **operation) == 3
    assert metric(server, f"{duration}_bucket", **operation, le="+Inf") == 3
    assert "made_up_name" not in server.http.get("/metrics").text, "a client can add series"
    assert "unknown" not in {family.type for family in families(server)}
    for name in ["resident_memory_bytes", "open_fds", "max_fds", "threads"]:
        assert metric(server, f"process_{name}") > 0


def test_gauges_rise_with_a_call_and_fall_after_it(server):
    def gauges():
        return [metric(server, f"envhost_{name}") for name in ["connections", "calls_in_flight"]]

    with HeldCall(server, server.create()):
        wait_until(lambda: gauges() == [2, 1])
    wait_until(lambda: gauges() == [1, 0])


def test_the_soft_limit_is_raised_for_the_server_and_its_commands(serve):
    server = serve(preexec_fn=limit_descriptors(128, 1000))
    assert metric(server, "process_max_fds") == 1000
    assert server.sh(server.create(), "ulimit -n") == "1000\n"


def test_no_call_fails_with_256_descriptors_60_environments_and_64_clients(serve):
    server = serve(preexec_fn=limit_descriptors(256, 256))
    environments = [server.create() for _ in range(60)]
    together = threading.Barrier(64)

    def work(number):
        base = f"/v1/environments/{environments[number % 60]}"
        with server.client(server.authorization) as client:
            together.wait(PATIENCE_S)
            for turn in range(2):
                name, text = f"file{number}", f"{number}.{turn}"
                body_of(client.put(f"{base}/files?path={name}", content=text))
                ran = client.post(f"{base}/execute_command", json={"argv": ["cat", name]})
                assert body_of(ran)["stdout"] == text

    with ThreadPoolExecutor(64) as pool:
        list(pool.map(work, range(64)))
    assert "256 open files" in server.log()
