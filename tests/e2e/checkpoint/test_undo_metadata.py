"""Owners, extended attributes and hard links in a workspace."""

import os
import random
import stat
import struct
import time

import pytest

pytest_plugins = ["undo_fixtures", "confine_fixtures"]

# Version 2, and entries for the owner, the user 12, the group, the mask and others.
ACCESS_LIST = struct.pack("<I" + "HHi" * 5, 2, 1, 4, -1, 2, 4, 12, 4, 4, -1, 16, 4, -1, 32, 0, -1)


def attributes_of(path):
    return {name: os.getxattr(path, name) for name in os.listxattr(path)}


def facts_of(folder):
    """Each path's mode, owner, attributes and contents, and the first name of its file."""
    facts, first_names = {}, {}
    for path in sorted(folder.rglob("*")):
        status = path.lstat()
        facts[path] = [status.st_mode, status.st_uid, status.st_gid]
        if not stat.S_ISLNK(status.st_mode):
            facts[path].append(attributes_of(path))
        if stat.S_ISREG(status.st_mode):
            facts[path] += [hash(path.read_bytes()), first_names.setdefault(status.st_ino, path)]
    return facts


@pytest.fixture
def rich(project):
    project.sh(
        "mkdir d; seq 9 > a; ln a b; ln a d/c; cp a twin; seq 3 > d/f; ln -s a link; "
        "head -c 5M /dev/urandom > large; ln large d/large; echo 1 > listed"
    )
    for name in "a", "d", "d/f", "large", "listed":
        os.setxattr(project / name, "user.note", b"\0" + name.encode())
    os.setxattr(project / "listed", "system.posix_acl_access", ACCESS_LIST)
    if os.geteuid() == 0:
        project.sh("chown 12:13 d twin; chown -h 14:15 link; chown 16:17 a")
    return project


@pytest.mark.parametrize(
    "command",
    [
        "rm -rf ./*",
        "rm a large",
        "rm -r d",
        "mv b moved; mv d e",
        "echo more >> a; echo more >> large",
        "sed -i s/1/x/ b twin listed",
        "echo new > new; mv new d/f",
        "chmod +x a",
    ],
)
def test_undo_and_redo_bring_them_back(rich, agent, command):
    before = facts_of(rich.folder)
    agent.sh(command)
    after = facts_of(rich.folder)
    agent.undo()
    assert facts_of(rich.folder) == before
    agent.succeed("redo")
    assert facts_of(rich.folder) == after


@pytest.mark.parametrize("seed", range(3))
def test_a_run_of_steps_is_undone_by_a_new_host(rich, seed):
    chance, states, agent = random.Random(seed), [], rich.agent()
    commands = ["rm {0}", "echo {1} >> {0}", "sed -i 1i{1} {0}", "mv {0} n{1}", "ln {0} n{1}"]
    for number in range(12):
        files = [path for path in sorted(rich.folder.rglob("*")) if not path.is_symlink()]
        states.append(facts_of(rich.folder))
        file = chance.choice(
            [path for path in files if path.is_file() and os.access(path, os.W_OK)]
        )
        assert agent.sh(chance.choice(commands).format(file, number))
    agent.close()
    agent = rich.agent()
    for state in reversed(states):
        agent.undo()
        assert facts_of(rich.folder) == state


def test_a_folder_with_a_linked_file_is_renamed_back(project, agent):
    project.sh("mkdir d; echo 1 > a; ln a b; ln a d/c; mkfifo d/pipe")
    agent.sh("mv d e; rm a")
    agent.undo()
    assert project.sh("stat -c %h a; ls d") == "3\nc\npipe\n"


def test_a_file_that_root_replaced_goes_back_to_its_owner(project, agent):
    if os.geteuid() != 0:
        pytest.skip("only root can give a file away")
    project.sh("echo 1 > f; chown -R 12:13 .")
    agent.sh("echo 2 > new; mv new f")
    agent.undo()
    assert project.sh("stat -c %u:%g f; cat f") == "12:13\n1\n"


def test_what_a_person_has_set_since_stays(rich, agent):
    agent.sh("echo more >> d/f")
    os.setxattr(rich / "d/f", "user.note", b"mine")
    agent.undo()
    assert (rich / "d/f").read_text() == "1\n2\n3\n"
    assert attributes_of(rich / "d/f") == {"user.note": b"mine"}


