"""One environment on tmp_path, reached over HTTP, which lowers no limit as MCP does."""

import os
import socket

import pytest
from server_fixtures import body_of

pytest_plugins = ["server_fixtures"]

PRINT_GUEST_PID = "cut -d' ' -f4 /proc/$PPID/stat"


class Environment:
    def __init__(self, server):
        self.server = server

    def __call__(self, operation, /, **arguments):
        return body_of(self.server.post("default", operation, **arguments))

    def sh(self, command, **more):
        return self.server.sh("default", command, **more)

    def refuses(self, error, operation, /, **arguments):
        assert_error(self.server.post("default", operation, **arguments).json(), error)


def assert_error(answer, error):
    """`error` is the code, a colon, and words from the message."""
    code, _, words = error.partition(": ")
    assert answer.get("code") == code, str(answer)[:500]
    assert words in answer["message"]
    assert len(answer["message"]) < 1000


@pytest.fixture
def open_environment(serve, tmp_path):
    def start(settings):
        return Environment(serve(settings, args=["--workspace", tmp_path]))

    return start


@pytest.fixture
def env(open_environment):
    return open_environment('pipeline = ["local"]')


@pytest.fixture
def url_that_never_connects():
    """The kernel drops attempts to connect while a listener's queue is full."""
    with (
        socket.create_server(("127.0.0.1", 0), backlog=0) as listener,
        socket.create_connection(listener.getsockname()),
    ):
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


def make_files(folder, count, content=b""):
    """Hard links, which are the quickest to make."""
    for number in range(count):
        if number % 50_000 == 0:
            first = folder / f"f{number:07}"
            first.write_bytes(content)
        else:
            os.link(first, f"{folder}/f{number:07}")


def make_sparse(file, size, start=b""):
    file.write_bytes(start)
    os.truncate(file, size)
