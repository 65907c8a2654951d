"""Audit among the other middleware, and how their order matters."""

import pytest
from audit_fixtures import SECRET
from docker_lab import BUSYBOX
from sample_pdf import pdf_of

pytest_plugins = ["audit_fixtures", "docker_fixtures"]

POLICY = {"policy": {"deny_operations": ["delete_file"]}}


def test_every_layer_does_its_part_over_docker(lab, audited):
    audited.workspace = lab.workspace
    (lab.workspace / "a.pdf").write_bytes(pdf_of([["Hello from a page"]]))
    (lab.workspace / ".env").write_text("A=1")
    docker = {"image": BUSYBOX, "expose_common_ports": False, "env": {"KEY": "${API_KEY}"}}
    client = audited.mcp(
        pipeline=["audit", "policy", "pdf", "checkpoint", "docker"],
        tables={"policy": {"deny_paths": [".env"]}, "docker": docker},
    )
    assert "Hello from a page" in client.succeed("read_file", path="a.pdf")["content"]
    assert client.sh("echo $KEY | tee made") == "[redacted]\n"
    assert (lab.workspace / "made").read_text() == f"{SECRET}\n"
    assert "deny_paths" in client.fail("read_file", path=".env")
    client.succeed("undo")
    assert not (lab.workspace / "made").exists()
    assert audited.outcomes() == [
        ("read_file", "ok"),
        ("execute_command", "ok"),
        ("read_file", "permission_denied"),
        ("undo", "ok"),
    ]


@pytest.mark.parametrize(
    ("order", "logged"),
    [(["audit", "policy"], [("delete_file", "permission_denied")]), (["policy", "audit"], [])],
)
def test_a_refusal_is_logged_only_with_audit_outside_policy(audited, order, logged):
    audited.log.touch()
    client = audited.mcp(pipeline=[*order, "local"], tables=POLICY)
    assert "deny_operations" in client.fail("delete_file", path="a")
    assert audited.outcomes() == logged


@pytest.mark.parametrize(
    ("order", "saved"),
    [(["policy", "checkpoint"], []), (["checkpoint", "policy"], ["delete_file"])],
)
def test_a_refusal_leaves_no_checkpoint_only_with_policy_outside(audited, tmp_path, order, saved):
    (tmp_path / "a").touch()
    client = audited.mcp(pipeline=["audit", *order, "local"], tables=POLICY)
    assert "deny_operations" in client.fail("delete_file", path="a")
    checkpoints = client.succeed("list_checkpoints")["checkpoints"]
    # The one taken at the start races with the first call.
    assert [each["operation"] for each in checkpoints if each["operation"] != "open"] == saved
