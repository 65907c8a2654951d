"""Undo of what is ignored, large or in use."""

import contextlib
import mmap
import random
import shlex
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
from checkpoint_store import assert_sound, files_in, mebibytes_in

pytest_plugins = ["undo_fixtures"]

MIB = 2**20
ADD_ROWS = """
import os, sqlite3, sys
db = sqlite3.connect("dev.db")
db.execute("pragma journal_mode = wal")
db.execute("create table if not exists t (x)")
db.executemany("insert into t values (randomblob(1000))", [()] * int(sys.argv[1]))
db.commit()
if sys.argv[2:] == ["killed"]:
    os._exit(0)
if sys.argv[2:] == ["serves"]:
    print(flush=True)
    for _ in sys.stdin:
        db.execute("insert into t values (1)")
        db.commit()
        print(flush=True)
db.close()
"""


def python(script, *arguments):
    return shlex.join([sys.executable, "-c", script, *arguments])


def rows_in(database):
    with contextlib.closing(sqlite3.connect(database)) as db:
        assert db.execute("pragma integrity_check").fetchall() == [("ok",)]
        return db.execute("select count(*) from t").fetchone()[0]


def store_of(agent):
    return Path(agent.succeed("list_checkpoints", limit=1)["store"])


def test_git_clean_is_undone_and_the_log_names_what_it_took(project, agent, envhost):
    project.commit(1)
    project.sh(
        f"echo '/.venv\n/data\n/model.bin' > .git/info/exclude; "
        f"{sys.executable} -m venv --without-pip .venv; "
        "mkdir data; for n in $(seq 300); do echo $n > data/$n; done; "
        "head -c 50M /dev/urandom > model.bin"
    )
    before = files_in(project.folder)
    agent.sh("git clean -qfdx")
    log = envhost("log").stdout.decode()
    for line in ["D .venv/ (ignored", "D data/ (ignored, 300 files)", "D model.bin"]:
        assert line in log
    agent.undo()
    assert files_in(project.folder) == before
    assert_sound(store_of(agent))


def test_a_renamed_folder_is_renamed_back(project, agent):
    project.sh("echo /data > .gitignore; mkdir data; touch $(seq -f data/%g 300); mkfifo data/pipe")
    inode = (project / "data").stat().st_ino
    agent.sh("mv data data_old")
    (project / "data_old/1").write_text("a person's edit")
    agent.undo()
    assert (project / "data").stat().st_ino == inode
    assert (project / "data/1").read_text() == "a person's edit"
    assert not (project / "data_old").exists()


def test_a_dropped_table_comes_back(project, agent):
    project.sh(f"echo 'dev.db*' > .gitignore; {python(ADD_ROWS, '5000')}")
    agent.succeed("write_file", path="good.txt", content="good")
    agent.sh(python("import sqlite3; sqlite3.connect('dev.db').execute('drop table t')"))
    agent.undo()
    assert rows_in(project / "dev.db") == 5000
    assert (project / "good.txt").exists()


def test_an_idle_database_is_captured_though_its_times_prove_nothing(project, agent):
    """The times of a mapped file are not trusted, like those of a young file on FUSE or NFS."""
    agent.sh("touch first")
    project.sh(python(ADD_ROWS, "2000"))
    with (project / "dev.db").open("r+b") as file, mmap.mmap(file.fileno(), 0):
        agent.succeed("write_file", path="good.txt", content="good")
        agent.sh(python(ADD_ROWS, "1000"))
    agent.undo()
    assert rows_in(project / "dev.db") == 2000


def test_a_database_and_its_leftover_wal_move_together(project, agent):
    project.sh(f"echo 'dev.db*' > .gitignore; {python(ADD_ROWS, '2000')}")
    project.sh(python(ADD_ROWS, "10", "killed"))
    assert (project / "dev.db-wal").stat().st_size > 0
    agent.sh(python(ADD_ROWS, "1000"))
    agent.undo()
    assert rows_in(project / "dev.db") == 2010


def test_a_database_is_not_undone_in_part(project, agent):
    project.sh(python(ADD_ROWS, "2000"))
    agent.sh(python(ADD_ROWS, "1000"))
    project.sh(python(ADD_ROWS, "10", "killed"))
    assert '"dev.db" has changed since' in agent.fail("undo")
    agent.undo(force=True)
    assert rows_in(project / "dev.db") == 2000


