"""Two agents, a person and a background writer share a repository, and any step may be undone.

An undo must either change nothing or invert that step alone, every checkpoint must restore byte for
byte, and git and SQLite must find their files sound. ENVHOST_TEST_SEEDS is how many seeds to run,
and ENVHOST_TEST_FIRST_SEED where to start.
"""

import contextlib
import hashlib
import os
import random
import shlex
import shutil
import sqlite3
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from checkpoint_store import assert_sound
from raw_mcp import wait_until

pytest_plugins = ["undo_fixtures"]

FIRST_SEED = int(os.environ.get("ENVHOST_TEST_FIRST_SEED", "1"))
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("ENVHOST_TEST_SEEDS", "4")))
TURNS = 50
LOG = "server.log"
TEXTS = ["a.txt", "b.txt", "src/c.txt", "src/d.txt"]
ROWS = "the rows of dev.db"
DATABASE = {ROWS, "dev.db", "dev.db-wal", "dev.db-journal", "dev.db-shm"}
SQL = """
import os, sqlite3, sys
db = sqlite3.connect("dev.db", isolation_level=None)
db.executescript("pragma journal_mode = wal; pragma synchronous = off")
db.executescript("create table if not exists t (x);" + sys.argv[1])
os._exit(0) if sys.argv[2] == "killed" else db.close()
"""

# They act on the text file $f, its line $l and the number $n. Many fail, which is fine.
COMMANDS = [
    *['sed -i "${l}s/.*/edit $n/" $f'] * 6,
    "echo $n > new$l",
    "rm -f $f new$l",
    "chmod 7$((l % 2))0 $f",
    "mv src moved || mv moved src",
    "mkdir -p data/$l; echo $n > data/$l/file",
    "rm -rf data",
    "yes $n | head -c 5M > large",
    "echo $n | dd of=large bs=1 seek=${l}00000 conv=notrunc",
    "git add -A; git commit -qm $n",
    "git add $f",
    "git reset -q --hard HEAD~",
    "git checkout -qb branch$n",
    "git checkout -q main",
    "git branch -f other HEAD~; git tag tag$n",
    "git stash -q",
    "git stash pop -q",
    "git status; git pack-refs --all",
    "git gc -q --prune=now",
    f"git clean -qfdx -e {LOG}",
    "cat $f",
]


def files_of(folder):
    """Each path's mode and content. SQLite's shared memory is no part of any state."""
    found = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(parent, name) for name in folders + files):
            content = None if path.is_dir() else path.read_bytes()
            if content and len(content) > 10_000:
                content = hashlib.sha1(content).digest()
            found[str(path.relative_to(folder))] = (stat.S_IMODE(path.stat().st_mode), content)
    return {path: node for path, node in found.items() if path not in (LOG, "dev.db-shm")}


def rows_of(folder):
    """A digest of them, from a copy, since opening the database can change its files."""
    with tempfile.TemporaryDirectory() as copy:
        for path in folder.glob("dev.db*"):
            shutil.copy(path, copy)
        if not Path(copy, "dev.db").exists():
            return {}
        with contextlib.closing(sqlite3.connect(Path(copy, "dev.db"))) as database:
            return {ROWS: hashlib.sha1("".join(database.iterdump()).encode()).digest()}


def git_state_of(project):
    """Each ref and each staged path, by a name that no file has."""
    text = project.sh(
        "echo HEAD $(cat .git/HEAD); git for-each-ref --format='%(refname) %(objectname)'; "
        'git ls-files --stage | awk \'{ print "index/" $3 "/" $4, $1, $2 }\''
    )
    return {
        f"git:{name}": rest for name, _, rest in (line.partition(" ") for line in text.splitlines())
    }


def merged_by_git(base, ours, theirs):
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("ours", "base", "theirs")]
        for path, content in zip(paths, (ours, base, theirs), strict=True):
            path.write_bytes(content)
        done = subprocess.run(["git", "merge-file", "-p", *paths], capture_output=True, check=False)
        return done.stdout if done.returncode == 0 else "git finds a conflict"


def three_way(before, after, now):
    if before == after or now == before:
        return now
    return before if now == after else "a conflict"


