"""Requests with an Idempotency-Key run at most once."""

import signal

import pytest
from raw_http import HELD, STREAM, HeldCall, RawConnection, events_of
from raw_mcp import has_ended, wait_until
from server_fixtures import body_of, refusal

pytest_plugins = ["server_fixtures"]

KEY = {"Idempotency-Key": "first"}
COUNTED = "echo once >> runs; echo $$"


def execute(server, environment, command, headers=KEY):
    path = f"/v1/environments/{environment}/execute_command"
    return server.http.post(path, json={"command": command}, headers=headers)


def replayed(response):
    return response.headers.get("idempotent-replayed") == "true"


def test_a_repeated_create_fork_or_delete_gets_the_first_answer(server):
    def twice(method, path, status):
        key = {"Idempotency-Key": f"{method}{path}"}
        first, again = (server.http.request(method, path, headers=key) for _ in range(2))
        assert (first.status_code, again.status_code) == (status, status)
        assert (replayed(first), replayed(again), again.content) == (False, True, first.content)
        return first

    source = twice("POST", "/v1/environments", 201).json()["id"]
    twice("POST", f"/v1/environments/{source}/fork", 201)
    twice("DELETE", f"/v1/environments/{source}", 204)
    assert len(server.ids()) == 1


def test_repeats_wait_for_the_first_and_another_key_does_not(server):
    environment = server.create()
    with HeldCall(server, environment, KEY) as first:
        repeats = [RawConnection(server).execute(environment, HELD, KEY) for _ in range(5)]
        assert not replayed(execute(server, environment, "true", {"Idempotency-Key": "other"}))
        first.release()
        answer = body_of(first.response())
    for repeat in repeats:
        with repeat:
            response = repeat.response()
            assert (body_of(response), replayed(response)) == (answer, True)
    assert server.sh(environment, "cat runs") == "once\n"


@pytest.mark.parametrize("accept", [{}, STREAM], ids=["plain", "live"])
def test_a_call_runs_to_its_end_when_its_client_goes_away(server, accept):
    environment = server.create()
    with HeldCall(server, environment, KEY | accept) as keyed:
        pass
    # Once a later hang-up has taken effect, the server has seen this one too.
    with HeldCall(server, environment) as plain:
        pass
    wait_until(lambda: has_ended(plain.pid))
    keyed.release()
    again = execute(server, environment, HELD, KEY | accept)
    assert replayed(again)
    if accept:
        [last] = events_of(again)
        assert (last.event, last.json()["stdout"]) == ("result", "released\n")
    else:
        assert body_of(again)["stdout"] == "released\n"
    assert server.sh(environment, "cat runs") == "once\n"


def test_a_key_is_refused_with_another_body_or_route(server):
    environment, other = server.create(), server.create()
    body_of(execute(server, environment, "true"))
    assert refusal(execute(server, environment, "touch ran")) == (400, "invalid_argument")
    assert refusal(execute(server, other, "true")) == (400, "invalid_argument")
    assert server.sh(environment, "ls") == ""


def test_a_repeated_upload_appends_once(server):
    url = f"/v1/environments/{server.create()}/files?path=log"
    for _ in range(2):
        body_of(server.http.put(f"{url}&mode=append", content=b"line\n", headers=KEY))
    assert server.http.get(url).content == b"line\n"


def test_an_answer_too_large_to_keep_is_not_made_again(server):
    environment = server.create()
    command = "echo once >> runs; seq 300000"
    assert len(body_of(execute(server, environment, command))["stdout"]) > 1 << 20
    assert refusal(execute(server, environment, command))[0] == 409
    assert server.sh(environment, "cat runs") == "once\n"


def test_the_key_of_a_request_that_did_nothing_can_be_used_again(serve):
    server = serve("[server]\nmax_environments = 1")
    with server.client() as stranger:
        assert stranger.post("/v1/environments", headers=KEY).status_code == 401
    occupant = server.create()
    assert refusal(server.http.post("/v1/environments", headers=KEY)) == (429, "busy")
    server.http.delete(f"/v1/environments/{occupant}")
    environment = body_of(server.http.post("/v1/environments", headers=KEY), 201)["id"]

    url, key = f"/v1/environments/{environment}/files?path=a", {"Idempotency-Key": "upload"}
    headers = key | {"Content-Length": 5, "Expect": "100-continue"}
    with RawConnection(server).head("PUT", url, headers) as cut:
        assert cut.socket.recv(4096).startswith(b"HTTP/1.1 100 ")
        cut.send(b"wh")
    assert body_of(server.http.put(url, content=b"whole", headers=key))["size"] == 5
    assert server.http.get(url).content == b"whole"


def test_keys_outlive_a_kill(server):
    environment = server.create()
    answer = body_of(execute(server, environment, COUNTED))
    unfinished = {"Idempotency-Key": "unfinished"}
    with HeldCall(server, environment, unfinished) as call:
        server.restart(signal.SIGKILL)
    wait_until(lambda: has_ended(call.pid))
    call.release()

    again = execute(server, environment, COUNTED)
    assert (body_of(again), replayed(again)) == (answer, True)
    assert refusal(execute(server, environment, HELD, unfinished))[0] == 409
    assert server.sh(environment, "cat runs") == "once\n"
