"""Pulling from a real registry, on loopback, that wants a password."""

import base64
import json
import secrets
import socket
import subprocess

import pytest
from docker_lab import BUSYBOX, free_port
from raw_mcp import wait_until

pytest_plugins = ["docker_fixtures"]

PASSWORD = "pa:ss>>>???"  # in base64, has the two characters that URLs spell differently


class Registry:
    def __init__(self, lab):
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.image = f"{self.address}/private/thing"
        self.content = secrets.token_hex(1 << 19)
        self._lab = lab

    def is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def configure_client(self, **config):
        (self._lab.folder / "client" / "config.json").write_text(json.dumps(config))

    def sign_in(self, password=PASSWORD):
        pair = base64.b64encode(f"me:{password}".encode()).decode()
        self.configure_client(auths={self.address: {"auth": pair}})

    def pulled_content(self):
        return self._lab.run("read", "/content", image=self.image).stdout.decode()


@pytest.fixture
def registry(lab, require):
    """Holds one image, which the engine does not have. Nobody is signed in."""
    require("docker-registry", "htpasswd")
    registry = Registry(lab)
    passwords, config = lab.folder / "htpasswd", lab.folder / "registry.yml"
    subprocess.run(["htpasswd", "-cbB", passwords, "me", PASSWORD], check=True)
    settings = {
        "version": 0.1,
        "log": {"level": "error", "accesslog": {"disabled": True}},
        "storage": {"filesystem": {"rootdirectory": str(lab.folder / "blobs")}},
        "http": {"addr": registry.address},
        "auth": {"htpasswd": {"realm": "test", "path": str(passwords)}},
    }
    config.write_text(json.dumps(settings))
    server = lab.cleanup.enter_context(subprocess.Popen(["docker-registry", "serve", config]))
    lab.cleanup.callback(server.kill)
    architecture = lab.inspect(BUSYBOX)["Architecture"]
    lab.load_image(f"{registry.image}:latest", registry.content.encode(), architecture)
    wait_until(registry.is_listening)
    registry.sign_in()
    lab.docker("push", registry.image)
    lab.docker("rmi", registry.image)
    registry.configure_client()
    return registry


def test_a_pull_uses_the_saved_password_and_reports_progress(lab, registry):
    registry.sign_in()
    with lab.mcp(image=registry.image, auto_start=False) as client:
        meta = {"progressToken": "pull"}
        client.send(client.message("tools/call", name="start_environment", _meta=meta))
        notes = []
        while "id" not in (message := client.receive()):
            notes.append(message["params"])
        assert message["result"]["structuredContent"]["status"] == "connected"
    assert {note["progressToken"] for note in notes} == {"pull"}
    assert f"Pulling {registry.image}" in notes[0]["message"]
    steps = [note["progress"] for note in notes]
    assert steps == sorted(set(steps))
    assert registry.pulled_content() == registry.content


def test_a_pull_takes_its_password_from_the_variable(registry, monkeypatch):
    pair = base64.b64encode(f"me:{PASSWORD}".encode()).decode()
    registry.sign_in("outdated")
    monkeypatch.setenv(
        "DOCKER_AUTH_CONFIG", json.dumps({"auths": {registry.address: {"auth": pair}}})
    )
    assert registry.pulled_content() == registry.content


@pytest.mark.parametrize("key", ["credsStore", "credHelpers"])
def test_a_pull_asks_the_credential_helper(registry, put_on_path, key):
    answer = json.dumps({"Username": "me", "Secret": PASSWORD})
    script = f"[ \"$1 $(cat)\" = 'get {registry.address}' ] && echo '{answer}'"
    put_on_path("docker-credential-lab", script)
    registry.configure_client(**{key: "lab" if key == "credsStore" else {registry.address: "lab"}})
    assert registry.pulled_content() == registry.content


def test_a_pull_without_the_right_password_is_refused(lab, registry):
    refusals = [lab.refusal(image=registry.image)]
    registry.sign_in("mistyped")
    refusals.append(lab.refusal(image=registry.image))
    for refusal in refusals:
        assert refusal.startswith("permission_denied: ")
        assert "docker login" in refusal
        assert "mistyped" not in refusal
    assert lab.docker("images", "-q", registry.image) == ""


def test_an_image_that_the_registry_lacks_is_not_found(lab, registry):
    registry.sign_in()
    refusal = lab.refusal(image=f"{registry.image}:absent")
    assert refusal.startswith("not_found: ")
    assert f"{registry.image}:absent" in refusal
