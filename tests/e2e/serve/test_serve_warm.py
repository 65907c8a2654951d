"""The warm pool: environments that are started before anyone asks."""

import datetime
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from docker_lab import BUSYBOX, toml
from raw_mcp import RawClient, wait_until
from server_fixtures import body_of, refusal
from test_serve_docker import container_of, containers, delete, fork  # noqa: F401 (a fixture)
from test_serve_events import listening, until

pytest_plugins = ["docker_fixtures", "server_fixtures"]

BOX = f"""
[pipelines.box]
pipeline = ["checkpoint", "docker"]
warm = 1
docker = {toml({"image": BUSYBOX, "expose_common_ports": False})}
"""


def figures(server, pipeline="default"):
    pattern = rf'^envhost_warm_(\w+?)(?:_total)?{{pipeline="{re.escape(pipeline)}"}} (\d+)$'
    found = re.findall(pattern, server.http.get("/metrics").text, re.MULTILINE)
    return {name: int(value) for name, value in found}


def await_figures(server, pipeline="default", **wanted):
    wait_until(lambda: wanted.items() <= figures(server, pipeline).items())


def on_disk(server):
    return {folder.name for folder in (server.state / "server" / "environments").iterdir()}


def waiting(server, count, pipeline="default"):
    """The ids of those in the pool, once that is all that the disk has beside the listed ones."""
    await_figures(server, pipeline, ready=count, starting=0)
    wait_until(lambda: len(on_disk(server) - set(server.ids())) == count)
    return on_disk(server) - set(server.ids())


def now():
    return datetime.datetime.now(datetime.UTC)


def test_a_create_takes_a_waiting_environment_and_the_pool_refills(serve):
    server = serve("warm = 2")
    before = waiting(server, 2)
    asked = now() - datetime.timedelta(milliseconds=1)
    made = body_of(server.http.post("/v1/environments"), 201)
    assert made["id"] in before
    assert made["status"] == "connected"
    assert datetime.datetime.fromisoformat(made["created"]) >= asked
    assert (Path(server.call(made["id"], "list_checkpoints")["store"]) / "envhost-log").read_text()
    server.sh(made["id"], "echo hi > a")
    server.call(made["id"], "undo")
    assert server.sh(made["id"], "ls") == ""
    assert len(waiting(server, 2) - before) == 1
    await_figures(server, target=2, hits=1, misses=0, lost=0, failures=0)


def test_a_crowd_gets_each_environment_once_and_the_rest_start_cold(serve):
    server = serve("warm = 3")
    before = waiting(server, 3)
    with ThreadPoolExecutor(8) as threads:
        made = set(threads.map(lambda _: server.create(), range(8)))
    assert len(made) == 8
    assert before < made
    assert [server.sh(each, "ls; touch mine") for each in made] == [""] * 8
    counted = figures(server)
    assert counted["hits"] + counted["misses"] == 8


def test_clients_learn_nothing_of_a_waiting_environment(serve):
    server = serve("warm = 2")
    before = waiting(server, 2)
    assert server.ids() == []
    assert "\nenvhost_environments 0\n" in server.http.get("/metrics").text
    for hidden in before:
        assert refusal(server.post(hidden, "execute_command", command="true")) == (404, "not_found")
        assert refusal(server.http.delete(f"/v1/environments/{hidden}")) == (404, "not_found")
    made = server.create()
    with listening(server) as events:
        seen = until(events, "environment_created")
    assert [(event["environmentId"], event["type"]) for event in seen] == [
        (made, "environment_status"),
        (made, "environment_created"),
    ]


def test_the_idle_timeout_counts_from_the_hand_out(serve):
    server = serve("warm = 1\n[pipelines.cold]\n[server]\nidle_timeout = 1")
    (spare,) = waiting(server, 1)
    server.create("cold")
    wait_until(lambda: server.ids() == [])
    asked = now()
    assert server.create() == spare
    wait_until(lambda: server.ids() == [])
    assert now() - asked >= datetime.timedelta(seconds=1)


@pytest.mark.parametrize("end", ["SIGTERM", "SIGKILL"])
def test_only_what_was_handed_out_outlives_the_server(serve, end):
    server = serve("warm = 2")
    waiting(server, 2)
    made = body_of(server.http.post("/v1/environments"), 201)
    server.sh(made["id"], "echo kept > a")
    spares = waiting(server, 2)
    server.stop(signal.Signals[end])
    assert on_disk(server) == {made["id"]} | (spares if end == "SIGKILL" else set())
    server.start()
    assert server.ids() == [made["id"]]
    assert body_of(server.http.get(f"/v1/environments/{made['id']}"))["created"] == made["created"]
    assert server.sh(made["id"], "cat a") == "kept\n"
    assert waiting(server, 2).isdisjoint(spares)


def test_the_pool_gives_way_to_real_environments(serve):
    server = serve("warm = 5\n[pipelines.cold]\n[server]\nmax_environments = 2")
    waiting(server, 2)
    first = server.create("cold")
    (spare,) = waiting(server, 1)
    assert server.create() == spare
    assert refusal(server.http.post("/v1/environments")) == (429, "busy")
    waiting(server, 0)
    delete(server, first)
    waiting(server, 1)
    assert figures(server, "cold") == {}, "a named pipeline inherited the pool"


