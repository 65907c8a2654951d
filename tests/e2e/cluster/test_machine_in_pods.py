"""Checkpoints and forks of a whole pod."""

from cluster_lab import eventually, pod_of
from machine_checks import check_random_steps, root_of
from server_fixtures import body_of, refusal

pytest_plugins = ["server_fixtures"]


def settings(namespace, **more):
    return f'pipeline = ["checkpoint", "kubernetes"]\nkubernetes = {namespace.table(**more)}'


def test_random_steps_against_a_tar_of_the_root(namespace, serve):
    server = serve(settings(namespace))
    check_random_steps(server, server.create(), seed=2, steps=20)


def test_a_client_s_pod_returns_with_its_machine(namespace, serve):
    server = serve(settings(namespace, allow_images=["envhost-test:*"]))
    assert refusal(server.http.post("/v1/environments", json={"image": "other"}))[0] == 403
    asked = {"image": "envhost-test:busybox", "workingDir": "/usr/bin", "memory": "128MiB"}
    box = body_of(server.http.post("/v1/environments", json=asked), 201)["id"]
    assert server.sh(box, "ls; mv env other; echo 1 > /etc/app.conf; rm /bin/vi") == "env\n"
    before, pod = root_of(server, box), pod_of(server, box)
    server.call(box, "stop_environment", remove=True)
    eventually(lambda: pod not in namespace.pods())
    server.call(box, "start_environment")
    assert root_of(server, box) == before


def test_the_hosts_file_and_a_file_s_capabilities_come_back(namespace, serve):
    server = serve(settings(namespace, image="envhost-test:python"))
    box = server.create()
    python = "python3 -Bc 'import os; {}'".format
    value = "bytes([0, 0, 0, 2, 32]) + bytes(15)"
    server.sh(box, "touch /f; " + python(f'os.setxattr("/f", "security.capability", {value})'))
    look = "cat /etc/hosts; " + python('print(os.getxattr("/f", "security.capability"))')
    before = server.sh(box, look)
    for command, path in ("echo '10.1.2.3 db' >> /etc/hosts", "/etc/hosts"), ("rm /f", "/f"):
        server.sh(box, command)
        assert server.call(box, "undo")["changed"] == [path]
        assert server.sh(box, look) == before
