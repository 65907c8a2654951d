"""Undo takes git's own state back with the files."""

import pytest
from checkpoint_store import files_in

pytest_plugins = ["undo_fixtures"]

CONFLICTING = "git checkout -qb side HEAD~1; echo side > file0; git commit -qam side"


@pytest.mark.parametrize(
    ("preparation", "step"),
    [
        ("true", "rm -rf .git"),
        ("true", "mv .git .git.bak"),
        ("true", "rm -rf .git; git init -q"),
        ("echo staged > file1; git add file1; echo later > file1", "git reset -q --hard HEAD~3"),
        ("true", "git checkout -qb old HEAD~30"),
        (CONFLICTING, "git rebase main || true"),
        (CONFLICTING, "git merge main || true"),
        (CONFLICTING + "; git rebase main || true", "git rebase --abort"),
        ("echo a > file1; git stash -q; echo b > file1; git stash -q", "git stash drop stash@{1}"),
        ("echo a > file1; git stash -q", "git stash clear"),
        ("git tag -am v1 v1; git branch x; git pack-refs --all", "git tag -d v1; git branch -D x"),
        (
            "true",
            "git reset -q --hard HEAD~3; git reflog expire --expire=now --all; "
            "git gc -q --prune=now",
        ),
        ("true", "echo new > new; git add new; git commit -qm new"),
    ],
)
def test_git_reads_as_before(project, agent, preparation, step):
    project.commit(32)
    project.sh(preparation)
    before = project.git_facts()
    assert agent.sh(step)["lost"] == []
    # An editor does this at any time, and it rewrites the index.
    project.sh("sleep 0.01; touch file*; test ! -d .git || git status > /dev/null")
    agent.undo()
    assert project.git_facts() == before
    project.assert_git_is_sound()
    assert not (project / ".git.bak").exists()


@pytest.mark.parametrize(
    "preparation",
    [
        "true",
        "git init -q; git config index.version 4; git config index.skipHash true",
        "git init -q --object-format=sha256",
    ],
)
def test_reading_and_repacking_refs_is_no_step(project, agent, preparation):
    project.sh(preparation)
    project.commit(2)
    assert agent.sh("touch file*; git status; git pack-refs --all; git log") is None


def test_an_expired_reflog_comes_back(project, agent):
    project.commit(2)
    before = project.sh("git reflog")
    agent.sh("git reflog expire --expire=now --all")
    agent.undo()
    assert project.sh("git reflog") == before


def test_an_old_index_hides_no_edit(project, agent):
    project.commit(1)
    project.sh(
        "git config core.trustctime false; echo 2 > a; git add a; "
        "touch -r .git/index a; git add a; git commit -qm a"
    )
    project.sh("touch -r a time; echo 3 > a; touch -r time a .git/index; rm time; sleep 1.1")
    agent.sh("touch c; git add c")
    agent.undo()
    assert project.sh("git status --short") == " M a\n"


def test_a_bare_repository_keeps_its_objects(project, agent):
    project.commit(1)
    project.sh("git init -q --bare server.git")
    agent.sh("git push -q server.git main")
    project.sh("git -C server.git tag theirs main")
    agent.undo()
    assert project.sh("git -C server.git branch; git -C server.git log --format=%s theirs") == "1\n"


def test_a_persons_git_at_work_is_not_disturbed(project, agent):
    project.commit(1)
    checkpoint = agent.succeed("create_checkpoint")["id"]
    agent.sh("touch a; git add a")
    (project / ".git/index.lock").touch()
    assert agent.fail("undo").startswith("busy")
    assert agent.fail("restore_checkpoint", id=checkpoint).startswith("busy")


