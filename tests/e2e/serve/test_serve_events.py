"""The stream of all environments' events."""

import contextlib
import signal

import pytest
from raw_http import events_of
from server_fixtures import refusal

pytest_plugins = ["server_fixtures"]


@contextlib.contextmanager
def listening(server, headers=None, **query):
    with server.http.stream("GET", "/v1/events", params=query, headers=headers) as stream:
        yield events_of(stream)


def until(events, kind):
    """The events up to and with the first of this type."""
    seen = []
    for event in events:
        seen.append(event.json())
        if seen[-1]["type"] != "events_dropped":
            assert event.id == str(seen[-1]["sequence"])
        if seen[-1]["type"] == kind:
            return seen
    raise AssertionError(f"the stream ended without {kind}: {seen}")


def test_an_environments_life_is_told_as_it_happens(server):
    with listening(server) as events:
        environment = server.create()
        seen = until(events, "environment_created")
        process = server.call(environment, "start_process", command="exit 7")["processId"]
        seen += until(events, "process_exited")
        assert (seen[-1]["processId"], seen[-1]["exitCode"]) == (process, 7)
        server.http.delete(f"/v1/environments/{environment}")
        seen += until(events, "environment_deleted")
    assert "checkpoint_created" in {event["type"] for event in seen}
    assert {event["environmentId"] for event in seen} == {environment}
    numbers = [event["sequence"] for event in seen]
    assert numbers == sorted(set(numbers))


def test_a_stream_resumes_after_a_number_with_nothing_lost_or_repeated(server):
    environment = server.create()
    server.sh(environment, "touch a")
    server.http.delete(f"/v1/environments/{environment}")
    with listening(server) as events:
        first, second, *rest = until(events, "environment_deleted")
    with listening(server, after=first["sequence"]) as events:
        assert until(events, "environment_deleted") == [second, *rest]
    with listening(server, {"Last-Event-ID": str(second["sequence"])}) as events:
        assert until(events, "environment_deleted") == rest
    assert refusal(server.http.get("/v1/events?after=soon")) == (400, "invalid_argument")


def test_a_stream_can_pick_one_environment(server):
    other, picked = server.create(), server.create()
    with listening(server, environment=picked) as events:
        for environment in (other, picked):
            server.sh(environment, "touch a")
            server.http.delete(f"/v1/environments/{environment}")
        assert {event["environmentId"] for event in until(events, "environment_deleted")} == {
            picked
        }


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=lambda each: each.name)
def test_numbers_rise_across_a_restart_and_the_loss_is_told(server, number):
    environment = server.create()
    server.http.delete(f"/v1/environments/{environment}")
    with listening(server) as events:
        old = until(events, "environment_deleted")
    server.restart(number)
    server.create()
    with listening(server, after=old[0]["sequence"]) as events:
        dropped, *new = until(events, "environment_created")
    assert dropped["type"] == "events_dropped"
    assert new[0]["sequence"] > old[-1]["sequence"]
