"""A sandbox's life, where E2B's routes and envhost's own meet."""

from raw_mcp import wait_until
from server_fixtures import body_of

pytest_plugins = ["server_fixtures"]


def test_a_sandbox_that_ran_out_while_paused_survives_start_environment(server):
    with server.client({"X-API-Key": server.token}) as api:

        def create(**more):
            body = {"templateID": "base", "timeout": 0} | more
            return body_of(api.post("/v2/sandboxes", json=body), 201)["sandboxID"]

        paused = create(autoPause=True)
        wait_until(lambda: body_of(api.get(f"/sandboxes/{paused}"))["state"] == "paused")
        server.call(paused, "start_environment")
        doomed = create()
        wait_until(lambda: api.get(f"/sandboxes/{doomed}").status_code == 404)
        assert body_of(api.get(f"/sandboxes/{paused}"))["state"] == "running"
