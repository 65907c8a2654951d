"""Real clients work with no settings. Each reaches an allowed name, and fails on another."""

import getpass
import shutil
import zipfile
from pathlib import Path

import pytest
from docker_fixtures import lacking
from program_run import run
from raw_mcp import wait_until

pytest_plugins = ["network_fixtures"]

JAVA = """
public class Get {
  public static void main(String[] words) throws Exception {
    var request = java.net.http.HttpRequest.newBuilder(java.net.URI.create(words[0])).build();
    var text = java.net.http.HttpResponse.BodyHandlers.ofString();
    System.out.print(java.net.http.HttpClient.newHttpClient().send(request, text).body());
  }
}
"""
SSH = "ssh -i key -o StrictHostKeyChecking=no"
FETCH = "fetch('https://HOST/page').then(answer => answer.text()).then(console.log)"
PIP = "python3 $(ls /usr/share/python-wheels/pip-*.whl)/pip"
PIP += " --isolated download -q --retries 0 --cert ca.pem"
CLIENTS = {
    "curl": "curl -sS --cacert ca.pem https://HOST/page",
    "pip": f"{PIP} -i https://HOST/simple tiny && python3 -m zipfile -e tiny-*.whl . && cat page",
    "git": "GIT_SSL_CAINFO=ca.pem git clone -q https://HOST/repository.git HOST && cat HOST/page",
    "ssh": f"GIT_SSH_COMMAND='{SSH}' git clone -q USER@HOST:WWW/repository.git HOST"
    " && cat HOST/page",
    "node": f'NODE_EXTRA_CA_CERTS=ca.pem node -e "{FETCH}"',
    "java": "java Get.java http://HOST/page",
    "psql": """psql -h HOST -U nobody -d postgres -Atc "select 'the page'" """,
}


def listens(internet, port):
    return run(*internet.far_away, "ss", "-Hltn", f"sport = {port}").stdout


def prepare_git(internet):
    if not (internet.www / "repository.git").exists():
        script = """git init -q made; cp page made; cd made; git add .
            git -c user.name=a -c user.email=a@a.test commit -qm first
            git clone -q --bare . ../repository.git; git -C ../repository.git update-server-info"""
        run("sh", "-ec", script, cwd=internet.www)


def prepare_ssh(internet, workspace):
    prepare_git(internet)
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", workspace / "key")
    Path("/run/sshd").mkdir(exist_ok=True)
    options = ["-f/dev/null", f"-h{workspace}/key", "-oStrictModes=no", "-oPidFile=none"]
    keys = f"-oAuthorizedKeysFile={workspace}/key.pub"
    internet.start(*internet.far_away, "/usr/sbin/sshd", "-D", keys, *options)
    wait_until(lambda: listens(internet, 22))


def prepare_psql(internet):
    if not (programs := sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))):
        lacking("PostgreSQL's server is not installed")
    (data := internet.folder / "database").mkdir()
    shutil.chown(data, "nobody")
    nobody = ["setpriv", "--reuid=nobody", "--regid=65534", "--clear-groups"]
    run(*nobody, programs[-1], "--no-sync", "-A", "trust", data, cwd="/")
    (data / "pg_hba.conf").write_text("host all all all trust\n")
    postgres = programs[-1].with_name("postgres")
    internet.start(*internet.far_away, *nobody, postgres, "-D", data, "-h*", "-k", data, cwd="/")
    wait_until(
        lambda: run(*internet.far_away, "pg_isready", "-h127.0.0.1", code=None).returncode == 0
    )


def prepare_pip(internet):
    (folder := internet.www / "simple/tiny").mkdir(parents=True)
    with zipfile.ZipFile(folder / "tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("page", "the page")
        wheel.writestr(
            "tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n"
        )
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\n")


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_reaches_just_the_allowed_name(routed, internet, require, client):
    workspace = routed.machine.workspace
    require({"pip": "python3"}.get(client, client))
    shutil.copy(internet.folder / "ca.pem", workspace)
    (workspace / "Get.java").write_text(JAVA)
    if client == "ssh":
        prepare_ssh(internet, workspace)
    elif prepare := {"git": prepare_git, "pip": prepare_pip, "psql": prepare_psql}.get(client):
        prepare(internet)
    command = CLIENTS[client].replace("USER", getpass.getuser()).replace("WWW", str(internet.www))
    with routed.agent("allowed.test") as agent:
        refused = agent.succeed("execute_command", command=command.replace("HOST", "refused.test"))
        assert refused["exitCode"] != 0
        assert "refused a connection to refused.test:" in refused["note"]
        assert agent.sh(command.replace("HOST", "allowed.test")).strip() == "the page"
    assert b"allowed" in internet.assert_nothing_refused_arrived()
