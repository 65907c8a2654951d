"""apply_patch, with diffs that git wrote and patches as models write them."""

import os
import random
import re
import subprocess

import pytest

pytest_plugins = ["undo_fixtures"]

SOURCE = "def f():\n    return 1\n\n\ndef g():\n    return 1\n"


def files_of(folder):
    paths = (path for path in folder.rglob("*") if ".git" not in path.parts and path.is_file())
    return {path.relative_to(folder): (path.read_bytes(), path.stat().st_mode) for path in paths}


def codex(*sections):
    return "\n".join(["*** Begin Patch", *sections, "*** End Patch"])


def test_any_diff_that_git_writes_applies_exactly(project, agent):
    seeded = random.Random(17)
    names = ["a", "b/x", "a b.txt", "é", 'q"t', "deep/er/c"]
    words = ["", "x", "x", "y", "-- a", "++ b", "@@ c", "\\ d", " e ", "*** Begin Patch"]

    def shuffle():
        for name in seeded.sample(names, 3):
            path = project / name
            path.parent.mkdir(parents=True, exist_ok=True)
            lines = path.read_text().split("\n") if path.exists() else []
            for _ in range(seeded.randrange(4)):
                at = seeded.randint(0, len(lines))
                lines[at : at + seeded.randrange(3)] = seeded.choices(words, k=seeded.randrange(9))
            path.write_text("\n".join(lines))
            if (chance := seeded.random()) < 0.15:
                path.unlink()
            elif chance < 0.3:
                path.chmod(seeded.choice([0o644, 0o755]))
            elif chance < 0.45:
                (target := project / seeded.choice(names)).parent.mkdir(parents=True, exist_ok=True)
                path.rename(target)

    project.sh("git init -q; git commit -q --allow-empty -m start")
    for _ in range(int(os.environ.get("ENVHOST_TEST_ROUNDS", "60"))):
        shuffle()
        wanted = files_of(project.folder)
        options = seeded.choice(["", "-U0", "-U1", "--no-renames"])
        diff = project.sh(f"git add -A; git diff --cached {options}; git reset -q --hard")
        if diff:
            agent.succeed("apply_patch", patch=diff)
        assert files_of(project.folder) == wanted, diff
        project.sh("git add -A; git commit -q --allow-empty -m next")


@pytest.mark.parametrize(
    "patch",
    [
        "--- a/m.py\n+++ b/m.py\n@@ -5,9 +5,1 @@\n def g():\n-    return 1\n+    return 2",
        "```diff\n--- m.py\n+++ m.py\n@@ ... @@\n\n def g():\n-    return 1\n+    return 2\n\n```",
        "--- m.py.orig\t2026-01-01\r\n+++ m.py\t2026-01-02\r\n@@ -7 +7 @@\r\n-    return 1\r\n"
        "+    return 2\r\n",
        "Subject: x\n---\n m.py | 2 +-\n\ndiff --git i/m.py w/m.py\n--- i/m.py\n+++ w/m.py\n"
        "@@ -6 +6 @@\n-    return 1\n+    return 2\n-- \n2.47.3\n",
        "--- m.py\n+++ m.py\n@@ def g():\n-    return 1\n+    return 2",
        "--- m.py\n+++ m.py\n@@ -1 +1 @@ def g():\n-    return 1\n+    return 2",
        codex("*** Update File: m.py", "@@ -6 +6 @@", "-    return 1", "+    return 2"),
        codex("*** Update File: m.py", "@@ def g @@", "-    return 1", "+    return 2"),
        codex("*** Update File: m.py", "@@ def g():", "-    return 1", "+    return 2"),
        codex("*** Update File: m.py", " def g():  ", "-    return 1", "+    return 2", ""),
        codex("*** Update File: m.py", "@@", "-    return 1", "+    return 2", "*** End of File"),
    ],
)
def test_patches_as_models_and_people_write_them(project, agent, patch):
    (project / "m.py").write_text(SOURCE)
    assert agent.succeed("apply_patch", patch=patch)["modified"] == ["m.py"]
    assert (project / "m.py").read_text() == SOURCE[:-2] + "2\n"


def test_a_patch_is_one_step_of_just_its_own_files(project, agent):
    project.sh("echo 1 > old; chmod 755 old; echo 2 > gone")
    before = files_of(project.folder)
    patch = codex(
        "*** Update File: old\n*** Move to: new/name\n@@\n-1\n+one",
        "*** Delete File: gone",
        "*** Add File: made\n+a\n+",
        "*** Update File: made\n@@\n+z",
    )
    result = agent.succeed("apply_patch", patch=patch)
    assert (result["added"], result["deleted"]) == (["new/name", "made"], ["old", "gone"])
    assert project.sh("cat new/name made; stat -c %a new/name") == "one\na\n\nz\n755\n"
    assert agent.undo()["step"]["summary"] == "old, new/name, gone, made"
    assert files_of(project.folder) == before
    assert not (project / "new").exists()


