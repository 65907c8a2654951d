"""Lasting forks on the command line, and merging their work."""

import os
import random
import re
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from program_run import run

pytest_plugins = ["hook_fixtures", "confine_fixtures"]


@pytest.fixture
def forked(desk, bubblewrap):
    """Runs shell text in the fork "a" of a repository with uncommitted work."""
    desk.sh("git init -qb main; seq 9 > lines; git add .; git commit -qm first; echo 1 > dirty")
    desk.envhost("fork", "a")
    return lambda script: desk.envhost("--fork", "a", "exec", f"set -e; {script}").stdout


def test_forks_that_begin_together_are_told_apart(desk, bubblewrap):
    desk.sh(f"touch old; for name in a b c; do {desk.program} fork $name & done; wait")
    for name in "ab":
        desk.envhost("--fork", name, "exec", f"touch {name}")
        desk.envhost("merge", name)
    desk.envhost("drop", "c")
    assert desk.sh("ls") == "a\nb\nold\n"


ATTEMPT = """
set -e; sed -i 's/^__version__ = .*/__version__ = "NAME"/' six.py; cd documentation
../.venv/bin/python - <<'END'
import socket, time, six
with socket.create_server(("127.0.0.1", 8000)):
    time.sleep(1)
print(six.__version__, six.__file__)
END
"""


def test_best_of_three_with_an_editable_install_and_one_port(desk, bubblewrap, source_package):
    desk.project = source_package
    # This is what `pip install -e .` leaves for a project of this layout.
    desk.sh("""chown -R $(id -u) .; git init -q; echo .venv > .gitignore
        /usr/bin/python3 -m venv --without-pip .venv
        pwd > $(echo .venv/lib/*/site-packages)/six.pth; git add .; git commit -qm first""")

    def attempt(name):
        desk.envhost("fork", name)
        return desk.envhost("--fork", name, "exec", ATTEMPT.replace("NAME", name)).stdout

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(attempt, "abc")) == [f"{n} {desk.project}/six.py\n" for n in "abc"]
    assert desk.sh("git status -s; echo '# mine' >> six.py") == ""
    mine = desk.sh("cat six.py")
    assert [line.split()[:3] for line in desk.envhost("forks").stdout.splitlines()] == [
        [name, "1", "path"] for name in "abc"
    ]
    assert "six.py" in desk.envhost("merge", "b", "--dry-run").stdout
    desk.envhost("merge", "b")
    assert desk.sh("cat six.py") == mine.replace('"1.17.0"', '"b"')
    desk.envhost("undo")
    assert desk.sh("cat six.py") == mine


def test_a_conflict_is_named_and_loses_neither_side(desk, forked):
    forked("sed -i s/5/theirs/ lines; touch new")
    desk.sh("sed -i s/5/ours/ lines")
    assert '"lines"' in desk.envhost("merge", "a", code=1).stderr
    assert desk.sh("ls; sed -n 5p lines") == "dirty\nlines\nours\n"
    desk.envhost("drop", "a", code=1)
    desk.envhost("merge", "a", "--force")
    assert desk.sh("ls; sed -n 5p lines") == "dirty\nlines\nnew\ntheirs\n"
    desk.envhost("undo")
    assert desk.sh("ls; sed -n 5p lines") == "dirty\nlines\nours\n"


def test_a_policy_and_an_audit_hold_for_a_merge(desk, forked):
    forked("touch new .env; mkdir secrets; touch secrets/key")
    settings, log = desk.home / "guarded.toml", desk.home / "audit.jsonl"
    start = f"""pipeline = ["audit", "policy", "checkpoint", "network", "local"]
        local.confine = true
        audit.file = "{log}"
        """
    settings.write_text(start + "policy.read_only = true")
    assert "read_only" in desk.envhost("-c", settings, "merge", "a", code=1).stderr
    settings.write_text(start + 'policy.deny_paths = [".env", "secrets/"]')
    assert "a denied path" in desk.envhost("-c", settings, "merge", "a", code=1).stderr
    assert desk.sh("ls -A") == ".git\ndirty\nlines\n"
    desk.envhost("-c", settings, "merge", "a", "--force")
    assert desk.sh("ls -A") == ".git\ndirty\nlines\nnew\n"
    assert log.read_text().count('"merge_fork"') == 3
    desk.envhost("-c", settings, "drop", "a", code=1)


