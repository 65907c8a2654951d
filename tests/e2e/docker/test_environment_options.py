"""What a client may ask of one container, the images that it builds, and Compose projects."""

import json
import uuid

import pytest
from machine_checks import fork
from raw_mcp import wait_until
from server_fixtures import body_of, refusal
from task_images import SETTINGS, build, context_of, create, docker

pytest_plugins = ["docker_fixtures", "server_fixtures", "task_images"]


def test_options_hold_in_forks_and_after_a_restart(tasks):
    asked = {"image": "envhost-test:python", "workingDir": "/srv/task", "env": {"A": "b"}}
    box = create(tasks, memory="64MiB", cpus=0.5, allow=[], labels={"run": "1"}, **asked)
    forked, _ = fork(tasks, box)
    tasks.restart()
    for each in box, forked:
        assert tasks.sh(each, "echo $A $PWD; ls /sys/class/net") == "b /srv/task\nlo\n"
        usage = tasks.call(each, "environment_usage")
        assert (usage["memoryLimitBytes"], usage["cpus"]) == (64 << 20, 0.5)
        assert 0 < usage["memoryBytes"] <= usage["memoryLimitBytes"]
    hog = tasks.call(box, "execute_command", command="python3 -c 'b\"x\" * (200 << 20)'")
    assert (hog["exitCode"], hog["outOfMemory"]) == (137, True)
    assert "outOfMemory" not in tasks.call(box, "execute_command", command="false")
    assert tasks.call(box, "environment_usage")["outOfMemoryKills"] == 1


def test_options_beyond_the_pipeline_are_refused(tasks):
    for status, asked in [
        (403, {"image": "other:latest"}),
        (403, {"memory": "2GiB"}),
        (400, {"memory": 512}),
        (400, {"cpus": 0}),
        (400, {"workingDir": "/proc/1"}),
        (400, {"workingDir": "relative"}),
        (400, {"env": {"A=": "b"}}),
        (400, {"allow": ["example.test"]}),
        (400, {"volumes": {"/": "/host"}}),
        (400, {"labels": {str(n): "" for n in range(65)}}),
    ]:
        assert refusal(tasks.http.post("/v1/environments", json=asked))[0] == status, asked
    assert tasks.ids() == []


def test_an_image_is_built_once_for_the_same_files(tasks, serve):
    files = {
        "Dockerfile": "FROM envhost-test:busybox\nCOPY a /app/\nWORKDIR /app",
        "a": str(uuid.uuid4()),
    }
    answers = [
        body_of(tasks.http.post("/v1/images", content=context), 201)
        for context in (context_of(files), context_of(files, 99), context_of(files | {"a": "new"}))
    ]
    assert [each["cached"] for each in answers[:2]] == [False, True]
    assert answers[0]["image"] == answers[1]["image"] != answers[2]["image"]
    box = create(tasks, image=answers[0]["image"])
    assert tasks.sh(box, "cat a") == files["a"]
    failing = context_of({"Dockerfile": "FROM envhost-test:busybox\nRUN ls /sys/class/net; exit 3"})
    assert "\nlo\n" in tasks.http.post("/v1/images", content=failing).json()["message"]
    assert refusal(tasks.http.post("/v1/images", content=b"no tar" * 999)) == (
        400,
        "invalid_argument",
    )
    tasks.close()
    docker("rmi", answers[0]["image"], answers[2]["image"])
    closed = serve(SETTINGS.replace("allow_build = true", ""))
    assert refusal(closed.http.post("/v1/images", content=failing)) == (403, "permission_denied")


@pytest.mark.parametrize("pipeline", ['"docker"', '"network", "docker"'])
@pytest.mark.parametrize("is_on", [False, True])
def test_privileges_are_off_until_the_operator_gives_them(lab, serve, pipeline, is_on):
    more = 'sudo = true\ncapabilities = ["SYS_PTRACE"]\nshm_size = "128MiB"\n' * is_on
    server = serve(SETTINGS.replace('"docker"]', f"{pipeline}]") + more)
    box = create(server)
    status = dict(
        line.split(":\t")
        for line in server.sh(box, "grep '^Cap\\|^NoNew' /proc/self/status").splitlines()
    )
    sys_ptrace, net_admin = 1 << 19, 1 << 12
    assert status["NoNewPrivs"] == str(int(not is_on))
    assert bool(int(status["CapEff"], 16) & sys_ptrace) == is_on
    assert not int(status["CapBnd" if is_on else "CapEff"], 16) & net_admin
    assert ("131072" in server.sh(box, "df /dev/shm")) == is_on


