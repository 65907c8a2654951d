"""The limits on files, listings, searches and watches."""

import base64
import json
import os
import subprocess

import pytest
from capped_environment import assert_error, make_files, make_sparse
from limit_rows import KIB, MIB, limit
from raw_mcp import RawClient

pytest_plugins = ["capped_environment"]

DEEP = "d/" * 514


@limit("Files", "A path")
def test_paths(env, tmp_path):
    (tmp_path / "0").write_text("reached")
    for number in range(1, 42):
        (tmp_path / str(number)).symlink_to(str(number - 1))
    assert env("read_file", path="./" * 2047 + "0")["content"] == "reached"
    env.refuses("invalid_argument: 4095 bytes", "read_file", path="./" * 2047 + "10")
    assert env("read_file", path="40")["content"] == "reached"
    env.refuses("invalid_argument: symbolic links", "read_file", path="41")


@limit("Files", "Depth of a folder")
@limit("Files", "Folders in watches")
def test_deep_folders(env, envhost):
    env.sh(f"mkdir -p {DEEP}")
    error = "too_large: 512 folders deep"
    env.refuses(error, "list_files", recursive=True)
    env.refuses(error, "find_files", pattern="x")
    env.refuses(error, "search_files", pattern="x")
    env.refuses(error, "start_watch", path=".", recursive=True)
    done = envhost("call", "export_archive", '{"path": "."}', "--output", os.devnull, code=1)
    assert_error(json.loads(done.stdout)["error"], error)

    env("delete_file", path="d")
    assert env("list_files")["entries"] == []
    watch = env("start_watch", path=".", recursive=True)
    env.sh(f"mkdir -p {DEEP}")
    assert env("watch_events", **watch)["overflowed"]
    env.sh("rm -r d")


@limit("Files", "A page of `read_file`")
def test_a_page_of_text(env, tmp_path):
    make_sparse(tmp_path / "large", 10_000 * MIB, b"x" * (11 * MIB))
    page = env("read_file", path="large")
    assert (len(page["content"]), page["hasMore"]) == (10 * MIB, True)
    env.refuses(f"invalid_argument: {100 * MIB}", "read_file", path="large", maxBytes=100 * MIB + 1)


@limit("Files", "A page of `read_file`")
@pytest.mark.memory(640)
def test_a_page_of_base64(env, tmp_path):
    make_sparse(tmp_path / "large", 10_000 * MIB)
    page = env("read_file", path="large", encoding="base64")
    assert (len(base64.b64decode(page["content"])), page["hasMore"]) == (100 * MIB, True)


@limit("Files", "A file for `edit_file`")
def test_a_file_too_large_to_edit(env, tmp_path):
    make_sparse(tmp_path / "large", 64 * MIB + 1, b"a")
    env.refuses("too_large: 64 MiB", "edit_file", path="large", search="a", replace="b")


@limit("Files", "A file for `edit_file`")
@pytest.mark.memory(400)
def test_an_edit_that_would_make_a_terabyte(env, tmp_path):
    (tmp_path / "small").write_text("a" * MIB)
    edit = {"search": "a", "replace": "b" * MIB, "replaceAll": True}
    env.refuses("too_large: 128 MiB", "edit_file", path="small", **edit)
    assert (tmp_path / "small").stat().st_size == MIB


@limit("Files", "`edits`")
def test_many_edits(env):
    env("write_file", path="f", content="a")
    edit = {"search": "a", "replace": "a"}
    assert env("edit_file", path="f", edits=[edit] * 1000)["replacements"] == 1000
    env.refuses("too_large: 1000", "edit_file", path="f", edits=[edit] * 1001)


@limit("Files", "A patch")
@pytest.mark.memory(1000)
def test_a_large_patch(env, tmp_path):
    def patch(heading, count):
        sections = "".join(f"*** {heading} File: f{number}\n" for number in range(count))
        return f"*** Begin Patch\n{sections}*** End Patch"

    env.refuses("too_large: 1000", "apply_patch", patch=patch("Add", 1001))
    assert len(env("apply_patch", patch=patch("Add", 1000))["added"]) == 1000
    for number in range(5):
        make_sparse(tmp_path / f"f{number}", 60 * MIB, b"a")
    env.refuses("too_large: 256 MiB", "apply_patch", patch=patch("Delete", 5))


@limit("Files", "Files whose reads")
def test_old_reads_are_forgotten(envhost_program, tmp_path, tmp_path_factory):
    make_files(tmp_path, 20_001, b"old")
    (settings := tmp_path_factory.mktemp("settings") / "s.toml").write_text('pipeline = ["local"]')
    with RawClient([envhost_program, "-c", settings, "--workspace", tmp_path, "mcp"]) as client:
        for number in range(20_001):
            client.succeed("read_file", path=f"f{number:07}")
        (tmp_path / "f0000000").write_text("new")  # they are all one file
        assert client.fail("write_file", path="f0000001", content="").startswith("conflict")
        client.succeed("write_file", path="f0000000", content="")


