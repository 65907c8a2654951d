"""Requests to a server that may refuse them or die. None stands for "not acknowledged"."""

import contextlib
import json
import secrets
import time

import httpx2
from findings import Broken, Invariant
from raw_http import STREAM

# Beyond the minute for which the product itself waits for a silent guest.
PATIENCE_S = 90


def route(environment, rest=""):
    return f"/v1/environments/{environment}/{rest}".rstrip("/")


def new_key():
    return {"Idempotency-Key": secrets.token_hex(8)}


class Caller:
    def __init__(self, site, patience=PATIENCE_S):
        self.host, self.findings, self.patience = site.host, site.findings, patience
        self._http = self.host.server.client(self.host.server.authorization)
        self.last_refusal = ""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._http.close()

    @contextlib.contextmanager
    def _opened(self, method, path, **request):
        # A server that does not come back fails its saboteur.
        while not self.host.is_up.wait(0.1) or self.findings.failures:
            assert not self.findings.failures, "the soak has failed already"
        began = time.monotonic()
        try:
            url = self.host.url + path
            with self._http.stream(method, url, timeout=self.patience, **request) as response:
                yield response
        except httpx2.TimeoutException as error:
            raise Broken(Invariant.HANG, f"{method} {path} {request!r:.300}") from error
        finally:
            self.findings.call_took(time.monotonic() - began)

    def _refused(self, text):
        self.last_refusal = text
        self.findings.refusal(text)

    def send(self, method, path, **request):
        """The answer, whatever its status, or None if the connection broke."""
        try:
            with self._opened(method, path, **request) as response:
                response.read()
        except httpx2.TransportError as error:
            return self._refused(type(error).__name__)
        if response.is_error:
            self._refused("{code}: {message}".format(**response.json()))
        return response

    def succeed(self, method, path, **request):
        response = self.send(method, path, **request)
        return response if response is not None and response.is_success else None

    def call(self, environment, operation, /, headers=None, **arguments):
        path = route(environment, operation)
        response = self.succeed("POST", path, json=arguments, headers=headers)
        return None if response is None else response.json()

    def call_under_key(self, environment, operation, /, headers=None, **arguments):
        """Repeats a request that got no answer, as a careful client does."""
        request = {"json": arguments, "headers": headers or new_key()}
        response = self.insist(self.send, "POST", route(environment, operation), **request)
        return response.json() if response.is_success else None

    def events(self, environment, most=None, headers=None, **arguments):
        """A command's live output as (name, data). After `most` of them, it hangs up."""
        events, deadline = [], time.monotonic() + self.patience
        path = route(environment, "execute_command")
        request = {"json": arguments, "headers": STREAM | (headers or {})}
        with (
            contextlib.suppress(httpx2.TransportError),
            self._opened("POST", path, **request) as response,
        ):
            name = None
            # By lines, since the comments that keep a stream alive would hide a hang.
            for line in response.iter_lines():
                if time.monotonic() > deadline:
                    raise Broken(Invariant.HANG, f"the live output of {arguments}")
                if line.startswith("event:"):
                    name = line.removeprefix("event:").strip()
                elif line.startswith("data:") and name != "progress":
                    events.append((name, json.loads(line.removeprefix("data:"))))
                if len(events) == most:
                    break
        return events

    def insist(self, attempt, /, *arguments, **keywords):
        """For what is safe to repeat. No fault lasts, so it must succeed in the end."""
        deadline = time.monotonic() + self.patience
        while (result := attempt(*arguments, **keywords)) is None:
            if time.monotonic() > deadline:
                raise Broken(Invariant.HANG, f"{arguments} still gets {self.last_refusal}")
            time.sleep(0.1)
        return result

    def create(self, **body):
        return self.insist(self.succeed, "POST", "/v1/environments", json=body).json()["id"]

    def delete(self, environment):
        def attempt():
            response = self.send("DELETE", route(environment))
            return True if response is not None and response.status_code in (204, 404) else None

        self.insist(attempt)
