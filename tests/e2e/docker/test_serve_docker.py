"""A server's environments in containers: restarts, deletion and forks."""

import os
import signal

import pytest
from docker_lab import BUSYBOX, toml
from raw_mcp import wait_until
from server_fixtures import body_of, refusal
from test_docker_compose import project  # noqa: F401 (a fixture)

pytest_plugins = ["docker_fixtures", "server_fixtures"]

FILL = """
mkdir -p src empty .git; echo one > src/a; echo head > .git/HEAD
echo 'echo ran' > run; chmod 755 run; ln -s src/a link
"""
LOOK = "cat link .git/HEAD; sh run; stat -c %a run; readlink link; ls -d empty"
SEEN = "one\nhead\nran\n755\nsrc/a\nempty\n"


@pytest.fixture
def containers(lab, private_folders):
    """Lists those of this test's servers, and fails the test if one is left."""
    state = []

    def listed():
        columns = '{{.ID}} {{.Label "envhost.workspace"}}'
        lines = lab.docker("ps", "-a", "--no-trunc", "--format", columns).splitlines()
        return [line.split()[0] for line in lines if any(f" {top}/" in line for top in state)]

    listed.state = state
    yield listed
    if left := listed():
        lab.docker("rm", "-fv", *left, check=False)
    assert left == [], "envhost left containers behind"


@pytest.fixture
def start(containers, serve):
    """A server with a local default, "box", "copied", and pipelines with these [docker] keys."""

    def run(top="", **more):
        box = {"image": BUSYBOX, "expose_common_ports": False}
        lines = ['pipeline = ["checkpoint", "local"]', top]
        for name, keys in ({"box": {}, "copied": {"copy_workspace": True}} | more).items():
            table = toml(keys if "compose" in keys else box | keys)
            lines += [f"[pipelines.{name}]", 'pipeline = ["checkpoint", "docker"]']
            lines += [f"docker = {table}"]
        server = serve("\n".join(lines))
        containers.state.append(server.state)
        return server

    return run


def container_of(server, environment):
    return server.call(environment, "environment_status")["containerId"]


def delete(server, environment):
    assert server.http.delete(f"/v1/environments/{environment}").status_code == 204


def fork(server, environment, **body):
    answer = body_of(server.post(environment, "fork", **body), 201)
    return [each["id"] for each in answer["environments"]], answer


def refused_create(server, pipeline):
    return refusal(server.http.post("/v1/environments", json={"pipeline": pipeline}))


@pytest.mark.parametrize(
    ("pipeline", "end"), [("box", "SIGTERM"), ("box", "SIGKILL"), ("copied", "SIGKILL")]
)
def test_a_background_process_and_its_output_outlive_the_server(lab, start, pipeline, end):
    server = start()
    environment = server.create(pipeline)
    container = container_of(server, environment)
    assert lab.inspect(container)["Name"] == f"/envhost-{environment}"
    script = "echo before; read line; echo $line"
    process = server.call(environment, "start_process", command=script)["processId"]
    server.sh(environment, "echo kept > a")
    server.restart(signal.Signals[end])
    lab.sh("true")  # another envhost, which clears away the containers of dead ones
    assert container_of(server, environment) == container
    assert server.sh(environment, "cat a") == "kept\n"
    server.call(environment, "write_to_process", processId=process, input="after\n")

    def output():
        return server.call(environment, "process_output", processId=process, stdoutOffset=0)

    wait_until(lambda: not output()["running"])
    assert output()["stdout"] == "before\nafter\n"


@pytest.mark.parametrize("ending", [["kill"], ["rm", "-f"]])
def test_a_container_that_ended_meanwhile_comes_back(lab, start, containers, ending):
    server = start()
    environment = server.create("box")
    server.sh(environment, "echo kept > a")
    server.stop()
    lab.docker(*ending, *containers())
    server.start()
    assert server.sh(environment, "cat a") == "kept\n"
    assert len(containers()) == 1


def test_deleting_removes_the_container_also_straight_after_a_restart(start, containers):
    server = start()
    first, *others = [server.create(pipeline) for pipeline in ["copied", "box", "copied"]]
    delete(server, first)
    assert len(containers()) == 2
    server.restart(signal.SIGKILL)
    for environment in others:
        delete(server, environment)
    assert containers() == []
    assert list((server.state / "server" / "environments").iterdir()) == []


@pytest.mark.parametrize("pipeline", ["box", "copied"])
def test_forks_go_into_containers_and_back(start, containers, pipeline):
    server = start()
    origin = server.create()
    server.sh(origin, FILL)
    forks, _ = fork(server, origin, pipeline=pipeline, count=3)
    assert len(containers()) == 3
    for each in forks:
        assert server.sh(each, f"{LOOK}; echo {each} >> mine") == SEEN
    for target in ["default", "copied"]:
        (back,), _ = fork(server, forks[1], pipeline=target)
        assert server.sh(back, f"{LOOK}; cat mine") == f"{SEEN}{forks[1]}\n"
    assert not (server.workspace(origin) / "mine").exists()