def test_commits_arrive_as_branches_and_git_s_settings_never_do(desk, forked):
    forked("""git checkout -qb side; git commit -q --allow-empty -m aside; git checkout -q main
        git add dirty; git commit -qm second; git gc -q; git init -q inner
        git -C inner config core.fsmonitor planted; echo planted > inner/.git/hooks/post-commit
        echo planted > .git/objects/info/alternates; echo planted > .git/config.worktree""")
    state = "git status -s; git branch --format '%(refname:short) %(subject)'"
    before = desk.sh(state)
    desk.envhost("merge", "a")
    assert desk.sh(state) == ("?? dirty\n?? inner/\nfork-a second\nfork-a-side aside\nmain first\n")
    assert desk.sh("git fsck; grep -r planted . || true") == ""
    desk.envhost("undo")
    assert desk.sh(state) == before


LIBRARY = """git init -q ../library; git -C ../library commit -qm library --allow-empty
    git init -qb main; git -c protocol.file.allow=always submodule -q add "$PWD/../library" lib/x
    git commit -qm first"""
UPDATE = "git -c protocol.file.allow=always submodule -q update --init --recursive"
ADD_AND_ASK = "git worktree add -qd ../extra; git -C ../extra rev-parse --show-toplevel"


@pytest.mark.parametrize("start", [[], ["--from", "early"]])
@pytest.mark.parametrize(
    "making",
    [
        f"git worktree add -q ../outer/tree; cd ../outer/tree; {UPDATE}",
        f"git clone -q --bare . ../bare; git -C ../bare worktree add -q ../outer/tree; "
        f"cd ../outer/tree; {UPDATE}",
        f"top=$PWD; git init -q ../outer; cd ../outer; "
        f'git -c protocol.file.allow=always submodule -q add "$top" tree; {UPDATE}',
        f"git worktree add -q ../outer/tree; cd ../outer/tree; {UPDATE}; "
        "git sparse-checkout set lib; git -C lib/x sparse-checkout set a",
    ],
    ids=["worktree", "worktree of a bare repository", "submodule", "sparse checkouts"],
)
def test_a_fork_has_its_own_copy_of_an_outer_repository(desk, bubblewrap, making, start):
    desk.sh(f"{LIBRARY}; {making}")
    desk.project = desk.project.parent / "outer/tree"
    desk.sh("touch staged; git add staged")
    state = "git status -s; git log --format=%s; git -C lib/x log --format=%s"
    before = desk.sh(state)
    assert before == "A  staged\nfirst\nlibrary\n"
    desk.envhost("call", "create_checkpoint", '{"label": "early"}')
    desk.envhost("fork", "a", *start)
    [fork] = desk.state.glob("forks/*/a/a")
    assert desk.envhost("--fork", "a", "exec", state).stdout == before
    assert desk.sh(f"cd {fork}; git rev-parse --show-toplevel; git fsck") == f"{fork}\n"
    desk.envhost("--fork", "a", "exec", "touch new; git add new; git commit -qm second")
    assert desk.sh(f"cd {fork}; {ADD_AND_ASK}").endswith("/extra\n")
    refusal = desk.envhost("merge", "a", code=1).stderr
    assert "git fetch" in refusal, refusal
    [advice] = re.findall("`(git fetch .*?)`", refusal)
    desk.envhost("drop", "a", code=1)
    assert desk.sh(state) == before
    desk.sh(advice.replace("FOLDER", str(fork)))
    desk.envhost("merge", "a")
    assert desk.sh("git status -s; git log --format=%s fork-a") == (
        "A  staged\n?? new\nsecond\nfirst\n"
    )
    desk.envhost("drop", "a")


def test_a_fork_gets_no_repository_that_its_source_merely_names(desk, bubblewrap):
    desk.sh('git init -q ../other; echo "gitdir: $PWD/../other/.git" > .git')
    desk.envhost("fork", "a")
    assert "has no repository" in desk.envhost("--fork", "a", "exec", "cat .git").stdout


def test_a_worktree_inside_a_fork_belongs_to_the_fork(desk, bubblewrap):
    desk.sh("git init -q; git commit -qm first --allow-empty; git worktree add -q inner")
    desk.envhost("fork", "a")
    [fork] = desk.state.glob("forks/*/a/a")
    desk.sh(f"cd {fork}/inner; touch new; git add new")
    assert desk.envhost("--fork", "a", "exec", "git -C inner status -s").stdout == "A  new\n"
    desk.envhost("merge", "a")
    assert desk.sh("git -C inner status -s") == "?? new\n"


