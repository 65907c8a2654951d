"""What pod envhost asks for: its defaults, the settings and templates."""

import json

from cluster_lab import BARE, BUSYBOX, GUEST, PYTHON, ROOT, main_container, pod_of

pytest_plugins = ["server_fixtures"]

CAPABILITIES = {
    "CHOWN": 0, "DAC_OVERRIDE": 1, "FOWNER": 3, "FSETID": 4, "KILL": 5, "SETGID": 6, "SETUID": 7,
    "SETFCAP": 31,
}  # fmt: skip


def status_fields(text):
    return dict(line.split(":\t", 1) for line in text.splitlines() if ":\t" in line)


def test_a_pod_is_safe_by_default_and_meets_the_baseline_standard(namespace, serve):
    namespace.enforce("baseline")
    namespace.add("services", {"metadata": {"name": "shop"}, "spec": {"ports": [{"port": 80}]}})
    server = serve(namespace.settings(memory=None, cpu_request=None, env={"KEY": "s3cret-value"}))
    environment = server.create()
    pod = namespace.pod(pod_of(server, environment))

    spec, (container,) = pod["spec"], pod["spec"]["containers"]
    assert pod["metadata"]["labels"]["app.kubernetes.io/managed-by"] == "envhost"
    assert pod["metadata"]["labels"]["envhost-environment"] == environment
    assert (spec["automountServiceAccountToken"], spec["enableServiceLinks"]) == (False, False)
    assert (spec["restartPolicy"], spec["activeDeadlineSeconds"]) == ("Never", 86400)
    assert spec["securityContext"] == {"seccompProfile": {"type": "RuntimeDefault"}}
    assert container["securityContext"] == {
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"], "add": list(CAPABILITIES)},
    }
    assert container["resources"] == {
        "limits": {"cpu": "2", "memory": "2Gi", "ephemeral-storage": "10Gi"},
        "requests": {"cpu": "100m", "memory": "2Gi", "ephemeral-storage": "0"},
    }
    assert "s3cret-value" not in json.dumps(pod)

    inside = status_fields(server.sh(environment, "cat /proc/self/status"))
    assert (inside["NoNewPrivs"], inside["Seccomp"]) == ("1", "2")
    assert int(inside["CapBnd"], 16) == sum(1 << bit for bit in CAPABILITIES.values())
    assert "serviceaccount" not in server.sh(environment, "cat /proc/mounts")
    variables = server.sh(environment, "env")
    assert "KEY=s3cret-value\n" in variables
    assert "SHOP_" not in variables
    limit = "cd /sys/fs/cgroup; cat memory.max || cat memory/memory.limit_in_bytes"
    assert int(server.sh(environment, limit)) == 2 << 30
    assert server.sh(environment, "pwd; ls -A; id -u") == "/workspace\n0\n"
    server.sh(environment, "until readlink /proc/1/exe | grep -q ^/.envhost/; do sleep 0.1; done")

    server.http.delete(f"/v1/environments/{environment}")
    assert namespace.pods() == set()


def test_cores_and_times_take_units_and_no_autoscaler_may_move_the_pod(namespace, serve):
    server = serve(namespace.settings(cpus="500m", cpu_request=0.007, deadline="2h"))
    pod = namespace.pod(pod_of(server, server.create()))
    resources = pod["spec"]["containers"][0]["resources"]
    assert (resources["limits"]["cpu"], resources["requests"]["cpu"]) == ("500m", "7m")
    assert pod["spec"]["activeDeadlineSeconds"] == 7200
    assert pod["metadata"]["annotations"]["karpenter.sh/do-not-disrupt"] == "true"


def test_the_documented_template_meets_the_restricted_standard(namespace, cli):
    namespace.enforce("restricted")
    assert b"violates PodSecurity" in cli()("exec", "true", code=125).stderr
    page = (ROOT / "docs/reference/kubernetes.md").read_text().partition("### Templates")[2]
    template = page.partition("```yaml\n")[2].partition("```")[0]
    done = cli(template=template)("exec", "id -u; touch made; grep CapBnd /proc/self/status")
    assert done.stdout == b"1000\nCapBnd:\t0000000000000000\n"


