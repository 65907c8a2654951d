"""Ways to name the engine, and the workspace's round trip to a remote one."""

import os
import shlex
import ssl
import subprocess

import pytest

pytest_plugins = ["docker_fixtures"]


@pytest.fixture
def certificates(lab, require):
    """A folder as DOCKER_CERT_PATH wants it, which also has the server's pair."""
    require("openssl")
    folder = lab.folder / "certificates"
    folder.mkdir()
    signed = "-CA ca.pem -CAkey ca-key.pem -addext basicConstraints=CA:FALSE"
    for options in [
        "-subj /CN=ca -out ca.pem -keyout ca-key.pem",
        f"-subj /CN=client -out cert.pem -keyout key.pem {signed}",
        f"-subj /CN=server -out server.pem -keyout server-key.pem {signed}"
        " -addext subjectAltName=IP:127.0.0.1",
    ]:
        command = f"openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 {options}"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture
def tls_proxy(open_proxy, certificates):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificates / "server.pem", certificates / "server-key.pem")
    context.load_verify_locations(certificates / "ca.pem")
    context.verify_mode = ssl.CERT_REQUIRED
    return open_proxy(tls=context)


@pytest.fixture
def remote(lab, put_on_path):
    """An ssh:// host, whose stand-in for ssh runs the command here."""
    log = shlex.quote(str(lab.folder / "ssh-arguments"))
    put_on_path("ssh", f'echo "$@" > {log}; until [ "$1" = docker ]; do shift; done; exec "$@"')
    return "ssh://me@127.0.0.1:2222"


@pytest.fixture
def tls_keys(tls_proxy, certificates, monkeypatch):
    monkeypatch.setenv("DOCKER_TLS_VERIFY", "1")
    monkeypatch.setenv("DOCKER_CERT_PATH", str(certificates))
    return {"host": tls_proxy.host}


def test_the_engine_is_found_in_the_documented_order(lab, proxy, monkeypatch):
    def engine_used(**keys):
        return lab.refusal(**keys).partition(f"unix://{lab.folder}/")[2].split()[0]

    monkeypatch.delenv("DOCKER_HOST")
    for name in ["current", "chosen"]:
        lab.docker("context", "create", name, "--docker", f"host=unix://{lab.folder}/{name}")
    (lab.folder / "client" / "config.json").write_text('{"currentContext": "current"}')
    assert engine_used() == "current"
    monkeypatch.setenv("DOCKER_CONTEXT", "absent")
    assert 'there is no Docker context "absent"' in lab.refusal()
    monkeypatch.setenv("DOCKER_CONTEXT", "chosen")
    assert engine_used() == "chosen"
    monkeypatch.setenv("DOCKER_HOST", f"unix://{lab.folder}/variable")
    assert engine_used() == "variable"
    assert engine_used(host=f"unix://{lab.folder}/setting") == "setting"
    monkeypatch.setenv("DOCKER_HOST", proxy.host)
    assert lab.sh("echo up") == "up\n"
    assert proxy.connections > 0


def test_tls_carries_megabytes_both_ways(lab, tls_keys):
    data = os.urandom(4 << 20)
    assert lab.run("exec", "cat", stdin=data, **tls_keys).stdout == data


@pytest.mark.parametrize("missing", [["ca.pem"], ["cert.pem", "key.pem"]])
def test_tls_needs_both_sides_to_be_known(lab, tls_keys, tls_proxy, certificates, missing):
    for name in missing:
        (certificates / name).unlink()
    refusal = lab.refusal(**tls_keys)
    assert refusal.startswith("unavailable: ")
    assert str(certificates) in refusal
    assert tls_proxy.connections == 0


def test_a_context_brings_its_certificates(lab, tls_proxy, certificates, monkeypatch):
    files = ",".join(f"{name}={certificates}/{name}.pem" for name in ["ca", "cert", "key"])
    lab.docker("context", "create", "far", "--docker", f"host={tls_proxy.host},{files}")
    monkeypatch.delenv("DOCKER_HOST")
    monkeypatch.setenv("DOCKER_CONTEXT", "far")
    assert lab.sh("echo up") == "up\n"
    assert tls_proxy.connections > 0


def test_ssh_runs_dial_stdio_on_the_other_machine(lab, remote):
    (lab.workspace / "a").write_text("there and back")
    lab.sh("cp a b", host=remote)
    assert (lab.workspace / "b").read_text() == "there and back"
    arguments = (lab.folder / "ssh-arguments").read_text()
    assert arguments.endswith(f"-- {remote} docker system dial-stdio\n")


def test_an_ssh_host_may_name_its_socket(lab, remote, put_on_path):
    put_on_path(
        "ssh", 'until [ "$1" = -- ]; do shift; done; shift 2; DOCKER_HOST=none exec sh -c "$*"'
    )
    assert lab.sh("echo up", host=remote + lab.engine_host.removeprefix("unix://")) == "up\n"


def test_the_complaint_of_ssh_is_passed_on(lab, remote, put_on_path):
    put_on_path("ssh", "echo 'Permission denied (publickey).' >&2; exit 255")
    assert "Permission denied (publickey)." in lab.refusal(host=remote)