def test_the_seed_is_copied_when_an_environment_enters_the_pool(serve, tmp_path):
    (tmp_path / "a").write_text("old")
    server = serve("warm = 1", args=["--workspace", tmp_path])
    waiting(server, 1)
    (tmp_path / "a").write_text("new")
    assert server.sh(server.create(), "cat a") == "old"
    waiting(server, 1)
    assert server.sh(server.create(), "cat a") == "new"


def test_a_fork_takes_from_the_pool_only_what_has_no_files_and_no_history(serve, tmp_path):
    (tmp_path / "seed").touch()
    plain = 'pipeline = ["local"]\nwarm = 1'
    seeded = f"{plain}\nlocal.workspace = '{tmp_path}'"
    server = serve(f"warm = 1\n[pipelines.plain]\n{plain}\n[pipelines.seeded]\n{seeded}")
    source = server.create()
    server.sh(source, "echo one > a")
    checkpoint = server.call(source, "create_checkpoint", label="one")["id"]
    for pipeline, body, hits in [
        ("default", {"checkpoint": checkpoint}, 0),
        ("seeded", {"checkpoint": checkpoint}, 0),
        ("plain", {}, 0),
        ("plain", {"checkpoint": checkpoint}, 1),
    ]:
        await_figures(server, pipeline, ready=1)
        before = figures(server, pipeline)["hits"]
        forks, answer = fork(server, source, pipeline=pipeline, count=2, **body)
        assert [server.sh(each, "ls; cat a") for each in forks] == ["a\none\n"] * 2
        assert [each["forkedFrom"] for each in answer["environments"]] == [source] * 2
        assert figures(server, pipeline)["hits"] - before == hits


def test_a_pipeline_that_cannot_start_is_logged_once_and_tried_again(serve, tmp_path):
    seed = tmp_path / "seed"
    seed.write_text("not a folder")
    server = serve(f"[pipelines.late]\nwarm = 3\nlocal.workspace = '{seed}'")
    wait_until(lambda: figures(server, "late")["failures"] >= 2)
    assert server.sh(server.create(), "echo fine") == "fine\n"
    seed.unlink()
    waiting(server, 3, "late")
    wait_until(lambda: "the warm pool fills again" in server.log())
    assert server.log().count("cannot fill the warm pool") == 1


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ("\nwarm = -1", ':2: "warm" must be'),
        ("\nwarm = 1001", "1000"),
        ('warm = 1\n[pipelines.a]\nwarm = "2"', ':3: "warm" must be'),
        (
            'pipeline = ["docker"]\nwarm = 1\ndocker = {image = "a", container_name = "one"}',
            ':2: "warm" needs',
        ),
    ],
)
def test_a_pool_that_cannot_be_is_refused_with_its_line(envhost, tmp_path, settings, complaint):
    (tmp_path / "envhost.toml").write_text(settings)
    done = envhost("-c", "envhost.toml", "serve", "--listen", "127.0.0.1:0", code=1)
    assert complaint in done.stderr.decode()


def test_exec_and_mcp_ignore_the_key(envhost, envhost_program, tmp_path):
    file = tmp_path / "envhost.toml"
    file.write_text('pipeline = ["local"]\nwarm = 2\n[pipelines.a]\nwarm = 3')
    done = envhost("-c", file, "--pipeline", "a", "exec", "echo hi")
    assert (done.stdout, done.stderr) == (b"hi\n", b"")
    with RawClient([envhost_program, "-c", file, "--workspace", tmp_path, "mcp"]) as client:
        assert "execute_command" in client.tools()


def test_a_container_that_died_or_froze_is_never_handed_out(lab, containers, serve):  # noqa: F811
    server = serve(BOX)
    containers.state.append(server.state)
    (dead,) = waiting(server, 1, "box")
    lab.docker("kill", f"envhost-{dead}")
    await_figures(server, "box", lost=1)
    (frozen,) = waiting(server, 1, "box")
    lab.docker("pause", f"envhost-{frozen}")
    made = server.create("box")
    assert made not in (dead, frozen)
    lab.docker("unpause", f"envhost-{frozen}", check=False)  # so that it ends sooner
    assert server.sh(made, "echo alive") == "alive\n"
    await_figures(server, "box", lost=2, hits=0, misses=1)


def test_the_containers_of_a_killed_servers_pool_go(containers, serve):  # noqa: F811
    server = serve(BOX)
    containers.state.append(server.state)
    waiting(server, 1, "box")
    (first,) = containers()
    made = server.create("box")
    waiting(server, 1, "box")
    (left,) = set(containers()) - {first}
    server.restart(signal.SIGKILL)
    assert container_of(server, made) == first
    wait_until(lambda: left not in containers())


def test_a_sandbox_takes_from_the_pool_unless_it_needs_own_settings(containers, serve):  # noqa: F811
    own = 'working_dir = "/home/user"'
    server = serve(f"[docker]\n{own}\n{BOX}")
    containers.state.append(server.state)
    (spare,) = waiting(server, 1, "box")
    with server.client({"X-API-Key": server.token}) as api:

        def create(**more):
            body = {"templateID": "box", "metadata": {"run": "7"}} | more
            return body_of(api.post("/v2/sandboxes", json=body), 201)["sandboxID"]

        assert create(allow_internet_access=False) != spare
        assert create() == spare
        assert body_of(api.get(f"/sandboxes/{spare}"))["metadata"] == {"run": "7"}
