"""Steers the requests of test_serve_openapi.py past refusals that would hide the operations."""

import itertools
import os
import re

import schemathesis

LONGEST_KEY = 255
LONGEST_WAIT_MS = 600_000
SHORT_WAIT_MS = 20

made = set()
deleted = set()
key_numbers = itertools.count()


def aim(case):
    """Puts a real id in place of a well-formed one that was made up."""
    given = str((case.path_parameters or {}).get("id", ""))
    if given in deleted or not re.fullmatch("[a-z0-9]+", given):
        return
    if case.path.endswith("/stop_environment"):
        case.path_parameters["id"] = os.environ["ENVIRONMENT_TO_STOP"]
    elif given not in made and case.method.upper() != "DELETE":
        case.path_parameters["id"] = os.environ["ENVIRONMENT"]


def freshen_key(request):
    """Cases share keys, and a key that another request has used gets 400."""
    key = request.headers.get("Idempotency-Key")
    if isinstance(key, str) and 0 < len(key) <= LONGEST_KEY:
        request.headers["Idempotency-Key"] = f"{next(key_numbers)}-{key}"[:LONGEST_KEY]
    return request


def steer(arguments):
    """Leaves what breaks the schema, which the server must refuse."""
    if not isinstance(arguments, dict):
        return
    if arguments.get("path") == "":
        arguments["path"] = "file"
    for name in ["waitMs", "graceMs"]:
        value = arguments.get(name)
        if isinstance(value, int) and SHORT_WAIT_MS < value <= LONGEST_WAIT_MS:
            arguments[name] = SHORT_WAIT_MS


@schemathesis.hook
def before_call(context, case, kwargs):
    aim(case)
    steer(case.body)
    steer(case.query)
    # On the way out: after a change to case.headers, schemathesis takes Authorization for left out.
    kwargs["auth"] = freshen_key


@schemathesis.hook
def after_call(context, case, response):
    if response.status_code == 201:
        answer = response.json()
        made.update(each["id"] for each in answer.get("environments", [answer]))
    elif response.status_code == 204:
        deleted.add(case.path_parameters["id"])
