"""Checkpoints and forks of a whole container."""

import re
import signal
import subprocess

import pytest
from docker_lab import Client
from machine_checks import check_random_steps, fork, root_of
from program_run import run
from raw_mcp import wait_until
from server_fixtures import refusal
from task_images import SETTINGS, TESTBED, build, create, docker

pytest_plugins = ["docker_fixtures", "server_fixtures", "task_images"]

WORKSPACES = [{}, {"image": "envhost-test:busybox"}]  # mounted, and in the image


def container_of(server, environment):
    return server.call(environment, "environment_status")["containerId"]


@pytest.mark.parametrize(("seed", "options"), list(enumerate(WORKSPACES)))
def test_random_steps_against_a_tar_of_the_root(tasks, seed, options):
    check_random_steps(tasks, create(tasks, **options), seed)


def test_undo_takes_the_latest_step_wherever_it_wrote(tasks):
    box = create(tasks)
    tasks.sh(box, "echo good > good.txt")
    done = tasks.call(box, "execute_command", command="echo x > /etc/oops")
    assert done["changes"]["paths"] == ["/etc/oops"]
    assert tasks.call(box, "undo")["changed"] == ["/etc/oops"]
    tasks.call(box, "write_file", path="/etc/group", content="gone")
    tasks.call(box, "undo")
    assert tasks.sh(box, "ls; test ! -e /etc/oops; head -1 /etc/group") == "good.txt\nroot:x:0:\n"


def test_git_gc_in_the_store_does_no_harm(tasks):
    box = create(tasks)
    tasks.sh(box, "rm /etc/group")
    store = tasks.call(box, "list_checkpoints")["store"]
    run("git", "--git-dir", store, "gc", "--quiet", "--prune=now")
    tasks.call(box, "undo")
    assert tasks.sh(box, "head -1 /etc/group") == "root:x:0:\n"


def test_owners_attributes_and_times_come_back_and_along(tasks):
    box = create(tasks, image="envhost-test:python")
    look = """stat -c '%U %h' data data/f; stat -c %y /opt/dated
        python3 -Bc 'import os; print(os.getxattr("data/f", "user.k"))'"""
    tasks.sh(
        box,
        """mkdir -p data /opt; echo 1 > data/f; ln data/f /opt/g; touch -d 2001-01-01 /opt/dated
        python3 -Bc 'import os; os.setxattr("data/f", "user.k", b"v")'; chown -R nobody data""",
    )
    seen = tasks.sh(box, look)
    assert seen.startswith("nobody 2\nnobody 2\n2001-01-01")
    tasks.sh(box, "rm -rf data")
    tasks.call(box, "undo")
    assert tasks.sh(box, look) == seen
    assert tasks.sh(fork(tasks, box)[0], look) == seen


@pytest.mark.parametrize("more", ["", "copy_workspace = true", '[checkpoint]\nscope = "workspace"'])
def test_a_repository_in_the_image_is_the_workspace_and_forks_exactly(tasks, serve, more):
    image = build(tasks, TESTBED)
    tasks.close()
    server = serve(
        SETTINGS.replace("envhost-test:busybox", image) + 'working_dir = "/testbed"\n' + more
    )
    box = create(server)
    server.sh(
        box, "mv a.py b.py; rm -r docs; echo file > docs; echo built > x.so; echo x.so > .gitignore"
    )
    look = "find . | sort; cat docs b.py x.so .git/HEAD"
    checkpoint = server.call(box, "create_checkpoint")["id"]
    for body in {}, {"checkpoint": checkpoint}:
        forked, answer = fork(server, box, **body)
        assert answer["scope"] == ("workspace" if "scope" in more else "machine")
        assert server.sh(forked, look) == server.sh(box, look)
        assert refusal(server.post(forked, "undo")) == (404, "not_found")


