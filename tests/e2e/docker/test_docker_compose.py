"""Working in a Compose service."""

import json
import shutil
import subprocess

import pytest
from docker_lab import BUSYBOX
from protected_probes import CHANGES, make_repository, succeeding

pytest_plugins = ["docker_fixtures"]

SERVICE = {
    "image": BUSYBOX,
    "command": ["sleep", "600"],
    "init": True,
    "stop_grace_period": "1s",
    "volumes": [".:/app"],
}


class Project:
    def __init__(self, lab):
        self._lab = lab
        self._label = f"com.docker.compose.project={lab.name}"
        self.keys = {"compose": {"project_root": lab.workspace, "service": "web"}}

    def define(self, **services):
        services = {name: SERVICE | changes for name, changes in services.items()}
        text = json.dumps({"version": "3.7", "services": services})
        (self._lab.workspace / "docker-compose.yml").write_text(text)

    def compose(self, *arguments):
        program = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
        return subprocess.check_output([*program, *arguments], cwd=self._lab.workspace, text=True)

    def containers(self):
        return self._lab.containers(self._label)

    def networks(self):
        return self._lab.docker("network", "ls", "-q", "--filter", f"label={self._label}").split()

    def remove(self):
        if containers := self.containers():
            self._lab.docker("rm", "-fv", *containers)
        if networks := self.networks():
            self._lab.docker("network", "rm", *networks)


@pytest.fixture
def project(lab, require):
    if subprocess.run(["docker", "compose", "version"], capture_output=True).returncode != 0:
        require("docker-compose")
    project = Project(lab)
    lab.cleanup.callback(project.remove)
    return project


def test_a_service_that_is_down_is_brought_up_and_taken_down(lab, project):
    project.define(web={"depends_on": ["db"]}, db={}, unneeded={})
    with lab.mcp(**project.keys) as client:
        assert client.sh("pwd; touch made") == "/app\n"
        assert len(project.containers()) == 2
    assert (lab.workspace / "made").exists()
    assert project.containers() + project.networks() == []


def test_a_service_with_a_profile_leaves_no_network(lab, project):
    project.define(web={"profiles": ["tools"]})
    lab.sh("true", **project.keys)
    assert project.containers() + project.networks() == []


def test_another_checkout_with_the_same_project_name_is_left_alone(lab, project):
    if "version 1." in project.compose("version"):
        pytest.skip("Compose 1 takes no name from the file")
    text = json.dumps({"name": lab.name, "services": {"web": SERVICE}})
    for folder in lab.workspace, lab.folder / "other":
        folder.mkdir(exist_ok=True)
        (folder / "compose.yaml").write_text(text)
    project.compose("up", "--no-start")
    keys = {"compose": {"project_root": lab.folder / "other", "service": "web"}}
    assert "set compose.project" in lab.refusal(**keys)
    assert not lab.inspect(*project.containers())["State"]["Running"]


def test_a_running_service_is_left_running_without_our_processes(lab, project):
    project.define(web={})
    project.compose("up", "-d")
    (container,) = project.containers()
    with lab.mcp(**project.keys) as client:
        client.succeed("start_process", argv=["sleep", "777"])
        assert client.container() == container
        assert "sleep 777" in lab.docker("top", container)
    processes = lab.docker("top", container)
    assert "sleep 600" in processes
    assert "sleep 777" not in processes
    assert "envhost" not in processes


def test_a_recreated_container_is_followed(lab, project):
    project.define(web={"environment": {"VERSION": "1"}})
    project.compose("up", "-d")
    with lab.mcp(**project.keys) as client:
        assert client.sh("echo $VERSION") == "1\n"
        project.define(web={"environment": {"VERSION": "2"}})
        project.compose("up", "-d")
        client.await_status("disconnected")
        assert client.sh("echo $VERSION") == "2\n"
        container = client.container()
    assert project.containers() == [container]