def test_gpus_are_asked_of_the_engine(lab, serve):
    """This needs no GPU: an engine that has none says so."""
    server = serve(SETTINGS + "gpus = 1")
    answer = server.http.post("/v1/environments", json={})
    if answer.is_error:
        assert "gpu" in answer.json()["message"].lower()
    else:
        container = server.call(answer.json()["id"], "environment_status")["containerId"]
        assert json.loads(docker("inspect", container))[0]["HostConfig"]["DeviceRequests"]


def test_each_environment_has_a_compose_project_of_its_own(lab, serve, tmp_path):
    web = ["sh", "-c", "hostname > /tmp/index.html; exec httpd -f -h /tmp"]
    services = {"main": {"command": ["sleep", "999"]}, "web": {"command": web}}
    for service in services.values():
        service["image"] = "envhost-test:busybox"
    (tmp_path / "compose.yaml").write_text(json.dumps({"services": services}))
    project = f'{{ project_root = "{tmp_path}", file = "compose.yaml", service = "main" }}'
    server = serve(f'pipeline = ["docker"]\n[docker]\ncompose_each = {project}')
    boxes = [create(server), create(server)]
    fetch = "until wget -qO- web; do sleep 0.1; done"
    assert len({server.sh(box, fetch) for box in boxes}) == 2
    assert refusal(server.post(boxes[0], "fork")) == (400, "unsupported")
    server.close()
    for box in boxes:
        assert box not in docker("ps", "-a") + docker("network", "ls")


def test_labels_filter_and_a_lifetime_ends(serve):
    server = serve()
    kept = create(server, labels={"run": "1", "task": "a=b"}, env={"A": "b"})
    brief = create(server, labels={"run": "1"}, timeoutMs=1500)
    server.restart()
    listed = server.http.get("/v1/environments?label=run%3D1&label=task=a=b").json()["environments"]
    assert [each["id"] for each in listed] == [kept]
    assert server.sh(kept, "echo $A") == "b\n"
    wait_until(lambda: brief not in server.ids())
    assert refusal(server.http.post("/v1/environments", json={"image": "a"})) == (
        400,
        "unsupported",
    )


def test_the_remote_backend_passes_options_on(tasks, envhost, tmp_path):
    image = build(tasks, "FROM envhost-test:busybox\nENV FROM_IMAGE=yes")
    file = tmp_path / "remote.toml"
    file.write_text(f"""pipeline = ["remote"]
        [remote]
        url = "{tasks.url}"
        token = "{tasks.token}"
        image = "{image}"
        working_dir = "/task"
        env = {{ A = "b" }}
        memory = "64MiB"
        timeout = "1h"
    """)
    assert envhost("-c", file, "exec", "echo $FROM_IMAGE $A $PWD").stdout == b"yes b /task\n"


def test_a_workspace_cannot_be_put_on_a_shared_volume(lab, serve, tmp_path):
    server = serve(SETTINGS + f'volumes = {{ "{tmp_path}" = "/data" }}')
    image = build(server, "FROM envhost-test:busybox\nWORKDIR /data/set")
    for asked in {"workingDir": "/data"}, {"workingDir": "/tmp/../data/set"}, {"image": image}:
        assert refusal(server.http.post("/v1/environments", json=asked))[0] == 403, asked


@pytest.mark.parametrize(
    ("steps", "pipeline"), [("", '"checkpoint", "docker"'), ("RUN touch own", '"docker"')]
)
def test_a_host_s_folder_stays_the_workspace_unless_it_hides_files_that_are_kept(
    tasks, serve, steps, pipeline
):
    image = build(tasks, f"FROM envhost-test:busybox\nWORKDIR /workspace\n{steps}")
    tasks.close()
    server = serve(f'pipeline = [{pipeline}]\ndocker.image = "{image}"')
    box = create(server)
    server.sh(box, "echo 1 > work")
    assert (server.workspace(box) / "work").read_text() == "1\n"


def test_only_the_operator_builds(tasks):
    token = body_of(tasks.http.post("/v1/tokens", json={"tenant": "a"}), 201)["token"]
    context = context_of({"Dockerfile": "FROM envhost-test:busybox"})
    answer = tasks.http.post(
        "/v1/images", content=context, headers={"Authorization": f"Bearer {token}"}
    )
    assert refusal(answer) == (403, "permission_denied")


def test_a_fork_onto_another_pipeline_gains_no_network(lab, serve):
    server = serve(SETTINGS + '[pipelines.other]\npipeline = ["docker"]')
    forked, _ = fork(server, create(server, allow=[]), pipeline="other")
    assert server.sh(forked, "ls /sys/class/net") == "lo\n"