@pytest.mark.parametrize("work", ["echo mine >> b", "chmod 600 b"])
def test_a_name_that_a_person_has_changed_since_is_not_linked_to(project, agent, work):
    project.sh("echo 1 > a; ln a b")
    agent.sh("rm a")
    project.sh(work)
    mine = project.sh("stat -c %a b; cat b")
    agent.undo()
    assert project.sh("stat -c %a b; cat b") == mine
    assert project.sh("stat -c '%h %a' a; cat a") == "1 644\n1\n"


def test_a_name_that_is_linked_again_is_dated_now(project, agent):
    project.sh("echo 1 > a; ln a b; touch -d 2001-01-01 a; touch -d '1 minute ago' built")
    agent.sh("sed -i s/1/2/ a")
    agent.undo()
    assert (project / "a").samefile(project / "b")
    assert (project / "a").stat().st_mtime > (project / "built").stat().st_mtime


def test_a_link_from_outside_is_no_change_and_is_not_written_through(
    project, agent, envhost, tmp_path_factory
):
    outside = tmp_path_factory.mktemp("outside") / "f"
    project.sh("echo 1 > f")
    agent.sh("echo 2 >> f")
    os.link(project / "f", outside)
    os.setxattr(project / "f", "user.note", b"1")
    assert agent.sh("touch f") is None
    assert b"  outside" not in envhost("log").stdout
    agent.undo()
    assert ((project / "f").read_text(), outside.read_text()) == ("1\n", "1\n2\n")


def test_a_name_that_cannot_be_linked_comes_back_as_a_copy(project, bubblewrap):
    """Confinement mounts .git on itself, and no link crosses a mount."""
    project.sh("git init -q; echo 1 > f; ln f .git/f")
    agent = project.agent("--confine")
    agent.sh("rm f")
    agent.undo()
    assert project.sh("stat -c %h f; cat f") == "1\n1\n"


def set_attribute(path, value):
    return f"""python3 -Bc 'import os; os.setxattr("{path}", "user.note", b"{value}")'"""


@pytest.mark.parametrize(
    "command",
    [
        set_attribute("d/f", "new"),
        set_attribute("d", "new"),
        set_attribute(".", "new"),
        "chown -hR 20:21 .",
        "chown 20:21 d",
        "chown -h 20 link; chgrp 21 a",
        "chown -hR 20:21 .; echo more >> d/f; rm twin plain; touch new",
    ],
)
def test_a_new_owner_or_attribute_is_a_step(rich, agent, command):
    if command.startswith("chown") and os.geteuid() != 0:
        pytest.skip("only root can give a file away")
    rich.sh("echo 1 > plain; echo 1 > tool; chmod 4755 tool")

    def facts():
        return facts_of(rich.folder), rich.folder.stat().st_uid, attributes_of(rich.folder)

    agent.sh("echo good > earlier")
    before = facts()
    changes = agent.sh(command)
    after = facts()
    assert changes["modified"] > 0
    assert agent.undo(dryRun=True)["changed"]
    assert facts() == after
    assert agent.undo()["step"]["id"] == changes["step"]
    assert facts() == before
    agent.succeed("redo")
    assert facts() == after
    agent.succeed("restore_checkpoint", id=changes["step"])
    assert facts() == before


def test_a_restore_takes_back_attributes_but_not_a_persons(project, agent, envhost):
    project.sh("touch a b")
    first = agent.sh(f"{set_attribute('a', 1)}; {set_attribute('b', 1)}")
    assert first["paths"] == ["a", "b"]
    agent.sh(set_attribute("a", 2))
    os.setxattr(project / "b", "user.note", b"mine")
    assert agent.succeed("restore_checkpoint", id=first["step"])["changed"] == ["a"]
    assert [attributes_of(project / name) for name in "ab"] == [{}, {"user.note": b"mine"}]
    assert b"  outside" not in envhost("log").stdout


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
@pytest.mark.parametrize(
    "commands",
    [
        ["chown 20 tool", "chmod u+s tool"],
        ["cp twin new; echo 1 >> new; mv new twin", "seq 9 > twin"],
        ["chown -R 20:21 plain; mv plain moved"],
        ["chown -R 20:21 plain", "mv plain moved"],
        ["chown -hR 20:21 .; mv plain moved"],
        ["rm d/f", "seq 3 > d/f"],
        ["rm twin", "touch other", "seq 9 > twin", "chown 20 twin"],
        ["rm -r d", "mkdir d"],
        ["cp -r d copy; rm -r d", "mv copy d; ln -f a d/c; ln -f large d/large"],
    ],
)
def test_owners_come_back_whatever_else_happened_to_the_files(rich, agent, commands):
    rich.sh("mkdir -p plain/e; touch plain/e/f tool; chmod 4755 tool")
    before = facts_of(rich.folder)
    steps = [agent.sh(command)["step"] for command in commands]
    agent.succeed("restore_checkpoint", id=steps[0])
    assert facts_of(rich.folder) == before