@pytest.mark.parametrize(("source", "target"), [("box", "copied"), ("copied", "default")])
def test_a_fork_of_a_checkpoint_has_its_files_and_says_what_it_lacks(start, source, target):
    server = start()
    origin = server.create(source)
    server.sh(origin, FILL + "mkfifo pipe")
    saved = server.call(origin, "create_checkpoint", label="filled")["id"]
    server.sh(origin, "echo two > src/a; touch later")
    (copy,), answer = fork(server, origin, checkpoint="filled", pipeline=target)
    assert answer["checkpoint"] == saved
    assert [each["path"] for each in answer["notCaptured"]] == ["pipe"]
    assert server.sh(copy, "cat link; ls -A") == "one\n.git\nempty\nlink\nrun\nsrc\n"
    assert refusal(server.post(origin, "fork", checkpoint="unknown")) == (404, "not_found")


def test_a_container_deleted_with_the_engine_down_goes_at_its_next_use(start, containers, proxy):
    server = start(far={"host": proxy.host})
    environment = server.create("far")
    container = container_of(server, environment)
    proxy.go_away()
    delete(server, environment)
    assert refused_create(server, "far")[1] == "unavailable"
    notes = server.state / "docker-removals"
    assert [note.name for note in notes.glob("*/*")] == [f"envhost-{environment}"]
    server.restart()
    proxy.come_back()
    assert containers() == [container]
    delete(server, server.create("far"))
    assert containers() == []
    assert list(notes.glob("*/*")) == []


def test_a_configured_store_holds_each_history_apart_until_it_is_deleted(lab, start):
    server = start(f'checkpoint = {{ store = "{lab.folder}/store/" }}')
    environment = server.create("box")
    server.sh(environment, "touch a")
    server.restart()
    server.call(environment, "undo")
    assert server.sh(environment, "ls") == ""
    histories = lab.folder / "store.environments"
    assert [each.name for each in histories.iterdir()] == [environment]
    delete(server, environment)
    assert list(histories.iterdir()) == []


def test_a_named_container_serves_one_environment_at_a_time(lab, start):
    server = start(named={"container_name": lab.name})
    environment = server.create("named")
    server.restart()
    assert refused_create(server, "named") == (429, "busy")
    delete(server, environment)
    assert container_of(server, server.create("named")) == lab.inspect(lab.name)["Id"]


def test_a_service_serves_one_environment_and_is_taken_down_after_a_restart(project, start):  # noqa: F811
    project.define(web={})
    server = start(shop=project.keys)
    environment = server.create("shop")
    assert server.sh(environment, "ls") == "docker-compose.yml\n"
    assert refused_create(server, "shop") == (429, "busy")
    server.restart(signal.SIGKILL)
    delete(server, environment)
    assert project.containers() + project.networks() == []


def test_a_service_that_ran_before_loses_only_our_processes(lab, project, start):  # noqa: F811
    project.define(web={})
    project.compose("up", "-d")
    (container,) = project.containers()
    server = start(shop=project.keys)
    environment = server.create("shop")
    server.call(environment, "start_process", argv=["sleep", "777"])
    server.restart()
    assert "sleep 777" in lab.docker("top", container)
    delete(server, environment)
    wait_until(lambda: "sleep 777" not in lab.docker("top", container))
    assert "sleep 600" in lab.docker("top", container)
    assert (lab.workspace / "docker-compose.yml").exists()


def test_a_bad_image_gives_an_error_and_leaves_nothing(start, containers):
    # A malformed name, so that no registry is asked.
    server = start(bad={"image": "Not/A Name"})
    origin = server.create()
    assert refused_create(server, "bad") == (503, "unavailable")
    assert server.post(origin, "fork", pipeline="bad", count=2).is_error
    assert server.ids() == [origin]
    assert containers() == []
    assert [each.name for each in (server.state / "server" / "environments").iterdir()] == [origin]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder to another user")
def test_the_configured_user_owns_a_served_workspace_and_its_seed(lab, serve, tmp_path):
    (tmp_path / "seed").mkdir()
    (tmp_path / "seed" / "a").write_text("a")
    server = serve(
        'pipeline = ["docker"]\n[docker]\nimage = "envhost-test:busybox"\nuser = "1000:1000"\n'
        f'workspace = "{tmp_path / "seed"}"'
    )
    assert server.sh(server.create(), "echo b >> a; touch c; stat -c %u . a c") == "1000\n" * 3
    assert (tmp_path / "seed" / "a").stat().st_uid == 0