@pytest.mark.parametrize("commits_since", [0, 1])
def test_a_database_that_a_server_has_open_is_busy(project, agent, commits_since):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    argv = [sys.executable, "-c", ADD_ROWS, "2000", "serves"]
    with subprocess.Popen(argv, cwd=project.folder, **pipes) as server:
        server.stdout.readline()
        before = agent.succeed("create_checkpoint")["id"]
        agent.sh(python(ADD_ROWS, "1000"))
        for _ in range(commits_since):
            server.stdin.write(b"\n")
            server.stdout.readline()
        for refusal in agent.fail("undo"), agent.fail("restore_checkpoint", id=before, force=True):
            assert refusal.startswith("busy: ")
            assert f"(pid {server.pid})" in refusal
    # Closing has moved the write-ahead log into the database, which is no change.
    if commits_since:
        assert agent.fail("undo").startswith("conflict")
    else:
        agent.undo()
    assert rows_in(project / "dev.db") == (3000 + commits_since if commits_since else 2000)


@pytest.mark.parametrize("step", ["rm dev.db", "rm dev.db*"])
def test_a_deleted_database_that_a_server_has_open_is_busy(project, agent, step):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    argv = [sys.executable, "-c", ADD_ROWS, "2000", "serves"]
    with subprocess.Popen(argv, cwd=project.folder, **pipes) as server:
        server.stdout.readline()
        agent.sh(step)
        assert f"(pid {server.pid})" in agent.fail("undo")


@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_a_database_that_is_being_written_is_captured_sound_or_not_at_all(project, agent, journal):
    script = f"""
import random, sqlite3, time
db = sqlite3.connect("dev.db", isolation_level=None)
db.executescript("pragma journal_mode = {journal}; pragma synchronous = off")
db.execute("create index i on t (x)")
print(flush=True)
while True:
    db.execute("update t set x = randomblob(1000) where rowid = ?", [random.randrange(8000)])
    time.sleep(0.0005)
"""
    project.sh(python(ADD_ROWS, "8000"))
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=project.folder, stdout=subprocess.PIPE
    ) as writer:
        writer.stdout.readline()
        made = [agent.succeed("create_checkpoint") for _ in range(6)]
        writer.kill()
    made.append(agent.succeed("create_checkpoint"))
    assert made[-1]["notCaptured"] == []
    for checkpoint in made:
        if checkpoint["notCaptured"] != [{"path": "dev.db", "reason": "in_use"}]:
            agent.succeed("restore_checkpoint", id=checkpoint["id"])
            assert rows_in(project / "dev.db") == 8000


@pytest.mark.parametrize("sign", ["conda-meta/history", "py311/pyvenv.cfg", "rm"])
def test_a_tagged_folder_is_captured_if_it_is_no_cache_after_all(project, agent, sign):
    tag = "echo 'Signature: 8a477f597d28d172789f06886806bc55' > out/CACHEDIR.TAG"
    project.sh(f"mkdir -p $(dirname out/{sign}); {tag}; touch out/{sign}")
    agent.sh("rm out/CACHEDIR.TAG" if sign == "rm" else "true")
    (project / "out/thesis").write_text("a person's")
    agent.sh("rm out/thesis")
    agent.undo()
    assert (project / "out/thesis").read_text() == "a person's"


def test_a_tagged_folder_is_captured_if_git_tracks_its_files(project, agent):
    tag = "echo 'Signature: 8a477f597d28d172789f06886806bc55' > out/CACHEDIR.TAG"
    project.sh(f"git init -q; mkdir out; {tag}; cp -r out cache; touch out/notes; git add out")
    (project / "out/notes").write_text("not committed")
    assert agent.sh("rm -r cache") is None
    agent.sh("rm -r out")
    agent.undo()
    assert (project / "out/notes").read_text() == "not committed"


@pytest.mark.parametrize("is_known_first", [False, True])
@pytest.mark.parametrize("top", [".", "nested"])
@pytest.mark.parametrize("cache", ["__pycache__", ".mypy_cache/3.12", "target"])
def test_what_git_tracks_in_an_ignored_cache_comes_back(project, agent, cache, top, is_known_first):
    project.sh(
        f"""git init -q {top}; cd {top}; mkdir -p {cache}; echo {cache} > .gitignore
        echo 'Signature: 8a477f597d28d172789f06886806bc55' > {cache}/CACHEDIR.TAG
        echo staged > {cache}/kept"""
    )
    if is_known_first:
        agent.succeed("create_checkpoint")
    project.sh(f"cd {top}; git add -f {cache}/kept; echo edited > {cache}/kept")
    for command in f"rm -r {cache}", f"git rm -qf --cached {cache}/kept; echo 3 > {cache}/kept":
        assert agent.sh(f"cd {top}; {command}")["lost"] == []
        agent.undo()
        assert (project / top / cache / "kept").read_text() == "edited\n"


