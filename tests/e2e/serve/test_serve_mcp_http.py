"""MCP's rules for HTTP: headers, statuses, sessions, streams and cancellation."""

import base64

import pytest
from raw_http import HELD, HeldCall, RawConnection, events_of
from raw_mcp import LEGACY, MODERN, MODERN_META, VERSION_KEY, has_ended, pid_in, wait_until
from server_fixtures import body_of

pytest_plugins = ["server_fixtures"]

ACCEPT = {"Accept": "application/json, text/event-stream"}
LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
RUN_HELD = {"name": "execute_command", "arguments": {"command": HELD}}


def modern(method, meta=None, **params):
    """A request and its headers."""
    headers = ACCEPT | {"MCP-Protocol-Version": MODERN, "Mcp-Method": method}
    if "name" in params:
        headers["Mcp-Name"] = params["name"]
    params["_meta"] = MODERN_META | (meta or {})
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}, headers


def send(server, message, headers, path="/mcp"):
    present = {name: value for name, value in headers.items() if value is not None}
    return server.http.post(path, json=message, headers=present)


def fault(response):
    return response.status_code, response.json()["error"]["code"]


def open_session(server, path="/mcp", version=LEGACY[0]):
    """The headers of its later requests."""
    params = {"protocolVersion": version, "capabilities": {}}
    params["clientInfo"] = {"name": "raw", "version": "1"}
    opened = send(server, LIST | {"method": "initialize", "params": params}, ACCEPT, path)
    assert body_of(opened)["result"]["protocolVersion"] == version
    session = {"Mcp-Session-Id": opened.headers["mcp-session-id"], "MCP-Protocol-Version": version}
    notice = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    accepted = send(server, notice, ACCEPT | session, path)
    assert (accepted.status_code, accepted.content) == (202, b"")
    return ACCEPT | session


def test_a_modern_request_needs_no_handshake_and_gets_no_session(server):
    response = send(server, *modern("tools/call", name="list_files"))
    assert body_of(response)["result"]["structuredContent"]["entries"] == []
    assert response.headers["content-type"].startswith("application/json")
    assert "mcp-session-id" not in response.headers
    failed = send(server, *modern("tools/call", name="read_file", arguments={"path": "none"}))
    assert body_of(failed)["result"]["isError"]


def test_modern_headers_must_match_the_message(server):
    message, headers = modern("tools/call", name="make_directory", arguments={"path": "made"})
    for wrong in [
        {"MCP-Protocol-Version": None},
        {"MCP-Protocol-Version": LEGACY[0]},
        {"Mcp-Method": None},
        {"Mcp-Method": "TOOLS/CALL"},
        {"Mcp-Name": None},
        {"Mcp-Name": "read_file"},
    ]:
        assert fault(send(server, message, headers | wrong)) == (400, -32020), wrong
    assert not (server.cwd / "made").exists()
    encoded = {"Mcp-Name": f"=?base64?{base64.b64encode(b'make_directory').decode()}?="}
    assert not body_of(send(server, message, headers | encoded))["result"]["isError"]


def test_modern_faults_have_their_statuses(server):
    message, headers = modern("tools/list", {VERSION_KEY: "2099-01-01"})
    future = send(server, message, headers | {"MCP-Protocol-Version": "2099-01-01"})
    assert fault(future) == (400, -32022)
    assert MODERN in future.json()["error"]["data"]["supported"]
    assert fault(send(server, LIST, headers)) == (400, -32602)
    assert fault(send(server, *modern("no/such"))) == (404, -32601)
    assert fault(send(server, *modern("tools/call", name="no_such")))[1] == -32602
    assert fault(server.http.post("/mcp", content=b"{", headers=headers)) == (400, -32700)
    assert send(server, *modern("tools/list"), "/v1/environments/none/mcp").status_code == 404


def test_a_notification_gets_202_and_there_is_no_stream_to_get(server):
    message, headers = modern("notifications/cancelled", requestId=99)
    del message["id"]
    accepted = send(server, message, headers)
    assert (accepted.status_code, accepted.content) == (202, b"")
    for headers in [ACCEPT, open_session(server)]:
        assert server.http.get("/mcp", headers=headers).status_code == 405


