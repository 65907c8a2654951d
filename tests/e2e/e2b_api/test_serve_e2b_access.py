"""Who may do what on E2B's routes, in plain HTTP."""

import pytest
from e2b_sdk_fixtures import envd_headers
from server_fixtures import body_of

pytest_plugins = ["docker_fixtures", "e2b_sdk_fixtures"]

CONTROL = [
    *[f"{method} {top}/sandboxes" for method in ["GET", "POST"] for top in ["", "/v2"]],
    *[f"{method} /sandboxes/ID" for method in ["GET", "DELETE"]],
    *[f"POST /sandboxes/ID/{end}" for end in ["connect", "resume", "pause", "timeout"]],
    *[f"POST /sandboxes/ID/{end}" for end in ["refreshes", "snapshots", "fork"]],
    "POST /v2/sandboxes/ID/connect",
    "GET /sandboxes/ID/metrics",
    "GET /snapshots",
    "DELETE /templates/any",
]
NATIVE = ["GET /v1/environments", "POST /v1/environments/ID/undo", "DELETE /v1/environments/ID"]
PROCESS = ["List", "SendInput", "CloseStdin", "SendSignal", "Update"]
FILESYSTEM = ["Stat", "MakeDir", "Move", "ListDir", "Remove"]
WATCHER = ["CreateWatcher", "GetWatcherEvents", "RemoveWatcher"]
ENVD = [
    *[f"{method} /files?path=private" for method in ["GET", "POST"]],
    *[f"POST /process.Process/{name}" for name in PROCESS],
    *[f"POST /filesystem.Filesystem/{name}" for name in FILESYSTEM + WATCHER],
]
STREAMS = [
    *[f"/process.Process/{name}" for name in ["Start", "Connect", "StreamInput"]],
    "/filesystem.Filesystem/WatchDir",
]


@pytest.fixture(scope="module")
def mine(stand_in):
    created = stand_in.create_sandbox(envVars={"SECRET": "a-value-for-no-log"})
    stand_in.sh(created["sandboxID"], "echo content > private")
    return created


@pytest.fixture(scope="module")
def other(stand_in):
    """Made as the older SDKs do, and without asking for a token."""
    with stand_in.api() as api:
        return body_of(api.post("/sandboxes", json={"templateID": "base", "timeout": 600}), 201)


def not_refused(stand_in, routes, sandbox, headers, status=401):
    body = {"templateID": "base", "timeout": 1, "path": "private"}
    with stand_in.client(headers) as client:
        statuses = {
            route: client.request(*route.replace("ID", sandbox["sandboxID"]).split(), json=body)
            for route in routes
        }
    return {route: each.text for route, each in statuses.items() if each.status_code != status}


def test_the_control_plane_needs_the_key(stand_in, mine):
    token = mine["envdAccessToken"]
    for headers in [
        {},
        {"X-API-Key": ""},
        {"X-API-Key": stand_in.token[:-1]},
        {"X-API-Key": token},
        {"Authorization": f"Bearer {token}"},
        {"X-Access-Token": token},
    ]:
        assert not_refused(stand_in, CONTROL + NATIVE, mine, headers) == {}
    assert not_refused(stand_in, NATIVE, mine, envd_headers(mine)) == {}
    # With a sandbox's id, a request is for that sandbox, which has no such routes.
    assert not_refused(stand_in, CONTROL, mine, envd_headers(mine), status=501) == {}
    with stand_in.client() as anyone:
        assert anyone.post("/v2/sandboxes", json={}).json()["code"] == 401


def test_a_sandbox_needs_its_own_token(stand_in, mine, other):
    addressed = {"E2b-Sandbox-Id": mine["sandboxID"]}
    for token in [None, "", mine["envdAccessToken"][:-1], other["envdAccessToken"]]:
        headers = addressed | ({} if token is None else {"X-Access-Token": token})
        assert not_refused(stand_in, ENVD, mine, headers) == {}
        with stand_in.client(headers | {"Content-Type": "application/connect+json"}) as client:
            for path in STREAMS:
                answer = client.post(path, content=b"\0\0\0\0\2{}")
                assert answer.status_code == 401 or b'"unauthenticated"' in answer.content
    with stand_in.client(envd_headers(mine)) as client:
        assert client.get("/files?path=private").text == "content\n"


def test_a_request_that_names_no_sandbox_is_refused(stand_in, mine):
    assert not_refused(stand_in, ENVD, mine, {}) == {}


def test_every_answer_that_hands_out_a_sandbox_has_a_domain(stand_in, mine, other):
    path = f"/sandboxes/{other['sandboxID']}"
    with stand_in.api() as api:
        answers = [
            mine,
            other,
            body_of(api.get(path)),
            body_of(api.post(f"{path}/connect", json={"timeout": 60})),
            body_of(api.post(f"{path}/fork", json={}), 201)[0]["sandbox"],
        ]
        assert api.post(f"{path}/pause", json={}).status_code == 204
        answers.append(body_of(api.post(f"/v2{path}/connect", json={}), 201))
    assert [each["domain"] for each in answers] == [f"localhost:{stand_in.port}"] * len(answers)


def test_no_secret_is_in_the_log(stand_in, mine, other):
    with stand_in.client(envd_headers(mine)) as client:
        assert client.get("/files?path=private").status_code == 200
    with stand_in.client() as anyone:
        assert anyone.get("/files?path=private&signature=v1_NotForTheLog").status_code == 401
    tokens = [stand_in.token, mine["envdAccessToken"], other["envdAccessToken"]]
    log = stand_in.log()
    assert log
    assert [each for each in [*tokens, "a-value-for-no-log", "NotForTheLog"] if each in log] == []
