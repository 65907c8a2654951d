"""What other clients, and broken ones, send to E2B's routes."""

import base64
import gzip
import json
import random
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from e2b_sdk_fixtures import envd_headers
from raw_http import RawConnection
from raw_mcp import wait_until
from server_fixtures import body_of

pytest_plugins = ["docker_fixtures", "e2b_sdk_fixtures", "server_fixtures"]

CONNECT = {"Content-Type": "application/connect+json"}
MULTIPART = {"Content-Type": "multipart/form-data; boundary=edge"}
OCTETS = {"Content-Type": "application/octet-stream"}
GZIP = OCTETS | {"Content-Encoding": "gzip"}
NEW = random.Random(1).randbytes(400_000)
PART = b'--edge\r\nContent-Disposition: form-data; name="file"; filename="kept"\r\n\r\n' + NEW
FORM = PART + b"\r\n--edge--\r\n"
PACKED = gzip.compress(NEW, mtime=0)
UPLOADS = {"multipart": (MULTIPART, FORM), "octets": (OCTETS, NEW), "gzip": (GZIP, PACKED)}
BROKEN_UPLOADS = {
    "no last boundary": (MULTIPART, PART),
    "no boundary at all": (MULTIPART, NEW),
    "no boundary named": ({"Content-Type": "multipart/form-data"}, FORM),
    "short gzip": (GZIP, PACKED[:-100]),
    "wrong checksum": (GZIP, PACKED[:-8] + bytes(4) + PACKED[-4:]),
    "not gzip": (GZIP, NEW),
}


def frame(payload, flag=0):
    return struct.pack(">BI", flag, len(payload)) + payload


def start(command):
    return json.dumps({"process": {"cmd": "/bin/bash", "args": ["-c", command]}}).encode()


def frames_of(data):
    frames = []
    while data:
        flag, size = struct.unpack_from(">BI", data)
        frames.append((flag, json.loads(data[5 : 5 + size])))
        data = data[5 + size :]
    return frames


def in_chunks(data, size):
    return (data[at : at + size] for at in range(0, len(data), size))


BROKEN_FRAMES = {
    "empty": b"",
    "short head": b"\0\0\0",
    "short payload": frame(start("touch ran"))[:-1],
    "huge length": b"\0\xff\xff\xff\xff" + start("touch ran"),
    "compressed": frame(start("touch ran"), flag=1),
    "no frame": start("touch ran"),
    "not JSON": frame(b"{"),
    "not an object": frame(b"[]"),
    "no process": frame(b"{}"),
    "wrong type": frame(b'{"process": {"cmd": 7}}'),
}


@pytest.fixture(scope="module")
def created(stand_in):
    return stand_in.create_sandbox()


@pytest.fixture
def envd(stand_in, created):
    """With a file "kept" that holds ten digits."""
    with stand_in.client(envd_headers(created)) as client:
        body_of(client.post("/files?path=kept", content=b"0123456789", headers=OCTETS))
        yield client


def names(envd):
    listed = body_of(envd.post("/filesystem.Filesystem/ListDir", json={"path": "."}))
    return [each["name"] for each in listed["entries"]]


@pytest.mark.parametrize(
    ("asked", "text", "span"),
    [("2-4", "234", "2-4"), ("7-", "789", "7-9"), ("-2", "89", "8-9"), ("8-99", "89", "8-9")],
)
def test_a_range_is_served(envd, asked, text, span):
    answer = envd.get("/files?path=kept", headers={"Range": f"bytes={asked}"})
    assert (answer.status_code, answer.text) == (206, text)
    assert answer.headers["Content-Range"] == f"bytes {span}/10"


def test_a_range_past_the_end_is_refused(envd):
    assert envd.get("/files?path=kept", headers={"Range": "bytes=10-"}).status_code == 416


@pytest.mark.parametrize("kind", UPLOADS)
def test_an_upload_may_be_chunked(envd, kind):
    headers, body = UPLOADS[kind]
    answer = envd.post("/files?path=kept", content=in_chunks(body, 4099), headers=headers)
    assert [each["name"] for each in body_of(answer)] == ["kept"]
    assert envd.get("/files?path=kept").content == NEW


def test_calls_may_be_chunked(stand_in, created, envd):
    as_json = {"Content-Type": "application/json"}
    with stand_in.api() as api:
        path = f"/v2/sandboxes/{created['sandboxID']}/connect"
        body_of(api.post(path, content=in_chunks(b"{}", 1), headers=as_json))
    stat = in_chunks(b'{"path": "kept"}', 3)
    entry = body_of(envd.post("/filesystem.Filesystem/Stat", content=stat, headers=as_json))
    assert entry["entry"]["size"] == "10"

    request = in_chunks(frame(start("cat kept")), 3)
    frames = frames_of(
        envd.post("/process.Process/Start", content=request, headers=CONNECT).content
    )
    assert frames.pop() == (2, {})
    first, data, last = [message["event"] for _, message in frames]
    assert first["start"]["pid"] > 0
    assert base64.b64decode(data["data"]["stdout"]) == b"0123456789"
    assert (last["end"].get("exitCode", 0), last["end"]["exited"]) == (0, True)


