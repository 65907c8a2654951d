"""The README and the guides for a platform engineer work as they are written.

Servers get a free port in place of 7464, and containers a test image, since none can be pulled.
"""

import json
import os
import re
import sys
from pathlib import Path

import pytest
from checkout import ROOT
from docker_lab import PYTHON
from guide_blocks import block
from program_run import run
from server_fixtures import body_of

pytest_plugins = ["confine_fixtures", "docker_fixtures", "server_fixtures"]


@pytest.fixture(autouse=True)
def as_installed(envhost_program, private_folders, tmp_path, monkeypatch):
    for folder in [envhost_program.parent, Path(sys.executable).parent]:
        monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "clients/python"))
    monkeypatch.setenv("ENVHOST_STATE_DIR", str(tmp_path / ".local/state/envhost"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")


def with_test_image(text):
    return re.sub(r"python:3\.\d+-slim", PYTHON, text).replace("python:*", "envhost-test:*")


def shell(server, script):
    """~ is where as_installed put the state folder."""
    script = script.replace("7464", str(server.port))
    variables = os.environ | {"HOME": str(Path.cwd().parent)}
    return run("bash", "-ec", script, env=variables).stdout


def test_the_readme_forks_and_undoes_from_python(bubblewrap):
    check = "    print([each.read_file('state').content for each in attempts])\n"
    printed = run("python", "-c", block("README", "import envhost") + check).stdout
    assert printed.count("prepared") == 8


def test_an_environment_is_used_over_http(bubblewrap, require, serve):
    require("curl", "jq")
    assert block("serving", "envhost serve").startswith("envhost serve &")
    server = serve(as_written=True)
    Path("Makefile").write_text("all:\n")
    parts = [
        block("serving", "api() {"),
        block("serving", "jq -r .id"),
        block("serving", "/fork"),
        block("serving", "/tokens"),
        block("serving", "-X DELETE"),
    ]
    _, used, more, token, deleted = shell(server, "printf '\\f'\n".join(parts)).split("\f")
    assert '"content":"hello\\n"' in used
    assert "event: result" in more
    assert "execute_command  rm a.txt  (undone)" in more
    assert json.loads(token).keys() == {"id", "token"}
    assert deleted == ""
    assert [server.sh(each, "cat Makefile a.txt") for each in server.ids()] == ["all:\nhello\n"] * 3


def test_an_environment_is_used_from_python(bubblewrap, serve, monkeypatch):
    server = serve(as_written=True)
    monkeypatch.setenv("ENVHOST_TOKEN", server.token)
    program = block("serving", "Host.connect").replace("7464", str(server.port))
    assert run("python", "-c", program).stdout == "hello\n\n"
    assert server.ids() == []


def test_served_containers_undo_the_whole_machine(lab, serve):
    server = serve(with_test_image(block("serving", "[docker]")))
    box = server.create()
    server.sh(box, "touch /etc/made")
    assert server.call(box, "undo")["changed"] == ["/etc/made"]


def test_a_prepared_container_is_forked_and_undone(lab):
    Path("envhost.toml").write_text(with_test_image(block("machine", "[docker]")))
    program = with_test_image(block("machine", "task.fork"))
    program = program.replace("pip install six", "touch /usr/lib/six.py")
    program += "    print(attempts[7].execute('ls /usr/lib/six.py').stdout)\n"
    assert run("python", "-c", program).stdout.split() == ["debug=1", "/usr/lib/six.py"]


def test_the_deployed_settings_serve_a_tenant_and_metrics(lab, serve):
    server = serve(with_test_image(block("deploying", "[server]")))
    assert "connected" in run("envhost", "-c", server.settings_file, "check").stdout
    token = body_of(server.http.post("/v1/tokens", json={"tenant": "team"}), 201)["token"]
    with server.client({"Authorization": f"Bearer {token}"}) as tenant:
        box = body_of(tenant.post("/v1/environments"), 201)["id"]
    assert server.call(box, "environment_usage")["memoryLimitBytes"] == 2 << 30
    assert 'envhost_warm_target{pipeline="default"} 4' in server.http.get("/metrics").text


def test_e2bs_sdk_reaches_a_container(lab, serve):
    server = serve(with_test_image(block("e2b-api", "[pipelines.node]")))
    start, _, use = block("e2b-api", "E2B_API_URL").partition("\n")
    assert start.startswith("envhost -c envhost.toml serve &")
    assert shell(server, use).strip() == "/home/user"


def test_the_settings_for_harbor_admit_any_image_and_root(lab, serve):
    server = serve(block("platforms", "allow_build"))
    box = body_of(server.http.post("/v1/environments", json={"image": PYTHON}), 201)["id"]
    assert server.sh(box, "id -u", user="root") == "0\n"
