"""Several edits in one call, and writes that would lose another's work."""

import pytest
from raw_mcp import RawClient

pytest_plugins = ["server_fixtures", "undo_fixtures"]


def test_edits_are_made_in_order_and_show_their_lines(project, agent):
    project.sh("seq 30 > a")
    edits = [
        {"search": "20", "replace": "twenty"},
        {"search": "\n2\n", "replace": "\n2\n2b\n2c\n"},
        {"search": "twenty", "replace": "XX"},
    ]
    result = agent.succeed("edit_file", path="a", edits=edits)
    assert result["replacements"] == 3
    assert result["lines"] == [
        {"line": 1, "text": "1\n2\n2b\n2c\n3\n4\n"},
        {"line": 20, "text": "18\n19\nXX\n21\n22\n"},
    ]
    agent.undo()
    assert project.sh("seq 30 | cmp - a") == ""


def test_one_bad_edit_stops_them_all(project, agent):
    project.sh("seq 3 > a")
    edits = [{"search": "1", "replace": "one"}, {"search": "4", "replace": "four"}]
    assert agent.fail("edit_file", path="a", edits=edits).startswith("no_match: no edit was made")
    assert '"replace" is missing' in agent.fail("edit_file", path="a", search="1")
    assert "not both" in agent.fail("edit_file", path="a", search="1", replace="", edits=edits)
    assert (project / "a").read_text() == "1\n2\n3\n"


def test_the_changed_lines_are_few(project, agent):
    project.sh("seq 10000 > a")
    text = agent.text("edit_file", path="a", search="0", replace="o", replaceAll=True)
    assert len(text) < 2500
    assert "[2893 replacements]" in text


@pytest.mark.parametrize("size", [10, 2_000_000])
def test_a_write_from_a_stale_read_is_a_conflict(project, agent, size):
    (project / "a").write_text("x" * size + "\nfirst\n")
    agent.succeed("read_file", path="a")
    project.sh("echo mine >> a")

    def assert_refused():
        for path in "a", str(project / "a"):
            error = agent.fail("write_file", path=path, content="new", force=True)
            assert error.startswith("conflict: ")
            assert "read all of it again" in error
        delete = "*** Begin Patch\n*** Delete File: a\n*** End Patch"
        assert agent.fail("apply_patch", patch=delete).startswith("conflict: ")
        assert (project / "a").read_text().endswith("mine\n")

    assert_refused()
    # Neither of these shows the model the person's line.
    agent.succeed("edit_file", path="a", search="first", replace="second")
    agent.succeed("read_file", path="a", lineCount=1)
    assert_refused()
    agent.succeed("read_file", path="a")
    agent.succeed("write_file", path="a", content="new")


def test_a_clients_own_changes_keep_its_read_fresh(project, agent):
    agent.succeed("write_file", path="a", content="1\n")
    agent.succeed("edit_file", path="a", search="1", replace="2")
    agent.succeed("apply_patch", patch="--- a\n+++ a\n@@\n-2\n+3\n")
    agent.succeed("write_file", path="a", content="4\n", mode="append")
    project.sh("touch a")
    agent.succeed("write_file", path="a", content="5\n")
    project.agent().succeed("write_file", path="a", content="another's")
    assert agent.fail("write_file", path="a", content="6\n").startswith("conflict: ")


def test_reads_are_remembered_through_a_server(serve, envhost_program, monkeypatch):
    server = serve()
    monkeypatch.setenv("ENVHOST_TOKEN", server.token)
    argv = [envhost_program, "--server", f"http://127.0.0.1:{server.port}", "mcp"]
    with RawClient(argv) as one, RawClient(argv) as other:
        one.succeed("write_file", path="a", content="1")
        other.succeed("write_file", path="a", content="2")
        assert one.fail("write_file", path="a", content="3").startswith("conflict: ")


@pytest.mark.parametrize(
    ("name", "asked", "hint"),
    [
        ("Shot 9.41\u202fAM.png", "Shot 9.41 AM.png", ", which has U+202F?"),
        ("my\u00a0notes/a.txt", "my notes/a.txt", ", which has U+00A0?"),
        ("cafe\u0301.md", "caf\u00e9.md", ", which has U+0301?"),
        ("src/README.md", "src/readme.md", "?"),
    ],
)
def test_a_missing_file_is_answered_with_the_near_name(project, agent, name, asked, hint):
    (project / name).parent.mkdir(exist_ok=True)
    (project / name).touch()
    for top in "", f"{project.folder}/":
        error = agent.fail("read_file", path=top + asked)
        assert error.startswith("not_found: ")
        assert error.endswith(f'; did you mean "{top}{name}"{hint}')
    assert "did you mean" not in agent.fail("read_file", path="unlike.anything")


def test_a_literal_pattern_that_looks_like_an_expression_gets_a_hint(project, agent):
    (project / "a").write_text("foo(bar)\na|b\n")
    for pattern in "foo|bar", r"foo\(", "fo.*ar", "^foo":
        assert "set regex" in agent.succeed("search_files", pattern=pattern)["note"]
    for pattern in "a|b", "baz(", "a.c":
        assert "note" not in agent.succeed("search_files", pattern=pattern)


def test_each_line_of_a_mixed_file_keeps_its_ending(project, agent):
    (project / "a").write_bytes(b"a\r\nb\nc\r\nd\n")
    agent.succeed("edit_file", path="a", search="a\nb\nc\nd", replace="A\nb\nc\nD")
    assert (project / "a").read_bytes() == b"A\r\nb\nc\r\nD\n"


def test_a_move_loses_no_update(project, agent):
    project.sh("echo 1 > a; echo 2 > b")
    agent.succeed("read_file", path="a")
    (project / "a").write_text("a person's")
    assert agent.fail("move_file", path="b", destination="a", overwrite=True).startswith("conflict")
    agent.succeed("move_file", path="a", destination="c")
    assert agent.fail("write_file", path="c", content="2").startswith("conflict")
