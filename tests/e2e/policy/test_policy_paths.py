"""deny_paths, through every operation that takes or gives a path."""

import io
import json
import tarfile

import pytest
from docker_lab import BUSYBOX, Client
from policy_fixtures import SECRET, assert_refused, settings_file
from sample_images import image_bytes
from sample_pdf import pdf_of

pytest_plugins = ["policy_fixtures", "docker_fixtures"]

RULES = [".env", "secrets/", "*.pem", "!public.pem", "./app/private", "/new/deep/key", "door"]
HIDDEN = [".env", "secrets/a", "keys/id.pem", "app/private/b"]
SHOWN = ["keys/public.pem", "other/private/c", "other/key"]


@pytest.fixture(autouse=True)
def files(tmp_path):
    for name in HIDDEN + SHOWN:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(SECRET)
    for name, target in {"to-env": ".env", "to-app": "app", "door": "other", "top": "."}.items():
        (tmp_path / name).symlink_to(target)


def tree(top):
    return sorted(top.rglob("*"))


def assert_nothing_hidden(answer):
    text = json.dumps(answer)
    assert [name for name in [".env", "secrets", "id.pem", "app/private"] if name in text] == []


CALLS = [
    (".env", "read_file", {"path": "to-env"}),
    ("secrets/", "read_file", {"path": "other/../secrets/./a"}),
    ("secrets/", "read_file", {"path": "secrets/../other/key"}),
    ("./app/private", "read_file", {"path": "to-app/private/b"}),
    ("door", "read_file", {"path": "door/key"}),
    (".env", "write_file", {"path": "made/for/.env", "content": ""}),
    ("/new/deep/key", "write_file", {"path": "top/new/deep/key", "content": ""}),
    ("*.pem", "edit_file", {"path": "keys/id.pem", "search": SECRET, "replace": "x"}),
    ("secrets/", "stat_file", {"path": "secrets"}),
    ("secrets/", "list_files", {"path": "secrets"}),
    (".env", "search_files", {"path": ".env", "pattern": "h"}),
    ("secrets/", "start_watch", {"path": "secrets"}),
    ("secrets/", "change_directory", {"path": "secrets"}),
    ("secrets/", "execute_command", {"command": "true", "cwd": "secrets"}),
    ("secrets/", "make_directory", {"path": "made/secrets", "parents": True}),
    (".env", "delete_file", {"path": ".env"}),
    ("*.pem", "delete_file", {"path": "keys"}),
    (".env", "move_file", {"path": ".env", "destination": "plain"}),
    ("*.pem", "move_file", {"path": "other/key", "destination": "made/key.pem"}),
    ("secrets/", "move_file", {"path": "other", "destination": "made/secrets"}),
    ("./app/private", "move_file", {"path": "app", "destination": "plain"}),
    ("/new/deep/key", "move_file", {"path": "other", "destination": "new/deep"}),
]


@pytest.mark.parametrize(("rule", "operation", "arguments"), CALLS)
def test_a_denied_path_is_refused_and_nothing_is_made(under, tmp_path, rule, operation, arguments):
    before = tree(tmp_path)
    assert_refused(under(deny_paths=RULES), f'rule "{rule}"', operation, **arguments)
    assert tree(tmp_path) == before
    under().succeed(operation, **arguments)


def test_a_refusal_does_not_tell_whether_the_path_exists(under):
    client = under(deny_paths=RULES)
    for path in ["secrets/none", "none/.env", "none/secrets/a", ".env/a"]:
        assert_refused(client, "deny_paths", "read_file", path=path)
    client.succeed("write_file", path="other/secrets", content="a file is no folder")


def test_an_absolute_rule_holds_but_never_denies_the_workspace(under, tmp_path):
    client = under(deny_paths=[str(tmp_path / ".env"), str(tmp_path.parent)])
    assert_refused(client, str(tmp_path / ".env"), "read_file", path="to-env")
    client.succeed("read_file", path=str(tmp_path / "other/key"))


def test_listings_and_searches_leave_them_out(under):
    guarded, free = under(deny_paths=RULES), under()
    for operation, key, arguments in [
        ("list_files", "entries", {"recursive": True, "includeHidden": True}),
        ("find_files", "paths", {"pattern": "*", "includeIgnored": True}),
        ("search_files", "matches", {"pattern": SECRET, "includeIgnored": True}),
    ]:
        for client, expected in [(guarded, SHOWN), (free, SHOWN + HIDDEN)]:
            found = client.succeed(operation, path=".", **arguments)[key]
            paths = {each if key == "paths" else each["path"] for each in found}
            assert paths & {*SHOWN, *HIDDEN} == {*expected}, operation


def test_a_watch_leaves_them_out(under):
    clients = [under(deny_paths=RULES), under()]
    watches = [each.succeed("start_watch", path=".", recursive=True) for each in clients]
    clients[1].sh("touch .env secrets/a; mkdir -p d/secrets; touch d/secrets/x d/plain")
    guarded, free = (
        {event["name"] for event in client.succeed("watch_events", **watch)["events"]}
        for client, watch in zip(clients, watches, strict=True)
    )
    assert guarded == {"d", "d/plain"}
    assert free >= {".env", "secrets/a", "d/secrets/x"}


