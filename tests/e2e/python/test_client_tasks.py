"""The calls that a rollout needs: images, options, archives, patches and tokens."""

import io
import subprocess
import tarfile

import envhost
import pytest
from docker_lab import tar_of
from rollout_fixtures import write_files

pytest_plugins = ["docker_fixtures", "server_fixtures", "task_images"]


@pytest.fixture
def host(tasks):
    with envhost.Host.connect(tasks.url, tasks.token) as host:
        yield host


@pytest.fixture
def env(tmp_path):
    with envhost.create_environment("local", {"workspace": tmp_path}) as env:
        yield env


def test_an_environment_has_the_options_that_it_was_given(host):
    host.create(labels={"run": "1"})
    env = host.create(
        image="envhost-test:python",
        working_dir="/task",
        env={"A": "b"},
        memory="64MiB",
        cpus=0.5,
        allow=[],
        labels={"run": "1", "task": "a=b"},
        timeout=600,
    )
    assert env.execute("echo $A $PWD; ls /sys/class/net").stdout == "b /task\nlo\n"
    assert env.execute("python3 -c 'b\"x\" * (200 << 20)'").out_of_memory
    usage = env.usage()
    assert (usage.memory_limit_bytes, usage.cpus, usage.out_of_memory_kills) == (64 << 20, 0.5, 1)
    assert [each.id for each in host.list(labels={"run": "1", "task": "a=b"})] == [env.id]
    assert len(host.list()) == 2
    with pytest.raises(envhost.PermissionDeniedError):
        host.create(memory=2 << 30)
    with pytest.raises(envhost.InvalidArgumentError, match="no option 'workdir'"):
        host.create(workdir="/task")


def test_a_fork_says_what_did_not_come_along(host, tmp_path):
    (tmp_path / "Dockerfile").write_text("FROM envhost-test:busybox\nVOLUME /data")
    env = host.create(image=host.build_image(tmp_path))
    env.execute("echo kept > /etc/note")
    env.start_process("sleep 500")
    env.start_process("sleep 600", restart=True)
    (fork,) = env.fork()
    assert env.origin is None
    assert (fork.origin.scope, fork.origin.not_restarted) == ("machine", ["sleep 500"])
    assert [(each.path, each.reason) for each in fork.origin.not_captured] == [("/data", "mount")]
    assert [each.command for each in fork.list_processes()] == ["sleep 600"]
    assert fork.execute("cat /etc/note").stdout == "kept\n"


def test_a_build_leaves_out_what_dockerignore_names(host, tmp_path):
    kept = ["a.txt", "logs/keep", "src/b.md", "src/x1"]
    left_out = ["a.md", "logs/one", "src/deep/c.pyc", "d.pyc", "x1", "secret/key"]
    files = dict.fromkeys(kept + left_out, "") | {
        ".dockerignore": "# a.txt\n*.md\n/logs/\n!logs/keep\n**/*.pyc\nx[0-9]\n./secre?\n.*\nbox\n",
        "box/recipe": "FROM envhost-test:busybox\nCOPY . /app\nWORKDIR /app",
    }
    write_files(tmp_path, files)
    image = host.build_image(tmp_path, dockerfile="box/recipe")
    found = host.create(image=image).execute("find . -type f").stdout.split()
    assert sorted(found) == [f"./{name}" for name in kept]
    (tmp_path / "logs/two").touch()
    assert host.build_image(tmp_path, dockerfile="box/recipe") == image
    with pytest.raises(envhost.NotFoundError, match="Dockerfile"):
        host.build_image(tmp_path)


def test_a_token_reaches_its_own_environments_until_it_is_revoked(tasks, host):
    first, second = host.create(), host.create()
    single, tenant = host.create_token(environment=first.id), host.create_token(tenant="a")
    assert single.token not in repr(single)
    with envhost.Host.connect(tasks.url, single.token) as guest:
        assert guest.get(first.id).execute("echo hi").stdout == "hi\n"
        with pytest.raises(envhost.NotFoundError):
            guest.get(second.id)
    with envhost.Host.connect(tasks.url, tenant.token) as guest:
        own = guest.create()
        assert [each.id for each in guest.list()] == [own.id]
        host.revoke_token(tenant.id)
        with pytest.raises(envhost.EnvhostError, match="token"):
            guest.list()


def test_a_folder_goes_in_and_out_as_an_archive(env):
    changes = env.import_archive(io.BytesIO(tar_of({"sub/a": b"\0\n\xff"})), "in")
    file = io.BytesIO()
    env.export_archive(file, "in")
    with tarfile.open(fileobj=io.BytesIO(file.getvalue())) as tar:
        assert tar.extractfile("sub/a").read() == b"\0\n\xff"
    env.undo(changes.step)
    with pytest.raises(envhost.NotFoundError):
        env.export_archive(file, "in")


def test_an_exported_patch_applies_with_git(env, tmp_path_factory):
    start = env.create_checkpoint()
    env.write_bytes("a", b"caf\xe9\n")
    middle = env.create_checkpoint()
    env.write_bytes("b", b"\0\1")
    for to, expected in [(middle, {"a": b"caf\xe9\n"}), (None, {"a": b"caf\xe9\n", "b": b"\0\1"})]:
        copy = tmp_path_factory.mktemp("copy")
        subprocess.run(["git", "apply"], input=env.export_patch(start, to=to), cwd=copy, check=True)
        assert {file.name: file.read_bytes() for file in copy.iterdir()} == expected


def test_a_step_keeps_the_execution_id_of_its_call(env):
    calls = {
        "execute": ["touch a"],
        "write_file": ["b", "1\n"],
        "write_bytes": ["c", b"1"],
        "edit_file": ["b", "1", "2"],
        "apply_patch": ["--- a/b\n+++ b/b\n@@ -1 +1 @@\n-2\n+3\n"],
        "move_file": ["a", "d"],
        "delete_file": ["d"],
        "make_directory": ["e"],
        "import_archive": [tar_of({"f": b""})],
        "undo": [],
        "redo": [],
    }
    for name, arguments in calls.items():
        getattr(env, name)(*arguments, execution_id=name)
    assert {each.execution_id for each in env.list_checkpoints()} - {None} == set(calls)