@limit("Files", "`context`")
def test_context(env, tmp_path):
    (tmp_path / "f").write_text("x" * 400 + "\nneedle\n" + "x" * 401)
    (match,) = env("search_files", pattern="needle", context=100)["matches"]
    assert (match["before"], match["after"]) == (["x" * 400], ["[... a long line, left out ...]"])
    env.refuses("invalid_argument: 100", "search_files", pattern="needle", context=101)


@limit("Files", "A UTF-16 file")
@pytest.mark.parametrize(("size", "start"), [(KIB, "hi"), (64 * MIB + 2, "\ufffd\ufffdh\0i\0")])
def test_a_utf16_file(env, tmp_path, size, start):
    make_sparse(tmp_path / "wide", size, "\ufeffhi".encode("utf-16-le"))
    assert env("read_file", path="wide", maxBytes=100)["content"].startswith(start)


@limit("Files", "A page of a listing")
def test_pages_by_count(env, tmp_path):
    make_files(tmp_path, 10_001, b"needle\n")
    for operation, arguments, key in [
        ("list_files", {}, "entries"),
        ("find_files", {"pattern": "f*"}, "paths"),
        ("search_files", {"pattern": "needle"}, "matches"),
    ]:
        page = env(operation, **arguments)
        assert (len(page[key]), page["hasMore"]) == (10_000, True)
        env.refuses("invalid_argument: 1000000", operation, **arguments, limit=1_000_001)


@limit("Files", "A page of a listing")
def test_a_page_by_size(env, tmp_path):
    (tmp_path / "f0").write_text(("x" * 399 + "\n") * 100_000)
    for number in range(1, 40):
        os.link(tmp_path / "f0", tmp_path / f"f{number}")
    page = env("search_files", pattern="x", limit=1_000_000)
    assert page["hasMore"]
    assert 9 * MIB < len(json.dumps(page)) < 11 * MIB
    assert [each["line"] for each in page["matches"]] == list(range(1, len(page["matches"]) + 1))
    (far,) = env("search_files", pattern="x", offset=1_700_004, limit=1)["matches"]
    assert (far["path"], far["line"]) == (sorted(os.listdir(tmp_path))[17], 5)


@limit("Files", "A file's `attributes`")
def test_attributes(env):
    file = {"path": "f", "content": ""}
    env.refuses("too_large: 4096", "write_file", **file, attributes={"a": "x" * 4096})
    env.refuses("invalid_argument: 250", "write_file", **file, attributes={"a" * 251: ""})


@limit("Files", "Watches")
def test_watches(env):
    watches = [env("start_watch", path=".") for _ in range(64)]
    env.refuses("busy: 64 watches", "start_watch", path=".")
    env("stop_watch", **watches[0])
    env("start_watch", path=".")


@limit("Files", "Changes waiting in a watch")
def test_changes_in_a_watch(env, tmp_path):
    watch = env("start_watch", path=".")
    make_files(tmp_path, 10_001)
    news = env("watch_events", **watch)
    assert (len(news["events"]), news["overflowed"]) == (10_000, True)


@limit("Files", "Folders in watches")
def test_the_systems_watches(envhost_program, tmp_path):
    # The limit is lowered only within a new user namespace.
    script = 'echo 3 > /proc/sys/user/max_inotify_watches && exec "$@"'
    lowered = ["unshare", "--user", "--map-root-user", "sh", "-c", script, "sh"]
    if subprocess.run([*lowered, "true"], check=False).returncode != 0:
        pytest.skip("this user cannot set limits in a user namespace")
    (tmp_path / "a/b/c/d").mkdir(parents=True)
    argv = [*lowered, envhost_program, "call", "start_watch", '{"path": ".", "recursive": true}']
    done = subprocess.run(argv, cwd=tmp_path, capture_output=True, check=False)
    assert_error(json.loads(done.stdout)["error"], "too_large: fs.inotify.max_user_watches")


@limit("Files", "A glob")
def test_globs(env):
    for pattern in ["x" * 4096, "{a,b}" * 10]:
        assert env("find_files", pattern=pattern)["paths"] == []
    env.refuses("invalid_argument: 4096", "find_files", pattern="x" * 4097)
    for braces in [11, 800]:
        env.refuses("too_large: 1024", "find_files", pattern="{a,b}" * braces)


@limit("Files", "A search pattern")
def test_search_patterns(env):
    assert env("search_files", pattern="x" * (16 * KIB))["matches"] == []
    env.refuses("invalid_argument: 16384", "search_files", pattern="x" * (16 * KIB + 1))


@limit("Files", "A searched line")
def test_a_long_line(env, tmp_path):
    (tmp_path / "wide").write_bytes(b"x" * (40 * MIB) + b"needle" + b"x" * KIB + b"\nneedle\n")
    long, short = env("search_files", pattern="needle")["matches"]
    assert (long["line"], short["line"], len(long["text"].strip("."))) == (1, 2, 400)
    assert "needle" in long["text"]


@limit("Files", "A `.gitignore`")
def test_a_large_gitignore(env, tmp_path):
    make_sparse(
        tmp_path / ".gitignore", 10_000 * MIB, b"*.early\n".ljust(MIB - 2, b"#") + b"\n*.late\n"
    )
    for name in ["a.early", "a.late"]:
        (tmp_path / name).touch()
    assert env("find_files", pattern="a.*")["paths"] == ["a.late"]