def test_the_image_is_read_only_when_it_is_needed(tasks):
    box = create(tasks, image=build(tasks, TESTBED))
    start = tasks.call(box, "create_checkpoint")["id"]
    before = tasks.sh(box, "md5sum /opt/app/large /usr/lib/python3*/json/*.py")
    tasks.sh(
        box, "echo 'x = 2' > a.py; cat docs/page > p; mv p docs/page; rm -r /opt /usr/lib/python3*"
    )
    store = tasks.workspace(box).parent / "state"
    assert sum(file.stat().st_size for file in store.rglob("*") if file.is_file()) < 1_000_000
    diff = tasks.call(box, "diff_checkpoint", id=start, paths=["."])
    assert [file["path"] for file in diff["files"]] == ["a.py"]
    assert diff["patch"].endswith("-x = 1\n+x = 2\n")
    tasks.restart(signal.SIGKILL)
    tasks.call(box, "restore_checkpoint", id=start, paths=["/opt", "/usr"])
    assert tasks.sh(box, "md5sum /opt/app/large /usr/lib/python3*/json/*.py") == before
    assert tasks.sh(box, "cat a.py") == "x = 2\n"


def test_all_that_can_be_deleted_comes_back(tasks):
    box = create(tasks, image="envhost-test:busybox")
    before = root_of(tasks, box)
    tasks.call(box, "execute_command", command="rm -rf /bin /usr /etc /root /tmp /workspace")
    tasks.call(box, "undo")
    assert root_of(tasks, box) == before


@pytest.mark.parametrize("options", WORKSPACES)
def test_a_lost_container_returns_with_its_machine(tasks, options):
    box = create(tasks, **options)
    tasks.sh(box, "echo 1 > /etc/app.conf; rm /bin/vi; echo 2 > work")
    before = root_of(tasks, box)
    docker("rm", "-f", container_of(tasks, box))
    wait_until(lambda: tasks.call(box, "environment_status")["status"] != "connected")
    assert root_of(tasks, box) == before
    tasks.call(box, "undo")
    assert tasks.sh(box, "ls . /bin/vi /etc/app.conf 2>/dev/null; true").split() == [
        "/bin/vi",
        ".:",
    ]


def test_a_fork_names_what_it_lacks_and_restarts_what_is_marked(lab, serve, tmp_path):
    server = serve(SETTINGS + f'volumes = {{ "{tmp_path}" = "/data" }}')
    box = create(server)
    server.sh(box, "mkdir sub")
    server.call(box, "start_process", command="sleep 500")
    marked = {"command": "echo $A $PWD; sleep 600", "cwd": "sub", "env": {"A": "b"}}
    server.call(box, "start_process", restart=True, **marked)
    forked, answer = fork(server, box)
    assert answer["notRestarted"] == ["sleep 500"]
    assert answer["notCaptured"] == [{"path": "/data", "reason": "mount"}]
    [process] = server.call(forked, "list_processes")["processes"]
    output = server.call(forked, "process_output", processId=process["processId"], waitMs=9000)
    assert output["stdout"] == "b /workspace/sub\n"


def test_a_merge_brings_only_the_workspace(tasks):
    box = create(tasks, image=build(tasks, TESTBED))
    forked, _ = fork(tasks, box)
    tasks.sh(forked, "echo 'y = 2' >> a.py; touch /etc/own")
    assert tasks.call(box, "merge", **{"from": forked})["changed"] == ["a.py"]
    assert tasks.sh(box, "cat a.py; test ! -e /etc/own") == "x = 1\ny = 2\n"


def test_machine_scope_is_refused_without_an_image(envhost, tmp_path):
    file = tmp_path / "envhost.toml"
    file.write_text('pipeline = ["checkpoint", "local"]\n[checkpoint]\nscope = "machine"')
    assert b"from an image" in envhost("-c", file, "exec", "true", code=None).stderr


def test_a_removed_workspace_of_the_image_comes_back_as_it_was_left(tasks):
    box = create(tasks, image=build(tasks, TESTBED))
    look = "find . | sort; cat a.py docs/new; test ! -e docs/page"
    tasks.sh(box, "echo 'y = 2' >> a.py; mv docs/page docs/new")
    before = tasks.sh(box, look)
    tasks.call(box, "execute_command", command="cd /; rm -rf /testbed")
    tasks.call(box, "undo")
    assert tasks.sh(box, look) == before


@pytest.mark.parametrize("edit", ["rm /opt/a", "echo 2 >> /opt/a"])
def test_a_fork_follows_a_change_to_one_name_of_an_image_s_file(tasks, edit):
    image = "FROM envhost-test:busybox\nRUN mkdir /opt; echo 1 > /opt/a; ln /opt/a /opt/b"
    box = create(tasks, image=build(tasks, image))
    tasks.sh(box, edit)
    assert tasks.sh(fork(tasks, box)[0], "grep . /opt/*") == tasks.sh(box, "grep . /opt/*")