@pytest.mark.parametrize("source", [".", "../linked"])
def test_git_in_a_fork_leaves_the_source_s_worktrees_alone(desk, bubblewrap, source):
    desk.sh("git init -q; git commit -qm first --allow-empty; git worktree add -q ../linked")
    desk.project = (desk.project / source).resolve()
    desk.sh("git worktree add -q inner; git worktree add -q ../beside")
    state = "cat inner/.git ../beside/.git; git log --all --format=%s"
    before = desk.sh(state)
    desk.envhost("fork", "a")
    [fork] = desk.state.glob("forks/*/a/a")
    desk.sh(f"cd {fork}; git worktree repair; git -C inner commit -m 2 --allow-empty || true")
    assert desk.sh(state) == before


SET_NOTE = """/usr/bin/python3 -c 'import os; os.setxattr("lines", "user.note", b"1")'"""


def test_a_new_attribute_alone_is_work_to_merge(desk, forked):
    forked(SET_NOTE)
    desk.envhost("drop", "a", code=1)
    desk.envhost("merge", "a")
    assert os.getxattr(desk.project / "lines", "user.note") == b"1"
    desk.envhost("drop", "a")
    desk.envhost("undo")
    assert os.listxattr(desk.project / "lines") == []


EDITS = pytest.mark.parametrize("edit", ["true", "echo 10 >> lines"])


def test_a_forks_attribute_arrives_with_joined_text(desk, forked):
    forked(f"{SET_NOTE}; echo 10 >> lines")
    desk.sh("sed -i 1s/1/one/ lines")
    desk.envhost("merge", "a")
    assert os.listxattr(desk.project / "lines") == ["user.note"]


@EDITS
def test_a_merge_adds_the_forks_attribute_to_a_persons(desk, forked, edit):
    forked(f"{SET_NOTE}; {edit}")
    os.setxattr(desk.project / "lines", "user.mine", b"2")
    desk.envhost("merge", "a")
    assert sorted(os.listxattr(desk.project / "lines")) == ["user.mine", "user.note"]


@EDITS
def test_an_attribute_that_both_sides_set_is_a_conflict(desk, forked, edit):
    forked(f"{SET_NOTE}; {edit}")
    os.setxattr(desk.project / "lines", "user.note", b"2")
    assert "one owner or attribute in the fork" in desk.envhost("merge", "a", code=1).stderr
    assert os.getxattr(desk.project / "lines", "user.note") == b"2"
    desk.envhost("merge", "a", "--force")
    assert os.getxattr(desk.project / "lines", "user.note") == b"1"


@pytest.mark.parametrize("edit", ["true", "echo 10 >> lines", "mv lines moved"])
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_an_owner_that_both_sides_set_is_a_conflict(desk, forked, edit):
    [fork] = desk.state.glob("forks/*/a/a")
    desk.sh(f"chown 12 lines; cd {fork}; chown 13 lines; {edit}")
    assert "one owner or attribute in the fork" in desk.envhost("merge", "a", code=1).stderr
    assert (desk.project / "lines").stat().st_uid == 12
    desk.envhost("merge", "a", "--force")
    assert desk.sh("stat -c %u [lm]*") == "13\n"


@pytest.mark.parametrize(
    ("work", "keeps_it"),
    [("mv lines moved", True), ("seq 10 > lines", False), ("rm lines; seq 10 > moved", False)],
)
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a capability")
def test_a_capability_does_not_pass_to_what_a_fork_wrote(desk, forked, work, keeps_it):
    forked(work)
    net_raw = struct.pack("<5I", 0x02000001, 1 << 13, 0, 0, 0)
    os.setxattr(desk.project / "lines", "security.capability", net_raw)
    desk.envhost("merge", "a")
    [file] = desk.project.glob("[lm]*")
    assert ("security.capability" in os.listxattr(file)) == keeps_it


