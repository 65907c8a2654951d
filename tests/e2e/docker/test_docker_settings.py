"""What each [docker] key does to envhost's own container."""

import json

import pytest
from docker_lab import BARE, BUSYBOX

pytest_plugins = ["docker_fixtures"]


def test_files_belong_to_the_host_user(lab, plain_user):
    lab.sh("mkdir d; touch d/f", process=plain_user)
    lab.run("write", "e/g", "text", process=plain_user)
    for name in ["d", "d/f", "e", "e/g"]:
        made = (lab.workspace / name).stat()
        assert (made.st_uid, made.st_gid) == (plain_user["user"], plain_user["group"]), name


def test_the_entrypoint_does_not_run(lab):
    assert lab.sh("echo up", image=lab.derive('ENTRYPOINT ["/bin/false"]')) == "up\n"


def test_volumes_are_shared_and_can_be_read_only(lab):
    for name in ["in", "out"]:
        (lab.folder / name).mkdir()
    (lab.folder / "in" / "f").write_text("given")
    with lab.mcp(volumes={"in": "/in:ro", lab.folder / "out": "/out"}) as client:
        assert "Read-only" in client.sh("cp /in/f /out/f && ! touch /in/new 2>&1")
        assert client.fail("write_file", path="/in/f", content="").startswith("permission_denied")
    assert (lab.folder / "out" / "f").read_text() == "given"


def test_env_reaches_commands_but_not_inspect(lab, monkeypatch):
    monkeypatch.setenv("GIVEN", "s3cret $x 'y'")
    with lab.mcp(env={"KEY": "${GIVEN}"}) as client:
        assert client.sh('echo "$KEY,$GIVEN"') == "s3cret $x 'y',\n"
        assert "s3cret" not in json.dumps(lab.inspect(client.container()))


def test_it_joins_a_named_network_or_none(lab):
    lab.later("network", "rm", lab.name)
    lab.docker("network", "create", "--internal", lab.name)
    for network in [lab.name, "none"]:
        with lab.mcp(network=network, expose_common_ports=None) as client:
            assert list(lab.inspect(client.container())["NetworkSettings"]["Networks"]) == [network]


def test_a_named_container_is_reused_unless_the_settings_changed(lab):
    keys = {"container_name": lab.name, "auto_remove": False}
    lab.sh("echo kept > /tmp/note", **keys)
    refusal = lab.refusal(pids=99, **keys)
    assert refusal.startswith("already_exists: ")
    assert "other settings" in refusal
    assert lab.sh("cat /tmp/note", **keys) == "kept\n"
    assert lab.containers() == [lab.inspect(lab.name)["Id"]]
    lab.call("stop_environment", {"remove": True}, **keys)


def test_a_run_ends_no_container_that_is_not_its_to_end(lab):
    lasting = {"container_name": lab.name, "auto_remove": False}
    lab.sh("echo kept > /tmp/note", **lasting)
    assert "other settings" in lab.refusal(container_name=lab.name, pids=99)
    lab.call("stop_environment", {"remove": True}, container_name=lab.name)
    assert lab.sh("cat /tmp/note", **lasting) == "kept\n"
    lab.call("stop_environment", {"remove": True}, **lasting)


def test_a_foreign_container_is_refused_and_left_alone(lab):
    lab.later("rm", "-f", lab.name)
    lab.docker("create", "--name", lab.name, BUSYBOX, "true")
    refusal = lab.refusal(container_name=lab.name)
    assert refusal.startswith("already_exists: ")
    assert "not made by envhost" in refusal
    assert lab.inspect(lab.name)["State"]["Status"] == "created"


def test_the_defaults_are_safe(lab):
    with lab.mcp() as client:
        details = lab.inspect(client.container())
        assert lab.containers() == [details["Id"]]
        status = client.sh("cat /proc/self/status")
    assert details["HostConfig"]["PidsLimit"] == 4096
    assert not details["HostConfig"]["Privileged"]
    assert [mount["Destination"] for mount in details["Mounts"] if mount["RW"]] == ["/workspace"]
    assert "NoNewPrivs:\t1\n" in status
    # CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL, SETGID and SETUID.
    assert "CapBnd:\t00000000000000fb\n" in status


def test_limits_and_the_runtime_reach_the_engine(lab):
    with lab.mcp(memory="64MiB", cpus=0.5, pids=77, runtime="io.containerd.runc.v2") as client:
        given = lab.inspect(client.container())["HostConfig"]
    assert (given["Memory"], given["MemorySwap"]) == (64 << 20, 64 << 20)
    assert (given["NanoCpus"], given["PidsLimit"]) == (500_000_000, 77)
    assert given["Runtime"] == "io.containerd.runc.v2"


@pytest.mark.parametrize("copy_workspace", [False, True])
def test_a_read_only_root_leaves_the_workspace_and_tmp(lab, copy_workspace):
    with lab.mcp(read_only_root=True, copy_workspace=copy_workspace, user="0") as client:
        assert "Read-only" in client.sh("touch /tmp/f made && ! touch /f 2>&1")
        mounts = lab.inspect(client.container())["Mounts"]
    assert (lab.workspace / "made").exists()
    volumes = {mount.get("Name") for mount in mounts}
    assert volumes.isdisjoint(lab.docker("volume", "ls", "-q").split())


def test_an_image_with_no_shell_takes_argv_stdin_and_a_terminal(lab):
    every_byte = bytes(range(256)) * 4096
    assert lab.run("exec", "--", "/cat", stdin=every_byte, image=BARE).stdout == every_byte
    with lab.mcp(image=BARE) as client:
        assert client.succeed("execute_command", argv=["/echo", "$a b"])["stdout"] == "$a b\n"
        assert "argv" in client.fail("execute_command", command="true")
        process = client.succeed("start_process", argv=["/cat"], pty=True)["processId"]
        client.succeed("write_to_process", processId=process, input="typed\n\x04")
        assert client.output_of(process) == "typed\r\ntyped\r\n"


def test_a_call_may_name_only_the_allowed_users(lab):
    with lab.mcp(user="1234:5678", allow_users=["root"]) as client:
        assert client.sh("id -u; id -g; echo $HOME") == "1234\n5678\n/tmp\n"
        assert client.sh("id -u", user="root") == "0\n"
    with lab.mcp(user="1234:5678") as client:
        refusal = client.fail("execute_command", command="true", user="root")
        assert refusal.startswith("permission_denied: ")
        assert "allow_users" in refusal


def test_host_paths_mean_their_counterparts(lab):
    with lab.mcp(working_dir="/srv/app") as client:
        client.succeed("write_file", path=f"{lab.workspace}/d/f", content="here")
        assert client.sh("pwd; cat f", cwd=f"{lab.workspace}/d") == "/srv/app/d\nhere"
        assert client.fail("stat_file", path=f"{lab.workspace}2/d/f").startswith("not_found: ")
    assert (lab.workspace / "d" / "f").read_text() == "here"


def test_a_user_that_the_image_lacks_gets_a_name(lab):
    assert lab.sh("whoami; id -gn", user="1234:1234") == "user1234\ngroup1234\n"


def test_the_client_s_proxies_reach_the_container(lab):
    config = '{"proxies": {"default": {"httpsProxy": "http://proxy.test:3128"}}}'
    (lab.folder / "client" / "config.json").write_text(config)
    assert lab.sh("echo $https_proxy $HTTPS_PROXY").split() == ["http://proxy.test:3128"] * 2
