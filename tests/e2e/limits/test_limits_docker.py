"""The Docker backend's limits, mostly against a mock of the engine."""

import json
import os
import signal
import time
from pathlib import Path

import pytest
from limit_rows import limit
from mock_api import after, answer, endless, stall
from raw_http import RawConnection
from raw_mcp import wait_until

pytest_plugins = ["capped_environment", "docker_fixtures", "mock_api", "server_fixtures"]


@pytest.fixture
def engine(api, tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"tcp://{api.address}")
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    api.on("/_ping", answer(200, "OK", {"API-Version": "1.44"}))
    api.on("/info", answer(200, {}))
    api.on("/containers/json", answer(200, []))
    return api


@limit("Docker", "Connecting to the engine")
@pytest.mark.fast_clock(50)
def test_an_engine_that_takes_no_connection(engine, failure, url_that_never_connects):
    host = url_that_never_connects.replace("http:", "tcp:")
    said = failure("docker", image="a", host=host)
    assert said.startswith("unavailable: ")
    assert f"the Docker engine at {host}" in said


@limit("Docker", "Connecting to the engine")
@limit("Docker", "A request to the engine")
@pytest.mark.parametrize(("path", "seconds"), [("/_ping", 21), ("/images/a/json", 121)])
def test_an_engine_that_stalls(engine, failure, clock, path, seconds):
    engine.on(path, after(clock, seconds))
    said = failure("docker", image="a")
    assert said.startswith("unavailable: ")
    assert f"the Docker engine at tcp://{engine.address} does not answer" in said


@limit("Docker", "A request to the engine")
@pytest.mark.memory(256)
def test_an_endless_answer(engine, failure):
    engine.on("/images/a/json", endless(b'{"Id": "'))
    said = failure("docker", image="a")
    assert said.startswith("too_large: ")
    assert "64 MiB" in said


@limit("Docker", "A request to the engine")
def test_a_pull_may_take_a_day(engine, failure, clock):
    engine.on("/images/create", after(clock, 86400, answer(200, {"error": "manifest unknown"})))
    assert failure("docker", image="a").startswith("not_found: ")


@limit("Docker", "A credential helper")
def test_a_credential_helper_that_hangs(engine, failure, clock, program_named, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"credsStore": "stuck"}))
    program_named("docker-credential-stuck", f"{clock.jump_in_shell(62)}; sleep 100")
    said = failure("docker", image="a")
    assert said.startswith("unavailable: ")
    assert '"docker-credential-stuck" took too long' in said


@limit("Docker", "A credential helper")
def test_a_compose_command_that_hangs(engine, failure, clock, program_named, tmp_path):
    (tmp_path / "compose.yaml").write_text("services: {a: {image: a}}")
    hang = f"{clock.jump_in_shell(3602)}; sleep 100"
    program_named("docker", f'[ "$2" = version ] && exit; {hang}')
    said = failure("docker", compose={"service": "a"})
    assert said.startswith("unavailable: ")
    assert "took too long" in said


@limit("Docker", "An image's name")
def test_an_images_name(engine, failure):
    assert "cannot be pulled" in failure("docker", image="a" * 512)
    said = failure("docker", image="a" * 513)
    assert said.startswith("invalid_argument: ")
    assert "512 bytes" in said


@limit("Docker", "Wait for a container")
def test_a_container_that_never_appears_is_given_up(engine, serve, clock):
    engine.on("/images/a/json", answer(200, {"Id": "a", "Architecture": "amd64"}))
    engine.on("/containers/create", stall)
    # Without the last key, the first container would be one that only looks into the image.
    keys = 'image = "a", network = "none", workspace_in_image = true'
    server = serve(f'pipeline = ["docker"]\ndocker = {{{keys}}}')
    with RawConnection(server).post("/v1/environments", {}):
        wait_until(lambda: engine.count("/containers/create"))
        server.stop(signal.SIGKILL)
    look = "GET .*/containers/envhost-"
    before = engine.count(look)
    engine.on(look, after(clock, 4, answer(404, {"message": "No such container"})))
    server.start()
    wait_until(lambda: not any((server.state / "server" / "environments").iterdir()))
    assert 2 <= engine.count(look) - before <= 5


@limit("Docker", "A guest with no stream")
@pytest.mark.slow  # the guest is static, so its clock cannot be changed
@pytest.mark.timeout(300)
def test_a_guest_that_no_stream_reaches_ends_with_its_container(lab, proxy):
    with lab.mcp(host=proxy.host, direct_socket=False) as client:
        client.succeed("start_process", command="sleep 1000")
        container = client.container()
        proxy.go_away()
        while lab.docker("ps", "-q", "--filter", f"id={container}"):
            time.sleep(2)
        proxy.come_back()
        assert "sleep 1000" not in client.sh("ps")


def test_a_deferred_removal_that_fails_blocks_no_start(engine, failure):
    engine.on("/containers/envhost-old/json", answer(500, {"message": "broken container"}))
    engine.on("/images/a/json", answer(403, {"message": "as far as this test goes"}))
    host_hash = 0xCBF29CE484222325  # FNV-1a
    for byte in f"tcp://{engine.address}".encode():
        host_hash = (host_hash ^ byte) * 0x100000001B3 % 2**64
    notes = Path(os.environ["ENVHOST_STATE_DIR"], "docker-removals", f"{host_hash:x}")
    notes.mkdir(parents=True)
    (notes / "envhost-old").touch()
    assert "as far as this test goes" in failure("docker", image="a")
    assert engine.count("/containers/envhost-old/json") == 1