def test_a_denied_path_gets_no_attribute_from_a_fork(desk, forked):
    forked(SET_NOTE + "; touch new")
    settings = desk.home / "guarded.toml"
    settings.write_text("""pipeline = ["policy", "checkpoint", "network", "local"]
        local.confine = true
        policy.deny_paths = ["lines"]""")
    assert "a denied path" in desk.envhost("-c", settings, "merge", "a", code=1).stderr
    desk.envhost("-c", settings, "merge", "a", "--force")
    assert (desk.sh("ls"), os.listxattr(desk.project / "lines")) == ("dirty\nlines\nnew\n", [])


ACCESS, DEFAULT = "system.posix_acl_access", "system.posix_acl_default"


def list_for(user):
    """Version 2, and entries for the owner, that user, the group, the mask and others."""
    entries = [1, 7, -1, 2, 6, user, 4, 0, -1, 16, 5, -1, 32, 5, -1]
    return struct.pack("<I" + "HHi" * 5, 2, *entries)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("mv listed moved", "moved"),
        ("mkdir new; mv listed new/", "new/listed"),
        ("mv listed moved; echo 2 >> moved; echo other > new", "moved"),
        ("sed 's/.*/  &\\r/' listed > moved; rm listed; chmod 755 moved", "moved"),
        ("mv listed old; echo new > listed", "old"),
        ("mv listed plain", "plain"),
        ("mv listed x; mv plain listed; mv x plain", "plain"),
        ("sed -i s/1/2/ listed; cp -p listed copy", "listed"),
    ],
)
def test_an_access_list_outlasts_a_merge(desk, bubblewrap, command, name):
    desk.sh("seq 9 > listed; echo plain > plain")
    os.setxattr(desk.project / "listed", ACCESS, list_for(12))
    os.setxattr(desk.project, DEFAULT, list_for(13))
    desk.envhost("fork", "a")
    desk.envhost("--fork", "a", "exec", command)
    desk.envhost("merge", "a")
    assert os.getxattr(desk.project / name, ACCESS) == list_for(12)
    desk.envhost("drop", "a")
    desk.envhost("undo")
    assert os.getxattr(desk.project / "listed", ACCESS) == list_for(12)


def test_a_folder_that_a_fork_renamed_and_edited_keeps_its_lists(desk, bubblewrap):
    desk.sh("mkdir -p d/inner gone; seq 9 > d/inner/edited; echo 1 > d/rewritten; touch gone/empty")
    lists = {"": 12, "/inner": 13, "/inner/edited": 14, "/rewritten": 15}
    for name, user in lists.items():
        os.setxattr(f"{desk.project}/d{name}", ACCESS, list_for(user))
    os.setxattr(desk.project / "d", DEFAULT, list_for(16))
    os.setxattr(desk.project / "gone", ACCESS, list_for(17))
    desk.envhost("fork", "a")
    work = """mv d e; echo 10 >> e/inner/edited; echo 2 > e/rewritten; echo 3 > e/new
        chmod 755 e/new; rm -r gone; mkdir other; touch other/empty; echo 4 > other/f"""
    desk.envhost("--fork", "a", "exec", work)
    desk.envhost("merge", "a")
    for name, user in (lists | {"/new": 16}).items():
        assert os.getxattr(f"{desk.project}/e{name}", ACCESS) == list_for(user), name
    assert os.listxattr(desk.project / "other") == []
    desk.envhost("drop", "a")
    desk.envhost("undo")
    for name, user in lists.items():
        assert os.getxattr(f"{desk.project}/d{name}", ACCESS) == list_for(user), name


@pytest.mark.parametrize(("added", "is_paired"), [(998, True), (999, False)])
def test_among_very_many_files_only_namesakes_are_compared(desk, bubblewrap, added, is_paired):
    desk.sh("mkdir old; seq 9 > listed; for n in $(seq 999); do echo x$n > old/$n; done")
    os.setxattr(desk.project / "listed", ACCESS, list_for(12))
    desk.envhost("fork", "a")
    work = f"""rm -r old listed; mkdir d; seq 10 > moved; seq 11 > d/listed
        for n in $(seq {added}); do echo y$n > d/$n; done"""
    desk.envhost("--fork", "a", "exec", work)
    desk.envhost("merge", "a")
    assert os.listxattr(desk.project / ("moved" if is_paired else "d/listed")) == [ACCESS]
    assert os.listxattr(desk.project / ("d/listed" if is_paired else "moved")) == []