def test_host_paths_are_translated_by_the_services_mounts(lab, project):
    for name in ["src", "data"]:
        (lab.workspace / name).mkdir()
    project.define(web={"volumes": ["./src:/code", "./data:/var/data"], "working_dir": "/code"})
    with lab.mcp(**project.keys) as client:
        client.succeed("write_file", path=f"{lab.workspace}/src/f", content="text")
        assert client.sh("pwd; cat /code/f", cwd=f"{lab.workspace}/data") == "/var/data\ntext"
    assert (lab.workspace / "src" / "f").read_text() == "text"


def test_a_service_that_exits_at_once_gives_its_code_and_last_lines(lab, project):
    project.define(web={"command": ["sh", "-c", "echo starting; echo no database >&2; exit 3"]})
    refusal = lab.refusal(**project.keys)
    for words in ["unavailable: ", "exit code 3", "starting", "no database"]:
        assert words in refusal
    assert project.containers() + project.networks() == []


def test_an_unknown_service_is_named(lab, project):
    project.define(other={})
    assert "no such service: web" in lab.refusal(**project.keys).lower()
    assert project.containers() + project.networks() == []


def test_a_read_only_service_works_with_a_volume(lab, project):
    project.define(web={"read_only": True, "volumes": [".:/app", "/envhost"]})
    with lab.mcp(**project.keys) as client:
        assert "Read-only" in client.sh("touch made && ! touch /f 2>&1")
        mounts = lab.inspect(client.container())["Mounts"]
        (volume,) = [mount["Name"] for mount in mounts if mount["Type"] == "volume"]
        lab.later("volume", "rm", volume)
    assert project.containers() + project.networks() == []
    assert volume not in lab.docker("volume", "ls", "-q"), "its anonymous volume was left"


def test_a_read_only_service_with_no_volume_is_told_to_add_one(lab, project):
    project.define(web={"read_only": True})
    refusal = lab.refusal(**project.keys)
    assert refusal.startswith("unsupported: ")
    assert "volumes: [/envhost]" in refusal
    assert project.containers() + project.networks() == []


@pytest.mark.parametrize("protects", [True, False])
def test_a_service_that_envhost_makes_has_its_files_protected(lab, project, protects):
    make_repository(lab.workspace)
    project.define(web={"environment": {"FROM_ENV": "${VALUE}"}})
    override = {"version": "3.7", "services": {"web": {"environment": {"FROM_OVERRIDE": "2"}}}}
    (lab.workspace / "docker-compose.override.yml").write_text(json.dumps(override))
    (lab.workspace / ".env").write_text("VALUE=1\n")
    names = ["docker-compose.yml", "docker-compose.override.yml", ".env"]
    probes = [*CHANGES[:2], *(f"echo >> {name}" for name in names), "mv .git aside"]
    with lab.mcp(protect_files=protects, **project.keys) as client:
        assert client.sh("touch made; echo $FROM_ENV $FROM_OVERRIDE") == "1 2\n"
        assert succeeding(client.sh, probes) == ([] if protects else probes)
    assert project.containers() + project.networks() == []


def test_a_running_service_is_left_as_it_is_with_one_warning(lab, project):
    project.define(web={})
    project.compose("up", "-d")
    before = project.containers()
    warning = lab.run("exec", "true", **project.keys).stderr.decode()
    assert warning.count("not protected") == 1
    assert "/app/docker-compose.yml" in warning
    assert "let envhost bring it up" in warning
    assert lab.run("exec", "true", protect_files=False, **project.keys).stderr == b""
    assert project.containers() == before


def test_a_stopped_service_is_not_started_on_a_planted_link(lab, project):
    make_repository(lab.workspace)
    project.define(web={})
    assert lab.run("exec", "true", auto_remove=False, **project.keys).stderr == b""
    lab.docker("kill", *project.containers())
    (lab.folder / "outside").mkdir()
    (lab.folder / "outside" / "key").touch()
    (lab.workspace / ".git" / "hooks").rmdir()
    (lab.workspace / ".git" / "hooks").symlink_to(lab.folder / "outside")
    done = lab.run("exec", "! cat .git/hooks/key && ! echo >> .git/config", **project.keys)
    assert b"is a link" in done.stderr
