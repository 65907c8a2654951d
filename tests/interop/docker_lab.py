"""One test's workspace, settings and Docker objects."""

import contextlib
import hashlib
import io
import json
import os
import secrets
import socket
import subprocess
import tarfile
import time
import urllib.request

from program_run import run
from raw_mcp import PATIENCE_S, RawClient

BUSYBOX = "envhost-test:busybox"
PYTHON = "envhost-test:python"
BARE = "envhost-test:bare"


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{key}" = {toml(item)}' for key, item in value.items()) + "}"
    return json.dumps(value, default=str)


def tar_of(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def fetch(port, path="/", address="127.0.0.1"):
    """Waits for the server to listen."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + PATIENCE_S
    while True:
        try:
            with opener.open(f"http://{address}:{port}{path}", timeout=PATIENCE_S) as answer:
                return answer.read().decode()
        except OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.02)


class Client(RawClient):
    seen = 0

    def sh(self, command, **more):
        result = self.succeed("execute_command", command=command, **more)
        assert result["exitCode"] == 0, result
        return result["stdout"]

    def container(self):
        return self.succeed("environment_status")["containerId"]

    def await_status(self, status):
        """The next event with this status that was not returned or passed over before."""
        deadline = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline:
            for event in self.succeed("wait_events", after=self.seen, waitMs=1000)["events"]:
                self.seen = event["sequence"]
                if event["type"] == "environment_status" and event["status"] == status:
                    return event
        raise AssertionError(f"never {status}: {self.succeed('environment_status')}")

    def output_of(self, process):
        """All its stdout, once it has ended."""
        text, offset = "", 0
        while True:
            part = self.succeed(
                "process_output", processId=process, stdoutOffset=offset, waitMs=1000
            )
            assert part["droppedBytes"] == 0
            text, offset = text + part["stdout"], part["stdoutOffset"]
            if not part["running"] and not part["hasMore"]:
                return text


class Lab:
    def __init__(self, program, folder, engine_host):
        self.program = program
        self.folder = folder
        self.engine_host = engine_host
        self.name = f"envhost-lab-{secrets.token_hex(4)}"
        self.workspace = folder / self.name
        self.workspace.mkdir()
        self.cleanup = contextlib.ExitStack()

    def docker(self, *arguments, stdin=b"", check=True):
        argv = ["docker", "--host", self.engine_host, *arguments]
        env = {"PATH": os.environ["PATH"], "DOCKER_CONFIG": str(self.folder / "client")}
        done = subprocess.run(argv, input=stdin, env=env, capture_output=True, check=False)
        assert done.returncode == 0 or not check, done
        return done.stdout.decode().strip()

    def later(self, *arguments):
        self.cleanup.callback(self.docker, *arguments, check=False)

    def inspect(self, name):
        return json.loads(self.docker("inspect", name))[0]

    def containers(self, label=None):
        label = label or f"envhost.workspace={self.workspace}"
        return self.docker("ps", "-aq", "--no-trunc", "--filter", f"label={label}").split()

    def derive(self, change):
        """The busybox image with one more Dockerfile line."""
        container = self.docker("create", BUSYBOX, "true")
        self.later("rmi", f"{self.name}:derived")
        try:
            self.docker("commit", "--change", change, container, f"{self.name}:derived")
        finally:
            self.docker("rm", container)
        return f"{self.name}:derived"

    def load_image(self, name, content, architecture):
        """An image of one file, /content. Engine 20.10 ignores `docker import --platform`."""
        layer = tar_of({"content": content})
        layers = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]}
        config = {"architecture": architecture, "os": "linux", "config": {}, "rootfs": layers}
        manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
        files = {
            "layer.tar": layer,
            "config.json": json.dumps(config).encode(),
            "manifest.json": json.dumps(manifest).encode(),
        }
        self.later("rmi", name)
        self.docker("load", stdin=tar_of(files))
        return name

    def command(self, **keys):
        """The start of a command line with these [docker] keys. None leaves a key out."""
        if "compose" not in keys:
            usual = {"image": BUSYBOX, "workspace": self.workspace, "expose_common_ports": False}
            keys = usual | keys
        lines = [f"{key} = {toml(value)}" for key, value in keys.items() if value is not None]
        file = self.folder / f"{secrets.token_hex(4)}.toml"
        file.write_text("\n".join(['pipeline = ["docker"]', "[docker]", *lines, ""]))
        file.chmod(0o644)
        return [self.program, "-c", file]

    def run(self, *arguments, code=0, stdin=b"", process=None, **keys):
        argv = [*self.command(**keys), *arguments]
        return run(*argv, code=code, text=False, input=stdin, cwd=self.folder, **(process or {}))

    def sh(self, command, **keys):
        return self.run("exec", command, **keys).stdout.decode()

    def call(self, operation, arguments=None, **keys):
        return json.loads(self.run("call", operation, json.dumps(arguments or {}), **keys).stdout)

    def refusal(self, **keys):
        """The "code: message" of a command that must not run, here or anywhere."""
        error = self.call("execute_command", {"command": "touch ran"}, code=1, **keys)["error"]
        assert not list(self.folder.rglob("ran"))
        return f"{error['code']}: {error['message']}"

    def mcp(self, **keys):
        return Client([*self.command(**keys), "mcp", "--operator-tools"])