@pytest.mark.parametrize(
    ("make", "work", "users"),
    [
        (  # folders with one file in common
            "mkdir a b; seq 9 | tee a/same > b/same; seq 11 19 > a/f; seq 21 29 > b/f",
            "mv a z; mv b y; echo 1 >> z/f; echo 1 >> y/f",
            {"z": 12, "y": 13},
        ),
        (  # both new files are most like the first old one
            "seq 20 > a; seq 14 > b",
            "rm a b; seq 21 > z; seq 18 > y; chmod 755 y z",
            {"z": 12, "y": 13},
        ),
        (  # files that are alike by chance
            r"printf '{\na\n}\n' > a; touch b",
            r"rm a b; printf '{\nz\n}\n' > z; touch y; chmod 600 y",
            {"z": None, "y": None},
        ),
    ],
)
def test_lists_go_to_the_right_one_of_two_new_paths(desk, bubblewrap, make, work, users):
    desk.sh(make)
    os.setxattr(desk.project / "a", ACCESS, list_for(12))
    os.setxattr(desk.project / "b", ACCESS, list_for(13))
    desk.envhost("fork", "a")
    desk.envhost("--fork", "a", "exec", work)
    desk.envhost("merge", "a")
    for name, user in users.items():
        lists = [os.getxattr(desk.project / name, key) for key in os.listxattr(desk.project / name)]
        assert lists == ([list_for(user)] if user else []), name


def test_a_default_list_limits_the_mode_of_what_a_merge_adds(desk, forked):
    entries = [1, 7, -1, 2, 7, 12, 4, 5, -1, 16, 5, -1, 32, 0, -1]
    os.setxattr(desk.project, DEFAULT, struct.pack("<I" + "HHi" * 5, 2, *entries))
    forked("umask 0; mkdir new; echo 1 > new/f")
    desk.envhost("merge", "a")
    assert desk.sh("mkdir here; touch here/f; stat -c %a here here/f new new/f") == "750\n640\n" * 2
    forked("seq 2 9 >> new/f")
    desk.envhost("merge", "a")
    assert desk.sh("stat -c %a new/f; head -2 new/f") == "640\n1\n2\n"
    forked("mv new/f new/g")
    desk.envhost("merge", "a")
    assert desk.sh("stat -c '%n %a' new/*") == "new/g 640\n"
    forked("mv new newer")
    desk.envhost("merge", "a")
    assert desk.sh("stat -c %a newer newer/g") == "750\n640\n"
    desk.envhost("drop", "a")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_file_that_a_fork_wrote_anew_keeps_its_group(desk, bubblewrap):
    desk.sh("seq 3 > f; chgrp 1234 f; chmod 640 f")
    desk.envhost("fork", "a")
    desk.envhost("--fork", "a", "exec", "sed -i 1d f")
    desk.envhost("merge", "a")
    assert desk.sh("stat -c '%g %a' f; cat f") == "1234 640\n2\n3\n"
    desk.envhost("drop", "a")


def test_only_what_is_new_in_a_merge_inherits_the_default_list(desk, forked):
    os.setxattr(desk.project, DEFAULT, list_for(13))
    forked("mkdir -m 755 new; echo new > new/f; chmod 755 new/f; echo 10 >> lines; mv dirty moved")
    desk.envhost("merge", "a")
    assert os.getxattr(desk.project / "new", DEFAULT) == list_for(13)
    assert os.getxattr(desk.project / "new/f", ACCESS) == list_for(13)
    assert [os.listxattr(desk.project / name) for name in ["lines", "moved"]] == [[], []]
    desk.envhost("drop", "a")


def test_what_a_fork_renamed_keeps_the_rights_that_it_has_got_here(desk, bubblewrap):
    desk.sh("mkdir -p d/inner; seq 9 > lines; touch d/inner/f")
    desk.envhost("fork", "a")
    desk.envhost("--fork", "a", "exec", "mv d e; mv lines moved")
    desk.sh(f"chmod 700 d; chmod 710 d/inner; {SET_NOTE}")
    desk.envhost("merge", "a")
    assert desk.sh("ls; stat -c %a e e/inner") == "e\nmoved\n700\n710\n"
    assert os.getxattr(desk.project / "moved", "user.note") == b"1"


def test_a_forced_merge_keeps_the_mode_of_a_renamed_file(desk, forked):
    forked("mv lines moved")
    desk.sh("chmod 600 lines")
    desk.envhost("merge", "a", "--force")
    assert desk.sh("stat -c %a moved") == "600\n"