def test_like_hunks_go_in_order(project, agent):
    (project / "m.py").write_text(SOURCE)
    hunks = [f"@@\n-    return 1\n+    return {word}" for word in ("F", "G")]
    agent.succeed("apply_patch", patch=codex("*** Update File: m.py", *hunks))
    assert (project / "m.py").read_text() == SOURCE.replace("1", "F", 1).replace("1", "G")


@pytest.mark.parametrize(
    ("section", "error"),
    [
        ("*** Update File: m.py\n-    return 1\n+x", "ambiguous_match: .*line 2 and at line 6"),
        ("*** Update File: m.py\n-def h():\n+x", 'no_match: .*is line 1: "def f'),
        ("*** Update File: m.py\n@@ class C:\n-def g():", "no_match: .*after @@"),
        ("*** Update File: m.py\n@@ def g():\n+    pass", "no_match: .*where its lines go"),
        ("*** Update File: m.py\n-def g():\n@@\n-def f():", "no_match: .*in order"),
        ("*** Update File: m.py\n-def g():\nreturn\n+x", "invalid_argument: line 6 "),
        ("*** Add File: m.py\n+x", "already_exists: "),
        ("*** Update File: none\n-x", "not_found: "),
        ("*** Delete File: link", "invalid_argument: .*is a link"),
        ("*** Add File: ../out\n+x", "outside_workspace: "),
        ("*** Add File: m.py/x\n+x", "not_directory: "),
        ("*** Add File: new/first/x\n+x", ""),
    ],
)
def test_a_patch_that_fails_changes_no_file(project, agent, section, error):
    (project / "m.py").write_text(SOURCE)
    (project / "link").symlink_to("m.py")
    before = files_of(project.folder)
    message = agent.fail("apply_patch", patch=codex("*** Add File: new/first\n+1", section))
    assert re.match(error, message), message
    assert files_of(project.folder) == before
    assert not (project / "new").exists()


@pytest.mark.parametrize(
    ("patch", "problem"),
    [
        ("just words", "names no file"),
        ("@@ -1 +1 @@\n-a\n+b", "which name the file"),
        ("--- a\n+++ a\n@@ -1,3 +1,3 @@\n-1\nlost its space\n-3\n", "inside a hunk"),
        ("--- a\n+++ a\n@@ -1 +1 @@\n-1\n+x\nwords\n-3\n", "outside a hunk"),
        ("--- /dev/null\n+++ b/n\n@@ -0,0 +1,3 @@\n+a\nb\n c\n", "inside a hunk"),
        ("--- a\n+++ a\n@@ -1 +1 @@\n-1\n+x\n*** Update File: g\n@@\n+more", "Begin Patch"),
        ("diff --git a/a b/a\ndeleted file mode 100644\n", "more lines than the patch deletes"),
        ("--- a\n+++ a\n@@ 1\n+x", "where its lines go"),
        (codex("*** Update File: a\n@@ 2\n-3\n+x\n@@ 2\n@@ zzz\n+c"), "which is not there"),
        ("--- a/a\n+++ /dev/null\n@@ -1 +0,0 @@\n-1\n", "more lines than the patch deletes"),
        ("diff --git a/a b/a\nGIT binary patch\n", "binary"),
        ("diff --git a/l b/l\nnew file mode 120000\n", "a link"),
        ("*** Begin Patch\n*** Update File: a\n-1\n", "lacks its last line"),
    ],
)
def test_what_is_not_understood_is_not_skipped(project, agent, patch, problem):
    project.sh("seq 3 > a")
    assert problem in agent.fail("apply_patch", patch=patch)
    assert (project / "a").read_text() == "1\n2\n3\n"


@pytest.mark.parametrize(
    ("text", "hunks", "outcome"),
    [
        ("def run_all\nx\ndef run()\nx\n", "@@ def run\n-x\n+y", "def run_all\nx\ndef run()\ny\n"),
        ("A:\n1\n2\nA B:\n2\n", "@@ A\n-1\n+x\n@@ A\n-2\n+y", "A:\nx\ny\nA B:\n2\n"),
        ("f\na\ng(-1)\na\n", "@@ g(-1)\n-a\n+b", "f\na\ng(-1)\nb\n"),
        ("a\nb\n", "@@ -1,0 +2 @@\n+x", "a\nx\nb\n"),
        ("a \nb\na\n", "@@ -1 +1 @@\n-a\n+x", "x\nb\na\n"),
        ("a\r\nb\r\nc", "@@\n b\n-c", "a\r\nb"),
        ("x\nc\nx\n", "@@ -2 +2 @@\n-c\n+C\n@@ -1 +1 @@\n-x\n+X", "no_match: "),
        ("x\nc\nx\n", "@@ -2 +2 @@\n-x\n+X", "ambiguous_match: "),
    ],
)
def test_a_hunk_goes_where_it_was_meant_in_both_forms(project, agent, text, hunks, outcome):
    for patch in codex("*** Update File: f", hunks), f"--- f\n+++ f\n{hunks}\n":
        (project / "f").write_bytes(text.encode())
        if outcome.endswith(": "):
            assert agent.fail("apply_patch", patch=patch).startswith(outcome)
        else:
            agent.succeed("apply_patch", patch=patch)
            assert (project / "f").read_bytes().decode() == outcome