def test_the_rest_of_a_cache_with_a_tracked_file_is_still_a_cache(project, agent):
    kept, other = project / "__pycache__/a.one.pyc", project / "__pycache__/a.two.pyc"
    project.sh(f"git init -q; mkdir __pycache__; echo 1 > a.py; echo 1 > {kept}; git add -f .")
    assert agent.sh(f"echo compiled > {other}") is None
    agent.sh("echo 2 > a.py")
    agent.undo()
    assert (kept.read_text(), other.exists()) == ("1\n", False)
    agent.sh("git rm -qrf __pycache__")
    assert agent.sh(f"mkdir __pycache__; echo compiled > {kept}") is None
    agent.undo()
    assert kept.read_text() == "1\n"


@pytest.mark.parametrize("size", [4096, MIB])
@pytest.mark.parametrize("captured_first", [False, True])
def test_stores_through_a_live_mapping_come_back_or_are_lost(project, agent, size, captured_first):
    script = """
import mmap, sys
with open("mapped", "r+b") as file:
    memory = mmap.mmap(file.fileno(), 0)
for line in sys.stdin.buffer:
    memory[:1] = line[:1]
    print(flush=True)
"""
    (project / "mapped").write_bytes(bytes(size))
    if captured_first:
        agent.sh("sleep 0.05")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([sys.executable, "-c", script], cwd=project.folder, **pipes) as writer:
        for byte in b"12":
            agent.sh("sleep 0.05")
            writer.stdin.write(bytes([byte]) + b"\n")
            writer.stdout.readline()
        if agent.sh("rm mapped")["lost"] == ["mapped"]:
            assert agent.fail("undo").startswith("conflict")
        else:
            agent.undo()
            assert (project / "mapped").read_bytes()[:1] == b"2"


def test_a_growing_log_is_stored_about_once(project, agent):
    (project / "big.log").write_bytes(random.Random(1).randbytes(20 * MIB))
    for _ in range(20):
        assert agent.sh("echo line >> big.log")["paths"] == ["big.log"]
    assert mebibytes_in(store_of(agent)) < 40
    agent.undo()
    assert (project / "big.log").stat().st_size == 20 * MIB + 19 * 5


def test_an_insertion_stores_only_the_chunks_around_it(project, agent):
    content = random.Random(2).randbytes(30 * MIB)
    (project / "large").write_bytes(content)
    agent.sh("true")
    before = mebibytes_in(store_of(agent))
    (project / "large").write_bytes(content[:MIB] + b"inserted" + content[MIB:])
    agent.sh("true")
    assert mebibytes_in(store_of(agent)) - before < 4


def test_a_changed_excluded_file_is_lost_and_stops_undo(project):
    (project / "a.toml").write_text('[checkpoint]\nexclude = ["secret.db"]')
    (project / "secret.db").write_text("one")
    agent = project.agent("-c", project / "a.toml")
    agent.succeed("write_file", path="good.txt", content="good")
    assert agent.sh("echo two > secret.db")["lost"] == ["secret.db"]
    assert '"secret.db" was not captured' in agent.fail("undo")
    assert (project / "good.txt").exists()


def test_a_label_outlasts_any_number_of_idle_commands(project):
    (project / "a.toml").write_text("[checkpoint]\nmax_checkpoints = 20")
    agent = project.agent("-c", project / "a.toml")
    agent.sh("echo labelled > a")
    agent.succeed("create_checkpoint", label="good")
    agent.sh("echo later > a")
    for _ in range(210):
        agent.sh("true")
    agent.undo()
    for number in range(50):
        agent.sh(f"echo {number} > a")
    agent.succeed("restore_checkpoint", id="good")
    assert (project / "a").read_text() == "labelled\n"
    assert (store_of(agent) / "envhost-log").read_bytes().count(b"\n") < 80
    assert_sound(store_of(agent))


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_a_label_outlasts_more_idle_commands_than_the_default_cap(project, agent):
    agent.sh("echo labelled > a")
    agent.succeed("create_checkpoint", label="good")
    agent.sh("echo later > a")
    for _ in range(20_010):
        agent.sh("true")
    agent.undo()
    agent.sh("rm a")
    agent.succeed("restore_checkpoint", id="good")
    assert (project / "a").read_text() == "labelled\n"


def test_packs_are_merged(project, agent):
    for step in range(100):
        agent.sh(f"for n in 1 2 3; do echo {step} $n > $n; done")
    store = store_of(agent)
    agent.close()
    assert len(list(store.glob("objects/pack/*.idx"))) < 16
    assert_sound(store)


def test_sparse_files_past_the_cap_can_be_deleted_and_undone(project, agent):
    agent.sh("for n in $(seq 330); do truncate -s 32M $n; done")
    agent.sh("rm ./*")
    agent.undo()
    assert [file.stat().st_size for file in project.folder.iterdir()] == [32 * MIB] * 330
    agent.undo()
    assert list(project.folder.iterdir()) == []
