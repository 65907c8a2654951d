"""Where Podman differs from Docker. Run it under tests/support/docker/with-podman."""

from docker_lab import BUSYBOX

pytest_plugins = ["docker_fixtures", "server_fixtures"]


def test_a_runtime_that_would_be_ignored_is_refused(lab):
    assert "ignores runtime" in lab.refusal(runtime="runsc")


def test_a_mount_that_would_be_misread_is_refused(lab):
    assert "missing" in lab.refusal(volumes={str(lab.folder / "missing"): "/data"})
    assert not (lab.folder / "missing").exists()
    assert "comma" in lab.refusal(workspace=lab.folder / "a,b")


def test_a_read_only_root_has_no_other_writable_folder(lab):
    script = "for one in /run /var/tmp /tmp .; do touch $one/a 2>/dev/null && echo $one; done"
    assert lab.sh(script, read_only_root=True) == "/tmp\n.\n"


def test_network_rules_hold(lab, serve):
    server = serve(f'pipeline = ["network", "docker"]\ndocker.image = "{BUSYBOX}"')
    result = server.call(server.create(), "execute_command", command="wget refused.test")
    assert "refused.test:80" in result["note"]


def test_served_containers_have_a_network_each(lab, serve):
    server = serve(f'pipeline = ["docker"]\ndocker.image = "{BUSYBOX}"')
    container = server.call(server.create(), "environment_status")["containerId"]
    assert lab.inspect(container)["HostConfig"]["NetworkMode"] == "slirp4netns"
