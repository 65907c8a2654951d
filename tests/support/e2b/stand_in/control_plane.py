"""The REST API that makes, finds and ends sandboxes."""

import json
import re
import time
from datetime import UTC, datetime
from urllib.parse import unquote

from e2b.api.client import models

from .exchange import Refusal
from .faults import Fault

LONGEST_LIFE = 24 * 3600
TEMPLATES = ["base"]


def parse(model, exchange):
    exchange.require_type("application/json")
    try:
        request = model.from_dict(json.loads(exchange.body))
    except (KeyError, TypeError, ValueError) as error:
        raise Refusal(400, f"Error when parsing request: {error!r}") from error
    # The models check that keys are there, but not their types.
    for name in {"timeout", "duration"} & request.to_dict().keys():
        if type(getattr(request, name)) is not int or getattr(request, name) < 0:
            raise Refusal(400, f"Error when parsing request: {name} must be a whole number")
    return request


def life(request, default):
    timeout = request.to_dict().get("timeout", default)
    if timeout > LONGEST_LIFE:
        raise Refusal(400, "Timeout cannot be greater than 24 hours")
    return timeout


def identity(sandbox):
    fields = {"template_id": sandbox.template, "sandbox_id": sandbox.id}
    return fields | {"client_id": "6532622b", "envd_version": "0.6.13"}


def access(sandbox):
    # With no domain, a client that was given no sandbox URL would turn to the real cloud.
    return {"domain": "localhost"} | ({"envd_access_token": sandbox.token} if sandbox.token else {})


def details(sandbox):
    return identity(sandbox) | {
        "started_at": datetime.fromtimestamp(sandbox.started_at, UTC),
        "end_at": datetime.fromtimestamp(sandbox.end_at, UTC),
        "cpu_count": 2,
        "memory_mb": 512,
        "disk_size_mb": 10240,
        "state": models.SandboxState("paused" if sandbox.paused else "running"),
        "paused_retention_seconds": None,
        "expires_at": None,
        "metadata": sandbox.metadata,
    }


def create(exchange):
    is_new = exchange.route.startswith("/v2/")
    request = parse(models.NewSandboxV2 if is_new else models.NewSandbox, exchange)
    if request.template_id not in TEMPLATES:
        raise Refusal(404, f"template '{request.template_id}' not found")
    sandbox = exchange.cloud.create(
        request.template_id,
        life(request, 300 if is_new else 15),
        env=request.env_vars,
        metadata=request.metadata,
        secure=is_new or bool(request.secure),
        auto_pause=bool(request.auto_pause),
    )
    exchange.answer(201, models.Sandbox(**identity(sandbox), **access(sandbox)).to_dict())


def list_sandboxes(exchange):
    pairs = [pair.split("=") for pair in unquote(exchange.query.get("metadata", "")).split("&")]
    wanted = {unquote(pair[0]): unquote(pair[1]) for pair in pairs if len(pair) == 2}
    states = exchange.query.get("state", "running,paused") if "v2" in exchange.route else "running"
    found = [
        models.ListedSandbox(**details(sandbox)).to_dict()
        for sandbox in reversed(list(exchange.cloud.sandboxes.values()))
        if wanted.items() <= sandbox.metadata.items()
    ]
    exchange.answer(200, [listed for listed in found if listed["state"] in states.split(",")])


def connect(exchange, sandbox):
    if exchange.suffers(Fault.CHANGING_STATE):
        raise Refusal(409, f"Sandbox '{sandbox.id}' is changing its state")
    is_new = exchange.route.startswith("/v2/")
    timeout = life(
        parse(models.ConnectSandboxV2 if is_new else models.ConnectSandbox, exchange), 300
    )
    status = 201 if sandbox.paused else 200
    if sandbox.paused:
        sandbox.end_at = time.time() + timeout
        sandbox.set_paused(False)
    sandbox.lengthen(timeout)
    exchange.answer(status, models.Sandbox(**identity(sandbox), **access(sandbox)).to_dict())


def get(exchange, sandbox):
    exchange.answer(200, models.SandboxDetail(**details(sandbox), **access(sandbox)).to_dict())


def kill(exchange, sandbox):
    if exchange.suffers(Fault.FAILED_KILL):
        raise Refusal(500, "Error killing sandbox: sandbox operation failed")
    exchange.cloud.kill(sandbox.id)
    exchange.answer(204)


def set_timeout(exchange, sandbox):
    end_at = time.time() + parse(models.SandboxTimeoutRequest, exchange).timeout
    sandbox.end_at = min(end_at, sandbox.started_at + LONGEST_LIFE)
    exchange.answer(204)


def refresh(exchange, sandbox):
    duration = parse(models.SandboxRefreshRequest, exchange).duration or 0
    if duration > 3600:
        raise Refusal(400, "duration must be at most 3600")
    sandbox.lengthen(max(duration, exchange.cloud.shortest_refresh))
    exchange.answer(204)


def pause(exchange, sandbox):
    if sandbox.paused:
        raise Refusal(409, f"Error pausing sandbox - sandbox '{sandbox.id}' is already paused")
    exchange.cloud.pause(sandbox.id)
    exchange.answer(204)


ROUTES = {
    r"POST (?:/v2)?/sandboxes": create,
    r"GET (?:/v2)?/sandboxes": list_sandboxes,
    r"POST (?:/v2)?/sandboxes/(\w+)/connect": connect,
    r"GET /sandboxes/(\w+)": get,
    r"DELETE /sandboxes/(\w+)": kill,
    r"POST /sandboxes/(\w+)/timeout": set_timeout,
    r"POST /sandboxes/(\w+)/refreshes": refresh,
    r"POST /sandboxes/(\w+)/pause": pause,
}


def serve(exchange):
    cloud = exchange.cloud
    is_unknown = cloud.old_routes_only and exchange.route.startswith("/v2/")
    for pattern, method in ROUTES.items():
        match = re.fullmatch(pattern, f"{exchange.command} {exchange.route}")
        if not match or (is_unknown and exchange.command == "POST"):
            continue
        if exchange.headers.get("X-API-Key") != cloud.api_key:
            raise Refusal(401, "Invalid API key, please visit the docs for more information.")
        if not match.groups():
            return method(exchange)
        sandbox = cloud.sandboxes.get(match[1])
        if not sandbox or (sandbox.paused and method in (set_timeout, refresh)):
            raise Refusal(
                404, f"sandbox \"{match[1]}\" doesn't exist or you don't have access to it"
            )
        return method(exchange, sandbox)
    raise Refusal(404, "validation error: no matching operation was found")