def test_a_setting_wins_over_the_template_and_that_over_the_defaults(namespace, serve):
    template = f"""
apiVersion: v1
kind: Pod
metadata: {{name: ignored, labels: {{team: blue}}}}
spec:
  restartPolicy: Always
  activeDeadlineSeconds: 500
  tolerations: [{{key: agents, operator: Exists}}]
  volumes: [{{name: shared, emptyDir: {{}}}}]
  containers:
    - name: sidecar
      image: {BUSYBOX}
      command: [sh, -c, "echo hello > /shared/note; exec sleep 500"]
      volumeMounts: [{{name: shared, mountPath: /shared}}]
    - name: main
      image: {BARE}
      command: [/echo]
      args: [replaced]
      env: [{{name: FROM_TEMPLATE, value: "1"}}]
      volumeMounts: [{{name: shared, mountPath: /shared}}]
      resources: {{limits: {{memory: 100Mi, cpu: 500m, ephemeral-storage: 1Gi}}}}
"""
    settings = {"image": PYTHON, "memory": "128MiB", "disk": "2GiB", "workspace": "/usr/lib"}
    server = serve(namespace.settings(["kubernetes"], template=template, **settings))
    environment = server.create()
    pod = namespace.pod(pod_of(server, environment))
    assert pod["metadata"]["name"].startswith("envhost-")
    assert pod["metadata"]["labels"]["team"] == "blue"
    assert (pod["spec"]["restartPolicy"], pod["spec"]["activeDeadlineSeconds"]) == ("Never", 500)
    assert {"key": "agents", "operator": "Exists"} in pod["spec"]["tolerations"]
    limits = pod["spec"]["containers"][1]["resources"]["limits"]
    assert limits == {"memory": str(128 << 20), "cpu": "500m", "ephemeral-storage": str(2 << 30)}
    command = 'until grep o /shared/note; do sleep 0.1; done; python3 -c "print($FROM_TEMPLATE)"'
    assert server.sh(environment, command) == "hello\n1\n"
    assert "python3" in server.sh(environment, "ls"), "the image's own folder is not hidden"


def test_a_read_only_image_works_and_a_missing_workspace_is_made(namespace, cli):
    template = main_container(
        securityContext={"readOnlyRootFilesystem": True},
        volumeMounts=[{"name": "data", "mountPath": "/data"}],
    )
    template["spec"]["volumes"] = [{"name": "data", "emptyDir": {}}]
    run = cli(template=template, workspace="/data/new/project")
    assert run("exec", "pwd; touch a && ! touch /tmp/a").stdout == b"/data/new/project\n"


def test_an_image_with_no_shell_needs_guest_image(namespace, cli):
    assert b"guest_image" in cli(image=BARE)("exec", "--", "/echo", code=125).stderr
    assert namespace.pods() == set()
    assert cli(image=BARE, guest_image=GUEST)("exec", "--", "/echo", "hi").stdout == b"hi\n"


def test_a_guest_image_without_the_guest_is_named(namespace, cli):
    complaint = cli(guest_image=BARE)("exec", "true", code=125).stderr
    assert b"init container" in complaint
    assert b"/envhost-guest" in complaint
    assert namespace.pods() == set()


MISTAKES = [
    ({"template": "kind: Deployment\nspec: {}"}, "must hold one Pod"),
    ({"template": "- spec: {}"}, "expected keys with values"),
    ({"template": ""}, ".yaml"),
    ({"template": "spec: [unclosed"}, ".yaml"),
    ({"template": "spec: {containers: {name: main}}"}, '"containers" must be a list'),
    ({"template": "spec: {containers: [main]}"}, "has no container"),
    ({"template": "spec: {securityContext: 5}"}, '"securityContext" must be a mapping'),
    ({"template": main_container(), "container": "web"}, 'has no container "web"'),
    ({"template": main_container(imagePullPolicy="Sometimes")}, "imagePullPolicy"),
    ({"template": "spec: {nodeSelectr: {pool: agents}}"}, "nodeSelectr"),
    ({"pod_template": "missing.yaml"}, "missing.yaml"),
    ({"image": None}, "needs image"),
    ({"workspace": "project"}, "must be absolute"),
    ({"cpus": 0}, "cpus"),
    ({"pod": "web", "memory": "1GiB"}, "memory has no effect on an existing pod"),
]


def test_a_mistake_in_a_template_or_setting_is_named_and_makes_no_pod(namespace, cli):
    for settings, words in MISTAKES:
        assert words in cli(**settings)("exec", "true", code=125).stderr.decode(), settings
    assert namespace.get("pods")["items"] == []
