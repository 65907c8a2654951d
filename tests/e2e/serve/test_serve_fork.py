"""New environments that start with another's files."""

import pytest
from program_run import run
from raw_http import HeldCall
from server_fixtures import body_of, refusal

pytest_plugins = ["server_fixtures", "confine_fixtures"]

PROJECT = """set -e
mkdir -p .git node_modules/package empty
echo 'ref: refs/heads/main' > .git/HEAD
echo node_modules > .gitignore
for n in $(seq 210); do echo $n > node_modules/package/$n.js; done
echo 'echo ran' > run; chmod 751 run; echo secret > private; chmod 600 private; chmod 700 empty
ln -s run link; ln -s /no/such/place dangling; ln -s .. up; ln private hard
seq 400000 > large; touch -d 2001-02-03 large
"""
DESCRIBE = """find . -mindepth 1 -printf '%p %y %m %n %l\\n' | sort
find . -type f -printf '%p %T@\\n' -exec cksum {} + | sort"""


def fork(server, source, **body):
    return body_of(server.post(source, "fork", **body), 201)


def forks_of(server, source, **body):
    return [each["id"] for each in fork(server, source, **body)["environments"]]


def test_a_live_fork_holds_what_checkpoints_leave_out(serve):
    server = serve('[checkpoint]\nmax_file_size = "1MiB"')
    source = server.create()
    server.sh(source, PROJECT)
    [made] = fork(server, source)["environments"]
    assert (made["forkedFrom"], made["pipeline"]) == (source, "default")
    assert body_of(server.http.get(f"/v1/environments/{made['id']}")) == made
    assert server.sh(made["id"], DESCRIBE) == server.sh(source, DESCRIBE)


def test_a_fork_of_a_checkpoint_holds_its_files_and_names_what_it_lacks(serve):
    server = serve('[checkpoint]\nmax_file_size = "1MiB"')
    source = server.create()
    server.sh(source, PROJECT)
    checkpoint = server.call(source, "create_checkpoint", label="good")["id"]
    server.sh(source, "rm run; touch later")

    answer = fork(server, source, checkpoint="good", count=2)
    assert answer["checkpoint"] == checkpoint
    lacking = {each["path"].rstrip("/"): each["reason"] for each in answer["notCaptured"]}
    assert lacking == {"large": "too_large"}
    names = sorted(set(server.sh(source, "ls -A").split()) - {"large", "later"} | {"run"})
    assert len(answer["environments"]) == 2
    for made in answer["environments"]:
        assert sorted(server.sh(made["id"], "ls -A").split()) == names
        assert server.sh(made["id"], "./link; stat -c %a run empty") == "ran\n751\n700\n"
    assert server.sh(source, "ls later; test ! -e run") == "later\n"


@pytest.mark.parametrize("body", [{}, {"checkpoint": "made"}])
def test_git_in_a_fork_cannot_reach_its_sources_worktree(serve, tmp_path, body):
    server = serve('pipeline = ["checkpoint", "local"]')
    source = server.create()
    git = f"git -C {tmp_path}/main -c user.name=Test -c user.email=test@example.com"
    server.sh(source, f"git init -q {tmp_path}/main && {git} commit -qm 1 --allow-empty")
    server.sh(source, f'{git} worktree add -q --detach "$PWD" && touch new && git add new')
    server.call(source, "create_checkpoint", label="made")
    [made] = fork(server, source, **body)["environments"]
    assert server.sh(made["id"], "git status -s; git reset -q --hard; git status -s") == "A  new\n"
    assert server.sh(source, "git status --short") == "A  new\n"