def test_an_undone_renaming_keeps_a_hard_link(tasks):
    box = create(tasks, image="envhost-test:busybox")
    tasks.sh(box, "echo 1 > a; ln a b")
    for command in "rm a b", "mv b c", "mv b /etc/c":
        tasks.sh(box, command)
        tasks.call(box, "undo")
        assert tasks.sh(box, "test a -ef b; echo $?") == "0\n", command


def test_a_file_s_capabilities_come_back(tasks):
    box = create(tasks, image="envhost-test:python")
    value = "bytes([0, 0, 0, 2, 32]) + bytes(15)"
    tasks.sh(
        box,
        f"""touch f; python3 -Bc 'import os; os.setxattr("f", "security.capability", {value})'""",
    )
    tasks.sh(box, "rm f")
    tasks.call(box, "undo")
    assert "security.capability" in tasks.sh(
        box, """python3 -Bc 'import os; print(os.listxattr("f"))'"""
    )


def test_a_fork_has_excluded_files_and_the_owners_of_the_rest(lab, serve):
    server = serve(SETTINGS + '[checkpoint]\nexclude = ["left"]')
    box = create(server, image="envhost-test:busybox")
    server.sh(box, "echo 1 > left; echo 2 > kept; chown 12:13 kept; chmod 4711 kept")
    look = "cat left kept; stat -c '%u:%g %a' kept"
    assert server.sh(fork(server, box)[0], look) == "1\n2\n12:13 4711\n"


def test_a_restored_file_of_the_image_counts_as_the_original(tasks):
    box = create(tasks, image=build(tasks, TESTBED))
    forked, _ = fork(tasks, box)
    tasks.sh(forked, "rm docs/page")
    tasks.sh(box, "rm docs/page /opt/app/large")
    tasks.call(box, "undo")
    tasks.restart()
    assert set(tasks.call(box, "redo")["changed"]) == {"docs/page", "/opt/app/large"}
    tasks.call(box, "undo")
    for _ in range(2):
        assert tasks.call(box, "merge", **{"from": forked})["changed"] == ["docs/page"]
        assert tasks.sh(box, "ls docs") == ""
        tasks.call(box, "undo")


def test_a_file_of_the_image_that_envhost_wrote_stays_deleted(tasks):
    box = create(tasks, image=build(tasks, TESTBED))
    tasks.call(box, "write_file", path="a.py", content="new")
    tasks.sh(box, "echo more >> docs/page")
    forked, _ = fork(tasks, box)
    tasks.call(box, "undo")
    for each in box, forked:
        assert tasks.sh(each, "rm a.py docs/page; cat a.py docs/page; find *") == "docs\n"


def test_a_link_in_the_place_of_the_workspace_can_be_undone(tasks):
    box = create(tasks, image="envhost-test:busybox")
    tasks.sh(box, "echo 1 > work")
    before = root_of(tasks, box)
    tasks.sh(box, "cd /; mv workspace moved; ln -s moved workspace")
    tasks.call(box, "undo")
    assert root_of(tasks, box) == before


@pytest.mark.parametrize(
    ("command", "path"),
    [
        ("echo '10.1.2.3 db' >> /etc/hosts", "/etc/hosts"),
        ('kept=$(grep -v ip6 /etc/hosts); echo "$kept" > /etc/hosts', "/etc/hosts"),
        ("echo '#envhost: what the container engine wrote' >> /etc/hosts", "/etc/hosts"),
        ("chmod 600 /etc/hosts", "/etc/hosts"),
        ("printf 'nameserver 127.0.0.9' > /etc/resolv.conf", "/etc/resolv.conf"),
        (": > /etc/hostname", "/etc/hostname"),
        ("rm /etc/mtab", "/etc/mtab"),
    ],
)
def test_a_change_to_a_file_of_the_engine_s_is_a_step_and_reaches_a_fork(tasks, command, path):
    box = create(tasks)
    look = "cd /etc; tail -n 99 hosts hostname resolv.conf; stat -c %a hosts; readlink mtab; true"
    tasks.sh(box, "echo good > good.txt")
    before, plain = tasks.sh(box, look), fork(tasks, box)[0]
    assert tasks.call(box, "execute_command", command=command)["changes"]["paths"] == [path]
    after = tasks.sh(box, look)
    forked, answer = fork(tasks, box)
    assert answer["notCaptured"] == []

    def without_own_address(environment):
        name = tasks.sh(environment, "hostname").strip()
        return re.sub(rf"(\S+\t)?{name}", "OWN", tasks.sh(environment, look))

    tasks.sh(plain, command)
    assert without_own_address(forked) == without_own_address(plain) == without_own_address(box)
    tasks.restart(signal.SIGKILL)
    assert tasks.call(box, "undo")["changed"] == [path]
    assert (tasks.sh(box, look), tasks.sh(box, "cat good.txt")) == (before, "good\n")
    tasks.call(box, "redo")
    assert tasks.sh(box, look) == after