def test_refs_of_a_private_repository_stay_private(desk, bubblewrap):
    commit = "umask 077; git commit -q --allow-empty -m next"
    desk.sh(f"umask 077; git init -qb main; {commit}")
    desk.envhost("fork", "a")
    desk.envhost("--fork", "a", "exec", f"{commit}-in-fork")
    desk.envhost("exec", commit)
    desk.envhost("merge", "a")
    desk.envhost("undo", re.search(r"^(\w+) .*git commit", desk.envhost("log").stdout, re.M)[1])
    assert desk.sh("git rev-list --count main; stat -c %a .git/refs/heads/*") == "1\n600\n600\n"


def test_another_project_in_the_same_place_cannot_take_or_drop_a_fork(desk, forked):
    forked("rm dirty")
    desk.sh(f"cd ..; mv {desk.project} old; cp -a old {desk.project}")
    assert "of another folder" in desk.envhost("merge", "a", code=1).stderr
    desk.sh("rm dirty")
    desk.envhost("drop", "a", code=1)
    desk.sh(f"cd ..; rm -rf {desk.project}; mv old {desk.project}")
    desk.envhost("merge", "a")
    assert desk.sh("ls") == "lines\n"


def test_a_second_merge_brings_what_the_fork_took_back(desk, forked):
    forked("touch debug; sed -i s/5/bug/ lines")
    desk.envhost("merge", "a")
    forked("rm debug; git checkout -q lines")
    desk.envhost("drop", "a", code=1)
    desk.envhost("merge", "a")
    assert desk.sh("git status -s") == "?? dirty\n"
    desk.envhost("drop", "a")


def test_every_stash_arrives_and_an_unfinished_merge_is_refused(desk, forked):
    forked("for n in 1 2; do echo stash $n >> lines; git stash -q; done; touch .git/MERGE_HEAD")
    assert "middle of a merge" in desk.envhost("merge", "a", code=1).stderr
    forked("rm .git/MERGE_HEAD")
    desk.envhost("merge", "a")
    assert desk.sh("git log --all -m -p | grep ^+stash | sort -u") == "+stash 1\n+stash 2\n"


def test_a_file_of_the_user_s_does_not_follow_a_folder_that_the_fork_renamed(desk, bubblewrap):
    desk.sh("mkdir data; echo 1 > data/a")
    desk.envhost("fork", "a")
    desk.envhost("--fork", "a", "exec", "mv data fixtures")
    desk.sh("touch data/secret")
    desk.envhost("merge", "a")
    assert desk.sh("echo */*") == "data/secret fixtures/a\n"


@pytest.mark.parametrize(
    "work", ["touch new", "git commit --allow-empty -m new", "git notes add -m new", "rm lines"]
)
def test_drop_refuses_work_that_the_workspace_lacks(desk, forked, work):
    forked(work)
    desk.envhost("drop", "a", code=1)
    desk.envhost("merge", "a")
    desk.envhost("undo")
    desk.envhost("drop", "a", code=1)
    desk.envhost("merge", "a")
    desk.envhost("drop", "a")
    assert not list(desk.state.glob("forks/*/*")) + list(desk.state.glob("workspaces/a-*"))
    assert "no fork" in desk.envhost("--fork", "a", "exec", "touch b", code=125).stderr
    assert desk.sh("git fsck --no-dangling") == ""


