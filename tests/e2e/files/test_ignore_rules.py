"""find_files leaves out exactly what git ignores."""

import os
import random
import re
import subprocess

import pytest

pytest_plugins = ["undo_fixtures"]

NAMES = ["a", "b", "d", "ab", "da", "a.c", "é", "a b", "a ", "-", "]", "[", "!a", "#a", "\\", "*"]
PIECES = [
    *NAMES,
    *["/", "/", "/", "*", "*", "**", "***", "**/", "/**", "?", "??", ".", " ", "\\ ", "\\/", "\\*"],
    *["[a-d]", "[!a]", "[^a]", "[]a]", "[a-]", "[d-a]", "[a/b]", "[é]", "[\\]]", "[--a]"],
    *["[[:alpha:]]", "[[:punct:]b]", "[[:bad:]]", "[[:a]", "[a"],
]


def ignored_by_git(folder, paths):
    listed = b"\0".join(b"./" + os.fsencode(path) for path in paths)
    argv = ["git", "check-ignore", "-z", "--stdin"]
    done = subprocess.run(argv, input=listed, cwd=folder, capture_output=True, check=False)
    assert done.returncode in (0, 1), done.stderr
    return {os.fsdecode(path[2:]) for path in done.stdout.split(b"\0") if path}


def assert_agrees(agent, folder):
    paths = {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}
    paths = {path for path in paths if ".git" not in path.split("/")}
    ignored = ignored_by_git(folder, paths)
    assert set(agent.succeed("find_files", pattern="*")["paths"]) == paths - ignored
    return ignored


def test_random_rules_agree_with_git_check_ignore(project, agent):
    seeded = random.Random(17)
    project.sh("git init -q")
    folders = [project.folder]
    for _ in range(250):
        path = seeded.choice(folders) / seeded.choice(NAMES)
        if not path.exists() and seeded.random() < 0.2:
            path.mkdir()
            folders.append(path)
        path.touch()
    # Later versions of git no longer take the stars of "d**/a" for a whole name.
    (project / ".gitignore").write_text("x**/y\n")
    has_quirk = bool(ignored_by_git(project.folder, ["x/z/y"]))

    def line():
        text = "".join(seeded.choices(PIECES, k=seeded.randint(1, 4)))
        if not has_quirk and re.search(r"[^/*]\*\*", text):
            return line()
        return seeded.choice(["", "", "", "!"]) + text + seeded.choice(["\n", "\n", "\r\n"])

    files = [project / ".git/info/exclude", *(folder / ".gitignore" for folder in folders[:3])]
    outcomes = set()
    for _ in range(int(os.environ.get("ENVHOST_TEST_ROUNDS", "150"))):
        for file in files:
            file.write_bytes("".join(line() for _ in range(seeded.randrange(6))).encode())
        outcomes.add(frozenset(assert_agrees(agent, project.folder)))
    assert len(outcomes) > 50


@pytest.mark.parametrize(
    "start",
    [
        "git init -q",
        "git init -q; git config index.version 4",
        "git init -q --object-format=sha256",
    ],
)
def test_a_tracked_file_is_not_ignored(project, start):
    project.sh(f"""{start}; mkdir -p sub/build/deep; cd sub; echo '*.log\nbuild/' > .gitignore
        touch a.log b.log build/deep/kept build/deep/out build/out
        git add -f a.log build/deep/kept""")
    assert "sub/b.log" in assert_agrees(project.agent(), project.folder)
    project.folder /= "sub"
    assert assert_agrees(project.agent(), project.folder) == {
        "b.log",
        "build/out",
        "build/deep/out",
    }


@pytest.mark.parametrize("place", ["top", "top/sub", "linked"])
@pytest.mark.parametrize("is_named", [False, True])
def test_the_users_own_rules_count(project, place, is_named):
    setting = "git config --global core.excludesFile $f" if is_named else ":"
    project.sh(f"""
        mkdir -p $XDG_CONFIG_HOME/git; f=$XDG_CONFIG_HOME/git/{"mine" if is_named else "ignore"}
        echo '*.swp\n*.keep' > $f; {setting}
        git init -q top; cd top; git commit -q --allow-empty -m 1; git worktree add -q ../linked
        echo '*.tmp\n!*.keep' > .git/info/exclude; mkdir sub
        cd ../{place}; touch a.swp a.tmp a.keep a.c
    """)
    project.folder /= place
    assert assert_agrees(project.agent(), project.folder) == {"a.swp", "a.tmp"}
