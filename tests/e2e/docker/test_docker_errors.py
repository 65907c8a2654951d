"""Each failure to start has its own message. The lab checks that no container is left."""

import os
import socket

import pytest
from docker_lab import free_port

pytest_plugins = ["docker_fixtures"]


def test_an_engine_that_is_down_is_unavailable(lab):
    host = f"unix://{lab.folder}/absent.sock"
    assert lab.refusal(host=host).startswith(f"unavailable: the Docker engine at {host} is not run")
    assert b"is not running" in lab.run("exec", "true", host=host, code=125).stderr


def test_a_socket_that_we_may_not_use_says_so(lab, plain_user):
    path = lab.folder / "closed.sock"
    with socket.create_server(str(path), family=socket.AF_UNIX):
        os.chmod(path, 0)
        refusal = lab.refusal(host=f"unix://{path}", process=plain_user)
    assert refusal.startswith("permission_denied: ")
    assert "join the group" in refusal


def test_an_image_whose_registry_is_down_is_named(lab):
    image = f"127.0.0.1:{free_port()}/absent:1"
    refusal = lab.refusal(image=image)
    assert refusal.startswith("unavailable: ")
    assert image in refusal
    assert "cannot be pulled" in refusal


@pytest.mark.parametrize(
    ("keys", "code", "words"),
    [
        ({"network": "envhost-absent"}, "not_found", "docker network create"),
        ({"runtime": "envhost-absent"}, "invalid_argument", "envhost-absent"),
        ({"volumes": {"absent": "/data"}}, "not_found", "volumes"),
        ({"user": "envhost-absent"}, "not_found", "envhost-absent"),
        ({"ports": {"http": 80}}, "invalid_argument", "is not a host port"),
        ({"ports": {"auto": 80}, "network": "none"}, "invalid_argument", "no port can be"),
        ({"image": None}, "invalid_argument", "either image"),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, dict) else "",
)
def test_a_wrong_setting_is_named(lab, keys, code, words):
    refusal = lab.refusal(**keys)
    assert words in refusal
    assert refusal.startswith(f"{code}: ")


@pytest.mark.parametrize("source", ["run/engine.sock", "run", "link"])
def test_a_mount_of_the_engines_socket_is_refused(lab, proxy, source):
    (lab.folder / "link").symlink_to("run")
    refusal = lab.refusal(host=proxy.host, volumes={source: "/engine:ro"})
    assert refusal.startswith("permission_denied: ")
    assert "the engine's socket" in refusal


def test_an_image_of_another_architecture_says_what_is_missing(lab):
    image = lab.load_image(f"{lab.name}:other", b"", "s390x")
    refusal = lab.refusal(image=image)
    assert refusal.startswith("unsupported: ")
    assert "s390x" in refusal
    assert "no guest" in refusal