class Trial:
    def __init__(self, project, seed):
        self.project = project
        self.random = random.Random(seed)
        self.story = []
        (project / "src").mkdir()
        for name in TEXTS:
            (project / name).write_text("".join(f"{name} {line}\n" for line in range(20)))
        project.sh(f"git init -q; printf '%s\\n' {LOG} 'dev.db*' /data /large > .gitignore")
        project.sh("git add -A; git commit -qm 1; git commit -qm 2 --allow-empty")
        sessions = self.random.choice([("one", "one"), ("one", "two")])
        self.agents = [project.agent("--session", session) for session in sessions]
        self.steps = {}  # by id: the agent, and the states before and after
        self.active = []  # the ids of those that are not undone
        self.saved = {}
        self.state = self.look()

    def look(self):
        return (
            files_of(self.project.folder)
            | rows_of(self.project.folder)
            | git_state_of(self.project)
        )

    def command(self):
        if self.random.random() < 0.15:
            sql = self.random.choice(["insert into t values (randomblob(9000))", "delete from t"])
            ending = self.random.choice(["killed", "closed"])
            return shlex.join([sys.executable, "-S", "-c", SQL, sql, ending])
        return (
            f"f={self.random.choice(TEXTS)}; l={self.random.randrange(1, 20)}; "
            f"n={self.random.randrange(10**6)}; ({self.random.choice(COMMANDS)}) 2>&1 || true"
        )

    def work(self, agent):
        before = self.state
        if self.random.random() < 0.25:
            path, content = self.random.choice(["note", "docs/note"]), str(self.random.random())
            self.story.append(f"agent {self.agents.index(agent)} writes {path}")
            agent.call("read_file", path=path)  # a write from a stale read is refused
            changes = agent.succeed("write_file", path=path, content=content).get("changes")
        else:
            self.story.append(f"agent {self.agents.index(agent)}: {(command := self.command())}")
            changes = agent.sh(command)
        self.state = self.look()
        assert changes or self.state == before, "a change went unreported"
        if changes:
            assert changes["lost"] == []
            assert LOG not in changes["paths"]
            self.story.append(f"  that is step {changes['step']}")
            self.steps[changes["step"]] = (agent, before, self.state)
            self.active.append(changes["step"])

    def undo(self, agent):
        own = [step for step in self.active if self.steps[step][0] is agent]
        named = not own or self.random.random() < 0.6
        step = self.random.choice(self.active[-6:]) if named else own[-1]
        self.story.append(f"undo of {step}, named: {named}")
        result = agent.call("undo", **({"step": step} if named else {}))
        now, self.state = self.state, self.look()
        _, before, after = self.steps[step]
        touched = {path for path in before | after if before.get(path) != after.get(path)}
        if result["isError"]:
            self.story.append("  " + result["content"][0]["text"])
            assert result["content"][0]["text"].startswith("conflict")
            assert self.state == now, "a refused undo changed something"
            assert now != after, "an undo was refused though nothing had changed since"
            return
        assert result["structuredContent"]["step"]["id"] == step
        self.active.remove(step)
        if touched & DATABASE:
            touched |= DATABASE
            # Moving the write-ahead log into the database is no change.
            if now.get(ROWS) == after.get(ROWS):
                now = now | {path: after.get(path) for path in DATABASE}
        expected = self.inverse(touched, before, after, now)
        assert self.state == {path: node for path, node in expected.items() if node}
        self.check_soundness()

    def inverse(self, touched, before, after, now):
        expected = dict(now)
        old, new = next(
            (
                (a, b)
                for a, b in [("src", "moved"), ("moved", "src")]
                if a in before and b in after and a not in after and b not in before
            ),
            ("", ""),
        )
        if old and new in now and old not in now:
            # A folder is renamed back with whatever is in it by now.
            def renamed(state):
                return {
                    (old + path[len(new) :] if path.split("/")[0] == new else path): node
                    for path, node in state.items()
                }

            now, after, expected = renamed(now), renamed(after), renamed(now)
            touched = {path for path in before | after if before.get(path) != after.get(path)}
        for path in touched:
            versions = before.get(path), after.get(path), now.get(path)
            expected[path] = three_way(*versions)
            if expected[path] == "a conflict" and all(versions) and not path.startswith("git:"):
                modes, contents = zip(*versions, strict=True)
                content = three_way(*contents)
                if content == "a conflict":
                    content = merged_by_git(contents[1], contents[2], contents[0])
                expected[path] = (three_way(*modes), content)
        # A folder that the step made stays for as long as somebody else's file is in it.
        for path in [
            path for path, node in expected.items() if node and not path.startswith("git:")
        ]:
            for parent in map(str, Path(path).parents[:-1]):
                expected[parent] = expected.get(parent) or now[parent]
        return expected

    def check_soundness(self):
        self.project.assert_git_is_sound()
        if (self.project / "dev.db").exists():
            with tempfile.TemporaryDirectory() as copy:
                for file in self.project.folder.glob("dev.db*"):
                    shutil.copy(file, copy)
                with contextlib.closing(sqlite3.connect(Path(copy, "dev.db"))) as db:
                    assert db.execute("pragma integrity_check").fetchall() == [("ok",)]

    def play(self):
        for _ in range(TURNS):
            roll, agent = self.random.random(), self.random.choice(self.agents)
            if roll < 0.5 or not self.active:
                self.work(agent)
            elif roll < 0.65:
                self.story.append(f"person: {(command := self.command())}")
                self.project.sh(command)
                self.state = self.look()
            elif roll < 0.75:
                self.saved[agent.succeed("create_checkpoint")["id"]] = self.state
            else:
                self.undo(agent)

    def restore_all(self):
        for checkpoint, wanted in self.saved.items():
            self.story.append(f"restore {checkpoint}")
            restored = self.agents[0].succeed("restore_checkpoint", id=checkpoint)
            now = self.look()
            differing = {path for path in wanted | now if wanted.get(path) != now.get(path)}
            short = {
                path.removeprefix("git:").removeprefix("refs/").removeprefix("heads/")
                for path in differing
            }
            assert short == set(restored.get("keptRefs", []))
            self.check_soundness()


@pytest.mark.parametrize("seed", SEEDS)
def test_an_undo_changes_nothing_or_inverts_its_step_alone(project, seed):
    trial = Trial(project, seed)
    count = f"n=0; while :; do n=$((n + 1)); echo $n; sleep 0.003; done > {LOG}"
    with subprocess.Popen(["sh", "-c", count], cwd=project.folder) as writer:
        try:
            wait_until((project / LOG).exists)
            trial.play()
            numbers = (project / LOG).read_text().split()
            assert numbers == [str(number + 1) for number in range(len(numbers))]
            trial.restore_all()
        except AssertionError:
            print("\n".join(trial.story))
            raise
        finally:
            writer.kill()
    store = Path(trial.agents[0].succeed("list_checkpoints")["store"])
    for agent in trial.agents:
        agent.close()
    assert_sound(store)