@pytest.mark.parametrize("remove", [False, True])
def test_added_hosts_last_through_a_restart_and_can_then_be_undone(tasks, remove):
    box = create(tasks)
    tasks.sh(box, "echo '10.1.2.3 db' >> /etc/hosts; echo 'options ndots:7' >> /etc/resolv.conf")
    tasks.call(box, "stop_environment", remove=remove)
    tasks.call(box, "start_environment")
    look = 'cat /etc/hosts /etc/resolv.conf | grep -oE "db$|ndots:7|$(hostname)" | cut -c-7'
    own = tasks.sh(box, "hostname | cut -c-7")
    assert tasks.sh(box, look) == own + "db\nndots:7\n"
    tasks.call(box, "undo")
    assert tasks.sh(box, look) == own


def test_a_volume_in_the_place_of_the_hosts_file_is_only_named(lab, serve, tmp_path):
    (tmp_path / "hosts").write_text("127.0.0.1 mine\n")
    server = serve(SETTINGS + f'volumes = {{ "{tmp_path}/hosts" = "/etc/hosts" }}')
    answer = server.call(create(server), "create_checkpoint")
    assert answer["notCaptured"] == [{"path": "/etc/hosts", "reason": "mount"}]


def test_what_git_tracks_in_a_cache_of_the_image_comes_back(tasks, tmp_path):
    kept = "__pycache__/kept"
    script = f"git init -q; mkdir __pycache__; touch {kept}; git add -f .; base64 -w0 .git/index"
    index = subprocess.check_output(["sh", "-ec", script], cwd=tmp_path, text=True)
    fill = f"mkdir -p .git __pycache__; echo 1 > {kept}; echo {index} | base64 -d > .git/index"
    layers = "".join(f"\nWORKDIR {top}\nRUN {fill}" for top in ("/opt/tool", "/testbed"))
    box = create(tasks, image=build(tasks, "FROM envhost-test:busybox" + layers))
    tasks.sh(box, "rm -r __pycache__ /opt/tool/__pycache__")
    tasks.call(box, "undo")
    assert tasks.sh(box, f"cat {kept} /opt/tool/{kept}") == "1\n1\n"


LINKED = """FROM envhost-test:busybox
RUN mkdir -p /opt /srv/deep; echo 1 > /opt/a; ln /opt/a /opt/b; ln /opt/a /srv/deep/c
RUN echo 1 > /opt/x; ln /opt/x /opt/y"""


@pytest.mark.parametrize(
    "commands",
    [["rm /opt/a"], ["echo 2 >> /opt/a"], ["rm -r /opt /srv"], ["rm /opt/a", "mv /opt/b /opt/d"]],
)
def test_hard_links_among_the_image_s_files_come_back(tasks, commands):
    box = create(tasks, image=build(tasks, LINKED))
    look = """cd /opt; cat a b /srv/deep/c x y
        for name in b /srv/deep/c x; do test a -ef $name; echo $?; done; test x -ef y; echo $?"""
    expected = [*"11111", *"001", "0"]
    start = tasks.call(box, "create_checkpoint")["id"]
    for command in commands:
        tasks.sh(box, command)
    contents = "grep -rs . /opt /srv | sort"
    assert tasks.sh(fork(tasks, box)[0], contents) == tasks.sh(box, contents)
    for _ in commands:
        tasks.call(box, "undo")
    assert tasks.sh(box, look).split() == expected
    assert tasks.call(box, "diff_checkpoint", id=start)["files"] == []
    tasks.restart(signal.SIGKILL)
    for operation in "redo", "undo":
        for _ in commands:
            tasks.call(box, operation)
    assert tasks.sh(box, look).split() == expected
    assert tasks.sh(fork(tasks, box)[0], look).split() == expected