def test_a_legacy_session_is_needed_checked_and_ended(server):
    session, other = open_session(server), open_session(server)
    assert session != other
    assert "resultType" not in body_of(send(server, LIST, session))["result"]
    for change, status in [
        ({"MCP-Protocol-Version": None}, 200),
        ({"MCP-Protocol-Version": "1999-01-01"}, 400),
        ({"Mcp-Session-Id": None}, 400),
        ({"Mcp-Session-Id": "made-up"}, 404),
    ]:
        assert send(server, LIST, session | change).status_code == status, change
    assert send(server, LIST, session, f"/v1/environments/{server.create()}/mcp").status_code == 404
    assert server.http.delete("/mcp", headers=session).is_success
    assert [send(server, LIST, each).status_code for each in (session, other)] == [404, 200]


def test_any_message_under_an_unknown_version_is_refused_with_the_known_one(server):
    session = open_session(server)
    unknown = session | {"MCP-Protocol-Version": "1999-01-01"}
    notice = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
    for response in [
        send(server, LIST, unknown),
        send(server, notice, unknown),
        server.http.delete("/mcp", headers=unknown),
    ]:
        assert fault(response) == (400, -32022)
        assert response.json()["error"]["data"]["supported"] == [MODERN]
    assert send(server, LIST, session).status_code == 200


def test_2025_03_26_takes_a_batch(server):
    session = open_session(server, version="2025-03-26")
    replies = body_of(send(server, [LIST, LIST | {"id": 2, "method": "ping"}], session))
    assert [reply["id"] for reply in replies] == [1, 2]


@pytest.mark.parametrize("offered", [True, False])
def test_operator_tools_are_offered_only_if_set(serve, offered):
    server = serve("[server]\noperator_tools = true" if offered else "")
    tools = body_of(send(server, *modern("tools/list")))["result"]["tools"]
    assert ("stop_environment" in {tool["name"] for tool in tools}) == offered
    called = send(server, *modern("tools/call", name="stop_environment"))
    assert ("result" in called.json()) == offered


@pytest.mark.parametrize("generation", ["modern", "legacy"])
def test_progress_comes_as_events_before_the_reply(server, generation):
    run = {"name": "execute_command", "arguments": {"command": f"echo working; {HELD}"}}
    message, headers = modern("tools/call", {"progressToken": "mine"}, **run)
    if generation == "legacy":
        message["params"]["_meta"] = {"progressToken": "mine"}
        headers = open_session(server)
    with server.http.stream("POST", "/mcp", json=message, headers=headers) as stream:
        assert stream.headers["x-accel-buffering"] == "no"
        messages = (event.json() for event in events_of(stream) if event.data)
        progress = next(messages)["params"]
        assert (progress["progressToken"], progress["message"]) == ("mine", "working\n")
        (server.cwd / "go").touch()
        *_, reply = messages
    assert reply["result"]["structuredContent"]["stdout"] == "working\nreleased\n"


def test_a_modern_client_cancels_by_hanging_up(server):
    with RawConnection(server).post("/mcp", *modern("tools/call", **RUN_HELD)):
        pid = pid_in(server.cwd / "pid")
        # Its id may be any other client's too.
        assert "result" in body_of(send(server, *modern("tools/call", name="list_files")))
    wait_until(lambda: has_ended(pid))


def test_a_legacy_client_cancels_only_by_a_notification_in_its_session(server):
    environment = server.create()
    path = f"/v1/environments/{environment}/mcp"
    session, other = open_session(server, path), open_session(server, path)
    call = LIST | {"method": "tools/call", "params": RUN_HELD}
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
    with RawConnection(server).post(path, call, session):
        pid = pid_in(server.workspace(environment) / "pid")
    assert send(server, cancel, other, path).status_code == 202
    # Once a later hang-up has taken effect, the two above would have too.
    with HeldCall(server, environment) as later:
        pass
    wait_until(lambda: has_ended(later.pid))
    assert not has_ended(pid)
    assert send(server, cancel, session, path).status_code == 202
    wait_until(lambda: has_ended(pid))
