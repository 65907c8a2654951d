"""The image and the settings that docs/guides/e2b-api.md gives, taken from that page."""

import re
import subprocess

from guide_blocks import block

IMAGE = "envhost-test:e2b-template"
ORIGIN = "https://app.example"
# Stands in for the Jupyter server of E2B's template. It keeps variables between requests.
INTERPRETER = """#!/usr/bin/python3
import contextlib, http.server, io, json

variables = {}

class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(request["code"], variables)
        line = {"type": "stdout", "text": printed.getvalue(), "timestamp": 0}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(line).encode() + b"\\n")

http.server.HTTPServer(("127.0.0.1", 49999), Handler).serve_forever()
"""
MORE_SETTINGS = f"""
[server]
allowed_origins = ["{ORIGIN}"]

[pipelines.rooted]
docker = {{ user = "root" }}

[pipelines.strict]
docker = {{ sudo = false, allow_users = [] }}

[pipelines.broken]
docker = {{ memory = "256MiB" }}

[pipelines.small]
docker = {{ memory = "256MiB", cpus = 1 }}
"""
SERVE_FILES = (
    "python3 -m http.server 8000 --bind 127.0.0.1 > /dev/null 2>&1 & "
    "timeout 20 bash -c 'until echo > /dev/tcp/127.0.0.1/8000; do sleep 0.1; done'"
)


def use_documented_settings(server):
    # The test image has the packages already, and nothing can be pulled.
    steps = re.sub("(FROM|RUN apt-get) .*\n", "", block("e2b-api", "useradd"))
    context = server.folder / "image"
    context.mkdir()
    (context / "serve").write_text(INTERPRETER)
    (context / "serve").chmod(0o755)
    (context / "Dockerfile").write_text(f"FROM envhost-test:sudo\n{steps}COPY serve /opt/serve\n")
    built = subprocess.run(
        ["docker", "build", "--network=none", "--tag", IMAGE, context],
        env=server.env,
        capture_output=True,
        text=True,
        check=False,
    )
    assert built.returncode == 0, f"has scripts/test-images run?\n{built.stderr}"
    settings = block("e2b-api", "sudo = true") + MORE_SETTINGS + block("e2b-api", "start_commands")
    settings += 'broken = "echo no server >&2; exit 3"\n'
    server.close()
    server.settings_file.write_text(re.sub("my-template|my-interpreter", IMAGE, settings))
    server.start()


def get_from_port(server, host, path, headers=None):
    """Not every resolver knows that the names under localhost are this machine."""
    with server.client({"Host": host} | (headers or {})) as anyone:
        return anyone.get(path)
