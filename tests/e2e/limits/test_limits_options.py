"""The limits on what a server's client asks for: options, tokens and images."""

import gzip
import json
import os
import tarfile
import tempfile
import time
from pathlib import Path

import pytest
from limit_rows import KIB, MIB, limit
from mock_api import answer
from server_fixtures import body_of
from task_images import SETTINGS, context_of, create, docker
from test_limits_docker import engine  # noqa: F401
from test_limits_server import CREATE, LOCAL, complaint

pytest_plugins = ["docker_fixtures", "mock_api", "server_fixtures", "task_images"]

DAY_MS = 86_400_000


@pytest.fixture
def mocked(engine, serve):  # noqa: F811
    """Its engine is a mock that makes no container."""
    engine.on("/images/a/json", answer(200, {"Id": "a", "Architecture": "amd64"}))
    engine.on("/containers/create", answer(403, {"message": "as far as this test goes"}))
    return serve('pipeline = ["docker"]\ndocker = {image = "a", allow_build = true, cpus = 2}')


@pytest.fixture
def roomy_folder():
    """Most disks hold only 4 KiB of attributes for a file."""
    with tempfile.TemporaryDirectory(dir="/dev/shm", prefix="envhost-") as folder:
        try:
            os.setxattr(folder, "user.a", bytes(47 * KIB))
        except OSError:
            pytest.skip("tmpfs holds user attributes only from Linux 6.6")
        yield folder


@limit("Server", "An environment's `labels`")
@limit("Server", "An environment's `env`")
@limit("Server", "An environment's lifetime")
@pytest.mark.parametrize(
    ("options", "most", "words"),
    [
        (lambda count: {"labels": {str(n): "" for n in range(count)}}, 64, "64 labels"),
        (lambda size: {"labels": {"k": "v" * (size - 1)}}, 1024, "1024 bytes"),
        (lambda size: {"env": {"A": "v" * (size - len("A=\0"))}}, 512 * KIB, "512 KiB"),
        (lambda ms: {"timeoutMs": ms}, 30 * DAY_MS, str(30 * DAY_MS)),
    ],
    ids=["labels", "label", "env", "lifetime"],
)
def test_an_option_at_its_limit_and_beyond(serve, options, most, words):
    server = serve(LOCAL)
    create(server, **options(most))
    assert words in complaint(server.http.post(CREATE, json=options(most + 1)), 400)


@limit("Server", "An environment's `workingDir`")
@limit("Server", "An environment's `memory`")
def test_options_of_a_container(engine, mocked):  # noqa: F811
    engine.on("/networks/", answer(403, {"message": "as far as this test goes"}))
    edge = {"image": "a", "workingDir": "/" + "d" * 1023, "memory": 16 * MIB, "cpus": 0.01}
    assert "as far as this test goes" in mocked.http.post(CREATE, json=edge).text
    for beyond, status, words in [
        ({"workingDir": "/" + "d" * 1024}, 400, "1024 bytes"),
        ({"memory": 16 * MIB - 1}, 400, "16 MiB"),
        ({"cpus": 0.009}, 400, "0.01"),
        ({"cpus": 4097}, 400, "4096"),
        ({"cpus": 2.1}, 403, "at most 2"),
    ]:
        assert words in complaint(mocked.http.post(CREATE, json=edge | beyond), status)


@limit("Server", "A start command")
def test_a_start_command_that_fails_at_length(serve):
    server = serve(LOCAL + "server.start_commands.default = 'printf %3000s | tr \\  @ >&2; exit 3'")
    assert complaint(server.http.post(CREATE), 409).count("@") == 2000
    assert server.ids() == []


@limit("Server", "Tokens given out")
@pytest.mark.memory(256)
@pytest.mark.timeout(600)  # the server reads 100,000 files, beside other tests
def test_tokens_and_a_tenant_s_name(serve):
    server = serve(LOCAL)

    def issue(tenant):
        return server.http.post("/v1/tokens", json={"tenant": tenant})

    assert "128 bytes" in complaint(issue("t" * 129), 400)
    body_of(issue("t" * 128), 201)
    server.stop()
    for number in range(99_998):
        # Links are quicker to make than files.
        file = server.state / f"server/tokens/{number}"
        if number % 10_000 == 0:
            (original := file).write_text(json.dumps({"id": "x", "access": {"tenant": "t"}}))
        else:
            os.link(original, file)
    server.start()
    last = body_of(issue("t"), 201)
    assert "100,000 tokens" in complaint(issue("t"), 429)
    server.http.delete(f"/v1/tokens/{last['id']}")
    body_of(issue("t"), 201)


@limit("Docker", "Members of a build's archive")
@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.memory(512)
def test_a_build_of_too_many_files(mocked, tmp_path):
    with gzip.open(tmp_path / "context", "wb", compresslevel=1) as archive:
        for number in range(1_000_001):
            archive.write(tarfile.TarInfo(str(number)).tobuf())
        archive.write(bytes(KIB))
    sent = mocked.http.post("/v1/images", content=(tmp_path / "context").read_bytes())
    assert "1,000,000 members" in complaint(sent, 400)


@limit("Docker", "Output in the error of a failed build")
def test_a_build_that_fails_at_length(tasks):
    context = context_of({"Dockerfile": "FROM envhost-test:busybox\nRUN seq 9999; exit 3"})
    output = complaint(tasks.http.post("/v1/images", content=context), 400).partition("\n")[2]
    assert "\n9999\n" in output
    assert 1400 < len(output) <= 1500


@limit("Docker", "Wait for the network")
def test_a_network_that_never_appears(engine, mocked):  # noqa: F811
    engine.on("/networks/create", answer(500, {"message": "the bridge is taken"}))
    began = time.monotonic()
    assert "the bridge is taken" in mocked.http.post(CREATE, json={"image": "a"}).text
    assert time.monotonic() - began >= 5


@limit("Checkpoints", "A twin")
@pytest.mark.slow
@pytest.mark.timeout(300)
@pytest.mark.memory(threads=48)
def test_a_twin_ends_when_it_is_idle_and_another_follows(tasks):
    box = create(tasks)
    tasks.sh(box, "rm /etc/group")
    tasks.sh(box, "rm /etc/passwd")
    tasks.call(box, "undo")
    began = time.monotonic()
    label = f"label=envhost.workspace={tasks.workspace(box)}"
    while len(docker("ps", "-aq", "--filter", label).split()) > 1:
        time.sleep(1)
    assert time.monotonic() - began > 20
    tasks.call(box, "undo")
    assert tasks.sh(box, "ls /etc/group") == "/etc/group\n"


@limit("Checkpoints", "Extended attributes")
@pytest.mark.memory(threads=48)
def test_an_undo_that_would_lack_attributes_takes_force(roomy_folder, lab, serve):
    server = serve(SETTINGS, env={"ENVHOST_STATE_DIR": roomy_folder})
    box = create(server)
    file = Path(roomy_folder, "server/environments", box, "workspace/f")
    file.touch()
    values = {f"user.{number:03}": bytes([number]) * (48 * KIB) for number in range(128)}
    for name, value in values.items():
        os.setxattr(file, name, value)
    server.sh(box, "rm f")
    refused = server.http.post(f"/v1/environments/{box}/undo", json={})
    assert "more extended attributes" in complaint(refused, 409)
    assert not file.exists()
    server.call(box, "undo", force=True)
    del values["user.127"]
    assert {name: os.getxattr(file, name) for name in os.listxattr(file)} == values
