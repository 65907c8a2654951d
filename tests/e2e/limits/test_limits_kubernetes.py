"""The Kubernetes backend's limits, against a mock of the API server."""

import json
import platform
import re
import struct
import zlib

import pytest
from limit_rows import MIB, limit
from mock_api import after, answer, endless
from test_kubernetes_api_server import POD, message

pytest_plugins = ["mock_api"]

GET_POD = "GET .*/pods/p$"
PROBE, COPY, RELAY, RESUME = "uname", "command=guest", "command=relay", "command=resume"
SUCCESS = message(3, '{"status": "Success"}') + b"\x88\x00"
PROBED = message(1, f"system Linux\nmachine {platform.machine()}\nfolder /f\n") + SUCCESS
FILE = limit("Kubernetes", "A kubeconfig")
HTTPS = {"server": "https://127.0.0.1:1"}  # credentials need it, and fail before it is reached


def stream(data, then=lambda handler: None):
    """`then` runs once the client has sent something."""

    def upgrade(handler):
        handler.server.stream = data
        handler.upgrade(lambda: handler.rfile.read(1) and then(handler))

    return upgrade


def packet(data):
    """The first of a relay's packets, as a WebSocket message."""
    body = struct.pack("<I32x", len(data)) + data
    return bytes([0x82, len(body) + 5, 1]) + struct.pack("<I", zlib.crc32(body)) + body


def tell_of_the_pod(handler):
    handler.begin()
    handler.wfile.write(json.dumps({"type": "ADDED", "object": POD}).encode() + b"\n")


@pytest.fixture
def pod_failure(api, failure, tmp_path):
    api.on(GET_POD, answer(200, POD))
    api.on("watch=true", tell_of_the_pod)
    api.on(PROBE, stream(PROBED))
    api.on(COPY, stream(SUCCESS))

    def run(cluster=None, user=None, **keys):
        cluster = {"server": f"http://{api.address}"} | (cluster or {})
        config = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": cluster}],
            "users": [{"name": "u", "user": user}],
        }
        (tmp_path / "config").write_text(json.dumps(config))
        return failure("kubernetes", **{"kubeconfig": "config"} | (keys or {"pod": "p"}))

    return run


@limit("Kubernetes", "Retries of a request")
@pytest.mark.parametrize(("status", "code"), [(429, "busy"), (503, "unavailable")])
def test_retries_end(api, pod_failure, clock, status, code):
    api.on("POST ", after(clock, 8, answer(status, {"message": "not now"})))
    said = pod_failure(image="a")
    assert said.startswith(f"{code}: ")
    assert "not now" in said
    assert 2 <= api.count("POST ") <= 4


def test_a_pod_that_may_have_filled_the_quota_itself_is_deleted(api, pod_failure):
    api.on("POST ", answer(403, {"message": "exceeded quota: few", "reason": "Forbidden"}))
    assert pod_failure(image="a").startswith("busy: ")
    assert api.count("DELETE .*/pods/envhost-") == 1


@limit("Kubernetes", "Retries of a request")
def test_retries_of_a_delete_end_sooner(api, pod_failure, clock):
    api.on("POST ", answer(201, POD))
    api.on("DELETE ", after(clock, 4, answer(503, {"message": "not now"})))
    api.on("GET ", answer(403, {"message": "no pod for you"}))
    assert "no pod for you" in pod_failure(image="a")
    assert 2 <= api.count("DELETE ") <= 3


@FILE
@pytest.mark.parametrize(
    "where",
    [
        {"kubeconfig": "big", "pod": "p"},
        {"pod_template": "big"},
        {"cluster": HTTPS, "user": {"tokenFile": "big"}},
        {"cluster": HTTPS | {"certificate-authority": "big"}},
    ],
    ids=["kubeconfig", "template", "token", "certificate"],
)
def test_a_file_that_is_too_large(pod_failure, tmp_path, where):
    with (tmp_path / "big").open("wb") as file:
        file.truncate(1024 * MIB)
    assert 'big": it is over 16 MiB' in pod_failure(**where)


