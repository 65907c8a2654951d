"""The limits of E2B's API as `envhost serve` offers it."""

import contextlib
import datetime
import gzip
import os

import pytest
from e2b_sdk_fixtures import envd_headers
from limit_rows import KIB, MIB, limit
from raw_http import RawConnection
from raw_mcp import has_ended, pid_in
from server_fixtures import body_of
from test_serve_e2b_wire import CONNECT, GZIP, MULTIPART, frame, frames_of, start

pytest_plugins = ["server_fixtures"]

SECTION = "E2B's API"
DAY = 86400
SETTINGS = 'pipeline = ["local"]\n[server]\nmax_environments = 2\nmax_upload_size = "8MiB"'


class Box:
    def __init__(self, server):
        self.server = server
        self.api = server.client({"X-API-Key": server.token})
        self.created = body_of(self.create(timeout=600), 201)
        self.envd = server.client(envd_headers(self.created))
        self.path = f"/sandboxes/{self.created['sandboxID']}"
        self.workspace = server.workspace(self.created["sandboxID"])

    def create(self, **fields):
        return self.api.post("/v2/sandboxes", json={"templateID": "base"} | fields)


@pytest.fixture
def box(serve):
    box = Box(serve(SETTINGS))
    with contextlib.closing(box.api), contextlib.closing(box.envd):
        yield box


def complaint(response, status):
    return body_of(response, status)["message"]


def part(name, more=""):
    head = f'Content-Disposition: form-data; name="file"; filename="{name}"{more}'
    return f"--edge\r\n{head}\r\n\r\n\r\n".encode()


@limit(SECTION, "A control request")
@pytest.mark.parametrize("size", [MIB + 1, 150 * MIB])
def test_a_control_request_is_refused_before_the_rest_is_read(server, size):
    headers = {"X-API-Key": server.token, "Content-Length": size}
    with RawConnection(server).head("POST", "/v2/sandboxes", headers) as connection:
        assert "over 1 MiB" in complaint(connection.send(b" " * (MIB + 1)).response(), 413)


@limit(SECTION, "A sandbox's timeout")
def test_a_timeout(box):
    assert str(30 * DAY) in complaint(box.create(timeout=30 * DAY + 1), 400)
    assert box.api.post(f"{box.path}/timeout", json={"timeout": 90 * DAY}).status_code == 204
    end = datetime.datetime.fromisoformat(body_of(box.api.get(box.path))["endAt"])
    assert round((end - datetime.datetime.now(datetime.UTC)).total_seconds() / DAY) == 30


@limit(SECTION, "Snapshots")
def test_snapshots(box):
    def take(name):
        return box.api.post(f"{box.path}/snapshots", json={"name": name})

    assert "256 bytes" in complaint(take("a" * 257), 400)
    for letter in "ab":
        body_of(take(letter * 256), 201)
    assert "has 2 snapshots" in complaint(take("c"), 429)


@limit(SECTION, "A message in a stream")
def test_a_message_is_refused_when_it_is_announced(box):
    head = b"\0" + (32 * MIB + 1).to_bytes(4)
    answer = box.envd.post("/process.Process/Start", content=head, headers=CONNECT)
    ((_, last),) = frames_of(answer.content)
    assert last["error"]["code"] == "resource_exhausted"
    assert "32 MiB" in last["error"]["message"]


@limit(SECTION, "Files in one upload")
@pytest.mark.slow
def test_an_upload_of_too_many_files(box):
    form = b"".join(map(part, range(10_001))) + b"--edge--\r\n"
    assert "10,000 files" in complaint(
        box.envd.post("/files", content=form, headers=MULTIPART), 400
    )
    assert len(os.listdir(box.workspace)) == 10_000


@limit(SECTION, "Files in one upload")
def test_a_parts_header(box):
    form = part("a", "\r\nX: " + "x" * 16 * KIB) + b"--edge--\r\n"
    assert "16 KiB" in complaint(box.envd.post("/files", content=form, headers=MULTIPART), 400)


@limit(SECTION, "A gzipped upload")
def test_a_gzip_bomb(box):
    bomb = gzip.compress(bytes(MIB)) * 4096
    answer = box.envd.post("/files?path=a", content=bomb, headers=GZIP)
    assert "max_upload_size" in complaint(answer, 507)
    assert os.listdir(box.workspace) == []


@limit(SECTION, "Entries in one listing")
@pytest.mark.slow
@pytest.mark.timeout(300)
def test_a_listing(box):
    for number in range(200_001):
        # Links are quicker to make than files.
        if number % 10_000 == 0:
            (original := box.workspace / str(number)).touch()
        else:
            os.link(original, f"{box.workspace}/{number}")
    refused = body_of(box.envd.post("/filesystem.Filesystem/ListDir", json={"path": "."}), 400)
    assert refused["code"] == "invalid_argument"
    assert "200,000 entries" in refused["message"]


@limit(SECTION, "A `Range`")
def test_a_range(box):
    with (box.workspace / "a").open("wb") as file:
        file.truncate(1024 * MIB)
    with box.envd.stream("GET", "/files?path=a", headers={"Range": "bytes=1-"}) as answer:
        assert answer.headers["Content-Range"] == f"bytes 1-{100 * MIB}/{1024 * MIB}"
        assert sum(map(len, answer.iter_raw())) == 100 * MIB


@limit(SECTION, "Time to end after")
@pytest.mark.slow  # the guest keeps this time, and its clock cannot be changed
def test_a_process_that_ignores_sigterm_is_killed(box):
    headers = CONNECT | envd_headers(box.created) | {"Authorization": None}
    request = frame(start("trap '' TERM; echo $$ > pid; sleep 100"))
    with RawConnection(box.server).request("POST", "/process.Process/Start", request, headers):
        pid = pid_in(box.workspace / "pid")
        (process,) = body_of(box.envd.post("/process.Process/List", json={}))["processes"]
        signal = {"process": {"pid": process["pid"]}, "signal": "SIGNAL_SIGTERM"}
        body_of(box.envd.post("/process.Process/SendSignal", json=signal))
        assert has_ended(pid)