def test_a_fork_that_is_in_use_or_wrongly_named_is_left_alone(desk, forked):
    argv = [desk.program, "--fork", "a", "exec", "echo; cat"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(argv, cwd=desk.project, **pipes) as user:
        user.stdout.readline()
        assert "at work" in desk.envhost("drop", "--force", "a", code=1).stderr
    assert "already" in desk.envhost("fork", "a", code=1).stderr
    assert "name" in desk.envhost("drop", "--force", "..", code=1).stderr
    assert forked("cat dirty") == "1\n"


def test_a_fork_has_its_own_history_and_may_start_from_a_checkpoint(desk, forked):
    forked("rm -rf dirty lines")
    desk.envhost("--fork", "a", "undo")
    assert forked("ls") == "dirty\nlines\n"
    desk.envhost("call", "create_checkpoint", '{"label": "early"}')
    desk.sh("rm dirty")
    desk.envhost("fork", "b", "--from", "early")
    assert desk.envhost("--fork", "b", "exec", "git status -s; touch b").stdout == "?? dirty\n"
    desk.envhost("merge", "b")
    assert desk.sh("ls") == "b\nlines\n"


def edited(lines, chance, mark):
    lines = list(lines)
    for _ in range(chance.randint(0, 3)):
        at = chance.randrange(len(lines))
        lines[at : at + chance.randint(0, 2)] = [f"{mark} {at}\n"] * chance.randint(0, 2)
    return "".join(lines)


def test_merge_agrees_with_git_merge_file(desk, tmp_path):
    chance = random.Random(7)
    base = [f"line {number}\n" for number in range(20)]
    names = [f"file-{number}" for number in range(100)]
    for name in names:
        (desk.project / name).write_text("".join(base))
    (tmp_path / "base").write_text("".join(base))
    desk.envhost("fork", "a")
    [fork] = desk.state.glob("forks/*/a/a")
    merged = {}
    for name in names:
        sides = [desk.project / name, tmp_path / "base", fork / name]
        sides[0].write_text(edited(base, chance, "ours"))
        sides[2].write_text(edited(base, chance, chance.choice(["ours", "theirs"])))
        if (git := run("git", "merge-file", "-p", *sides, code=None)).returncode == 0:
            merged[name] = git.stdout
    conflicts = sorted(set(names) - set(merged))
    assert 10 < len(conflicts) < 90
    while conflicts:
        refusal = desk.envhost("merge", "a", code=1).stderr
        named = [name for name in names if f'"{name}"' in refusal]
        assert named
        for name in named:
            conflicts.remove(name)
            (fork / name).write_text("".join(base))
    desk.envhost("merge", "a")
    assert {name: (desk.project / name).read_text() for name in merged} == merged


DETACH = "git checkout -q --detach"
COMMIT = "git commit -q --allow-empty -m"


@pytest.mark.parametrize("ending", ["true", f"{COMMIT} undone; git reset -q HEAD~"])
def test_a_commit_left_on_a_detached_head_is_work_to_merge(desk, forked, ending):
    forked(f"{DETACH}; {COMMIT} one; {COMMIT} two; {ending}; git switch -q main")
    desk.envhost("drop", "a", code=1)
    desk.envhost("merge", "a")
    desk.envhost("drop", "a")
    [branch] = desk.sh("git branch --list 'fork-*'").split()
    assert branch.startswith("fork-a-unnamed-")
    assert desk.sh(f"git fsck --no-dangling; git log --format=%s {branch}") == "two\none\nfirst\n"


def test_a_detached_head_makes_no_branch_where_it_left_nothing_new(desk, bubblewrap):
    desk.sh(f"git init -qb main; for n in 1 2 3; do {COMMIT} $n; done")
    desk.sh(f"{DETACH}; {COMMIT} mine; git checkout -q main")
    desk.envhost("fork", "a")
    for work in (
        f"{DETACH} HEAD~; git reset -q HEAD~",
        f"{DETACH}; {COMMIT} 4; git checkout -qb topic; {COMMIT} 5",
        f"{DETACH}; {COMMIT} 6; git tag kept",
    ):
        desk.envhost("--fork", "a", "exec", f"set -e; {work}; git checkout -q main")
    desk.envhost("merge", "a")
    assert desk.sh("git branch --list 'fork-*'").split() == ["fork-a-tags-kept", "fork-a-topic"]


def test_drop_refuses_content_that_is_only_staged(desk, forked):
    forked("echo staged >> lines; git add lines; seq 9 > lines")
    desk.envhost("drop", "a", code=1)
    forked("git commit -qm second")
    desk.envhost("merge", "a")
    desk.envhost("drop", "a")


def test_a_fork_s_first_checkpoint_has_its_files_though_it_reads_none(desk, bubblewrap):
    desk.sh("for n in 1 2 3; do head -c ${n}000000 /dev/urandom > $n; done; seq 99999 > text")
    desk.envhost("fork", "a")
    desk.envhost("--fork", "a", "exec", "rm 1 2; echo >> 3; echo >> text")
    desk.envhost("--fork", "a", "undo")
    assert desk.envhost("--fork", "a", "exec", "cksum *").stdout == desk.sh("cksum *")
