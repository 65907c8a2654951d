"""The daemon in each sandbox: the process service without terminals, /files and /health."""

import base64
import gzip
import io
import os
import struct
import time

from e2b.envd.process import process_pb as pb
from werkzeug.formparser import MultiPartParser
from werkzeug.http import parse_options_header

from .event_stream import EventStream
from .exchange import Refusal
from .process import Process
from .sandbox import USERS, InsideError

SECONDS_AN_END_IS_KEPT = 30
STATUSES = {
    "invalid_argument": 400,
    "unauthenticated": 401,
    "not_found": 404,
    "internal": 500,
    "unimplemented": 501,
}


class RpcError(Exception):
    """Its arguments are a Connect code and a message."""


def parse(model, text):
    try:
        return model.from_json(text, ignore_unknown_fields=True)
    except (ValueError, TypeError) as error:
        raise RpcError("invalid_argument", f"unmarshal message: {error}") from error


def select(sandbox, selector, recently_ended=False):
    if selector is None or selector.selector is None:
        raise RpcError("unimplemented", "invalid input type")
    since = time.monotonic() - SECONDS_AN_END_IS_KEPT
    for process in reversed(sandbox.processes):
        is_known = not process.ended_at or (recently_ended and process.ended_at > since)
        if is_known and getattr(process, selector.selector.field) == selector.selector.value:
            return process
    raise RpcError("not_found", f"process with {selector.selector.value} not found")


def start(sandbox, exchange, request, stream, timeout):
    basic = exchange.headers.get("Authorization", "").removeprefix("Basic ")
    user = base64.b64decode(basic).decode().partition(":")[0] or "user"
    if user not in USERS:
        raise RpcError("unauthenticated", f"invalid username: '{user}'")
    if request.pty or not request.process:
        raise RpcError("unimplemented", "the stand-in starts only processes without a terminal")
    try:
        process = Process(sandbox, user, request)
    except InsideError as error:
        raise RpcError("invalid_argument", f"error starting process: {error}") from error
    sandbox.processes.append(process)
    process.listen(stream)
    process.run(timeout)


def connect(sandbox, exchange, request, stream, timeout):
    select(sandbox, request.process, recently_ended=True).listen(stream)


def list_processes(sandbox, request):
    running = [process for process in sandbox.processes if not process.ended_at]
    return pb.ListResponse(
        processes=[pb.ProcessInfo(config=p.config, pid=p.pid, tag=p.tag or None) for p in running]
    )


def send_input(sandbox, request):
    process = select(sandbox, request.process)
    if not (request.input and request.input.input and request.input.input.field == "stdin"):
        raise RpcError("internal", "tty not assigned to process")
    try:
        process.write(request.input.input.value)
    except OSError as error:
        raise RpcError("internal", f"error writing to stdin: {error}") from error
    return pb.SendInputResponse()


def close_stdin(sandbox, request):
    select(sandbox, request.process).close_stdin()
    return pb.CloseStdinResponse()


def send_signal(sandbox, request):
    process = select(sandbox, request.process)
    if request.signal not in (pb.Signal.SIGTERM, pb.Signal.SIGKILL):
        raise RpcError("unimplemented", f"invalid signal: {request.signal}")
    process.signal(int(request.signal))
    return pb.SendSignalResponse()


STREAMS = {
    "/process.Process/Start": (start, pb.StartRequest, pb.StartResponse),
    "/process.Process/Connect": (connect, pb.ConnectRequest, pb.ConnectResponse),
}
UNARY = {
    "/process.Process/List": (list_processes, pb.ListRequest),
    "/process.Process/SendInput": (send_input, pb.SendInputRequest),
    "/process.Process/CloseStdin": (close_stdin, pb.CloseStdinRequest),
    "/process.Process/SendSignal": (send_signal, pb.SendSignalRequest),
}


def serve_stream(sandbox, exchange):
    method, request_type, response_type = STREAMS[exchange.route]
    exchange.require_type("application/connect+json")
    timeout = int(exchange.headers.get("Connect-Timeout-Ms", 0)) / 1000 or None
    stream = EventStream(exchange, response_type)
    with exchange.cloud.streaming(sandbox, stream):
        try:
            if exchange.body[:5] != struct.pack(">BI", 0, max(len(exchange.body) - 5, 0)):
                raise RpcError("invalid_argument", "protocol error: incomplete envelope")
            method(sandbox, exchange, parse(request_type, exchange.body[5:]), stream, timeout)
        except RpcError as error:
            stream.finish(*error.args)
        stream.wait(timeout)


def serve_unary(sandbox, exchange):
    try:
        if exchange.route not in UNARY:
            raise RpcError("unimplemented", f"the stand-in has no {exchange.route}")
        exchange.require_type("application/json")
        method, request_type = UNARY[exchange.route]
        exchange.answer(200, method(sandbox, parse(request_type, exchange.body)).to_json().encode())
    except RpcError as error:
        code, message = error.args
        exchange.answer(STATUSES[code], {"code": code, "message": message})


def uploads(exchange):
    body, path = exchange.body, exchange.query.get("path")
    if exchange.headers.get("Content-Encoding") == "gzip":
        body = gzip.decompress(body)
    kind, options = parse_options_header(exchange.headers.get("Content-Type"))
    if kind == "application/octet-stream" and path:
        return [(path, body)]
    if kind != "multipart/form-data":
        raise Refusal(400, "send multipart/form-data, or application/octet-stream with a path")
    _, files = MultiPartParser().parse(io.BytesIO(body), options["boundary"].encode(), len(body))
    return [(path or part.filename, part.read()) for part in files.getlist("file")]


def serve_files(sandbox, exchange):
    user = exchange.query.get("username", "user")
    if user not in USERS:
        raise Refusal(401, f"error looking up user '{user}'")
    try:
        if exchange.command == "GET":
            with sandbox.open(exchange.query.get("path", ""), user, "rb")[1] as file:
                return exchange.answer(200, file.read(), "application/octet-stream")
        written = []
        for name, content in uploads(exchange):
            path, file = sandbox.open(name, user, "wb")
            with file:
                file.write(content)
            written.append({"name": os.path.basename(path), "path": path, "type": "file"})
        return exchange.answer(200, written)
    except InsideError as error:
        status = {"FileNotFoundError": 404, "IsADirectoryError": 400}.get(error.kind, 500)
        raise Refusal(status, str(error)) from error


def serve(exchange):
    sandbox = exchange.cloud.sandboxes.get(exchange.headers.get("E2b-Sandbox-Id"))
    if not sandbox or sandbox.paused:
        raise Refusal(502, "The sandbox was not found")
    if exchange.headers.get("E2b-Sandbox-Port") != "49983":
        raise Refusal(502, "The sandbox is running but port is not open")
    if exchange.route == "/health":
        return exchange.answer(204)
    if sandbox.token and exchange.headers.get("X-Access-Token") != sandbox.token:
        raise Refusal(401, "unauthorized access, please provide a valid access token")
    if exchange.route == "/files":
        return serve_files(sandbox, exchange)
    return (serve_stream if exchange.route in STREAMS else serve_unary)(sandbox, exchange)
