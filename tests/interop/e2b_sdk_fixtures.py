"""An `envhost serve` over Docker for each module, and E2B's SDK pointed at it and nowhere else."""

import contextlib
import os
import subprocess

import e2b
import pytest
from docker_lab import PYTHON
from e2b_sdk_flavours import Async, Sync
from server_fixtures import Server, body_of

HOME = "/home/user"
SETTINGS = f"""
pipeline = ["checkpoint", "docker"]

[docker]
image = "{PYTHON}"
allow_users = ["*"]
expose_common_ports = false

[pipelines.marked]
docker = {{ env = {{ MARK = "from the template" }} }}

[pipelines.here]
pipeline = ["local"]
"""


def sh(sandbox, command, **options):
    return sandbox.commands.run(command, **options).stdout


class StandIn(Server):
    def __init__(self, program, folder, engine_host, patch):
        private = {"ENVHOST_STATE_DIR": folder / "state", "XDG_CONFIG_HOME": folder / "config"}
        docker = {"DOCKER_HOST": engine_host, "DOCKER_CONFIG": folder / "config"}
        for each in private.values():
            each.mkdir()
        super().__init__(program, folder, SETTINGS, private | docker, (), None)
        self._patch = patch

    def start(self):
        super().start()
        self._patch.setenv("E2B_API_URL", self.url)
        self._patch.setenv("E2B_SANDBOX_URL", self.url)
        self._patch.setenv("E2B_API_KEY", self.token)

    def docker(self, *arguments):
        argv = ["docker", *arguments]
        done = subprocess.run(argv, env=self.env, capture_output=True, text=True, check=True)
        return done.stdout

    def containers(self):
        lines = self.docker("ps", "-a", "--format", '{{.ID}} {{.Label "envhost.workspace"}}')
        return [line.split()[0] for line in lines.splitlines() if f" {self.state}/" in line]

    def api(self):
        """For the control plane, without the SDK."""
        return self.client({"X-API-Key": self.token})

    def create_sandbox(self, **fields):
        with self.api() as api:
            fields = {"templateID": "base", "timeout": 600} | fields
            return body_of(api.post("/v2/sandboxes", json=fields), 201)


def envd_headers(created):
    return {
        "E2b-Sandbox-Id": created["sandboxID"],
        "E2b-Sandbox-Port": "49983",
        "X-Access-Token": created["envdAccessToken"],
    }


@pytest.fixture(scope="module")
def stand_in(envhost_program, engine_host, tmp_path_factory):
    """Fails if envhost leaves a container."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("E2B_", "ENVHOST_", "DOCKER_")) or name.upper().endswith("_PROXY"):
                patch.delenv(name)
        # Should the SDK ever ignore the URLs, it finds no host.
        patch.setenv("E2B_DOMAIN", "envhost.invalid")
        patch.setenv("ENVHOST_LOG", "debug")
        server = StandIn(envhost_program, tmp_path_factory.mktemp("e2b"), engine_host, patch)
        server.start()
        try:
            yield server
            server.close()
        finally:
            server.process.kill()
            if left := server.containers():
                server.docker("rm", "-fv", *left)
        assert left == [], "envhost left containers behind"


@pytest.fixture(scope="module")
def async_sdk(stand_in):
    with contextlib.closing(Async()) as flavour:
        yield flavour


@pytest.fixture(params=["sync", "async"])
def sdk(request, stand_in):
    return Sync() if request.param == "sync" else request.getfixturevalue("async_sdk")


@pytest.fixture(scope="module")
def shared_box_id(stand_in):
    return e2b.Sandbox.create(timeout=600, envs={"SHARED": "by all"}).sandbox_id


@pytest.fixture
def box(sdk, shared_box_id):
    """The module's sandbox, with no command running and an empty home."""
    sandbox = sdk.Sandbox.connect(shared_box_id)
    for process in sandbox.commands.list():
        sandbox.commands.kill(process.pid)
    sh(sandbox, f"find {HOME} -mindepth 1 -delete")
    return sandbox


@pytest.fixture
def new_box(sdk, stand_in):
    """Creates sandboxes. All that the test made, by any means, are killed after it."""
    before = set(stand_in.ids())
    yield sdk.Sandbox.create
    for sandbox_id in set(stand_in.ids()) - before:
        e2b.Sandbox.kill(sandbox_id)
