"""The npm package, installed outside the checkout. Its own tests are in clients/typescript/test."""

import asyncio
import json
import os
import re
import shutil
import subprocess

import pytest
from checkout import BUILD, ROOT
from docker_fixtures import lacking
from docker_lab import BUSYBOX, tar_of
from mcp import Client, StdioServerParameters
from program_run import run

pytest_plugins = ["docker_fixtures", "e2b_sdk_fixtures", "server_fixtures"]

# Packing waits for any build that is under way.
pytestmark = pytest.mark.timeout(600)

TOOLS = BUILD / "node-tools"
NODE = TOOLS / "bin/node"


def examples_in_the_page():
    """Those that are whole programs."""
    page = (ROOT / "docs/reference/typescript.md").read_text()
    return re.findall(r"^```ts\n(import .*?)^```", page, re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A user's project, with the tests and the page's examples compiled against the package."""
    if not (TOOLS / "installed").is_file():
        lacking("Node and tsc are not installed: scripts/test installs them with micromamba")
    tarball = run(ROOT / "scripts/package", "--npm").stdout.strip()
    folder = tmp_path_factory.mktemp("npm") / "my project"
    shutil.copytree(ROOT / "clients/typescript/test", folder)
    shutil.copy(ROOT / "examples/mcp-tool/server.mjs", folder)
    for number, text in enumerate(examples_in_the_page()):
        (folder / f"example-{number}.ts").write_text(text)
    (folder / "package.json").write_text('{"type": "module"}')
    variables = {"PATH": f"{NODE.parent}:{os.environ['PATH']}", "HOME": str(folder.parent)}
    run("npm", "install", "--offline", "--no-audit", tarball, cwd=folder, env=variables)

    options = {"strict": True, "target": "es2022", "module": "nodenext", "lib": ["es2023"]}
    options |= {"typeRoots": [str(TOOLS / "types")], "types": ["node"]}
    (folder / "tsconfig.json").write_text(json.dumps({"compilerOptions": options}))
    # The package's declarations are checked too. Debian's for Node are too old for this tsc.
    findings = run(TOOLS / "bin/tsc", cwd=folder, code=None).stdout
    assert [
        line for line in findings.splitlines() if "error TS" in line and "node-tools/" not in line
    ] == []
    return folder


def run_suite(project, name, cwd, **given):
    variables = os.environ | {"GIVEN": json.dumps(given, default=str)}
    argv = [NODE, "--test-reporter=tap", project / f"{name}.test.js"]
    try:
        report = run(*argv, cwd=cwd, env=variables, timeout=100).stdout
    except subprocess.TimeoutExpired as late:
        pytest.fail(f"Node did not exit, after this report:\n{(late.stdout or b'').decode()}")
    assert re.search(r"^# pass [1-9]\d*\n# fail 0\n# cancelled 0\n", report, re.MULTILINE), report
    return report


def test_the_package_depends_on_nothing_and_gives_the_command(project):
    installed = [each.name for each in (project / "node_modules").glob("[!.]*")]
    assert installed == ["envhost"]
    version = json.loads((project / "node_modules/envhost/package.json").read_text())["version"]
    assert run(project / "node_modules/.bin/envhost", "--version").stdout == f"envhost {version}\n"


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_the_client_against_a_server(project, serve, tmp_path, scheme):
    settings, ca = '[server]\nclient_timeout = "2s"\n', None
    if scheme == "https":
        key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
        request = (
            "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        )
        run("openssl", *request.split(), "-keyout", key, "-out", certificate)
        settings += f'tls = {{ certificate = "{certificate}", key = "{key}" }}'
        ca = certificate.read_text()
    server = serve(settings)
    given = {"url": server.url, "token": server.token, "ca": ca, "clientTimeoutMs": 2000}
    run_suite(project, "client", tmp_path, **{k: each for k, each in given.items() if each})


def test_private_hosts_start_and_end(project, tmp_path):
    run_suite(project, "lifetime", tmp_path)


def test_the_limits_on_connecting_and_reading(project, tmp_path):
    run_suite(project, "limits", tmp_path)


def test_the_client_builds_an_image(project, lab, tmp_path):
    files = {"Dockerfile": f"FROM {BUSYBOX}\nCOPY mark /mark\n".encode(), "mark": lab.name.encode()}
    (context := tmp_path / "context.tar").write_bytes(tar_of(files))
    docker = {"image": BUSYBOX, "allow_build": True, "network": "none"}
    settings = {"pipeline": ["docker"], "docker": docker}
    report = run_suite(
        project, "container", tmp_path, settings=settings, context=context, mark=lab.name
    )
    lab.docker("rmi", re.search(r"built (\S+)", report)[1])


def test_the_adapter_on_this_machine(project, tmp_path):
    options = {"type": "local"}
    broken = options | {"repoRoot": tmp_path / "absent"}
    folders = {"workspace": tmp_path, "repoPath": tmp_path}
    run_suite(project, "adapter", tmp_path, options=options, brokenOptions=broken, **folders)
    assert (tmp_path / "twice").read_text() == "a a"


def test_the_adapter_in_a_compose_service(project, lab, require, tmp_path):
    if run("docker", "compose", "version", code=None).returncode != 0:
        require("docker-compose")
    service = {"image": BUSYBOX, "command": ["sleep", "600"], "init": True, "network_mode": "none"}
    service |= {"stop_grace_period": "1s", "volumes": [f"{lab.workspace}:/app"]}
    file = lab.folder / "services.yml"
    file.write_text(json.dumps({"version": "3.7", "services": {"agent": service}}))
    docker = {"projectRoot": lab.workspace, "composeFilePath": file, "projectName": lab.name}
    options, broken = (
        {"type": "docker", "docker": docker | {"serviceName": name}} for name in ["agent", "absent"]
    )
    folders = {"workspace": "/app", "repoPath": lab.workspace}
    try:
        run_suite(project, "adapter", tmp_path, options=options, brokenOptions=broken, **folders)
    finally:
        if left := lab.containers(f"com.docker.compose.project={lab.name}"):
            lab.docker("rm", "-fv", *left)
    assert left == []
    assert (lab.workspace / "twice").read_text() == "a a"
    assert list(tmp_path.iterdir()) == []


def test_the_adapter_in_an_e2b_sandbox(project, stand_in, tmp_path):
    sandbox = stand_in.create_sandbox()["sandboxID"]
    options, broken = ({"type": "e2b", "e2b": {"sandboxId": each}} for each in [sandbox, "absent"])
    folders = {"workspace": "/home/user", "repoPath": "/home/user"}
    run_suite(project, "adapter", tmp_path, options=options, brokenOptions=broken, **folders)
    assert stand_in.sh(sandbox, "cat /home/user/twice") == "a a"
    assert list(tmp_path.iterdir()) == []


def test_the_examples_in_the_page(project, tmp_path):
    assert run(NODE, project / "example-0.js", cwd=tmp_path).stdout == "hi\n\n"
    assert "\nconnected\n" in run(NODE, project / "example-1.js", cwd=tmp_path).stdout
    files = {file.name: file.read_text() for file in tmp_path.iterdir()}
    assert files == {"hello.txt": "hi\n", "notes.txt": "keep me"}


def test_the_mcp_example_keeps_only_an_edit_that_passes(project, tmp_path):
    (file := tmp_path / "limit.txt").write_text("limit = 1\n")
    server = StdioServerParameters(
        command=str(NODE), args=[str(project / "server.mjs")], env=dict(os.environ), cwd=tmp_path
    )

    async def converse():
        async with Client(server, mode="legacy", read_timeout_seconds=60) as client:
            assert [tool.name for tool in (await client.list_tools()).tools] == ["try_edit"]
            edit = {"path": file.name, "search": "1", "check": "touch litter; grep 3 limit.txt"}
            failed = await client.call_tool("try_edit", edit | {"replace": "2"})
            assert failed.is_error and "the files are back" in failed.content[0].text
            assert (list(tmp_path.iterdir()), file.read_text()) == ([file], "limit = 1\n")
            assert not (await client.call_tool("try_edit", edit | {"replace": "3"})).is_error

    asyncio.run(converse())
    assert file.read_text() == "limit = 3\n"
