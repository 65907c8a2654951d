"""E2B's SDK reads, writes, lists and watches files."""

import hashlib
import io
import random
from datetime import UTC, datetime

import e2b
import httpx2
import pytest
from e2b import FilesystemEventType as Event
from e2b import FileType
from e2b_sdk_fixtures import HOME, sh
from raw_mcp import wait_until

pytest_plugins = ["docker_fixtures", "e2b_sdk_fixtures"]

# It holds what looks like the end of a part.
BINARY = random.Random(1).randbytes(1_500_000) + b"\r\n--\r\n\r\n"
ODD_NAMES = ["a b", "é✓", "a+b&c=d?e#f", "100%25", "-rf", "semi;colon", "$(x)'*"]


def test_a_file_is_written_with_its_parents_and_read_in_every_format(sdk, box):
    written = box.files.write("new/deep/a.txt", "é✓\r\n")
    assert (written.name, written.path) == ("a.txt", f"{HOME}/new/deep/a.txt")
    assert written.type == FileType.FILE
    assert box.files.read("~/new/deep/a.txt") == "é✓\r\n"
    assert box.files.read(written.path, format="bytes") == "é✓\r\n".encode()
    assert sdk.read_stream(box.files, written.path) == "é✓\r\n".encode()
    box.files.write(written.path, "")
    assert box.files.read(written.path) == ""


@pytest.mark.parametrize("how", [{}, {"use_octet_stream": True}, {"gzip": True}], ids=str)
def test_bytes_and_streams_arrive_whole(sdk, box, how):
    box.files.write("bytes", BINARY, **how)
    box.files.write("/tmp/stream", io.BytesIO(BINARY), **how)
    digests = sh(box, "sha256sum bytes /tmp/stream; rm /tmp/stream").split()[::2]
    assert digests == [hashlib.sha256(BINARY).hexdigest()] * 2
    assert box.files.read("bytes", format="bytes", gzip="gzip" in how) == BINARY
    assert sdk.read_stream(box.files, "bytes") == BINARY


def test_many_files_go_in_one_call_under_their_whole_paths(box):
    contents = {f"many/{name}": name for name in ODD_NAMES} | {f"{HOME}/other/empty": ""}
    written = box.files.write_files([{"path": p, "data": data} for p, data in contents.items()])
    assert [each.name for each in written] == [*ODD_NAMES, "empty"]
    assert {path: box.files.read(path) for path in contents} == contents


def test_odd_names_are_kept(box):
    names = [*ODD_NAMES, 'quo"te', "back\\slash", "new\nline"]
    for name in names:
        assert box.files.write(name, name).name == name
        assert box.files.read(name) == name
    assert sorted(each.name for each in box.files.list(".")) == sorted(names)


def test_a_write_keeps_the_mode_and_goes_through_a_link(box):
    sh(box, "touch run; chmod 750 run; ln -s run link")
    box.files.write("link", "new")
    assert sh(box, "stat -c %a run; readlink link; cat run") == "750\nrun\nnew"


def test_metadata_stays_with_a_file(box):
    metadata = {"author": "some one", "kind": "note"}
    assert box.files.write("a", "x", metadata=metadata).metadata == metadata
    assert box.files.get_info("a").metadata == metadata
    assert box.files.rename("a", "b").metadata == metadata
    assert [each.metadata for each in box.files.list(".")] == [metadata]


def test_a_file_belongs_to_the_user_who_wrote_it(box):
    box.files.write("/tmp/nobodys", "x", user="nobody")
    assert box.files.get_info("/tmp/nobodys").owner == "nobody"
    box.files.remove("/tmp/nobodys", user="nobody")
    with pytest.raises(e2b.AuthenticationException):
        box.files.read("/etc/passwd", user="stranger")


def test_a_list_goes_as_deep_as_asked_in_name_order(box):
    sh(box, "mkdir -p top/b/deep; touch top/{c,a,.hidden} top/b/{x,deep/y}")

    def listed(**options):
        return [each.path.removeprefix(f"{HOME}/top/") for each in box.files.list("top", **options)]

    assert listed() == [".hidden", "a", "b", "c"]
    assert listed(depth=2) == [".hidden", "a", "b", "b/deep", "b/x", "c"]
    assert listed(depth=9) == [".hidden", "a", "b", "b/deep", "b/deep/y", "b/x", "c"]
    assert [each.type for each in box.files.list("top/b")] == [FileType.DIR, FileType.FILE]


def test_info_describes_files_folders_and_links(box):
    sh(box, "printf 12345 > f; chmod 640 f; touch -d @1700000000 f; mkdir d; ln -s f l; ln -s no x")
    info = box.files.get_info("f")
    assert (info.name, info.path, info.type, info.size) == ("f", f"{HOME}/f", FileType.FILE, 5)
    assert (info.mode, info.permissions, info.symlink_target) == (0o640, "-rw-r-----", None)
    assert info.modified_time == datetime.fromtimestamp(1_700_000_000, UTC)
    folder = box.files.get_info("d")
    assert (folder.type, folder.permissions[0]) == (FileType.DIR, "d")
    link = box.files.get_info("l")
    assert (link.name, link.symlink_target) == ("l", f"{HOME}/f")
    # The older SDK knows a link only by its target.
    assert link.type == (FileType.SYMLINK if hasattr(link, "symlink_target_type") else info.type)
    assert box.files.get_info("x").symlink_target
    assert box.files.get_info("/etc/passwd").owner == "root"


