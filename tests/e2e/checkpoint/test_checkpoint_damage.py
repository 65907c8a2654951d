"""A store whose files were damaged behind envhost's back."""

import json
import random
import struct
import subprocess

import pytest
from checkpoint_store import files_in, write_settings
from server_fixtures import refusal

pytest_plugins = ["server_fixtures"]


def largest_pack(store):
    return [max(store.rglob("*.pack"), key=lambda file: file.stat().st_size)]


def indexes(store):
    return list(store.glob("objects/pack/*.idx"))


def packs(store):
    return list(store.glob("objects/pack/*.pack"))


def cut_short(content):
    return content[: len(content) // 2]


def flipped(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


def with_far_offsets(index):
    (count,) = struct.unpack_from(">I", index, 8 + 255 * 4)
    start = 8 + 256 * 4 + 24 * count
    return index[:start] + b"\x80\x10\0\0" * count + index[start + 4 * count :]


def damage(files, change):
    assert files
    for file in files:
        file.chmod(0o600)
        file.write_bytes(change(file.read_bytes()))


@pytest.fixture
def run(envhost, tmp_path):
    settings = write_settings(tmp_path, "max_checkpoints = 4")
    return lambda *arguments, code=0: envhost("-c", settings, *arguments, code=code)


def fill(workspace, count, size=3000):
    chance = random.Random(count)
    files = {f"file{number}": chance.randbytes(size) for number in range(count)}
    for name, content in files.items():
        (workspace / name).write_bytes(content)
    return files


@pytest.mark.parametrize(
    ("count", "size", "victims", "change"),
    [
        (1, 3_000_000, packs, cut_short),
        (1, 5_000_000, largest_pack, cut_short),
        (1, 5_000_000, largest_pack, flipped),
        (1, 3000, largest_pack, flipped),
        (1, 3000, packs, lambda _: b""),
        (100, 3000, packs, cut_short),
        (100, 3000, indexes, cut_short),
        (100, 3000, indexes, with_far_offsets),
    ],
)
def test_later_checkpoints_work(run, tmp_path, count, size, victims, change):
    workspace = tmp_path / "workspace"
    files = fill(workspace, count, size)
    run("exec", "rm file*")
    damage(victims(tmp_path / "store"), change)
    assert b"is damaged" in run("undo", code=1).stderr
    fill(workspace, count, size)
    # Enough steps for a clean-up.
    for step in range(6):
        run("write", "step", str(step))
    run("exec", "rm ./*")
    run("undo")
    assert files_in(workspace) == files | {"step": b"5"}


@pytest.mark.parametrize("victims", [packs, indexes])
def test_a_lost_checksum_costs_no_object_of_any_size(run, tmp_path, victims):
    workspace = tmp_path / "workspace"
    files = fill(workspace, 100) | fill(workspace, 2, 3_000_000)
    run("exec", "rm file*")
    damage(victims(tmp_path / "store"), lambda content: content[:-1])
    run("undo")
    assert files_in(workspace) == files


def test_git_can_rescue_a_pack_whose_index_was_damaged(run, tmp_path):
    store = tmp_path / "store"
    files = fill(tmp_path / "workspace", 100)
    run("exec", "rm file*")
    before = packs(store)
    damage(indexes(store), with_far_offsets)
    run("undo", code=1)
    for pack in before:
        subprocess.run(["git", "--git-dir", store, "index-pack", pack], check=True)
    run("undo")
    assert files_in(tmp_path / "workspace") == files


def test_a_pack_with_gits_first_kind_of_index_stays(run, tmp_path):
    store = tmp_path / "store"
    fill(tmp_path / "workspace", 100)
    run("exec", "true")
    git = ["git", "--git-dir", store, "-c", "pack.indexVersion=1"]
    subprocess.run([*git, "repack", "-adq"], check=True)
    [pack] = packs(store)
    for step in range(6):
        run("write", "step", str(step))
    assert pack.exists()


def test_damage_that_a_diff_meets_is_stored_again(run, tmp_path):
    workspace = tmp_path / "workspace"
    empty = json.loads(run("call", "create_checkpoint").stdout)["id"]
    files = fill(workspace, 1)
    run("call", "create_checkpoint")
    damage(largest_pack(tmp_path / "store"), flipped)
    assert b"is damaged" in run("diff", empty, code=1).stderr
    run("exec", "rm file0")
    run("undo")
    assert files_in(workspace) == files


def test_damage_that_a_fork_meets_is_stored_again(server):
    source = server.create()
    workspace = server.workspace(source)
    files = fill(workspace, 1)
    server.call(source, "create_checkpoint", label="good")
    [log] = workspace.parent.rglob("envhost-log")
    damage(largest_pack(log.parent), flipped)
    failed = server.post(source, "fork", checkpoint="good")
    assert refusal(failed) == (500, "internal")
    assert "is damaged" in failed.text
    server.sh(source, "rm file0")
    server.call(source, "undo")
    assert files_in(workspace) == files


@pytest.mark.parametrize("cuts_index", [False, True])
def test_nothing_stays_of_a_pack_that_is_no_longer_needed(run, tmp_path, cuts_index):
    store = tmp_path / "store"
    fill(tmp_path / "workspace", 100)
    run("exec", "rm file*")
    git = ["git", "--git-dir", store, "-c", "pack.writeReverseIndex=true"]
    subprocess.run([*git, "repack", "-adq"], check=True)
    before = set(store.glob("objects/pack/*"))
    assert ".rev" in {file.suffix for file in before}
    if cuts_index:
        damage(indexes(store), cut_short)
    for step in range(12):
        run("write", "step", str(step))
    assert not before & set(store.glob("objects/pack/*"))
