"""The answer to Start or Connect: Connect frames in a chunked body."""

import contextlib
import json
import socket
import struct
import threading
import time

from e2b.envd.process.process_pb import ProcessEvent
from protobuf import Oneof

from .faults import Fault


class EventStream:
    def __init__(self, exchange, response_type):
        self._exchange, self._response_type = exchange, response_type
        self._lock = threading.Lock()
        self._ended = threading.Event()
        self._last_sent = time.monotonic()
        exchange.send_head(
            200, {"Content-Type": "application/connect+json", "Transfer-Encoding": "chunked"}
        )

    @property
    def is_open(self):
        return not self._ended.is_set()

    def send(self, event):
        self._send(0, self._response_type(event=ProcessEvent(event=event)).to_json())

    def finish(self, code=None, message=""):
        self._send(2, json.dumps({"error": {"code": code, "message": message}} if code else {}))

    def cut(self):
        self._exchange.close_connection = True
        with contextlib.suppress(OSError):
            self._exchange.connection.shutdown(socket.SHUT_RDWR)
        self._ended.set()

    def wait(self, timeout):
        idle = float(self._exchange.headers.get("Keepalive-Ping-Interval", 90))
        deadline = time.monotonic() + (timeout or float("inf"))
        while not self._ended.wait(min(self._last_sent + idle, deadline) - time.monotonic()):
            if time.monotonic() >= deadline:
                self.finish("deadline_exceeded", "context deadline exceeded")
            elif time.monotonic() >= self._last_sent + idle:
                self.send(Oneof("keepalive", ProcessEvent.KeepAlive()))
        # The connection is not ours again until a send in progress is over.
        with self._lock:
            pass

    def _send(self, flags, text):
        frame = struct.pack(">BI", flags, len(text.encode())) + text.encode()
        chunk = b"%x\r\n%b\r\n" % (len(frame), frame)
        with self._lock:
            if not self.is_open:
                return
            self._last_sent = time.monotonic()
            try:
                if self._exchange.suffers(Fault.CUT_STREAM):
                    self._exchange.wfile.write(chunk[: len(chunk) // 2])
                    self.cut()
                elif flags:
                    self._exchange.wfile.write(chunk + b"0\r\n\r\n")
                    self._ended.set()
                else:
                    self._exchange.wfile.write(chunk)
            except OSError:
                self.cut()