def test_an_attribute_that_was_set_after_a_rename_stays(project, agent):
    project.sh("seq 9 > f")
    agent.sh("mv f g")
    os.setxattr(project / "g", "user.note", b"mine")
    agent.undo()
    assert (project.sh("ls"), attributes_of(project / "f")) == ("f\n", {"user.note": b"mine"})


def test_an_attribute_of_a_file_that_has_moved_since_is_a_conflict(project, agent):
    project.sh("seq 9 > f")
    step = agent.sh(set_attribute("f", 1))["step"]
    agent.sh("mv f g")
    assert "moved or deleted since" in str(agent.fail("undo", step=step))
    agent.undo()
    agent.undo()
    assert attributes_of(project / "f") == {}


def test_an_undo_takes_back_one_attribute_beside_a_persons(project, agent):
    project.sh("touch f")
    agent.sh(set_attribute("f", 1))
    os.setxattr(project / "f", "user.mine", b"1")
    agent.undo()
    assert attributes_of(project / "f") == {"user.mine": b"1"}


def test_a_restore_keeps_a_persons_attribute_on_a_file_that_was_made_again(project, agent):
    project.sh("touch f")
    os.setxattr(project / "f", "user.note", b"old")
    step = agent.sh("rm f")["step"]
    agent.sh("touch f")
    os.setxattr(project / "f", "user.mine", b"1")
    agent.succeed("restore_checkpoint", id=step)
    assert attributes_of(project / "f") == {"user.note": b"old", "user.mine": b"1"}


@pytest.mark.parametrize("command", ["echo more >> f", "rm -r f d", "mv f moved"])
def test_what_comes_back_inherits_no_access_list(project, agent, command):
    project.sh("mkdir d; echo 1 > f; echo 2 > d/inner; chmod 640 f")
    os.setxattr(project.folder, "system.posix_acl_default", ACCESS_LIST)
    before = facts_of(project.folder)
    agent.sh(command)
    agent.undo()
    assert facts_of(project.folder) == before


