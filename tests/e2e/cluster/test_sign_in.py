"""Each way of signing in, at the real API server. The in-cluster one is in test_deployment.py."""

import base64
import contextlib
import json
import select
import socket
import socketserver
import subprocess
import threading
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml
from cluster_lab import BUSYBOX, Namespace, eventually

V1, V1BETA1 = (f"client.authentication.k8s.io/{version}" for version in ["v1", "v1beta1"])
WRONG_TOKEN = "not-the-secret-token"


@pytest.fixture(scope="module")
def home(cluster, tmp_path_factory):
    """A namespace with one pod, which every test attaches to."""
    made = Namespace(cluster, tmp_path_factory.mktemp("namespace"))
    try:
        made.create()
        made.account = f"system:serviceaccount:{made.name}:envhost"
        made.token = yaml.safe_load(made.kubeconfig.read_text())["users"][0]["user"]["token"]
        container = {"name": "main", "image": BUSYBOX, "command": ["sleep", "3600"]}
        spec = {"containers": [container], "terminationGracePeriodSeconds": 0}
        made.add("pods", {"metadata": {"name": "shared"}, "spec": spec})
        eventually(lambda: made.get("pods/shared")["status"]["phase"] == "Running")
        yield made
    finally:
        made.delete()


@pytest.fixture
def folder(tmp_path):
    """Holds the kubeconfig, and is not where envhost runs."""
    (tmp_path / "kube").mkdir()
    return tmp_path / "kube"


@pytest.fixture
def sign_in(home, folder, envhost):
    """Runs a command as that user. If it is to be `refused`, it returns the message."""

    def run(user, cluster=None, *, refused=False):
        config = yaml.safe_load(home.kubeconfig.read_text())
        config["users"][0]["user"] = user
        config["clusters"][0]["cluster"] |= cluster or {}
        (folder / "config").write_text(yaml.safe_dump(config))
        settings = folder / "envhost.toml"
        table = {"pod": "shared", "workspace": "/tmp", "kubeconfig": str(folder / "config")}
        settings.write_text(home.settings(["kubernetes"], **table))
        done = envhost("-c", settings, "exec", "hostname", code=125 if refused else 0)
        assert done.stdout == (b"" if refused else b"shared\n")
        for secret in [home.token, WRONG_TOKEN, "PRIVATE KEY"]:
            assert secret not in done.stderr.decode()
        return done.stderr.decode()

    return run


def certify(folder, name, cluster=None):
    """Writes client.crt and client.key. Without a cluster, the certificate signs itself."""
    command = ["openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-subj", f"/CN={name}"]
    command += [
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-keyout",
        "client.key",
        "-out",
        "client.crt",
    ]
    if cluster:
        command += ["-CA", cluster.variables["ENVHOST_TEST_CA_CERTIFICATE"]]
        command += ["-CAkey", cluster.variables["ENVHOST_TEST_CA_KEY"]]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return (folder / "client.crt").read_text(), (folder / "client.key").read_text()


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def plugin(folder, statuses, version=V1, **more):
    """A user whose plugin prints each status once. It notes what it was given in `runs`."""
    for number, status in enumerate(statuses, 1):
        answer = {"apiVersion": version, "kind": "ExecCredential", "status": status}
        (folder / f"answer-{number}").write_text(json.dumps(answer))
    (folder / "plugin").write_text(
        '#!/bin/sh\ncd "$1"; printenv KUBERNETES_EXEC_INFO >> runs; cat $PREFIX-$(wc -l < runs)'
    )
    (folder / "plugin").chmod(0o700)
    given = {"args": [str(folder)], "env": [{"name": "PREFIX", "value": "answer"}]}
    return {"exec": {"apiVersion": version, "command": "./plugin"} | given | more}


def runs_of(folder):
    return [json.loads(line) for line in (folder / "runs").read_text().splitlines()]


def test_files_are_found_beside_the_kubeconfig(sign_in, home, folder, cluster):
    (folder / "token").write_text(home.token + "\n")
    (folder / "ca").write_text(Path(cluster.variables["ENVHOST_TEST_CA_CERTIFICATE"]).read_text())
    trust = {"certificate-authority-data": None, "certificate-authority": "ca"}
    sign_in({"tokenFile": "token"}, trust)


def test_a_client_certificate_works_from_files_and_as_data(sign_in, home, folder, cluster):
    certificate, key = certify(folder, home.account, cluster)
    sign_in({"client-certificate": "client.crt", "client-key": "client.key"})
    sign_in({"client-certificate-data": encoded(certificate), "client-key-data": encoded(key)})