@pytest.mark.parametrize("kind", BROKEN_UPLOADS)
def test_a_broken_upload_keeps_the_old_file(envd, kind):
    headers, body = BROKEN_UPLOADS[kind]
    assert body_of(envd.post("/files?path=kept", content=body, headers=headers), 400)["code"] == 400
    assert envd.get("/files?path=kept").text == "0123456789"
    wait_until(lambda: names(envd) == ["kept"])


@pytest.mark.parametrize("kind", UPLOADS)
def test_a_cut_upload_keeps_the_old_file(stand_in, created, envd, kind):
    headers, body = UPLOADS[kind]
    headers = headers | envd_headers(created) | {"Authorization": None, "Content-Length": len(body)}
    with RawConnection(stand_in) as connection:
        connection.head("POST", "/files?path=kept", headers).send(body[:300_000])
        connection.socket.shutdown(socket.SHUT_WR)
        assert not connection.read_to_end().startswith(b"HTTP/1.1 200")
    wait_until(lambda: names(envd) == ["kept"])
    assert envd.get("/files?path=kept").text == "0123456789"


@pytest.mark.parametrize("kind", BROKEN_FRAMES)
def test_a_malformed_frame_runs_nothing_and_is_answered_in_the_last_frame(envd, kind):
    answer = envd.post("/process.Process/Start", content=BROKEN_FRAMES[kind], headers=CONNECT)
    assert answer.status_code == 200, answer.text
    ((flag, message),) = frames_of(answer.content)
    assert flag == 2
    assert message["error"]["code"] in {"invalid_argument", "resource_exhausted", "unimplemented"}
    assert names(envd) == ["kept"]


@pytest.mark.parametrize("body", [b"{", b"[]", b'{"path": 7}', b'{"path": "a\\u0000b"}'])
def test_a_malformed_call_is_an_invalid_argument(envd, body):
    headers = {"Content-Type": "application/json"}
    answer = envd.post("/filesystem.Filesystem/MakeDir", content=body, headers=headers)
    assert body_of(answer, 400)["code"] == "invalid_argument"


def test_an_unknown_method_is_unimplemented(envd):
    assert envd.post("/process.Process/Levitate", json={}).json()["code"] == "unimplemented"


@pytest.mark.parametrize(
    "body", [[], {"timeout": "soon"}, {"timeout": -1}, {"timeout": 2**40}, {"metadata": {"a": 1}}]
)
def test_a_malformed_create_is_refused(stand_in, body):
    with stand_in.api() as api:
        answer = api.post("/v2/sandboxes", json=body and {"templateID": "base"} | body)
    assert body_of(answer, 400)["code"] == 400


def test_a_refresh_only_lengthens_a_life(stand_in, created):
    path = f"/sandboxes/{created['sandboxID']}"
    with stand_in.api() as api:

        def end_after(duration):
            assert api.post(f"{path}/refreshes", json={"duration": duration}).status_code == 204
            return body_of(api.get(path))["endAt"]

        end = body_of(api.get(path))["endAt"]
        assert end_after(15) == end
        assert end_after(3600) > end


def events_in(response):
    data = b""
    for part in response.iter_bytes():
        data += part
        while len(data) >= 5 and len(data) >= (end := 5 + struct.unpack_from(">I", data, 1)[0]):
            yield json.loads(data[5:end]).get("event", {})
            data = data[end:]


@pytest.mark.parametrize(
    "settings",
    ['pipeline = ["local"]', 'pipeline = ["audit", "local"]\naudit.redact = ["sk-abcdefgh12345"]'],
    ids=["plain", "redacted"],
)
def test_a_slow_reader_loses_nothing_to_a_fast_one_that_joins_late(serve, settings):
    server = serve(settings)
    with server.client({"X-API-Key": server.token}) as api:
        created = body_of(api.post("/v2/sandboxes", json={"templateID": "base"}), 201)
    headers = envd_headers(created) | CONNECT

    def read_fast(pid):
        message = frame(json.dumps({"process": {"pid": pid}}).encode())
        with server.client(headers) as fast:
            return frames_of(fast.post("/process.Process/Connect", content=message).content)

    request = frame(start("head -c 24000000 /dev/zero"))
    with (
        server.client(headers) as slow,
        slow.stream("POST", "/process.Process/Start", content=request) as response,
        ThreadPoolExecutor() as pool,
    ):
        events = events_in(response)
        pid, size, joined = next(events)["start"]["pid"], 0, None
        for event in events:
            assert "stderr" not in event.get("data", {})
            size += (count := len(base64.b64decode(event.get("data", {}).get("stdout", ""))))
            if size > 2_000_000:
                joined = joined or pool.submit(read_fast, pid)
            time.sleep(count / 15e6)
        assert "end" in joined.result()[-2][1]["event"]
    assert size == 24_000_000