def test_folders_are_made_moved_and_removed(box):
    assert box.files.make_dir("a/b") is True
    assert box.files.make_dir("a/b") is False
    box.files.write("a/b/file", "x")
    moved = box.files.rename("a", "new/parent/z")
    assert (moved.name, moved.path, moved.type) == ("z", f"{HOME}/new/parent/z", FileType.DIR)
    assert not box.files.exists("a")
    assert box.files.exists("new/parent/z/b/file")
    box.files.remove("new")
    box.files.remove("new")
    assert box.files.list(HOME) == []


def test_a_rename_replaces_a_file_and_removing_a_link_spares_its_target(box):
    sh(box, "mkdir d; echo new > a; echo old > d/b; ln -s d link")
    box.files.rename("a", "d/b")
    box.files.remove("link")
    assert sh(box, "ls; cat d/b") == "d\nnew\n"


def test_errors_are_the_sdks_own_exceptions(sdk, box):
    files = box.files
    sh(box, "mkdir folder; touch file")
    for call in [files.read, files.list, files.get_info, lambda path: files.rename(path, "b")]:
        with pytest.raises(e2b.FileNotFoundException, match="missing"):
            call("missing")
    with pytest.raises(e2b.FileNotFoundException):
        sdk.watch(files, "missing")
    for call in [files.read, lambda path: files.write(path, "x")]:
        with pytest.raises(e2b.InvalidArgumentException, match="folder"):
            call("folder")
    for call in [files.list, files.make_dir, lambda path: sdk.watch(files, path)]:
        with pytest.raises(e2b.InvalidArgumentException, match="file"):
            call("file")


def test_a_watch_sees_each_kind_of_change_in_its_own_folder_only(sdk, box):
    sh(box, "mkdir -p w/sub; touch w/{written,moved,removed,changed}")
    handle, events = sdk.watch(box.files, "w")
    sh(box, "cd w; touch sub/deep; echo x >> written; mv moved to; rm removed; chmod 600 changed")
    box.files.write("w/made", "x")
    expected = {
        ("written", Event.WRITE),
        ("moved", Event.RENAME),
        ("to", Event.CREATE),
        ("removed", Event.REMOVE),
        ("changed", Event.CHMOD),
        ("made", Event.CREATE),
    }
    wait_until(lambda: expected <= {(each.name, each.type) for each in events()})
    assert {each.name for each in events()} == {name for name, _ in expected}
    assert all(each.entry is None for each in events())
    handle.stop()


def test_a_recursive_watch_follows_new_folders_and_can_include_entries(sdk, box):
    box.files.make_dir("w/old")
    handle, events = sdk.watch(box.files, "w", recursive=True, include_entry=True)
    box.files.make_dir("w/new")
    wait_until(lambda: "new" in [each.name for each in events()])
    sh(box, "printf 123 > w/old/a; printf 12345 > w/new/b")
    expected = {("old/a", f"{HOME}/w/old/a", 3), ("new/b", f"{HOME}/w/new/b", 5)}
    wait_until(
        lambda: expected <= {(e.name, e.entry.path, e.entry.size) for e in events() if e.entry}
    )
    handle.stop()


def test_signed_urls_need_no_header(box, stand_in):
    with stand_in.client() as anyone:
        for options in [{}, {"user": "root", "use_signature_expiration": 600}]:
            content = f"sent with {options}".encode()
            sent = anyone.post(box.upload_url("é &.txt", **options), files={"file": content})
            assert sent.status_code == 200, sent.text
            assert anyone.get(box.download_url("é &.txt", **options)).content == content


def test_a_signature_opens_one_path_for_one_purpose_until_it_expires(box, stand_in):
    box.files.write_files([{"path": name, "data": "private"} for name in ["a", "b"]])
    url = httpx2.URL(box.download_url("a", use_signature_expiration=600))
    with stand_in.client() as anyone:
        assert anyone.get(url).text == "private"
        answers = [
            anyone.get(url.copy_set_param("path", "b")),
            anyone.get(url.copy_set_param("username", "root")),
            anyone.get(url.copy_set_param("signature", "v1_" + "A" * 43)),
            anyone.get(url.copy_set_param("signature_expiration", "9999999999")),
            anyone.get(url.copy_remove_param("signature_expiration")),
            anyone.get(url.copy_remove_param("signature")),
            anyone.get(box.download_url("a", use_signature_expiration=-10)),
            anyone.get(box.upload_url("a")),
            anyone.post(url, files={"file": b"x"}),
            anyone.post(box.upload_url("a", use_signature_expiration=-10), files={"file": b"x"}),
        ]
    assert [each.status_code for each in answers] == [401] * len(answers)
    assert box.files.read("a") == "private"
