"""Files and archives as streams of bytes."""

import gzip
import io
import random
import tarfile

import pytest
from docker_lab import tar_of
from raw_http import RawConnection
from raw_mcp import wait_until
from server_fixtures import body_of, refusal

pytest_plugins = ["server_fixtures"]

BYTES = "application/octet-stream"


@pytest.fixture
def environment(server):
    return server.create()


@pytest.fixture
def base(environment):
    return f"/v1/environments/{environment}"


def calls_in_flight(server):
    lines = server.http.get("/metrics").text.splitlines()
    return next(float(line.split()[1]) for line in lines if line.startswith("envhost_calls_in_"))


@pytest.mark.parametrize("chunked", [False, True])
def test_a_file_larger_than_a_json_body_goes_both_ways_unchanged(serve, chunked):
    server = serve('pipeline = ["local"]\n[server]\nmax_body_size = "1MiB"')
    url = f"/v1/environments/{server.create()}/files?path=new/big.bin"
    parts = [random.Random(seed).randbytes(1_000_003) for seed in range(24)]
    content = b"".join(parts)
    written = body_of(server.http.put(url, content=iter(parts) if chunked else content))
    assert written["size"] == len(content)
    assert server.http.get(url).content == content


def test_an_empty_file_and_an_odd_name_go_both_ways(server, environment, base):
    name = "a b+c&d=é%2F?.pdf"
    for content in [b"", b"%PDF-1.4\r\n\0\xff"]:
        body_of(server.http.put(f"{base}/files", params={"path": name}, content=content))
        assert (server.workspace(environment) / name).read_bytes() == content
        read = server.http.get(f"{base}/files", params={"path": name})
        assert (read.status_code, read.content) == (200, content)


def test_the_query_holds_the_other_arguments(server, base):
    url = f"{base}/files?path=log"
    server.http.put(url, content=b"one,")
    server.http.put(f"{url}&mode=append", content=b"two")
    assert server.http.get(url).content == b"one,two"
    assert server.http.get(f"{url}&byteOffset=4").content == b"two"
    assert refusal(server.http.put(f"{url}&mode=create", content=b"x")) == (409, "already_exists")
    for wrong in [f"{url}&byteOffset=x", f"{url}&nosuch=1", f"{base}/files"]:
        assert refusal(server.http.get(wrong)) == (400, "invalid_argument"), wrong
    assert refusal(server.http.get(f"{base}/files?path=none")) == (404, "not_found")


def test_any_operation_takes_and_gives_bytes(server, base):
    content = bytes(range(256))
    headers = {"Content-Type": BYTES, "Accept": BYTES}
    echoed = server.http.post(
        f"{base}/execute_command?command=cat", content=content, headers=headers
    )
    assert (echoed.status_code, echoed.content) == (200, content)


@pytest.mark.parametrize(
    "framing", [{"Content-Length": 9_000_000}, {"Transfer-Encoding": "chunked"}], ids=str
)
def test_a_cut_upload_leaves_the_old_file_whole(server, environment, base, framing):
    server.sh(environment, "printf old > file")
    at_rest = calls_in_flight(server)
    with RawConnection(server).head("PUT", f"{base}/files?path=file", framing) as upload:
        upload.send(b"10000\r\n" + b"x" * 0x10000 + b"\r\n")
        wait_until(lambda: calls_in_flight(server) > at_rest)
    wait_until(lambda: calls_in_flight(server) == at_rest)
    assert server.sh(environment, "ls -A; cat file") == "file\nold"


def test_a_download_that_fails_halfway_lacks_its_last_chunk(server, environment, base):
    with (server.workspace(environment) / "sparse").open("wb") as file:
        file.truncate(8 << 30)
    with RawConnection(server).request("GET", f"{base}/files?path=sparse") as download:
        assert download.socket.recv(4096).startswith(b"HTTP/1.1 200")
        assert server.http.delete(base).status_code == 204
        assert not download.read_to_end().endswith(b"\r\n0\r\n\r\n")


def test_a_client_that_expects_100_is_told_to_go_on_only_if_it_is_let_in(server, base):
    url = f"{base}/files?path=file"
    headers = {"Expect": "100-continue", "Content-Length": 4}
    with RawConnection(server).head("PUT", url, headers) as upload:
        assert upload.socket.recv(4096).startswith(b"HTTP/1.1 100 ")
        assert body_of(upload.send(b"body").response())["size"] == 4
    with RawConnection(server).head("PUT", url, headers | {"Authorization": None}) as upload:
        assert upload.socket.recv(4096).startswith(b"HTTP/1.1 401 ")


def test_a_connection_serves_on_after_errors(server, base):
    with RawConnection(server) as connection:
        for method, path, body, status in [
            ("POST", f"{base}/read_file", b"{", 400),
            ("POST", f"{base}/read_file", b'{"path": "none"}', 404),
            ("GET", f"{base}/files?path=none", b"", 404),
            ("GET", f"{base}/undo", b"", 405),
            ("PUT", f"{base}/files?path=file", b"text", 200),
            ("GET", f"{base}/files?path=file", b"", 200),
        ]:
            assert connection.request(method, path, body).response().status_code == status, path


def test_the_body_of_a_refused_request_is_never_taken_for_the_next_one(server, base):
    inner = "POST /v1/environments HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
    inner += f"Authorization: Bearer {server.token}\r\n\r\n"
    before = server.ids()
    for path in [f"{base}/files?path=../out", "/v1/environments/none/files?path=a", "/nowhere"]:
        with RawConnection(server).request("PUT", path, inner.encode()) as connection:
            first = connection.response()
            assert first.is_client_error
            if first.headers.get("connection") != "close":
                assert connection.request("GET", "/healthz").response().status_code == 200
    assert server.ids() == before


def test_an_archive_carries_a_tree_to_another_environment(server, environment, base):
    server.sh(
        environment, "mkdir -p a/empty; seq 300000 > a/run; chmod 750 a/run; ln -s run a/link"
    )
    packed = server.http.get(f"{base}/archive").content
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        assert archive.getmember("a/link").linkname == "run"
    other = server.create()
    body_of(server.http.put(f"/v1/environments/{other}/archive", content=packed))
    describe = "find a -printf '%p %y %m %l\n' | sort; cksum a/run"
    assert server.sh(other, describe) == server.sh(environment, describe)


def test_a_gzipped_archive_is_unpacked_into_a_folder_and_junk_is_refused(server, environment, base):
    packed = gzip.compress(tar_of({"file": b"inside"}))
    chunks = iter([packed[:10], packed[10:]])
    assert body_of(server.http.put(f"{base}/archive?path=sub", content=chunks))["files"] == 1
    assert server.sh(environment, "cat sub/file") == "inside"
    junk = server.http.put(f"{base}/archive", content=b"no archive" * 200)
    assert refusal(junk) == (400, "invalid_argument")
