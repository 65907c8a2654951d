"""Tokens for a tenant and for one environment, and reloading the settings."""

import signal

import pytest
from raw_mcp import wait_until
from server_fixtures import body_of, refusal

pytest_plugins = ["server_fixtures", "confine_fixtures"]

SETTINGS = """
pipeline = ["checkpoint", "network", "local"]
local = { confine = true }
network = { allow = ["public"] }
[pipelines.open]
pipeline = ["local"]
local = { confine = false }
"""


class Bearer:
    def __init__(self, server, issuer=None, **scope):
        self.issued = body_of((issuer or server).http.post("/v1/tokens", json=scope), 201)
        token = self.issued["token"]
        self.http = server.client({"Authorization": f"Bearer {token}"})
        self.e2b = server.client({"X-API-Key": token})

    def create(self, **headers):
        return body_of(self.http.post("/v1/environments", json={}, headers=headers), 201)["id"]

    def ids(self):
        return [each["id"] for each in body_of(self.http.get("/v1/environments"))["environments"]]

    def post(self, environment, operation, **arguments):
        return self.http.post(f"/v1/environments/{environment}/{operation}", json=arguments)


@pytest.fixture
def server(serve, bubblewrap):
    return serve(SETTINGS)


def test_no_route_reaches_another_s_environment(server):
    mine, theirs = Bearer(server, tenant="a"), Bearer(server, tenant="b")
    own, other = (each.create(**{"Idempotency-Key": "same"}) for each in (mine, theirs))
    single = Bearer(server, mine, environment=own)
    document = body_of(mine.http.get("/openapi.json"))
    routes = [
        (m, p)
        for p, item in document["paths"].items()
        if "{id}" in p
        for m in item
        if m != "parameters"
    ]
    assert len(routes) > 30
    for bearer in mine, single:
        assert bearer.ids() == [own]
        for method, path in [*routes, ("post", "/v1/environments/{id}/mcp")]:
            for target in other, "default":
                answer = bearer.http.request(method, path.format(id=target, port=80), json={})
                assert refusal(answer) == (404, "not_found"), path
        assert refusal(bearer.http.post("/mcp", json={})) == (404, "not_found")
        assert refusal(bearer.post(own, "merge", **{"from": other})) == (404, "not_found")
        assert bearer.http.get("/metrics").status_code == 403
        assert bearer.http.post("/v1/tokens", json={"tenant": "b"}).status_code == 403
        assert bearer.http.post("/v1/environments", json={"pipeline": "open"}).status_code == 403
    assert mine.http.post("/v1/tokens", json={"environment": other}).status_code == 404
    assert mine.http.delete(f"/v1/tokens/{theirs.issued['id']}").status_code == 404
    assert single.post(own, "fork").status_code == 403
    [forked] = body_of(mine.post(own, "fork"), 201)["environments"]
    assert (mine.ids(), theirs.ids(), single.ids()) == ([own, forked["id"]], [other], [own])


def test_events_ports_and_stored_contents_stay_with_their_tenant(server):
    mine, theirs = Bearer(server, tenant="a"), Bearer(server, tenant="b")
    other = theirs.create()
    server.sh(other, "echo secret > page")
    serving = "/usr/bin/python3 -m http.server 8000"
    server.call(other, "start_process", command=serving)
    checkpoint = server.call(other, "create_checkpoint")["id"]
    own = mine.create()
    server.sh(own, "touch mine")
    with mine.http.stream("GET", "/v1/events") as events:
        for line in events.iter_lines():
            assert other not in line
            if "environment_created" in line and own in line:
                break
    port = {"Host": f"8000-{other}.localhost"}
    wait_until(lambda: theirs.http.get("/page", headers=port).text == "secret\n")
    assert mine.http.get("/page", headers=port).status_code == 401
    for operation in "diff_checkpoint", "restore_checkpoint":
        assert refusal(mine.post(own, operation, id=checkpoint)) == (404, "not_found")
    assert refusal(mine.post(own, "fork", checkpoint=checkpoint)) == (404, "not_found")
    assert "No such file" in server.sh(own, f"ls {server.workspace(other)} 2>&1; true")


