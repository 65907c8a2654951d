"""A proxy in front of the API server that cuts connections in the middle of a transfer."""

import contextlib
import hashlib
import random
import select
import socket
import socketserver
import threading

import httpx2
import pytest
from cluster_lab import GUEST

pytest_plugins = ["server_fixtures"]

CUT_AFTER_BYTES = 5_000_000


class Cutter(socketserver.BaseRequestHandler):
    def handle(self):
        with contextlib.suppress(OSError), socket.create_connection(self.server.target) as far:
            other = {self.request: far, far: self.request}
            passed = 0
            while passed < CUT_AFTER_BYTES:
                for end in select.select(list(other), [], [])[0]:
                    if not (data := end.recv(65536)):
                        return
                    other[end].sendall(data)
                    passed += len(data)
            self.server.cuts += 1


@pytest.fixture
def proxy(cluster, namespace):
    url = cluster.entry["server"]
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Cutter) as made:
        made.daemon_threads = True
        made.target = (httpx2.URL(url).host, 443)
        made.cuts = 0
        config = namespace.kubeconfig.read_text()
        namespace.kubeconfig.write_text(
            config.replace(url, f"https://127.0.0.1:{made.server_address[1]}")
        )
        threading.Thread(target=made.serve_forever, daemon=True).start()
        yield made
        made.shutdown()


def test_transfers_go_on_through_cuts_with_every_byte_in_place(namespace, proxy, serve):
    server = serve(namespace.settings(["kubernetes"], guest_image=GUEST))
    environment = server.create()
    data = random.Random(1).randbytes(4 * CUT_AFTER_BYTES)
    digest = hashlib.md5(data).hexdigest()
    route = f"/v1/environments/{environment}/files?path=data"

    assert server.http.put(route, content=data).is_success
    on_the_way_in = proxy.cuts
    assert server.sh(environment, "md5sum data").split()[0] == digest
    assert hashlib.md5(server.http.get(route).content).hexdigest() == digest
    assert on_the_way_in >= 3
    assert proxy.cuts - on_the_way_in >= 3