def test_line_numbers_do_not_count_after_someone_else_has_edited(project, agent):
    (project / "f").write_text("head\nx\nmid\nx\n")
    agent.succeed("read_file", path="f")
    (project / "f").write_text("new\nnew\nhead\nx\nmid\nx\n")
    for hunk, code in ("@@ -4 +4 @@\n-x\n+y", "ambiguous_match"), ("@@ -2,0 +3 @@\n+y", "no_match"):
        assert agent.fail("apply_patch", patch=f"--- f\n+++ f\n{hunk}").startswith(code)
    agent.succeed("apply_patch", patch="--- f\n+++ f\n@@ -3,2 +3,2 @@\n mid\n-x\n+y")
    assert (project / "f").read_text().endswith("x\nmid\ny\n")


def test_a_diff_of_two_folders(project, agent):
    project.sh("mkdir old new; echo 1 | tee old/gone gone; echo 2 > new/made")
    diff = project.sh("diff -ruN old new || true")
    assert "may mean" in agent.fail("apply_patch", patch=diff)
    project.sh("rm -r old new")
    agent.succeed("apply_patch", patch=diff)
    assert project.sh("ls; cat made") == "made\n2\n"


def test_modes_and_hard_links(project, agent):
    project.sh("echo 1 > x; chmod 755 x; echo 2 > y; echo 3 > h; ln h i")
    agent.succeed(
        "apply_patch", patch=codex("*** Delete File: y\n*** Update File: x\n*** Move to: y")
    )
    assert project.sh("cat y; stat -c %a y") == "1\n755\n"
    both = codex("*** Update File: h\n+one", "*** Update File: i\n+two")
    assert "hard link" in agent.fail("apply_patch", patch=both)


def test_a_diff_can_change_line_endings(project, agent):
    (project / "a").write_bytes(b"1\r\n2\r\n")
    agent.succeed("apply_patch", patch="--- a\n+++ a\n@@ -1,2 +1,2 @@\n-1\r\n+1\n 2\r\n")
    assert (project / "a").read_bytes() == b"1\n2\r\n"


def test_a_failure_half_way_is_taken_back(project, agent):
    project.sh("mkdir locked; echo 1 > a; echo 2 > b; echo 3 > locked/c")
    before = files_of(project.folder)
    lock = ["chattr", "+a"] if os.geteuid() == 0 else ["chmod", "a-w"]
    if subprocess.run([*lock, project / "locked"], check=False).returncode != 0:
        pytest.skip("this file system cannot keep root from deleting a file")
    try:
        sections = "*** Update File: a\n-1\n+x", "*** Add File: n\n+x", "*** Delete File: b"
        error = agent.fail("apply_patch", patch=codex(*sections, "*** Delete File: locked/c"))
    finally:
        subprocess.run(
            [lock[0], "-a" if os.geteuid() == 0 else "u+w", project / "locked"], check=True
        )
    assert error.endswith("; nothing was changed")
    assert files_of(project.folder) == before


def test_a_patch_obeys_the_policy_and_spares_what_undo_cannot_bring_back(project, tmp_path_factory):
    project.sh("echo 1 > .env; echo 2 > excluded")
    settings = tmp_path_factory.mktemp("settings") / "envhost.toml"

    def agent_with(policy):
        settings.write_text(
            'pipeline = ["policy", "checkpoint", "local"]\n'
            f'checkpoint.exclude = ["excluded"]\npolicy.{policy}\n'
        )
        return project.agent("-c", settings)

    agent = agent_with('deny_paths = [".env"]')
    for section in "*** Delete File: .env", "*** Add File: new/.env\n+x":
        assert agent.fail("apply_patch", patch=codex(section)).startswith("permission_denied: ")
    assert "did you mean" not in agent.fail("read_file", path=".ENV")
    delete = codex("*** Delete File: excluded")
    assert agent.fail("apply_patch", patch=delete).startswith("conflict: ")
    agent.succeed("apply_patch", patch=delete, force=True)
    denied = agent_with('deny_operations = ["write_file"]').fail("apply_patch", patch=delete)
    assert denied.startswith("permission_denied: ")