@pytest.mark.parametrize(
    ("making", "place"),
    [
        ("git init -q --separate-git-dir {outside}", "."),
        ("git init -q {outside}; ln -s {outside}/.git .git", "."),
        ('git init -q --separate-git-dir "$PWD/store"', "."),
        ("git init -q; git commit -qm 1 --allow-empty; git worktree add -q inner", "inner"),
    ],
)
def test_git_in_a_fork_leaves_its_source_s_index_alone(serve, tmp_path, making, place):
    server = serve('pipeline = ["local"]')
    source = server.create()
    git = 'git() { command git -c user.name=Test -c user.email=test@example.com "$@"; }; set -e'
    server.sh(source, f"{git}; {making.format(outside=tmp_path / 'outside')}")
    [made] = forks_of(server, source)
    staged = server.sh(made, f"cd {place}; touch new; git add new; git ls-files || true")
    assert staged == ("" if "outside" in making else "new\n")
    assert server.sh(source, f"git -C {place} ls-files") == ""


def test_forks_are_independent_of_each_other_and_of_their_source(server):
    source = server.create()
    server.sh(source, "echo shared > file")
    server.call(source, "start_process", argv=["sleep", "600"])
    forks = forks_of(server, source, count=3)
    assert sorted(server.ids()) == sorted([source, *forks])
    assert len(set(forks)) == 3
    for each in forks:
        assert server.call(each, "list_processes")["processes"] == []
        history = server.call(each, "list_checkpoints")["checkpoints"]
        assert "execute_command" not in {step["operation"] for step in history}
    for each in [source, *forks]:
        server.sh(each, f"echo {each} >> file")
    assert server.sh(source, "cat file") == f"shared\n{source}\n"
    server.http.delete(f"/v1/environments/{source}")
    server.call(forks[0], "undo")
    assert server.sh(forks[0], "cat file") == "shared\n"
    for each in forks[1:]:
        assert server.sh(each, "cat file") == f"shared\n{each}\n"


def test_a_seed_brings_no_repository_from_outside_itself(serve, tmp_path):
    git = ["git", "-C", tmp_path / "main", "-c", "user.name=Test", "-c", "user.email=t@example.com"]
    run("git", "init", "-q", tmp_path / "main")
    run(*git, "commit", "-qm", "1", "--allow-empty")
    run(*git, "worktree", "add", "-q", tmp_path / "seed")
    server = serve(f"pipeline = ['local']\nlocal.workspace = '{tmp_path}/seed'")
    assert "has no repository" in server.sh(server.create(), "cat .git")


def test_a_fork_on_another_pipeline_holds_none_of_its_seed(serve, tmp_path):
    (tmp_path / "seed").touch()
    server = serve(f"[pipelines.bare]\npipeline = ['local']\nlocal.workspace = '{tmp_path}'")
    source = server.create()
    server.sh(source, "touch mine")
    [made] = fork(server, source, pipeline="bare")["environments"]
    assert made["pipeline"] == "bare"
    assert server.sh(made["id"], "ls") == "mine\n"
    assert fork(server, made["id"])["environments"][0]["pipeline"] == "bare"
    assert refusal(server.post(made["id"], "fork", checkpoint="abcd"))[1] == "unsupported"


def test_a_fork_takes_the_whole_workspace_whatever_the_working_directory(server):
    (server.cwd / "sub").mkdir()
    (server.cwd / "top").touch()
    server.call("default", "change_directory", path="sub")
    [made] = forks_of(server, "default")
    assert server.sh(made, "ls") == "sub\ntop\n"


def test_a_running_command_does_not_hold_a_fork_back(server):
    source = server.create()
    with HeldCall(server, source) as call:
        [made] = forks_of(server, source)
        call.release()
        assert body_of(call.response())["exitCode"] == 0
    assert server.sh(made, "ls") == "pid\n"


def test_all_forks_are_made_or_none(serve):
    server = serve("[server]\nmax_environments = 3")
    source = server.create()
    assert refusal(server.post(source, "fork", count=3)) == (429, "busy")
    assert refusal(server.post(source, "fork", count=0)) == (400, "invalid_argument")
    assert refusal(server.post(source, "fork", count=2, checkpoint="none")) == (404, "not_found")
    assert server.ids() == [source]
    assert [each.name for each in server.workspace(source).parents[1].iterdir()] == [source]
    assert len(forks_of(server, source, count=2)) == 2


