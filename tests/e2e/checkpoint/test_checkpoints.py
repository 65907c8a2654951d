"""What checkpoints cost, refuse and leave alone, in the whole program."""

import ctypes
import fcntl
import json
import os
import shutil
import struct
import subprocess
import tempfile
import time
import zlib
from pathlib import Path

import pytest
from checkpoint_store import files_in, write_settings
from raw_mcp import LEGACY, RawClient, wait_until

IN_ACCESS, IN_OPEN = 0x1, 0x20
NOBODY = 65534


def opened_during(work, files):
    libc = ctypes.CDLL(None)
    with open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as events:
        watches = {
            libc.inotify_add_watch(events.fileno(), bytes(file), IN_OPEN | IN_ACCESS): file
            for file in files
        }
        assert -1 not in watches
        work()
        return {watches[event[0]] for event in struct.iter_unpack("iIII", events.read() or b"")}


def test_a_second_run_rereads_only_what_changed(envhost, tmp_path):
    files = [tmp_path / f"file{number}" for number in range(50)]
    for file in files:
        file.write_text(file.name)
    # A file as young as the look at it is rightly read again. On FUSE or NFS, that is 2 s.
    wait_until(lambda: time.time() > files[-1].stat().st_ctime + 2.1)
    assert opened_during(lambda: envhost("exec", "true"), files) == set(files)
    assert opened_during(lambda: envhost("exec", "true"), files) == set()
    files[7].write_text("other")
    assert opened_during(lambda: envhost("exec", "true"), files) == {files[7]}


