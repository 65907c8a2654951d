"""A real `envhost serve` on a free port of loopback."""

import contextlib
import os
import select
import signal
import ssl
import string
import subprocess
import tomllib
from pathlib import Path

import httpx2
import pytest
from raw_mcp import PATIENCE_S, wait_until

# Made once: httpx would load the system's certificates for every client.
TRUSTS_NOBODY = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def body_of(response, status=200):
    assert response.status_code == status, response.text
    return response.json()


def refusal(response):
    """The status and code of an error."""
    assert response.is_error, response.text
    assert response.headers["content-type"].startswith("application/json")
    assert response.json()["message"]
    return response.status_code, response.json()["code"]


class Server:
    def __init__(self, program, folder, settings, env, args, preexec_fn):
        self.folder = folder
        self.cwd = folder / "cwd"
        self.cwd.mkdir()
        self.settings_file = folder / "envhost.toml"
        self.settings_file.write_text(settings)
        self.argv = [program, "-c", self.settings_file, "serve", "--listen", "127.0.0.1:0", *args]
        self.env = os.environ | {name: str(value) for name, value in env.items()}
        self.state = Path(self.env["ENVHOST_STATE_DIR"])
        self._preexec_fn = preexec_fn
        self._stopped = True

    def start(self):
        """The port is a new one, so url and http are too."""
        with (self.folder / "stderr").open("ab") as log:
            self.process = subprocess.Popen(
                self.argv,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=self.cwd,
                env=self.env,
                preexec_fn=self._preexec_fn,
            )
        ready, _, _ = select.select([self.process.stdout], [], [], PATIENCE_S)
        self.url = self.process.stdout.readline().decode().strip() if ready else ""
        if not self.url.startswith("http"):
            self.process.kill()
            pytest.fail(f"no URL but {self.url!r}, exit {self.process.wait()}:\n{self.log()}")
        self.port = httpx2.URL(self.url).port
        settings = tomllib.loads(self.settings_file.read_text()).get("server", {})
        self.token = (
            self.env.get("ENVHOST_TOKEN")
            or string.Template(settings.get("token", "")).safe_substitute(self.env)
            or (self.state / "token").read_text().strip()
        )
        self._trust = TRUSTS_NOBODY
        if "tls" in settings:
            certificate = self.folder / settings["tls"]["certificate"]
            self._trust = ssl.create_default_context(cafile=certificate)
        self.authorization = {"Authorization": f"Bearer {self.token}"}
        self.http = self.client(self.authorization)
        self._stopped = False

    def client(self, headers=None):
        """Sends only these headers, so by default no token."""
        return httpx2.Client(
            base_url=self.url,
            headers=headers,
            timeout=PATIENCE_S,
            verify=self._trust,
            trust_env=False,
        )

    def log(self):
        """The stderr of this run and of those before it."""
        return (self.folder / "stderr").read_text(errors="replace")

    def create(self, pipeline=None):
        body = {"pipeline": pipeline} if pipeline else {}
        return body_of(self.http.post("/v1/environments", json=body), 201)["id"]

    def ids(self):
        return [each["id"] for each in body_of(self.http.get("/v1/environments"))["environments"]]

    def workspace(self, environment, /):
        return self.state / "server" / "environments" / environment / "workspace"

    def post(self, environment, operation, /, **arguments):
        return self.http.post(f"/v1/environments/{environment}/{operation}", json=arguments)

    def call(self, environment, operation, /, **arguments):
        return body_of(self.post(environment, operation, **arguments))

    def sh(self, environment, command, /, **more):
        """The stdout of a command that must succeed."""
        result = self.call(environment, "execute_command", command=command, **more)
        assert result["exitCode"] == 0, result
        return result["stdout"]

    def stop(self, number=signal.SIGTERM):
        """Returns the exit code, which must be 0 after any signal but SIGKILL."""
        self.process.send_signal(number)
        code = self.wait()
        assert code == (-number if number == signal.SIGKILL else 0), self.log()[-4000:]
        return code

    def wait(self):
        """For a test that sent the signal itself."""
        self._stopped = True
        try:
            return self.process.wait(PATIENCE_S)
        finally:
            self.process.kill()
            self.process.stdout.close()
            self.http.close()

    def restart(self, number=signal.SIGTERM):
        self.stop(number)
        self.start()

    def close(self):
        if self._stopped:
            return
        try:
            assert self.process.poll() is None, self.log()[-4000:]
            # A test of a limit may have left it full for a moment.
            wait_until(lambda: self.http.get("/v1/environments").status_code != 429)
            for environment in self.ids():
                deleted = self.http.delete(f"/v1/environments/{environment}")
                assert deleted.status_code in (204, 404), deleted.text
        finally:
            self.stop()


@pytest.fixture
def serve(envhost_program, private_folders, tmp_path_factory, monkeypatch):
    """Ask for it after `lab`, so that it deletes its containers before lab counts them."""
    monkeypatch.delenv("ENVHOST_TOKEN", raising=False)
    monkeypatch.delenv("ENVHOST_LOG", raising=False)
    with contextlib.ExitStack() as servers:

        def start(settings="", *, env=None, args=(), preexec_fn=None, as_written=False):
            """Without a pipeline a server confines, and tests could not watch its processes."""
            if not as_written and "pipeline" not in tomllib.loads(settings):
                settings = f'pipeline = ["pdf", "checkpoint", "local"]\n{settings}'
            folder = tmp_path_factory.mktemp("server")
            server = Server(envhost_program, folder, settings, env or {}, args, preexec_fn)
            server.start()
            servers.callback(server.close)
            return server

        yield start


@pytest.fixture
def server(serve):
    """With the usual pipeline, unconfined."""
    return serve()