def test_a_fork_is_merged_as_one_step_also_after_its_history_was_cut(serve):
    server = serve("[checkpoint]\nmax_checkpoints = 10")
    server.sh("default", "seq 9 > lines")
    first, second = forks_of(server, "default", count=2)
    server.sh(first, "sed -i s/2/first/ lines; touch new")
    for number in range(30):
        server.sh(first, f"echo {number} > new")
    server.sh(second, "sed -i s/8/second/ lines")
    server.sh("default", "sed -i s/8/mine/ lines")
    assert server.call("default", "merge", **{"from": first}, dryRun=True)["changeCount"] == 2
    assert server.call("default", "merge", **{"from": first})["merged"] == ["lines"]
    assert server.sh("default", "grep '[a-z]' lines; cat new") == "first\nmine\n29\n"
    assert refusal(server.post("default", "merge", **{"from": second})) == (409, "conflict")
    assert refusal(server.post(first, "merge", **{"from": "default"})) == (400, "invalid_argument")
    assert refusal(server.post(first, "merge", **{"from": "nobody"})) == (404, "not_found")
    server.call("default", "undo")
    assert server.sh("default", "grep '[a-z]' lines; ls") == "mine\nlines\n"


def test_forks_that_begin_together_are_merged_one_after_the_other(serve):
    server = serve()
    server.sh("default", "touch old")
    forks = forks_of(server, "default", count=3)
    for each in forks:
        server.sh(each, f"touch {each}")
        server.call("default", "merge", **{"from": each})
    assert set(server.sh("default", "ls").split()) == {"old", *forks}


@pytest.mark.parametrize("settings", ["", "[local]\nconfine = true"])
@pytest.mark.parametrize("by_checkpoint", [False, True])
def test_a_fork_runs_its_own_code_and_not_its_source_s(serve, bubblewrap, settings, by_checkpoint):
    server = serve(settings)
    source = server.create()
    install = """/usr/bin/python3 -m venv --without-pip .venv; echo 'print("source")' > code_.py
        pwd > $(echo .venv/lib/*/site-packages)/code.pth"""
    server.sh(source, install)
    body = {"checkpoint": server.call(source, "create_checkpoint")["id"]} if by_checkpoint else {}
    [child] = forks_of(server, source, **body)
    [grandchild] = forks_of(server, child)
    server.restart()
    use = "cd .venv; bin/python -Bc 'import code_'"
    for each in child, grandchild:
        assert server.sh(each, f"sed -i s/source/{each}/ code_.py; {use}") == f"{each}\n"
    assert server.sh(source, use) == "source\n"


@pytest.mark.parametrize("install", ["code.pth", "__editable___code_finder.py"])
def test_a_seeded_environment_imports_its_own_copy(serve, bubblewrap, tmp_path, install):
    project, python = tmp_path / "project", tmp_path / "python"
    project.mkdir()
    (project / "code_.py").write_text('print("source")')
    (tmp_path / "link").symlink_to(project)
    run("/usr/bin/python3", "-m", "venv", "--without-pip", python)
    [packages] = python.glob("lib/*/site-packages")
    if install.endswith(".pth"):
        (packages / install).write_text(f"{project}\n")
    else:
        (packages / install).write_text(f"import sys; sys.path.append({str(project)!r})\n")
        (packages / "code.pth").write_text(f"import {install.removesuffix('.py')}\n")
    path = {"PATH": f"{python}/bin:/usr/bin:/bin"}
    server = serve(f"[local]\nworkspace = '{tmp_path}/link'", env=path)
    use = "sed -i s/source/copy/ code_.py; cd /; python -Bc 'import code_'"
    assert server.sh(server.create(), use) == "copy\n"
    assert (project / "code_.py").read_text() == 'print("source")'
