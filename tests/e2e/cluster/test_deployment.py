"""deploy/: the images that the Dockerfile makes, and a server that the manifest runs with them."""

import hashlib
import re
import secrets
import shutil
import subprocess

import httpx2
import pytest
from checkout import ROOT
from cluster_lab import SCRIPT
from fresh_debian import container_of, minimal_image
from program_run import run

# The first run makes the base image.
pytestmark = pytest.mark.timeout(600)

BASE = "envhost-test:debian-runtime"
IMAGES = {"server": "envhost-test:deployed-server", "guest": "envhost-test:deployed-guest"}


@pytest.fixture(scope="module")
def admin(cluster):
    kubeconfig = cluster.variables["ENVHOST_TEST_ADMIN_KUBECONFIG"]
    return [cluster.variables["ENVHOST_TEST_KUBECTL"], f"--kubeconfig={kubeconfig}", "--cache-dir="]


def make_base(deb, scratch):
    """Debian with what the Dockerfile's apt would download, since the build has no network."""
    depends = run("dpkg-deb", "--field", deb, "Depends").stdout
    label = f"envhost-test.depends={hashlib.sha256(depends.encode()).hexdigest()}"
    if run("docker", "images", "--quiet", "--filter", f"label={label}", BASE).stdout:
        return
    if run("docker", "images", "--quiet", BASE).stdout:
        run("docker", "rmi", BASE)
    with container_of(minimal_image(scratch)) as container:
        container.install_dependencies(deb, depends, scratch)
        (scratch / "more").mkdir()
        container.install_dependencies("ca-certificates", "ca-certificates", scratch / "more")
        container.run("rm", "-rf", "/etc/apt/sources.list", "/etc/apt/sources.list.d")
        run("docker", "commit", "--change", f"LABEL {label}", container.name, BASE)


@pytest.fixture(scope="module")
def images(cluster, tmp_path_factory):
    context = tmp_path_factory.mktemp("context")
    deb = shutil.copy(run(ROOT / "scripts/package", "--deb").stdout.strip(), context)
    make_base(deb, tmp_path_factory.mktemp("base"))
    build = ["docker", "build", "--file", ROOT / "deploy/Dockerfile", "--network", "none"]
    build += ["--build-arg", f"BASE={BASE}"]
    made = []
    try:
        # Without a name, the first stage would be left behind.
        for target, image in {"package": "envhost-test:deployed-package", **IMAGES}.items():
            run(*build, "--target", target, "--tag", image, context)
            made.append(image)
        for image in IMAGES.values():
            run(SCRIPT, "import", image)
    finally:
        if made:
            run("docker", "rmi", *made)


def manifest_for_this_cluster():
    """The manifest with local images, small pods, and a pipeline for each image with a guest."""
    pipelines = [
        f'pipelines.{name}.kubernetes = {{ image = "envhost-test:bare", guest_image = "{image}" }}'
        for name, image in IMAGES.items()
    ]
    text = (ROOT / "deploy/envhost.yaml").read_text()
    for old, new in {
        "registry.example/envhost": IMAGES["server"],
        # This cluster has no storage class.
        "persistentVolumeClaim: {claimName: envhost}": "emptyDir: {}",
        "python:3.12-slim": "envhost-test:busybox",
        'memory = "2GiB"': 'memory = "128MiB"',
        "[server]": "\n    ".join([*pipelines, "[server]"]),
    }.items():
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    return text


@pytest.fixture(scope="module")
def empty_namespace(admin):
    name = f"deployment-{secrets.token_hex(4)}"
    run(*admin, "create", "namespace", name)
    yield name
    run(*admin, "delete", "namespace", name, "--wait=false")


@pytest.fixture(scope="module")
def kubectl(admin, empty_namespace):
    return [*admin, f"--namespace={empty_namespace}"]


@pytest.fixture(scope="module")
def server(images, kubectl, empty_namespace):
    token = secrets.token_hex(32)
    levels = [f"pod-security.kubernetes.io/{it}" for it in ["warn=restricted", "enforce=baseline"]]
    run(*kubectl, "label", "namespace", empty_namespace, *levels)
    run(
        *kubectl,
        "create",
        "secret",
        "generic",
        "envhost",
        "--from-file=token=/dev/stdin",
        input=token,
    )
    run(*kubectl, "apply", "--warnings-as-errors", "-f-", input=manifest_for_this_cluster())
    if subprocess.call([*kubectl, "rollout", "status", "deployment/envhost", "--timeout=120s"]):
        subprocess.call([*kubectl, "logs", "deployment/envhost"])
        pytest.fail(run(*kubectl, "describe", "pods").stdout)

    forward = [*kubectl, "port-forward", "--address=127.0.0.1", "service/envhost", ":http"]
    with subprocess.Popen(forward, stdout=subprocess.PIPE, text=True) as relay:
        try:
            address = re.search(r"127\.0\.0\.1:\d+", relay.stdout.readline())[0]
            # The name that a client in the cluster would use.
            headers = {
                "Authorization": f"Bearer {token}",
                "Host": f"envhost.{empty_namespace}.svc:7464",
            }
            with httpx2.Client(
                base_url=f"http://{address}/v1", headers=headers, timeout=120, trust_env=False
            ) as client:
                yield client
        finally:
            relay.terminate()


def post(server, path, **arguments):
    answer = server.post(path, json=arguments)
    assert answer.is_success, answer.text
    return answer.json()


def test_the_server_makes_uses_and_deletes_a_pod_as_its_service_account(server, kubectl):
    environment = "/environments/" + post(server, "/environments")["id"]
    pod = post(server, f"{environment}/environment_status")["sandboxId"]

    post(server, f"{environment}/execute_command", command="hostname > name")
    assert run(*kubectl, "exec", pod, "--", "cat", "/workspace/name").stdout == f"{pod}\n"
    post(server, f"{environment}/undo")
    assert run(*kubectl, "exec", pod, "--", "ls", "/workspace").stdout == ""

    assert server.delete(environment).status_code == 204
    run(*kubectl, "wait", "--for=delete", f"pod/{pod}", "--timeout=60s")


@pytest.mark.parametrize("target", IMAGES)
def test_either_image_brings_the_guest_to_an_image_with_no_shell(server, target):
    environment = "/environments/" + post(server, "/environments", pipeline=target)["id"]
    assert post(server, f"{environment}/execute_command", argv=["/echo", "hi"])["stdout"] == "hi\n"
    assert server.delete(environment).status_code == 204


def test_only_the_token_of_the_secret_gets_in(server):
    assert server.get("/environments").status_code == 200
    assert server.get("/environments", headers={"Authorization": "Bearer other"}).status_code == 401