def test_an_export_leaves_them_out(envhost, policy_argv, tmp_path_factory):
    file = tmp_path_factory.mktemp("out") / "all.tar"
    for rules, expected in [(RULES, SHOWN), ([], SHOWN + HIDDEN)]:
        argv = policy_argv(deny_paths=rules)[1:]
        envhost(*argv, "call", "export_archive", '{"path": "."}', "--output", file)
        with tarfile.open(file) as archive:
            assert {each.name for each in archive if each.isfile()} == {*expected}


@pytest.mark.parametrize(
    ("name", "kind"),
    [("made/.env", tarfile.REGTYPE), ("made/secrets", tarfile.DIRTYPE), ("made", tarfile.LNKTYPE)],
)
def test_an_import_refuses_them(envhost, policy_argv, tmp_path, name, kind):
    member = tarfile.TarInfo(name)
    member.type, member.mode, member.linkname = kind, 0o755, ".env" * (kind == tarfile.LNKTYPE)
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        archive.addfile(member)
    call = ["call", "import_archive", '{"path": "."}', "--input", "-"]
    done = envhost(*policy_argv(deny_paths=RULES)[1:], *call, stdin=packed.getvalue(), code=1)
    assert b"deny_paths" in done.stdout
    assert not (tmp_path / "made").exists()
    envhost(*policy_argv()[1:], *call, stdin=packed.getvalue())
    assert (tmp_path / name).exists()


def test_pdfs_and_images_are_denied_too(under, tmp_path):
    (tmp_path / "secrets/a.pdf").write_bytes(pdf_of([[SECRET]]))
    (tmp_path / "secrets/a.png").write_bytes(image_bytes())
    pipeline = ["policy", "pdf", "local"]
    guarded, free = under(*pipeline, deny_paths=RULES), under(*pipeline)
    for path in ["secrets/a.pdf", "secrets/a.png"]:
        assert_refused(guarded, "secrets/", "read_file", path=path)
        assert not free.call("read_file", path=path)["isError"]


def test_checkpoints_keep_them_but_never_show_them(under, tmp_path):
    pipeline = ["policy", "checkpoint", "local"]
    guarded, free = under(*pipeline, deny_paths=RULES), under(*pipeline)
    (tmp_path / ".gitignore").write_text("*.pem\n")
    (tmp_path / "to-env").unlink()
    guarded.sh("rm -r .env secrets keys app; echo new > plain", executionId="loss")
    diff = {"id": "loss", "includeIgnored": True}
    for operation, arguments in [("diff_checkpoint", diff), ("list_checkpoints", {})]:
        answer = guarded.succeed(operation, **arguments)
        answer.pop("store", None)
        assert_nothing_hidden(answer)
        assert "plain" in json.dumps(answer)
        assert ".env" in json.dumps(free.succeed(operation, **arguments))
    for operation in ["diff_checkpoint", "restore_checkpoint"]:
        assert_refused(guarded, "secrets/", operation, id="loss", paths=["secrets/a"])
    assert SECRET in free.succeed("diff_checkpoint", id="loss", paths=["secrets/a"])["patch"]
    assert_nothing_hidden(guarded.succeed("undo"))
    assert [(tmp_path / name).read_text() for name in HIDDEN] == [SECRET] * len(HIDDEN)


def test_a_container_takes_every_spelling(lab):
    def start(**rules):
        docker = {"image": BUSYBOX, "workspace": lab.workspace, "expose_common_ports": False}
        pipeline = ["policy", "pdf", "checkpoint", "docker"]
        file = settings_file(lab.folder, pipeline, {"docker": docker}, **rules)
        return Client([lab.program, "-c", file, "mcp"])

    paths = ["host", str(lab.workspace / "inner"), "/etc/passwd", "out"]
    with start() as client:
        inside = client.succeed("environment_status")["workspace"]
        client.sh("touch host inner; ln -s /etc/passwd out")
        for path in paths:
            client.succeed("read_file", path=path)
    rules = [str(lab.workspace / "host"), f"{inside}/inner", "/etc/passwd"]
    with start(deny_paths=rules) as client:
        for path in paths:
            assert_refused(client, "deny_paths", "read_file", path=path)
        listed = [entry["name"] for entry in client.succeed("list_files", path="/etc")["entries"]]
        assert "passwd" not in listed
        assert "hosts" in listed
        client.sh("echo 1 | tee host inner plain")
        files = client.succeed("diff_checkpoint", id="undo")["files"]
        assert [file["path"] for file in files] == ["plain"]


def test_a_diff_hides_a_path_that_is_denied_through_a_linked_folder(
    under, tmp_path, tmp_path_factory
):
    link = tmp_path_factory.mktemp("links") / "project"
    link.symlink_to(tmp_path)
    client = under("policy", "checkpoint", "local", deny_paths=[f"{link}/secrets/key"])
    client.sh(f"mkdir secrets; echo {SECRET} > secrets/key; echo plain > secrets/other")
    patch = client.succeed("diff_checkpoint", id="undo")["patch"]
    assert "plain" in patch
    assert SECRET not in patch
