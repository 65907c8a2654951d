"""Git under confinement, where the repository may lie outside the workspace."""

import os

import pytest

pytest_plugins = ["confine_fixtures"]

REPOSITORY = """
cd project; git init -qb main; mkdir sub; touch top sub/a; git add .; git commit -qm first
git branch old; echo 2 | tee top > sub/a; git commit -qam second
git worktree add -q ../linked; cd ..
git init -q super; git -C super -c protocol.file.allow=always submodule -q add ../project module
"""
PLACES = ["project", "project/sub", "linked", "linked/sub", "super/module"]


@pytest.mark.parametrize("place", PLACES)
def test_commits_work_and_git_s_own_files_are_protected(machine, developer, place):
    developer(REPOSITORY)
    workspace = machine.home / place
    script = "git status -s; touch new; git add new; git commit -qam 3; git config http.extraHeader"
    assert machine.sh(script + "; true", workspace=workspace) == ""
    assert developer(f"git -C {place} show --format=%an --name-only").split("\n\n") == [
        'A "B" C',
        "sub/new\n" if place.endswith("sub") else "new\n",
    ]
    probes = ["touch $(git rev-parse --git-path hooks)/x", "git config core.fsmonitor x"]
    probes += ["touch ../x"] * place.endswith("sub")
    probes += ["echo . > $(git rev-parse --git-dir)/commondir"] * ("linked" in place)
    for probe in probes:
        assert machine.run("exec", probe, workspace=workspace).returncode != 0, probe


@pytest.mark.parametrize("confine", [["--confine"], []])
@pytest.mark.parametrize("place", ["project/sub", "linked/sub", "super/module"])
def test_undo_takes_git_back_with_the_files(machine, developer, place, confine):
    developer(f"{REPOSITORY} cd {place}; git branch keep; touch b; git add b; git stash -q")
    state = f"cd {place}; ls; git status -s; git show-ref --head; git stash list"
    before = developer(state)
    envhost = f"{machine.program} {' '.join(confine)} --workspace {place}"
    for step in "git stash pop", "touch c; git add c; git commit -m c", "git branch -D keep":
        developer(f"{envhost} exec '{step}'")
        assert developer(state) != before
        developer(f"{envhost} undo")
        assert developer(state) == before, step


def test_a_folder_that_a_repository_does_not_track_leaves_its_git_alone(machine, developer):
    developer(f"{REPOSITORY} mkdir project/scratch")
    envhost = f"{machine.program} --workspace project/scratch"
    developer(f"{envhost} exec 'touch a; git commit --allow-empty -m stays'; {envhost} undo")
    assert developer("ls project/scratch; git -C project log -1 --format=%s") == "stays\n"


BRANCHES = """
cd project; git checkout -qb inner; echo 3 > sub/a; git commit -qam inner
git checkout -qb ahead main; echo 4 | tee added > sub/a; git add .; git commit -qm ahead
git format-patch -1 --stdout > ../ahead.patch; git checkout -q main; mv ../ahead.patch .git
echo 5 | tee top > sub/a; git stash -q; git config alias.go checkout; git config alias.sh '!git'
git update-ref refs/remotes/origin/far old; git remote add origin .
"""
STATE = """
cd project; git status -sb; git show-ref --head; git stash list; git ls-files -s; cat top sub/a
"""


def test_git_changes_nothing_where_it_cannot_finish(machine, developer):
    developer(REPOSITORY + BRANCHES)

    def refuses(*commands):
        before = developer(STATE)
        for command in commands:
            done = machine.run("exec", f"git {command}", workspace=machine.workspace / "sub")
            assert done.returncode != 0, command
            assert f"It would write {machine.workspace}/" in done.stderr, command
            assert developer(STATE) == before, command

    refuses(
        "checkout old", "checkout -qb new old", "switch ahead", "switch -d HEAD~", "checkout @{-1}"
    )
    refuses("checkout far", "-C .. -c a.b=c checkout old --", "go old", "sh checkout old")
    refuses("checkout old -- ..", "restore -s old :/", "reset --hard old", "reset --keep old")
    refuses("merge -m old ahead", "pull . ahead", "pull --rebase . ahead", "rebase ahead")
    refuses("cherry-pick ahead", "revert HEAD", "stash pop", "rm -r ..", "switch --orphan new")
    refuses("am ../.git/ahead.patch", "am < ../.git/ahead.patch", "read-tree -mu old")
    refuses("-C .. apply < ../.git/ahead.patch")
    developer("cd project; echo 6 | tee top loose sub/loose > sub/a")
    refuses("stash", "stash push -um text", "reset --hard", "checkout -f", "clean -f ..")
    refuses("merge --autostash inner")