def doubling_aliases():
    return "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@FILE
@pytest.mark.parametrize(
    ("text", "words"),
    [
        (lambda: "a: " + "[" * 65 + "1" + "]" * 65, "64 deep"),
        (lambda: "a: " + "[" * (15 * MIB), "250,000 entries"),
        (doubling_aliases, "64 MiB"),
        (lambda: "a: [" + "1," * (7 * MIB) + "1]", "250,000 entries"),
    ],
    ids=["deep", "bottomless", "aliases", "many values"],
)
def test_yaml_that_is_too_much(pod_failure, tmp_path, text, words):
    (tmp_path / "much").write_text(text())
    said = pod_failure(kubeconfig="much", pod="p")
    assert said.startswith("invalid_argument: ")
    assert words in said


@limit("Kubernetes", "A credential plugin")
@pytest.mark.parametrize("words", ["took too long", "printed over 1 MiB"])
def test_a_credential_plugin_that_does_not_end(pod_failure, clock, program_named, words):
    hang = clock.jump_in_shell(122)
    program_named("plug", f"{hang if 'long' in words else 'head -c 2M /dev/zero'}; sleep 100")
    plugin = {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "plug"}
    said = pod_failure(HTTPS, {"exec": plugin})
    assert 'the credential plugin "plug"' in said
    assert words in said


@limit("Kubernetes", "An answer of the API")
@pytest.mark.memory(256)
@pytest.mark.parametrize(
    ("path", "action", "words"),
    [
        (GET_POD, endless(b'{"a": "'), f"(64 MiB|{64 * MIB} bytes)"),
        ("watch=true", endless(b'{"a": "'), "16 MiB"),
        (PROBE, stream(b"\x82\x7f" + (16 * MIB + 1).to_bytes(8)), "16 MiB"),
    ],
    ids=["answer", "event", "message"],
)
def test_an_answer_that_is_too_large(api, pod_failure, path, action, words):
    api.on(path, action)
    assert re.search(words, pod_failure())


@limit("Kubernetes", "Copying the guest")
def test_a_copy_of_the_guest_that_never_ends(api, pod_failure, clock):
    def dawdle(handler):
        clock.jump(301)
        handler.wfile.write(message(1, "."))

    api.on(COPY, stream(b"", dawdle))
    said = pod_failure()
    assert said.startswith("unavailable: ")
    assert "took over 5 minutes" in said


@limit("Kubernetes", "Copying the guest")
def test_a_node_that_never_takes_an_exec(api, pod_failure, clock):
    api.on(PROBE, after(clock, 25, answer(500, {"message": "error dialing backend"})))
    said = pod_failure()
    assert said.startswith("unavailable: ")
    assert "error dialing backend" in said
    assert 2 <= api.count(PROBE) <= 5


@limit("Kubernetes", "Silence on the stream")
@limit("Kubernetes", "Resuming the stream")
@pytest.mark.slow
@pytest.mark.fast_clock(8)
def test_a_silent_stream_is_opened_again_and_then_given_up(api, pod_failure):
    api.on(RELAY, stream(packet(b"envhost-guest 1\n")))
    api.on(RESUME, answer(503, {"message": "not now"}))
    said = pod_failure()
    assert said.startswith("unavailable: ")
    assert "the stream to the guest was lost" in said
    assert api.count(RESUME) > 1


@limit("Kubernetes", "One search for orphaned pods")
def test_a_search_for_orphans_with_endless_pages_ends(api, pod_failure, clock):
    api.on("POST ", answer(201, POD))
    api.on("GET ", answer(403, {"message": "the start went on"}))
    page = answer(200, {"items": [], "metadata": {"continue": "more"}})
    api.on("labelSelector", after(clock, 4, page))
    assert "the start went on" in pod_failure(image="a")
    assert 2 <= api.count("labelSelector") <= 6
