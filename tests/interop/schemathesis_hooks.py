"""Loaded by the schemathesis that test_serve_openapi.py starts."""

import os

import schemathesis

LONGEST_WAIT_MS = 600_000
SHORT_WAIT_MS = 20

made_by_the_run = set()


def aim(case):
    """A made-up id would end every request at 404, before its operation."""
    parameters = case.path_parameters or {}
    if "id" not in parameters or str(parameters["id"]) in made_by_the_run:
        return
    if case.method.upper() == "DELETE" and case.path == "/v1/environments/{id}":
        return
    stops = case.path.endswith("/stop_environment")
    case.path_parameters["id"] = os.environ["ENVIRONMENT_TO_STOP" if stops else "ENVIRONMENT"]


def shorten_waits(arguments):
    """Leaves an invalid value, which the server must refuse."""
    if not isinstance(arguments, dict):
        return
    for name in ["waitMs", "graceMs"]:
        value = arguments.get(name)
        if isinstance(value, str) and value.isascii() and value.isdigit():
            if SHORT_WAIT_MS < int(value) <= LONGEST_WAIT_MS:
                arguments[name] = str(SHORT_WAIT_MS)
        elif isinstance(value, int | float) and SHORT_WAIT_MS < value <= LONGEST_WAIT_MS:
            arguments[name] = SHORT_WAIT_MS if value % 1 == 0 else value


@schemathesis.hook
def before_call(context, case, kwargs):
    aim(case)
    shorten_waits(case.body)
    shorten_waits(case.query)


@schemathesis.hook
def after_call(context, case, response):
    if response.status_code == 201:
        answer = response.json()
        made_by_the_run.update(each["id"] for each in answer.get("environments", [answer]))
