"""Who gets in: the token, Host, Origin and TLS."""

import re
import stat
import subprocess

import httpx2
import pytest
from raw_http import RawConnection
from server_fixtures import body_of, refusal

pytest_plugins = ["server_fixtures"]

METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
DENIED = (403, "permission_denied")
CHOSEN = "a-token-chosen-for-this-test-0123456789"


def status_with(server, **headers):
    return server.http.get("/v1/environments", headers=headers).status_code


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer wrong"}], ids=["none", "wrong"])
def test_only_healthz_answers_a_stranger(server, headers):
    environment = server.create()
    routes = body_of(server.http.get("/openapi.json"))["paths"]
    paths = {re.sub(r"\{\w+\}", environment, route) for route in routes} - {"/healthz"}
    assert f"/v1/environments/{environment}/execute_command" in paths
    paths |= {"/", "/nowhere", "/mcp", "/metrics", "/openapi.json", "/v1/environments/none"}
    paths |= {"/healthz/more", "/healthzz", f"/v1/environments/{environment}/mcp"}
    with server.client(headers) as stranger:
        assert stranger.get("/healthz").status_code == 200
        answers = {
            (method, path): stranger.request(method, path, json={"command": "touch ran"})
            for path in paths
            for method in METHODS
        }
    assert [request for request, answer in answers.items() if answer.status_code != 401] == []
    assert refusal(answers["GET", "/metrics"]) == (401, "permission_denied")
    assert answers["GET", "/metrics"].headers["www-authenticate"].startswith("Bearer")
    assert server.ids() == [environment]
    assert server.sh(environment, "ls") == ""


def test_a_token_that_is_nearly_right_or_in_another_place_is_refused(server):
    token = server.token
    for wrong in ["Bearer", f"Bearer {token[:-1]}", f"Bearer {token}0", f"Basic {token}", token]:
        assert status_with(server, Authorization=wrong) == 401
    for path in [f"/metrics?access_token={token}", "/healthz/../metrics", "/metrics?/healthz"]:
        with RawConnection(server).head("GET", path, {"Authorization": None}) as connection:
            assert connection.response().status_code == 401


def test_a_connection_is_not_trusted_for_its_earlier_token(server):
    with RawConnection(server) as connection:
        assert connection.head("GET", "/metrics").response().status_code == 200
        connection.head("GET", "/metrics", {"Authorization": None})
        assert connection.response().status_code == 401


def test_a_made_up_token_is_private_stable_and_unlike_another(serve, tmp_path):
    server = serve()
    first = server.token
    assert len(first) >= 32
    assert stat.S_IMODE((server.state / "token").stat().st_mode) == 0o600
    server.restart()
    assert (server.token, status_with(server)) == (first, 200)
    assert serve(env={"ENVHOST_STATE_DIR": tmp_path}).token != first


def test_the_variable_comes_before_the_setting(serve):
    server = serve(f"[server]\ntoken = '{CHOSEN}'", env={"ENVHOST_TOKEN": CHOSEN[::-1]})
    assert status_with(server) == 200
    assert status_with(server, Authorization=f"Bearer {CHOSEN}") == 401


@pytest.mark.parametrize(
    ("settings", "env"),
    [
        ("", {}),
        ("", {"ENVHOST_TOKEN": CHOSEN}),
        ("[server]\ntoken = '${MY_TOKEN}'", {"MY_TOKEN": CHOSEN}),
    ],
    ids=["made-up", "variable", "setting"],
)
def test_the_token_reaches_no_log_and_no_command(serve, settings, env):
    server = serve(settings, env=env | {"ENVHOST_LOG": "debug"})
    # The parent of a command is the guest.
    show = "env; tr '\\0' '\\n' < /proc/$PPID/environ"
    for environment in [server.create(), "default"]:
        variables = server.call(environment, "execute_command", command=show)["stdout"]
        assert "PATH=" in variables
        assert [line for line in variables.splitlines() if server.token in line] == []
    server.http.get("/v1/environments", params={"token": server.token})
    status_with(server, Authorization=f"Bearer {server.token}-mistyped")
    server.stop()
    assert "/v1/environments" in server.log()
    assert server.token not in server.log()


def test_host_must_be_localhost_an_address_or_allowed(serve):
    server = serve("[server]\nallowed_hosts = ['box.example']")
    for host in ["localhost", f"localhost:{server.port}", "[::1]:80", "127.0.0.2", "BOX.example:1"]:
        assert status_with(server, Host=host) == 200, host
    for host in ["other.example", "localhost.example", "127.0.0.1.example", "a.box.example"]:
        assert refusal(server.http.post("/v1/environments", headers={"Host": host})) == DENIED, host
    assert refusal(server.http.post("/mcp", headers={"Host": "other.example"})) == DENIED
    with RawConnection(server).head("GET", "/metrics", {"Host": None}) as connection:
        assert connection.response().status_code in (400, 403)
    assert server.ids() == []


def test_a_star_allows_any_host_but_not_any_origin(serve):
    server = serve("[server]\nallowed_hosts = ['*']")
    assert status_with(server, Host="other.example") == 200
    assert status_with(server, Origin="https://other.example") == 403


def test_origin_must_be_the_server_or_allowed_and_gets_no_cors_header(serve):
    server = serve("[server]\nallowed_origins = ['https://app.example']")
    for origin in [server.url, "https://app.example"]:
        response = server.http.get("/v1/environments", headers={"Origin": origin})
        assert response.status_code == 200, origin
        assert [name for name in response.headers if name.startswith("access-control")] == []
    for origin in [
        "null",
        "http://localhost:3000",
        "http://127.0.0.1:1",
        "http://[::1]:1",
        "http://app.example",
        "https://app.example.other.example",
        "http://localhost.example",
        "http://127.0.0.1.example",
        "http://192.0.2.1",
    ]:
        for path in ["/v1/environments", "/mcp"]:
            assert refusal(server.http.post(path, headers={"Origin": origin})) == DENIED, origin
    assert server.ids() == []


def test_with_tls_the_server_speaks_nothing_else(serve, tmp_path):
    certificate, key = tmp_path / "chain.pem", tmp_path / "key.pem"
    request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -days 1 -subj /CN=test"
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run(["openssl", *request.split(), *files], capture_output=True, check=True)
    server = serve(f"[server]\ntls = {{ certificate = '{certificate}', key = '{key}' }}")
    assert server.url.startswith("https://")
    with pytest.raises(httpx2.TransportError):
        server.http.get(f"http://127.0.0.1:{server.port}/healthz")
    url = f"/v1/environments/{server.create()}/files?path=file"
    content = bytes(range(256)) * 20_000
    body_of(server.http.put(url, content=content))
    assert server.http.get(url).content == content