def test_an_edited_file_inherits_no_access_list(project, agent):
    project.sh("echo 1 > f; chmod 640 f")
    os.setxattr(project.folder, "system.posix_acl_default", ACCESS_LIST)
    agent.succeed("edit_file", path="f", search="1", replace="2")
    agent.succeed("write_file", path="new", content="1")
    assert (attributes_of(project / "f"), project.sh("stat -c %a f")) == ({}, "640\n")
    assert list(attributes_of(project / "new")) == ["system.posix_acl_access"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_restore_keeps_a_persons_owner_of_a_file_that_was_made_again(project, agent):
    project.sh("touch f")
    step = agent.sh("rm f")["step"]
    agent.sh("touch f")
    os.chown(project / "f", 20, 20)
    agent.succeed("restore_checkpoint", id=step)
    assert project.sh("stat -c %u f") == "20\n"


def test_a_confined_undo_gives_the_group_no_more_than_the_list_did(project, bubblewrap):
    project.sh("echo 1 > f")
    entries = [1, 6, -1, 2, 6, 12, 4, 0, -1, 16, 6, -1, 32, 0, -1]
    name = "system.posix_acl_access"
    os.setxattr(project / "f", name, struct.pack("<I" + "HHi" * 5, 2, *entries))
    agent = project.agent("--confine")
    agent.sh("rm f")
    agent.undo()
    without_the_user = struct.pack("<I" + "HHi" * 4, 2, *entries[:3], *entries[6:])
    assert os.getxattr(project / "f", name) == without_the_user


def list_that_gives(rights):
    """User 12 has those rights. The group and others may read."""
    entries = [1, 7, -1, 2, rights, 12, 4, 5, -1, 16, 5, -1, 32, 5, -1]
    return struct.pack("<I" + "HHi" * 5, 2, *entries)


@pytest.mark.parametrize("make", ["echo 1 > f", "mkdir f"])
@pytest.mark.parametrize("mode", [0o755, 0o555])
@pytest.mark.parametrize("inherits", [False, True])
def test_a_confined_undo_lets_in_nobody_whom_the_list_shut_out(
    project, bubblewrap, make, mode, inherits
):
    project.sh(make)
    name = "system.posix_acl_access"
    os.setxattr(project / "f", name, list_that_gives(0))
    (project / "f").chmod(mode)
    if inherits:
        os.setxattr(project / ".", "system.posix_acl_default", list_that_gives(7))
    agent = project.agent("--confine")
    agent.sh("rm -rf f")
    agent.undo()
    only_the_owner = [1, mode >> 6, -1, 4, 0, -1, 16, 5, -1, 32, 0, -1]
    assert os.getxattr(project / "f", name) == struct.pack("<I" + "HHi" * 4, 2, *only_the_owner)
    agent.succeed("redo")
    assert not (project / "f").exists()
    agent.undo()
    assert (project / "f").stat().st_mode & 0o007 == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
@pytest.mark.parametrize(
    ("step", "undo"), [(["--confine"], []), ([], ["--confine"]), (["--confine"], ["--confine"])]
)
def test_rights_do_not_pass_to_an_owner_that_confinement_put_in(
    project, envhost, bubblewrap, step, undo
):
    project.sh("""seq 3 | tee tool shared > mine; mkdir team; chown 1234:1234 tool
        chgrp 1234 shared team; chmod 6755 tool mine; chmod 664 shared; chmod 770 team""")
    envhost(*step, "exec", "rm -rf tool shared mine team")
    envhost(*undo, "undo")
    modes = [
        (project / name).stat().st_mode & 0o7777 for name in ["tool", "shared", "team", "mine"]
    ]
    assert modes == [0o755, 0o644, 0o700, 0o6755]
    envhost(*undo, "redo")
    assert os.listdir(project.folder) == []


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_confined_undo_leaves_a_team_its_rights(project, envhost, bubblewrap):
    project.sh("mkdir d; chown 20:1234 d; chmod 2777 d; echo 1 > d/f; chmod 664 d/f")
    envhost("exec", "rm d/f")
    envhost("--confine", "undo")
    status = (project / "d/f").stat()
    assert (status.st_gid, status.st_mode & 0o777) == (1234, 0o664)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_git_s_index_goes_back_to_its_owner(project, envhost):
    project.sh("git init -q; touch a b; git add a; chown -R 20:21 .")
    envhost("exec", "git --git-dir=.git --work-tree=. add b")
    assert (project / ".git/index").stat().st_uid == 0
    envhost("undo")
    assert (project / ".git/index").stat().st_uid == 20


def test_a_confined_undo_brings_back_a_list_that_the_folder_hands_down(project, bubblewrap):
    os.setxattr(project / ".", "system.posix_acl_default", list_that_gives(0))
    project.sh("echo 1 > f")
    before = attributes_of(project / "f")
    agent = project.agent("--confine")
    agent.sh("rm f")
    agent.undo()
    assert attributes_of(project / "f") == before != {}


def test_a_confined_undo_tells_a_default_list_from_a_wider_one_above(project, bubblewrap):
    name = "system.posix_acl_default"
    project.sh("mkdir d")
    os.setxattr(project / ".", name, list_that_gives(7))
    closed = [1, 7, -1, 2, 7, 12, 4, 5, -1, 16, 5, -1, 32, 0, -1]
    os.setxattr(project / "d", name, struct.pack("<I" + "HHi" * 5, 2, *closed))
    agent = project.agent("--confine")
    agent.sh("rmdir d")
    agent.undo()
    project.sh("touch d/f")
    assert (project / "d/f").stat().st_mode & 0o777 == 0o640


def test_a_confined_undo_that_cannot_change_a_list_leaves_it_whole(project, envhost, bubblewrap):
    name = "system.posix_acl_access"
    project.sh("echo 1 > f")
    os.setxattr(project / "f", name, list_that_gives(4))
    script = f"import os; os.setxattr('f', '{name}', bytes.fromhex('{list_that_gives(0).hex()}'))"
    envhost("exec", f'/usr/bin/python3 -c "{script}"')
    envhost("--confine", "undo", code=1)
    assert os.getxattr(project / "f", name) == list_that_gives(0)


def test_a_list_that_a_confined_scan_could_not_read_is_read_again(project, envhost, bubblewrap):
    project.sh("echo 1 > f")
    os.setxattr(project / "f", "system.posix_acl_access", ACCESS_LIST)
    time.sleep(0.1)  # a file that is any younger is read again anyway
    envhost("--confine", "exec", "touch other")
    envhost("exec", "rm -f f")
    envhost("undo")
    assert attributes_of(project / "f") == {"system.posix_acl_access": ACCESS_LIST}