def test_changes_deletions_modes_and_links_come_back(lab, tls_keys):
    here = lab.workspace
    (here / "folder").mkdir()
    for name in ["same", "changed", "deleted", "tool", "folder/f", "becomes-folder"]:
        (here / name).write_text("old\n")
    (here / "same").chmod(0o741)
    (here / "link").symlink_to("same")
    with lab.mcp(**tls_keys) as client:
        assert client.sh("stat -c %a same; readlink link") == "741\nsame\n"
        client.sh(
            "echo new > changed && rm -r deleted folder becomes-folder && chmod 750 tool"
            " && mkdir empty becomes-folder && ln -sf changed link && ln -s /absent dangling"
        )
        assert (here / "changed").read_text() == "old\n"
    names = ["becomes-folder", "changed", "dangling", "empty", "link", "same", "tool"]
    assert sorted(os.listdir(here)) == names
    assert (here / "becomes-folder").is_dir()
    assert (here / "changed").read_text() == "new\n"
    assert [(here / name).stat().st_mode & 0o777 for name in ["same", "tool"]] == [0o741, 0o750]
    assert [os.readlink(here / name) for name in ["link", "dangling"]] == ["changed", "/absent"]


def test_edits_on_the_host_are_kept_and_a_conflict_keeps_both(lab, tls_keys):
    here = lab.workspace
    for name in ["edited", "both", "deleted-there"]:
        (here / name).write_text("old")
    with lab.mcp(**tls_keys) as client:
        client.sh("printf theirs > both; rm deleted-there")
        for name in ["edited", "both", "deleted-there", "added"]:
            (here / name).write_text("mine")
    files = {file.name: file.read_text() for file in here.iterdir()}
    (theirs,) = here.glob("both.theirs-*")
    assert files.pop(theirs.name) == "theirs"
    assert files == dict.fromkeys(["edited", "both", "deleted-there", "added"], "mine")


def test_a_file_deleted_on_the_host_stays_deleted(lab, tls_keys):
    (lab.workspace / "f").write_text("old")
    with lab.mcp(**tls_keys) as client:
        assert client.sh("cat f") == "old"
        (lab.workspace / "f").unlink()
    assert os.listdir(lab.workspace) == []


def test_work_comes_back_from_a_killed_container(lab, tls_keys):
    with lab.mcp(**tls_keys) as client:
        client.sh("echo saved > work")
        lab.docker("kill", client.container())
        assert "was killed" in client.await_status("disconnected")["message"]
    assert (lab.workspace / "work").read_text() == "saved\n"


def test_a_restart_for_a_port_keeps_a_copied_workspace(lab, tls_keys):
    with lab.mcp(**tls_keys) as client:
        client.sh("echo kept > work")
        client.succeed("add_port_mapping", hostPort=0, containerPort=80, restart=True)
        assert client.sh("cat work; echo more >> work") == "kept\n"
    assert {file.name: file.read_text() for file in lab.workspace.iterdir()} == {
        "work": "kept\nmore\n"
    }


def test_a_folder_moved_in_on_the_host_is_kept_whole(lab):
    (lab.folder / "data").mkdir()
    (lab.folder / "data" / "f").write_text("mine")
    with lab.mcp(copy_workspace=True) as client:
        client.sh("true")
        (lab.folder / "data").rename(lab.workspace / "data")
    assert (lab.workspace / "data" / "f").read_text() == "mine"


def test_odd_names_hard_links_and_old_times_come_back(lab):
    (lab.workspace / "both").write_text("old")
    with lab.mcp(copy_workspace=True, read_only_root=True) as client:
        client.sh(r"printf 1 > é; ln é twin; printf 2 > $(printf 'a\377')")
        client.sh("printf theirs > both; touch -t 200001010000 both")
        (lab.workspace / "both").write_text("mine")
    files = {os.fsencode(file.name)[:12]: file.read_text() for file in lab.workspace.iterdir()}
    assert files == {
        "é".encode(): "1",
        b"twin": "1",
        b"a\xff": "2",
        b"both": "mine",
        b"both.theirs-": "theirs",
    }


def test_a_dead_hosts_copy_is_kept_until_a_run_fetches_it(lab):
    client = lab.mcp(copy_workspace=True)
    try:
        client.sh("echo saved > work")
        name = lab.inspect(client.container())["Name"].lstrip("/")
    finally:
        client.process.kill()
        client.close()
    assert name in lab.run("exec", "true").stderr.decode()
    assert lab.sh("cat work", copy_workspace=True, container_name=name) == "saved\n"


def test_a_volume_inside_a_copied_workspace_is_refused(lab):
    volumes = {str(lab.folder): "/workspace/data"}
    assert "mount it elsewhere" in lab.refusal(copy_workspace=True, volumes=volumes)


def test_edits_to_different_lines_of_one_file_are_joined(lab):
    (lab.workspace / "sub").mkdir()
    (lab.workspace / "sub/lines").write_text("1\n2\n3\n4\n5\n")
    with lab.mcp(copy_workspace=True) as client:
        client.sh("sed -i s/1/theirs/ sub/lines")
        (lab.workspace / "sub/lines").write_text("1\n2\n3\n4\nmine\n")
    assert os.listdir(lab.workspace / "sub") == ["lines"]
    assert (lab.workspace / "sub/lines").read_text() == "theirs\n2\n3\n4\nmine\n"