def test_the_first_snapshot_delays_neither_the_handshake_nor_a_read(envhost_program, tmp_path):
    settings = write_settings(tmp_path)
    (tmp_path / "workspace" / "a").write_text("text")
    (tmp_path / "store").mkdir()
    log = tmp_path / "store" / "envhost-log"
    with (tmp_path / "store" / "envhost-lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with RawClient([envhost_program, "-c", settings, "mcp"], LEGACY[0]) as client:
            assert "undo" in client.tools()
            assert client.succeed("read_file", path="a")["content"] == "text"
            assert not log.exists()
            fcntl.flock(lock, fcntl.LOCK_UN)
            wait_until(lambda: log.exists() and log.stat().st_size > 0)


def test_libgit2_is_loaded_for_a_diff_but_not_to_start_or_undo(envhost_program, tmp_path):
    command = [envhost_program, "-c", write_settings(tmp_path), "mcp"]
    files = {f"file{number}": b"line\n" * (number**2) for number in range(100)}
    for name, content in files.items():
        (tmp_path / "workspace" / name).write_bytes(content)
    with RawClient(command, LEGACY[0]) as client:
        client.succeed("execute_command", command="rm file*")
    with RawClient(command, LEGACY[0]) as client:
        maps = Path(f"/proc/{client.process.pid}/maps")
        client.succeed("undo")
        assert files_in(tmp_path / "workspace") == files
        assert "/libgit2.so" not in maps.read_text()
        client.succeed("execute_command", command="echo more >> file1")
        assert "\n+more\n" in client.succeed("diff_checkpoint", id="undo")["patch"]
        assert "/libgit2.so" in maps.read_text()


def test_large_files_and_gits_own_deltas_are_restored(envhost, tmp_path):
    settings = write_settings(tmp_path)
    workspace = tmp_path / "workspace"
    files = {f"near{extra}": b"x" * (4 * 2**20 + extra) for extra in (-20, -1, 0, 1)}
    files |= {f"twin{size}": bytes(range(256)) * size for size in (100, 101, 102)}
    for name, content in files.items():
        (workspace / name).write_bytes(content)
    for repacks in (False, True):
        envhost("-c", settings, "exec", "rm ./*")
        if repacks:
            subprocess.run(["git", "--git-dir", tmp_path / "store", "repack", "-adq"], check=True)
        envhost("-c", settings, "undo")
        assert files_in(workspace) == files


@pytest.mark.parametrize("text", [b"no JSON", b'{"sequence": -1}'])
def test_a_log_line_with_a_checksum_but_no_record_is_passed_over(envhost, tmp_path, text):
    settings = write_settings(tmp_path)
    envhost("-c", settings, "exec", "touch a")
    with (tmp_path / "store" / "envhost-log").open("ab") as log:
        log.write(b"%08x %s\n" % (zlib.crc32(text), text))
    envhost("-c", settings, "undo")
    assert not (tmp_path / "workspace" / "a").exists()


@pytest.mark.parametrize("pipeline", [["local"], ["checkpoint", "local"]])
def test_the_instructions_mention_undo_only_where_it_exists(envhost_program, tmp_path, pipeline):
    (tmp_path / "a.toml").write_text(f"pipeline = {pipeline}")
    argv = [envhost_program, "-c", tmp_path / "a.toml", "--workspace", tmp_path, "mcp"]
    with RawClient(argv) as modern, RawClient(argv, LEGACY[0]) as legacy:
        for result in modern.request("server/discover")["result"], legacy.introduction:
            assert ("undo" in result["instructions"]) == ("checkpoint" in pipeline)


def test_the_home_folder_is_refused_until_allowed(envhost, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert b"allow_home" in envhost("exec", "touch a", code=125).stderr
    assert b"allow_home" in envhost("check", code=1).stderr
    assert files_in(tmp_path) == {}
    (tmp_path / "a.toml").write_text("[checkpoint]\nallow_home = true")
    envhost("-c", "a.toml", "check")
    envhost("-c", "a.toml", "exec", "touch a")
    assert (tmp_path / "a").exists()


def test_the_users_git_settings_run_nothing(envhost, tmp_path, tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("home")
    trap = home / "post-checkout"
    trap.write_text(f"#!/bin/sh\ntouch {home}/ran\ncat\n")
    trap.chmod(0o755)
    (home / ".gitconfig").write_text(
        f"[core]\nfsmonitor = {trap}\nhooksPath = {home}\npager = {trap}\nautocrlf = true\n"
        f'[filter "x"]\nclean = {trap}\nsmudge = {trap}\n[diff]\nexternal = {trap}\n'
        f"[commit]\ngpgSign = true\n[gpg]\nprogram = {trap}\n"
    )
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(home / ".gitconfig"))
    (tmp_path / ".gitattributes").write_text("* filter=x text=auto\n")
    (tmp_path / "a").write_bytes(b"one\r\ntwo\n")
    before = files_in(tmp_path)
    for command in ["rm a", "log", "diff", "undo"]:
        envhost(*command.split())
    assert files_in(tmp_path) == before
    assert not (home / "ran").exists()

    subprocess.run("git init -q && git hash-object a", shell=True, cwd=tmp_path, check=True)
    assert (home / "ran").exists(), "git itself should have sprung the trap"


@pytest.fixture
def unprivileged(envhost_program):
    """Runs envhost as a user whom permissions bind, from a copy that this user can reach."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "bin").mkdir()
        shutil.copy(envhost_program, folder / "bin")
        shutil.copytree(envhost_program.parents[1] / "lib/envhost", folder / "lib/envhost")
        settings = write_settings(folder)
        user = {}
        if os.geteuid() == 0:
            user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
            for path in [folder, *folder.rglob("*")]:
                os.chown(path, NOBODY, NOBODY)

        def run(*arguments, **identity):
            return subprocess.check_output(
                [folder / "bin/envhost", "-c", settings, *arguments],
                stdin=subprocess.DEVNULL,
                cwd=folder,
                env={"PATH": os.defpath, "HOME": name},
                timeout=60,
                **(user | identity),
            )

        yield run


def test_a_read_only_file_gets_its_attributes_and_names_back(unprivileged):
    # Version 2, and entries for the owner, the user 12, the group, the mask and others.
    acl = struct.pack("<I" + "HHi" * 5, 2, 1, 4, -1, 2, 4, 12, 4, 4, -1, 16, 4, -1, 32, 0, -1)
    python = ["exec", "--", "/usr/bin/python3", "-c"]
    unprivileged(
        *python,
        "import os; open('f', 'w'); os.link('f', 'g'); os.setxattr('f', 'user.a', b'1');"
        f"os.setxattr('f', 'system.posix_acl_access', {acl})",
    )
    unprivileged("exec", "rm -f f g")
    unprivileged("undo")
    look = "import os; print([os.getxattr('g', n) for n in sorted(os.listxattr('g'))])"
    assert unprivileged(*python, look).decode() == f"{[acl, b'1']}\n"
    assert unprivileged("exec", "stat -c '%h %a' f") == b"2 440\n"


def test_a_read_only_file_s_new_attribute_is_undone(unprivileged):
    def python(code):
        return unprivileged("exec", "--", "/usr/bin/python3", "-c", f"import os; {code}")

    unprivileged("exec", "touch f; chmod 444 f")
    python("os.chmod('f', 0o644); os.setxattr('f', 'user.a', b'1'); os.chmod('f', 0o444)")
    unprivileged("undo")
    assert python("print(os.listxattr('f'), oct(os.stat('f').st_mode))") == b"[] 0o100444\n"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another user's file")
def test_another_users_file_is_renamed_back_and_stays_theirs(unprivileged):
    theirs = Path(unprivileged("exec", "pwd").decode().strip(), "theirs")
    theirs.write_text("text")
    os.chown(theirs, 12, 13)
    unprivileged("exec", "mv theirs moved")
    look = "stat -c '%n %u:%g' *"
    unprivileged("undo")
    assert unprivileged("exec", look) == b"theirs 12:13\n"
    unprivileged("redo")
    assert unprivileged("exec", look) == b"moved 12:13\n"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file a capability")
def test_an_undo_that_would_clear_a_capability_is_refused(unprivileged):
    tool = Path(unprivileged("exec", "touch tool; pwd").decode().strip(), "tool")
    os.chown(tool, NOBODY, 13)
    unprivileged("exec", f"chgrp {NOBODY} tool")
    capability = struct.pack("<5I", 0x02000000, 1 << 10, 0, 0, 0)
    os.setxattr(tool, "security.capability", capability)
    with pytest.raises(subprocess.CalledProcessError):
        unprivileged("undo", extra_groups=[13])
    assert os.getxattr(tool, "security.capability") == capability
    os.removexattr(tool, "security.capability")
    unprivileged("undo", extra_groups=[13])
    assert tool.stat().st_gid == 13


def test_an_unreadable_file_is_listed_and_left(unprivileged):
    unprivileged("exec", "echo secret > locked; chmod 0 locked")
    unprivileged("write", "a", "text")
    undone = json.loads(unprivileged("undo", "--json"))
    assert undone["changed"] == ["a"]
    assert undone["notCaptured"] == [{"path": "locked", "reason": "unreadable"}]
    assert b"locked (unreadable)" in unprivileged("log")
    assert unprivileged("exec", "chmod 600 locked; cat locked") == b"secret\n"


def test_a_pack_that_cannot_be_read_is_not_taken_for_damage(unprivileged):
    unprivileged("exec", "for n in $(seq 100); do echo $n > file$n; done")
    store = Path(unprivileged("exec", "rm file*; realpath ../store").decode().strip())
    indexes = set(store.glob("objects/pack/*.idx"))
    for index in indexes:
        index.with_suffix(".pack").chmod(0)
    with pytest.raises(subprocess.CalledProcessError):
        unprivileged("undo")
    assert indexes <= set(store.glob("objects/pack/*.idx"))
    for index in indexes:
        index.with_suffix(".pack").chmod(0o600)
    unprivileged("undo")
    assert unprivileged("read", "file100") == b"100\n"


@pytest.mark.parametrize("damage", ["chmod -R 644 .", "find . -depth -exec chmod 000 {} +"])
def test_undo_and_rm_work_after_a_chmod_of_everything(unprivileged, damage):
    unprivileged("exec", "mkdir -p .git/objects d/e; echo one | tee .git/objects/x > d/e/a")
    facts = "find . -printf '%p %m\\n' | sort; cat d/e/a"
    before = unprivileged("exec", facts)
    unprivileged("exec", f"{damage} 2> /dev/null; true")
    unprivileged("undo")
    assert unprivileged("exec", facts) == before
    unprivileged("exec", "chmod -R 644 d 2> /dev/null; true")
    unprivileged("rm", "--force", "d")


def test_a_read_only_folder_is_restored(unprivileged):
    unprivileged("exec", "mkdir d; echo one > d/a; chmod 444 d/a; chmod 555 d")
    for damage in ["chmod 755 d; rm -f d/a; touch d/b; chmod 555 d", "chmod 755 d; rm -rf d"]:
        unprivileged("exec", damage)
        unprivileged("undo")
        assert unprivileged("exec", "stat -c '%n %a' d d/*; cat d/a") == b"d 555\nd/a 444\none\n"


def test_a_host_that_starts_beside_a_command_does_not_halve_its_undo(
    envhost_program, tmp_path, tmp_path_factory
):
    for name in "ab":
        (tmp_path / name).touch()
    os.mkfifo(gate := tmp_path_factory.mktemp("gate") / "fifo")
    argv = [envhost_program, "--workspace", tmp_path, "mcp"]
    with RawClient(argv) as first:
        first.start("execute_command", command=f"rm a; cat {gate}; rm b")
        with open(gate, "w"), RawClient(argv) as second:
            # Its first checkpoint is begun before these, and takes the same lock.
            for _ in range(10):
                second.succeed("list_checkpoints")
        assert not first.receive()["result"]["isError"]
        first.succeed("undo")
    assert (tmp_path / "a").exists()
    assert (tmp_path / "b").exists()
