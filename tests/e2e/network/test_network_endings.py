"""A connection that was cut must never look as if it had ended well, nor lose what was sent."""

import socket
import sys

import pytest
from network_fixtures import every_way
from program_run import run
from server_fixtures import body_of

pytest_plugins = ["network_fixtures", "server_fixtures"]

LISTEN = """
import socket, struct, time
listener = socket.create_server(("127.0.0.1", PORT))
print(listener.getsockname()[1], flush=True)
def reset(link):
    link.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    link.close()
while link := listener.accept()[0]:
"""


def start_at_home(internet, body):
    script = LISTEN.replace("PORT", "0") + body
    server = internet.start(*internet.at_home, sys.executable, "-uc", script)
    return server, int(server.stdout.readline())


UPLOAD = """
import socket, sys, threading
link = socket.create_connection(("localhost", int(sys.argv[1])))
errors = []
def attempt(work):
    try:
        work()
    except OSError as error:
        errors.append(type(error).__name__)
sender = threading.Thread(target=attempt, args=[lambda: link.sendall(bytes(100_000_000))])
sender.start()
attempt(link.makefile("rb").read)
sender.join()
print(*errors)
"""


@every_way
def test_a_reset_during_an_upload_stays_a_reset(routed):
    _, port = start_at_home(routed.internet, "    link.send(b'part'); time.sleep(.3); reset(link)")
    with routed.agent(f"localhost:{port}") as agent:
        assert "ConnectionResetError" in agent.python(UPLOAD, str(port))["stdout"]


def test_what_a_command_sent_arrives_after_it_has_ended(routed):
    slow_reader = (
        "    print(sum(time.sleep(.01) or len(x) for x in iter(lambda: link.recv(65536), b'')))"
    )
    server, port = start_at_home(routed.internet, slow_reader)
    send = f"import socket; socket.create_connection(('localhost', {port})).sendall(bytes(6 << 20))"
    run(*routed.command(f"localhost:{port}"), "exec", "--", "python3", "-c", send)
    assert int(server.stdout.readline()) == 6 << 20


def ask_through_the_proxy(server, body):
    environment = server.create()
    argv = ["python3", "-c", LISTEN.replace("PORT", "8000") + f"    link.recv(9999); {body}"]
    process = server.call(environment, "start_process", argv=argv)["processId"]
    server.call(environment, "process_output", processId=process, waitMs=60_000)
    token = body_of(server.http.get(f"/v1/environments/{environment}/ports/8000"))["token"]
    with socket.create_connection(("127.0.0.1", server.port), 60) as link:
        head = f"GET /?envhost_token={token} HTTP/1.1\r\nHost: 8000-{environment}.localhost\r\n\r\n"
        link.sendall(head.encode())
        return link.makefile("rb").read()


def test_a_page_with_no_length_is_reset_if_it_was_cut(serve, bubblewrap):
    server = serve(as_written=True)
    send = r"link.send(b'HTTP/1.0 200 OK\r\n\r\npart'); time.sleep(.3); "
    assert ask_through_the_proxy(server, send + "link.close()").endswith(b"\r\n\r\npart")
    with pytest.raises(ConnectionResetError):
        ask_through_the_proxy(server, send + "reset(link)")


def test_the_final_answer_is_the_one_that_closes_the_connection(serve, bubblewrap):
    answers = b"HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 204 OK\r\nConnection: keep-alive\r\nA: b\r\n\r\n"
    got = ask_through_the_proxy(serve(as_written=True), f"link.send({answers!r}); link.close()")
    assert got == b"HTTP/1.1 204 OK\r\nA: b\r\nConnection: close\r\n\r\n"