def test_a_key_of_another_certificate_is_named_as_the_cause(sign_in, home, folder, cluster):
    _, other_key = certify(folder, "other")
    certify(folder, home.account, cluster)
    user = {"client-certificate": "client.crt", "client-key-data": encoded(other_key)}
    assert "cannot use the client certificate" in sign_in(user, refused=True)


def test_the_files_of_kubeconfig_are_merged(home, folder, envhost, monkeypatch):
    config = yaml.safe_load(home.kubeconfig.read_text())
    (folder / "first").write_text(yaml.safe_dump({"users": config["users"]}))
    config["users"][0]["user"]["token"] = WRONG_TOKEN
    (folder / "second").write_text(json.dumps(config))
    monkeypatch.setenv("KUBECONFIG", f"{folder}/first:{folder}/missing:{folder}/second")
    settings = folder / "envhost.toml"
    settings.write_text(home.settings(["kubernetes"], pod="shared", workspace="/", kubeconfig=None))
    assert envhost("-c", settings, "exec", "hostname").stdout == b"shared\n"


def test_impersonation_has_the_rights_of_the_other_user(sign_in, home, cluster):
    admin = yaml.safe_load(Path(cluster.variables["ENVHOST_TEST_ADMIN_KUBECONFIG"]).read_text())
    user = admin["users"][0]["user"]
    extra = {"as-uid": "7", "as-user-extra": {"example.com/why": ["test"]}}
    sign_in(user | extra | {"as": home.account})
    sign_in(user | {"as": "nobody", "as-groups": ["other", "system:masters"]})
    message = sign_in(user | {"as": "nobody"}, refused=True)
    assert 'User "nobody"' in message
    assert 'a role that allows "get" on "pods"' in message


def test_a_refused_token_is_named_by_its_user_and_file(sign_in, folder):
    message = sign_in({"token": WRONG_TOKEN}, refused=True)
    assert f'(401) of user "test" in {folder}/config' in message


def test_a_plugin_runs_once_and_again_after_a_401(sign_in, home, folder, cluster):
    tokens = [{"token": WRONG_TOKEN}, {"token": home.token}]
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}
    sign_in(plugin(folder, tokens, provideClusterInfo=True), {"extensions": [extension]})
    spec = {"interactive": False, "cluster": cluster.entry | {"config": {"audience": "a"}}}
    assert runs_of(folder) == 2 * [{"kind": "ExecCredential", "apiVersion": V1, "spec": spec}]


def test_a_plugins_new_certificate_replaces_a_refused_one(sign_in, home, folder, cluster):
    pairs = [certify(folder, home.account), certify(folder, home.account, cluster)]
    statuses = [{"clientCertificateData": pem, "clientKeyData": key} for pem, key in pairs]
    sign_in(plugin(folder, statuses, V1BETA1))
    assert [run["spec"] for run in runs_of(folder)] == 2 * [{"interactive": False}]


def test_a_missing_plugin_gives_its_hint_unless_a_token_makes_it_needless(sign_in, home):
    user = {"exec": {"apiVersion": V1, "command": "no-such-login", "installHint": "Ask Alice."}}
    assert '"no-such-login" is not installed: Ask Alice.' in sign_in(user, refused=True)
    sign_in(user | {"token": home.token})


def test_the_server_must_be_trusted_unless_the_check_is_off(sign_in, home, folder):
    user = {"token": home.token}
    stranger = encoded(certify(folder, "stranger")[0])
    for trust in [{"certificate-authority-data": stranger}, {"tls-server-name": "other.invalid"}]:
        assert "is not trusted" in sign_in(user, trust, refused=True)
    sign_in(user, {"tls-server-name": "kubernetes.default.svc"})
    sign_in(user, {"certificate-authority-data": None, "insecure-skip-tls-verify": True})


def test_requests_and_execs_go_through_the_proxy_url(sign_in, home, cluster):
    api = urlsplit(cluster.entry["server"])
    heads = []

    class Tunnel(socketserver.StreamRequestHandler):
        def handle(self):
            heads.append(b"".join(iter(self.rfile.readline, b"\r\n")).decode())
            far = socket.create_connection((api.hostname, api.port))
            with far, contextlib.suppress(OSError):
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {far: self.request, self.request: far}
                while data := (ready := select.select(other, [], [])[0][0]).recv(1 << 16):
                    other[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        try:
            url = f"http://me:word@127.0.0.1:{proxy.server_address[1]}"
            # Only the proxy knows where this is.
            route = {"server": "https://127.0.0.1:1", "tls-server-name": "localhost"}
            sign_in({"token": home.token}, route | {"proxy-url": url})
        finally:
            proxy.shutdown()
    assert len(heads) > 1
    for head in heads:
        assert head.startswith("CONNECT 127.0.0.1:1 ")
        assert encoded("me:word") in head
        assert home.token not in head