def test_git_does_all_that_stays_in_the_subfolder(machine, developer):
    developer(f"{REPOSITORY}{BRANCHES} echo mine > top")
    script = """set -e; git checkout -q inner; cat a; git switch -q -; git merge -q inner; cat a
        echo 7 > a; git stash -q -- .; cat a; git restore --source old .; cat a; git checkout -q .
        git revert --no-edit HEAD > /dev/null; git diff HEAD HEAD~ | git apply; cat a
        git mv a b; git commit -qm moved .; git reset -q --keep HEAD~; touch c; git clean -fq; ls
        git clone -q .. /tmp/clone; cd /tmp/clone; git checkout -q old; cat top"""
    assert machine.sh(script, workspace=machine.workspace / "sub") == "3\n3\n3\n3\na\n"
    assert developer("git -C project status -s") == " M top\n"


def test_git_s_other_names_and_helpers_work_behind_the_check(machine, developer):
    developer(REPOSITORY + BRANCHES)
    script = """set -e; git clone -q file://$PWD/.. /tmp/clone; git init -q --bare /tmp/bare
        git push -q /tmp/bare old; git -C /tmp/bare log --format=%s old; git submodule status
        git checkout -qb side; echo x > x; git add x; git commit -qm side
        GIT_SEQUENCE_EDITOR=true git rebase -qi inner 2> /dev/null; git log --format=%s -2
        git worktree add -q --detach /tmp/tree ahead; cat /tmp/tree/added
        cd ..; git bisect start HEAD old > /dev/null; git bisect good > /dev/null
        git bisect reset"""
    assert machine.sh(script, workspace=machine.workspace / "sub") == "first\nside\ninner\n4\n"
    assert developer("git -C project status -sb") == "## side\n"


def test_git_changes_nothing_if_a_read_only_path_is_in_its_way(machine, developer):
    developer(REPOSITORY)
    done = machine.run("exec", "git checkout old", read_only=[str(machine.workspace / "top")])
    assert f"It would write {machine.workspace}/top," in done.stderr
    assert developer("git -C project status -sb") == "## main\n"


def test_a_half_done_checkout_of_another_git_is_explained_and_undone(machine, developer):
    developer(f"{REPOSITORY} cp /usr/bin/git project/.git/git")
    envhost = f"{machine.program} --confine --workspace project/sub"
    assert "half done" in developer(f"{envhost} exec '../.git/git checkout old' 2>&1 || true")
    developer(f"{envhost} undo")
    assert developer("git -C project status -sb") == "## main\n"


@pytest.mark.parametrize("place", ["project", "project/sub", "linked"])
def test_worktrees_that_cannot_be_seen_are_not_pruned(machine, developer, place):
    developer(f"{REPOSITORY} git -C project worktree add -q --detach ../other")
    machine.run("exec", "git worktree prune", workspace=machine.home / place)
    assert developer("git -C other status -s; git -C linked status -s") == ""


def test_the_user_s_own_ignore_list_holds(machine, developer):
    developer("""git init -q project; touch project/.env; echo .env > ignored
        git config --global core.excludesFile '~/ignored'""")
    assert machine.sh("git status -s") == ""
    developer("echo secret > key; git -C project config core.excludesFile ~/key")
    assert machine.sh("cat ~/.config/git/ignore") == ".env\n"


def test_a_planted_git_file_opens_no_other_repository(machine, developer):
    developer(f"{REPOSITORY} mv super/.git .git; mkdir empty")
    for target in "project/.git", "project/.git/worktrees/linked", ".git/modules/module":
        developer(f"echo gitdir: $HOME/{target} > empty/.git")
        assert (
            machine.sh(f"ls ~/{target} 2>/dev/null; true", workspace=machine.home / "empty") == ""
        )


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder to another user")
def test_another_user_s_repository_is_not_shown(machine):
    os.chown(machine.file("shared/.git/HEAD").parent, 1234, 1234)
    other = machine.file("shared/other")
    assert machine.sh(f"cat {other} 2>/dev/null; true", workspace=other.with_name("mine")) == ""


def test_a_branch_that_cannot_track_is_explained(machine, developer):
    developer("""git init -q origin; git -C origin commit -q --allow-empty -m first
        git -C origin branch topic; git clone -q origin project""")
    assert ".git/config is read-only" in machine.run("exec", "git switch topic").stderr
    assert "note" not in machine.call("execute_command", {"command": "git status"})