def test_a_restore_leaves_a_persons_submodule_and_worktree(project, agent, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    project.commit(1)
    project.sh(
        f"git clone -q . {elsewhere}/s; "
        f"git -c protocol.file.allow=always submodule -q add {elsewhere}/s s; git commit -qm s"
    )
    checkpoint = agent.succeed("create_checkpoint")["id"]
    project.sh(
        f"git -C s commit -qm mine --allow-empty; git worktree add -q --detach {elsewhere}/w"
    )
    agent.succeed("restore_checkpoint", id=checkpoint)
    assert (
        project.sh(f"git -C s log -1 --format=%s; git -C {elsewhere}/w status --short") == "mine\n"
    )


def test_a_step_is_told_in_gits_words(project, agent):
    project.commit(2)
    new, old = project.sh("git rev-parse --short=7 HEAD; git rev-parse --short=7 HEAD~").split()
    changes = agent.sh("git reset -q --hard HEAD~")
    assert changes["paths"] == ["file2", ".git/"]
    assert changes["git"] == [f"main moved from {new} to {old}", "the index changed"]


def test_what_a_person_did_in_git_since_stays(project, agent):
    project.commit(4)
    project.sh(
        "git branch doomed HEAD~; git checkout -q doomed; "
        "git commit -qm own --allow-empty; git checkout -q main"
    )
    doomed = project.sh("git rev-parse doomed")
    agent.sh("git branch -D doomed; git branch extra; echo agent > file1; git add file1")
    project.sh(
        "git branch mine; echo mine > file2; git add file2; git pack-refs --all; "
        "git reflog expire --expire=now --all; git gc -q --prune=now"
    )
    agent.undo()
    assert project.sh("git branch --format='%(refname:short)'").split() == [
        "doomed",
        "main",
        "mine",
    ]
    assert project.sh("git rev-parse doomed") == doomed
    assert project.sh("git status --short") == "M  file2\n"
    project.assert_git_is_sound()


def test_a_branch_that_a_person_has_moved_is_a_conflict(project, agent):
    project.commit(2)
    agent.sh("git commit -q --allow-empty -m agent")
    project.sh("git commit -q --allow-empty -m person")
    before = files_in(project.folder)
    assert '".git/refs/heads/main" has moved since' in agent.fail("undo")
    assert files_in(project.folder) == before


@pytest.mark.parametrize(
    ("step", "since"),
    [
        ("git add -A; git commit -qm agent", "git checkout -q side"),
        ("git checkout -qb new; git add -A; git commit -qm agent", "git checkout -q main"),
        (
            "git add -A; git commit -qm agent",
            "git checkout -qb mine; git commit -qm mine --allow-empty",
        ),
        ("git checkout -q side", "git commit -qm mine --allow-empty"),
        ("git checkout -qb new", "git branch -f main side"),
        ("git checkout -qb new", "git -C $ELSEWHERE/linked checkout -q main"),
        ("git branch -f side main", "git checkout -q side"),
        ("git branch new", "git checkout -q new"),
        ("git branch new", "git -C $ELSEWHERE/linked checkout -q new"),
        ("git worktree add -q $ELSEWHERE/new", "true"),
    ],
)
def test_an_undo_parts_no_checkout_from_its_commit(
    project, step, since, tmp_path_factory, monkeypatch
):
    monkeypatch.setenv("ELSEWHERE", str(tmp_path_factory.mktemp("elsewhere")))
    project.commit(3)
    project.sh("git branch side HEAD~; git worktree add -q $ELSEWHERE/linked; echo mine > mine")
    agent = project.agent()
    agent.sh(step)
    project.sh(since)
    before = files_in(project.folder)
    assert agent.fail("undo").startswith("conflict")
    assert files_in(project.folder) == before


def test_a_worktree_inside_the_workspace_goes_with_its_step(project, agent):
    project.commit(1)
    before = project.git_facts()
    agent.sh("git worktree add -q trees/new")
    agent.undo()
    assert project.git_facts() == before


def test_a_persons_gc_is_no_conflict(project, agent):
    project.commit(1)
    project.sh("git branch side")
    agent.sh("git branch -D side; git gc -q")
    project.sh("git commit -qm mine --allow-empty; git gc -q")
    agent.undo()
    assert project.sh("git log --format=%s side") == "1\n"
    project.assert_git_is_sound()


def test_an_undo_that_found_nothing_to_do_can_be_repeated(project, agent):
    project.commit(1)
    step = agent.sh("echo agent >> file1")["step"]
    project.sh("git stash -q")
    assert agent.undo()["changed"] == []
    project.sh("git stash pop -q")
    assert agent.undo(step=step)["changed"] == ["file1"]
    assert "undone already" in agent.fail("undo", step=step)


def test_a_new_repository_goes_unless_a_person_has_committed_to_it(project, agent):
    agent.sh("git init -q")
    agent.undo()
    assert list(project.folder.iterdir()) == []
    agent.sh("git init -q")
    project.sh("git commit -q --allow-empty -m person")
    assert agent.fail("undo").startswith("conflict")


def test_a_restore_leaves_a_ref_that_outside_work_moved(project, agent):
    project.commit(3)
    project.sh("git branch theirs HEAD~2")
    checkpoint = agent.succeed("create_checkpoint")["id"]
    main = project.sh("git rev-parse main")
    agent.sh("git reset -q --hard HEAD~")
    project.sh("git branch -f theirs HEAD; git config alias.mine status")
    theirs = project.sh("git rev-parse theirs")
    assert agent.succeed("restore_checkpoint", id=checkpoint)["keptRefs"] == ["theirs"]
    assert project.sh("git rev-parse main theirs; git mine --short") == main + theirs


@pytest.mark.parametrize(
    "step",
    [
        "git reset -q --hard HEAD~2",
        "git checkout -q --detach HEAD~2",
        "git reset -q --hard HEAD~; git switch -qc new",
    ],
)
def test_a_linked_worktree_gets_its_head_index_and_branch_back(project, step):
    (project / "main").mkdir()
    project.folder /= "main"
    project.commit(4)
    project.sh("git worktree add -q -b topic ../linked; git pack-refs --all")
    project.folder = project.folder.parent / "linked"
    before = project.sh("git symbolic-ref HEAD; git rev-parse HEAD; git status --short")
    agent = project.agent()
    assert ".git/" in agent.sh(step)["paths"]
    project.sh("git -C ../main commit -q --allow-empty -m other")
    agent.undo()
    assert project.sh("git symbolic-ref HEAD; git rev-parse HEAD; git status --short") == before
    assert project.sh("git log -1 --format=%s main") == "other\n"


@pytest.fixture
def linked(project):
    """The project is a linked worktree, whose repository has a spare branch and two stashes."""
    (project / "main").mkdir()
    project.folder /= "main"
    project.commit(4)
    project.sh("for n in a b; do echo $n > file1; git stash -qm $n; done")
    project.sh("git branch side; git worktree add -q -b topic ../linked; git gc -q")
    project.folder = project.folder.parent / "linked"
    return project.agent()


@pytest.mark.parametrize(
    "step",
    [
        "git stash clear; git branch -D side",
        "git stash pop",
        "git checkout -q side; git reset -q --hard HEAD~2",
        "git checkout -q side; git reset -q --hard HEAD~2; git checkout -q topic",
    ],
)
def test_a_linked_worktree_gets_back_the_branches_and_stashes_it_changed(project, linked, step):
    before = project.git_facts()
    assert linked.sh(step)["git"]
    linked.undo()
    assert project.git_facts() == before
    project.assert_git_is_sound()


@pytest.mark.parametrize("step", ["git stash clear", "git reset -q --hard"])
def test_nothing_comes_back_that_names_a_pruned_object(project, linked, step):
    project.sh("echo staged > new; git add new")
    linked.sh(f"{step}; git gc -q --prune=now")
    before = project.git_facts()
    assert "git has pruned the object" in linked.fail("undo")
    assert project.git_facts() == before
    project.assert_git_is_sound()


def test_an_undo_in_a_linked_worktree_names_only_its_own_branch(project, linked):
    linked.sh("git commit -q --allow-empty -m agent")
    assert [line.split()[:2] for line in linked.undo()["git"]] == [["topic", "moved"]]


def test_a_rebase_in_a_linked_worktree_is_undone_step_by_step(project):
    (project / "main").mkdir()
    project.folder /= "main"
    project.commit(4)
    project.sh("git worktree add -q -b topic ../linked HEAD~")
    project.folder = project.folder.parent / "linked"
    project.sh("echo side > file0; git add file0; git commit -qm side")
    before = project.git_facts()
    agent = project.agent()
    agent.sh("! git rebase main")
    agent.sh("echo both > file0; git add file0; GIT_EDITOR=true git rebase --continue")
    agent.undo()
    agent.undo()
    assert project.git_facts() == before


def test_a_subfolder_obeys_the_ignore_files_above_it(project, envhost):
    project.sh("git init -q; echo .env > .gitignore; echo node_modules > .git/info/exclude")
    project.sh("mkdir -p app/node_modules; echo needle | tee app/a > app/node_modules/b")
    project.folder /= "app"
    agent = project.agent()
    agent.sh("echo KEY=secret > .env")
    assert "secret" not in agent.succeed("diff_checkpoint", id="undo")["patch"]
    assert [m["path"] for m in agent.succeed("search_files", pattern="needle")["matches"]] == ["a"]


def test_a_diff_shows_a_tracked_file_whatever_the_ignore_rules_say(project, agent):
    project.commit(4)
    step = agent.sh("echo new | tee file0 secret; printf 'file*\\nsecret\\n' > .gitignore")["step"]
    patch = agent.succeed("diff_checkpoint", id=step)["patch"]
    assert "+++ b/file0\n" in patch
    assert "+++ b/secret" not in patch