@pytest.mark.parametrize("operation", ["execute_command", "read_file"])
def test_the_first_result_from_a_new_container_says_what_came_back(lab, serve, operation):
    server = serve(SETTINGS + '[checkpoint]\nexclude = ["left"]')
    box = create(server, image="envhost-test:busybox")
    arguments = {"path": "/etc/kept"} if operation == "read_file" else {"command": "cat /etc/kept"}
    server.sh(box, "echo 1 > left; echo 2 > /etc/kept")
    checkpoint = server.call(box, "create_checkpoint")["id"]
    assert "replaced" not in server.call(fork(server, box)[0], operation, **arguments)
    docker("rm", "-f", container_of(server, box))
    wait_until(lambda: server.call(box, "environment_status")["status"] != "connected")
    result = server.call(box, operation, **arguments)
    assert result.get("stdout", result.get("content")) == "2\n"
    assert "processes" in result["replaced"].pop("message")
    assert result["replaced"] == {
        "checkpoint": checkpoint,
        "scope": "machine",
        "notCaptured": [{"path": "left", "reason": "excluded"}],
    }
    assert "replaced" not in server.call(box, operation, **arguments)


@pytest.mark.parametrize("command", [["exec", "cat /etc/kept"], ["read", "/etc/kept"]])
def test_the_command_line_tells_of_a_new_container(lab, serve, envhost_program, command):
    server = serve(SETTINGS + '[checkpoint]\nexclude = ["left"]')
    box = create(server, image="envhost-test:busybox")
    server.sh(box, "echo 1 > left; echo 2 > /etc/kept")
    docker("rm", "-f", container_of(server, box))
    wait_until(lambda: server.call(box, "environment_status")["status"] != "connected")
    argv = [envhost_program, "--server", server.url, "--environment", box, *command]
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    assert done.stdout == b"2\n"
    assert b"this is a new one" in done.stderr
    assert b"left (excluded)" in done.stderr


def test_an_image_s_capabilities_come_back_without_a_server(lab):
    value = "bytes([0, 0, 0, 2, 32]) + bytes(15)"
    file = lab.folder / "machine.toml"
    file.write_text(
        f"""pipeline = ["checkpoint", "docker"]
        checkpoint = {{ scope = "machine" }}
        docker = {{ image = "envhost-test:python", workspace = "{lab.workspace}" }}"""
    )
    python = "python3 -Bc 'import os; {}'".format
    with Client([lab.program, "-c", file, "mcp"]) as client:
        client.sh("touch /f; " + python(f'os.setxattr("/f", "security.capability", {value})'))
        client.sh("rm /f")
        client.succeed("undo")
        same = python(f'print(os.getxattr("/f", "security.capability") == {value})')
        assert client.sh(same) == "True\n"


# On fuse-overlayfs, the next deletion of such a name uncovers the image's file.
@pytest.mark.parametrize("folder", ["/opt", "/testbed"])
def test_a_file_that_was_renamed_onto_one_of_the_image_is_undone(tasks, folder):
    image = f"FROM envhost-test:busybox\nWORKDIR {folder}\nRUN echo old > f\nWORKDIR /testbed"
    box, file = create(tasks, image=build(tasks, image)), f"{folder}/f"
    tasks.sh(box, f"sed -i s/old/new/ {file}")
    tasks.call(box, "undo")
    assert tasks.sh(box, f"cat {file}") == "old\n"
    box = create(tasks, image=build(tasks, image))
    tasks.sh(box, f"rm {file}")
    tasks.sh(box, f"echo new > {file}.new; mv {file}.new {file}")
    tasks.call(box, "undo")
    assert tasks.sh(box, f"test -e {file}; echo $?; ls {folder}") == "1\n"
    box = create(tasks, image=build(tasks, image))
    tasks.sh(box, f"sed -i s/old/new/ {file}")
    tasks.call(box, "delete_file", path=file)
    assert tasks.sh(box, f"test -e {file}; echo $?; ls {folder}") == "1\n"
