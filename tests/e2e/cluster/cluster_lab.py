"""The test cluster as its administrator sees it. envhost itself only ever gets the Role."""

import json
import secrets
import ssl
import subprocess
import time
from pathlib import Path

import httpx2
import yaml
from checkout import ROOT
from docker_lab import toml
from raw_http import events_of
from raw_mcp import PATIENCE_S

SCRIPT = ROOT / "scripts/test-cluster"
BUSYBOX, PYTHON, BARE, GUEST = (
    f"envhost-test:{tag}" for tag in ["busybox", "python", "bare", "guest"]
)
ENVHOST_LABELS = {"app.kubernetes.io/managed-by": "envhost", "envhost-environment": "gone"}
GROUPS = {"roles": "rbac.authorization.k8s.io", "rolebindings": "rbac.authorization.k8s.io"}


def eventually(condition):
    """Returns its first true value. It asks seldom, since each try is a request."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return value


def succeeded(response):
    assert response.is_success, response.text
    return response.json()


class Cluster:
    def __init__(self, variables):
        """`variables` is what `scripts/test-cluster env` prints."""
        self.variables = variables
        admin = Path(variables["ENVHOST_TEST_ADMIN_KUBECONFIG"])
        self.entry = yaml.safe_load(admin.read_text())["clusters"][0]["cluster"]
        trust = ssl.create_default_context(cafile=variables["ENVHOST_TEST_CA_CERTIFICATE"])
        trust.load_cert_chain(admin.with_name("admin.crt"), admin.with_name("admin.key"))
        self.api = httpx2.Client(
            base_url=self.entry["server"], verify=trust, timeout=PATIENCE_S, trust_env=False
        )

    def restart_api(self):
        """Kills the API server, and returns when the next is ready."""
        subprocess.run([SCRIPT, "restart-api"], check=True)


class Namespace:
    """Holds the service account and Role of deploy/envhost.yaml. `kubeconfig` signs in as that."""

    def __init__(self, cluster, folder):
        self.cluster = cluster
        self.api = cluster.api
        self.folder = folder
        self.name = f"envhost-test-{secrets.token_hex(5)}"
        self.kubeconfig = folder / "kubeconfig"

    def create(self):
        succeeded(self.api.post("/api/v1/namespaces", json={"metadata": {"name": self.name}}))
        for part in yaml.safe_load_all((ROOT / "deploy/envhost.yaml").read_text()):
            if part["metadata"]["labels"]["app.kubernetes.io/component"] == "access":
                self.add(f"{part['kind'].lower()}s", part)
        # Pods need it, and the controller may be behind.
        self.api.post(self.path("serviceaccounts"), json={"metadata": {"name": "default"}})
        self.sign_in_as("envhost")
        self.await_right("pods", "create", allowed=True)

    def sign_in_as(self, account):
        token = self.add(f"serviceaccounts/{account}/token", {"spec": {}})["status"]["token"]
        context = {"cluster": "test", "user": "test", "namespace": self.name}
        config = {
            "current-context": "test",
            "contexts": [{"name": "test", "context": context}],
            "clusters": [{"name": "test", "cluster": self.cluster.entry}],
            "users": [{"name": "test", "user": {"token": token}}],
        }
        self.kubeconfig.write_text(yaml.safe_dump(config))

    def await_right(self, resource, verb, *, allowed):
        """The API server learns of a change to a Role a moment after it has stored it."""
        resource, _, subresource = resource.partition("/")
        asked = {"resource": resource, "subresource": subresource, "verb": verb}
        review = {
            "user": f"system:serviceaccount:{self.name}:envhost",
            "resourceAttributes": asked | {"namespace": self.name},
        }
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        eventually(
            lambda: (
                succeeded(self.api.post(path, json={"spec": review}))["status"]["allowed"]
                == allowed
            )
        )

    def await_refusal(self, words, **spec):
        """Likewise of a quota or a label: until a trial of such a pod is refused with the words."""
        spec["containers"] = [{"name": "main", "image": BUSYBOX}]
        pod = {"metadata": {"name": "trial"}, "spec": spec}
        eventually(lambda: words in self.api.post(self.path("pods?dryRun=All"), json=pod).text)

    def enforce(self, standard):
        self.patch("", {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": standard}}})
        self.await_refusal("violates PodSecurity", hostPID=True)

    def delete(self):
        self.api.delete(self.path("pods"))
        self.api.delete(f"/api/v1/namespaces/{self.name}")

    def path(self, resource):
        group = GROUPS.get(resource.partition("/")[0])
        return f"{f'/apis/{group}' if group else '/api'}/v1/namespaces/{self.name}/{resource}"

    def add(self, resource, body):
        return succeeded(self.api.post(self.path(resource), json=body))

    def get(self, resource):
        return succeeded(self.api.get(self.path(resource)))

    def patch(self, resource, changes):
        """With no resource, the namespace itself."""
        headers = {"Content-Type": "application/merge-patch+json"}
        path = self.path(resource).rstrip("/")
        return succeeded(self.api.patch(path, content=json.dumps(changes), headers=headers))

    def add_ended_pod(self, name, labels=ENVHOST_LABELS):
        spec = {"schedulerName": "none", "containers": [{"name": "main", "image": BUSYBOX}]}
        self.add("pods", {"metadata": {"name": name, "labels": labels}, "spec": spec})
        self.patch(f"pods/{name}/status", {"status": {"phase": "Succeeded"}})

    def pod(self, name):
        return self.get(f"pods/{name}")

    def delete_pod(self, name):
        succeeded(self.api.delete(self.path(f"pods/{name}")))

    def pods(self):
        """The names of those that are not being deleted."""
        listed = [pod["metadata"] for pod in self.get("pods")["items"]]
        return {pod["name"] for pod in listed if "deletionTimestamp" not in pod}

    def table(self, template=None, **settings):
        """A [kubernetes] table. None drops a key. `template` is YAML, or what to write as YAML."""
        table = {"kubeconfig": str(self.kubeconfig)}
        if "pod" not in settings:
            # The one node also has to hold the pods of other tests.
            table |= {"image": BUSYBOX, "memory": "256MiB", "cpu_request": 0.01}
        if template is not None:
            file = self.folder / f"pod-{secrets.token_hex(4)}.yaml"
            file.write_text(template if isinstance(template, str) else yaml.safe_dump(template))
            table["pod_template"] = str(file)
        return toml({key: value for key, value in (table | settings).items() if value is not None})

    def settings(self, pipeline=("checkpoint", "kubernetes"), **settings):
        return f"pipeline = {json.dumps(pipeline)}\nkubernetes = {self.table(**settings)}\n"


def main_container(**fields):
    """A template that says this of envhost's container."""
    return {"spec": {"containers": [{"name": "main", **fields}]}}


def pod_of(server, environment):
    return server.call(environment, "environment_status")["sandboxId"]


def await_status(server, environment, status):
    """The message of the first status event that says so. It makes no call, and starts nothing."""
    with server.http.stream("GET", "/v1/events", params={"environment": environment}) as stream:
        events = (event.json() for event in events_of(stream))
        return next(event for event in events if event.get("status") == status)["message"]