def test_sandboxes_and_snapshots_stay_with_their_tenant(server):
    mine, theirs = Bearer(server, tenant="a"), Bearer(server, tenant="b")
    asked = {"templateID": "base", "timeout": 600}
    sandbox = body_of(theirs.e2b.post("/sandboxes", json=asked), 201)["sandboxID"]
    taken = body_of(theirs.e2b.post(f"/sandboxes/{sandbox}/snapshots", json={"name": "s"}), 201)
    for path in "/sandboxes", "/v2/sandboxes", "/snapshots":
        assert (len(body_of(mine.e2b.get(path))), len(body_of(theirs.e2b.get(path)))) == (0, 1)
    for route in "connect", "pause", "fork", "snapshots", "timeout":
        assert mine.e2b.post(f"/sandboxes/{sandbox}/{route}", json={}).status_code == 404
    assert mine.e2b.post(f"/v2/sandboxes/{sandbox}/connect", json={}).status_code == 404
    assert mine.e2b.delete(f"/sandboxes/{sandbox}").status_code == 404
    for name in "s", taken["snapshotID"]:
        assert mine.e2b.post("/sandboxes", json={"templateID": name}).status_code == 404
        assert mine.e2b.delete(f"/templates/{name}").status_code == 404
    assert theirs.e2b.post("/sandboxes", json={"templateID": "s"}).status_code == 201
    assert Bearer(server, environment=sandbox).e2b.get("/sandboxes").status_code == 401


def test_a_token_widens_no_rule_and_opens_no_port_of_the_server(server):
    tenant = Bearer(server, tenant="a")
    own = tenant.create()
    single = Bearer(server, environment=own)
    assert tenant.post(own, "set_network_rules", allow=["localhost:22"]).status_code == 403
    assert tenant.post(own, "set_network_rules", limit={"deny": ["0.0.0.0/0"]}).status_code == 200
    assert single.post(own, "set_network_rules", limit={}).status_code == 403
    assert tenant.http.post(f"/v1/environments/{own}/forward_port?port=80").status_code == 403
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
    call["params"] = {"name": "forward_port", "arguments": {"port": 80}}
    assert single.post(own, "mcp", **call).status_code == 403


def test_a_token_outlives_a_restart_until_it_is_revoked(server):
    issued = Bearer(server, tenant="a").issued
    server.restart(signal.SIGKILL)
    http = server.client({"Authorization": f"Bearer {issued['token']}"})
    assert http.get("/v1/environments").status_code == 200
    kept = "".join(file.name + file.read_text() for file in server.state.glob("server/tokens/*"))
    assert issued["token"] not in kept + server.log()
    own = body_of(http.post("/v1/environments", json={}), 201)["id"]
    made = body_of(http.post("/v1/tokens", json={"environment": own}), 201)["token"]
    assert server.http.delete(f"/v1/tokens/{issued['id']}").status_code == 204
    assert http.get("/v1/environments").status_code == 401
    assert (
        server.client({"Authorization": f"Bearer {made}"}).get("/v1/environments").status_code
        == 401
    )


def test_sighup_reloads_the_pipelines_and_a_mistake_keeps_the_old_ones(serve):
    settings = 'warm = 1\npipeline = ["local"]\nlocal.env.A = "{}"\n[server]\ntoken = "${{SECRET}}"'
    server = serve(settings.format("old"), env={"SECRET": "e2b_0123"})
    earlier = server.create()

    def reload(text, words):
        server.settings_file.write_text(text)
        server.process.send_signal(signal.SIGHUP)
        wait_until(lambda: words in server.log())

    reload(settings.format("new"), "reloaded the settings")
    reload("pipeline = [", "kept the old settings")
    assert server.sh(earlier, "echo $A") == "old\n"
    assert server.sh(server.create(), "echo $A$SECRET") == "new\n"
