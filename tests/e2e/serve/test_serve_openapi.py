"""/openapi.json is valid, and the server does what it says.

For a longer search: ENVHOST_FUZZ_EXAMPLES=200 ENVHOST_FUZZ_SEED=7 pytest THIS_FILE
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from checkout import ROOT
from docker_lab import BUSYBOX
from openapi_spec_validator import OpenAPIV31SpecValidator
from server_fixtures import body_of

pytest_plugins = ["docker_fixtures", "server_fixtures"]

EXAMPLES = int(os.environ.get("ENVHOST_FUZZ_EXAMPLES", "5"))
SEED = os.environ.get("ENVHOST_FUZZ_SEED", "1")

# Made-up commands run here, so there must be no other pipeline.
CONTAINED = f"""
pipeline = ["checkpoint", "docker"]
[docker]
image = "{BUSYBOX}"
network = "none"
expose_common_ports = false
read_only_root = true
workspace = "WORKSPACE"
[server]
max_environments = 6
"""

CHECKS = """
# Arguments can fit the schema and make no sense, like neither command nor argv, or a bad glob.
# The schemas cannot say so: they are MCP's too, whose clients take no oneOf.
[checks.positive_data_acceptance]
expected-statuses = ["2xx", "400", "401", "403", "404", "409", "429", "5xx"]
"""


def test_the_document_is_valid_and_has_every_operation(server):
    document = body_of(server.http.get("/openapi.json"))
    assert document["openapi"].startswith("3.1.")
    OpenAPIV31SpecValidator(document).validate()
    listed = body_of(server.http.get(f"/v1/environments/{server.create()}/operations"))
    names = [operation["name"] for operation in listed["operations"]]
    names += ["operations", "files", "archive", "fork"]
    assert {f"/v1/environments/{{id}}/{name}" for name in names} <= set(document["paths"])


@pytest.mark.timeout(120 + 10 * EXAMPLES)
def test_schemathesis_finds_nothing(lab, serve, tmp_path):
    server = serve(CONTAINED.replace("WORKSPACE", str(lab.workspace)))
    environment = server.create()
    assert server.call(environment, "environment_status")["environmentType"] == "docker"
    (tmp_path / "schemathesis.toml").write_text(CHECKS)
    options = {
        "url": server.url,
        "header": f"Authorization: Bearer {server.token}",
        "seed": SEED,
        "max-examples": EXAMPLES,
        "max-redirects": 0,
        "request-timeout": 60,
        "generation-database": "none",
        # The first one's answer has no end, and the second takes only a tar archive.
        "exclude-path-regex": "^/v1/(events|images)$",
    }
    program = Path(sys.executable).with_name("schemathesis")
    argv = [program, "run", f"{server.url}/openapi.json", "--no-color"]
    env = {
        "SCHEMATHESIS_HOOKS": "schemathesis_hooks",
        "PYTHONPATH": str(ROOT / "tests/support/fixtures"),
        "NO_PROXY": "127.0.0.1",
        "ENVIRONMENT": environment,
        "ENVIRONMENT_TO_STOP": server.create(),
    }
    done = subprocess.run(
        argv + [f"--{name}={value}" for name, value in options.items()],
        cwd=tmp_path,
        env=os.environ | env,
        check=False,
    )
    assert done.returncode == 0, "its findings are in the captured output"
    metrics = server.http.get("/metrics").text
    assert 'envhost_operations_total{operation="write_file",outcome="ok"}' in metrics
