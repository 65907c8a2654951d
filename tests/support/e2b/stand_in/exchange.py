"""One HTTP request and its answer, with the faults that strike on the way."""

import contextlib
import json
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

from e2b.api.client.models import Error

from .faults import Fault

LOGGED_BODY_SIZE = 4096


class Refusal(Exception):
    """Its arguments are an HTTP status and a message."""


@dataclass
class LoggedRequest:
    method: str
    path: str
    client_port: int  # the same for requests that share a connection
    headers: dict = field(repr=False)
    body: bytes = field(repr=False)
    time: float = field(default_factory=time.monotonic)
    status: int | None = None
    fault: Fault | None = None


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def serve(self):
        self.cloud = self.server.cloud
        url = urlsplit(self.path)
        self.route, self.query = url.path, dict(parse_qsl(url.query))
        self.body = self._read_body()
        self.logged = LoggedRequest(
            self.command,
            self.route,
            self.client_address[1],
            {name.lower(): value for name, value in self.headers.items()},
            self.body[:LOGGED_BODY_SIZE],
        )
        self.cloud.log.append(self.logged)
        try:
            if self.suffers(Fault.RATE_LIMIT):
                raise Refusal(429, "Rate limit exceeded")
            if self.suffers(Fault.UNAVAILABLE):
                is_envd = "E2b-Sandbox-Id" in self.headers
                statuses = [502, 503, 504] + [409, 500] * is_envd
                raise Refusal(self.cloud.faults.pick(statuses), "Upstream is unavailable")
            self.cloud.serve(self)
        except Refusal as refusal:
            status, message = refusal.args
            self.answer(status, Error(code=status, message=message).to_dict())

    do_GET = do_POST = do_DELETE = serve

    def suffers(self, fault):
        if strikes := self.cloud.faults.strikes(fault, self.route):
            self.logged.fault = fault
        return strikes

    def require_type(self, kind):
        if self.headers.get_content_type() != kind:
            raise Refusal(415, f"Content-Type must be {kind}")

    def send_head(self, status, headers):
        self.logged.status = status
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def answer(self, status, body=b"", kind="application/json"):
        if status < 300 and self.suffers(Fault.LOST_ANSWER):
            self.close_connection = True
            return
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        headers = {} if status == 204 else {"Content-Type": kind, "Content-Length": len(body)}
        if status == 429:
            headers["Retry-After"] = self.cloud.faults.retry_after
        self.send_head(status, headers)
        self.wfile.write(body)

    def log_message(self, *_):
        pass

    def _read_body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self._read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline() or b"0", 16):
            chunks.append(self._read(size + 2)[:-2])
        self._read(2)
        return b"".join(chunks)

    def _read(self, size):
        if len(data := self.rfile.read(size)) < size:
            raise ConnectionResetError("the request was cut short")
        return data
