"""Both planes on one loopback port, and the hooks through which a test steers them."""

import contextlib
import secrets
import threading
import time
from http.server import ThreadingHTTPServer

from . import control_plane, envd
from .exchange import Exchange
from .faults import Faults
from .sandbox import Sandbox


class Listener(ThreadingHTTPServer):
    request_queue_size = 128

    def service_actions(self):
        for sandbox in list(self.cloud.sandboxes.values()):
            if not sandbox.paused and sandbox.end_at <= time.time():
                self.cloud.expire(sandbox.id)


class Cloud:
    """Serves within a `with` block, whose end removes every sandbox."""

    def __init__(self):
        self.api_key = "e2b_" + secrets.token_hex(20)
        self.faults = Faults()
        self.log = []
        self.sandboxes = {}  # those that run or are paused, by id
        self.old_routes_only = False
        self.shortest_refresh = 15  # seconds
        self._made = []
        self._streams = {}
        self._listener = Listener(("127.0.0.1", 0), Exchange)
        self._listener.cloud = self
        self.url = f"http://127.0.0.1:{self._listener.server_port}"

    def __enter__(self):
        threading.Thread(target=self._listener.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown()
        self._listener.server_close()
        for sandbox in self._made:
            self.kill(sandbox.id)
        for sandbox in self._made:
            sandbox.wait_until_gone()

    def create(self, template, timeout, env=None, metadata=None, secure=True, auto_pause=False):
        sandbox = Sandbox(template, timeout, env or {}, metadata or {}, secure, auto_pause)
        self._made.append(sandbox)
        self.sandboxes[sandbox.id] = sandbox
        return sandbox

    def kill(self, sandbox_id):
        if sandbox := self.sandboxes.pop(sandbox_id, None):
            self.drop_streams(sandbox_id)
            sandbox.kill()

    def pause(self, sandbox_id):
        self.sandboxes[sandbox_id].set_paused(True)
        self.drop_streams(sandbox_id)

    def expire(self, sandbox_id):
        if sandbox := self.sandboxes.get(sandbox_id):
            (self.pause if sandbox.auto_pause else self.kill)(sandbox_id)

    def drop_streams(self, sandbox_id=None):
        """Returns how many were open."""
        streams = [s for s, owner in self._streams.copy().items() if sandbox_id in (None, owner.id)]
        for stream in streams:
            stream.cut()
        return len(streams)

    @contextlib.contextmanager
    def streaming(self, sandbox, stream):
        self._streams[stream] = sandbox
        try:
            yield
        finally:
            del self._streams[stream]

    def serve(self, exchange):
        is_envd = exchange.route.startswith(("/process.", "/filesystem.", "/files", "/health"))
        (envd if is_envd else control_plane).serve(exchange)
