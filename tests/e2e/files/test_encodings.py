"""Text files as people save them. No encoding is guessed, and none is silently misread."""

import codecs

import pytest

pytest_plugins = ["undo_fixtures"]

MARKED = {
    "utf-8": codecs.BOM_UTF8,
    "utf-16-le": codecs.BOM_UTF16_LE,
    "utf-16-be": codecs.BOM_UTF16_BE,
    "utf-32-le": codecs.BOM_UTF32_LE,
    "utf-32-be": codecs.BOM_UTF32_BE,
}
# The codec, its mark, the charset to give, and two words that it can spell.
FORMS = [
    ("utf-8", b"", None, "שלום", "😀"),
    *((codec, mark, None, "café", "東京😀") for codec, mark in MARKED.items()),
    ("cp1252", b"", "windows-1252", "café", "€"),
    ("cp1251", b"", "cp1251", "привет", "мир"),
    ("cp932", b"", "Shift_JIS", "設定", "東京"),
    ("gb18030", b"", "GB18030", "设置", "😀"),
    ("iso2022_jp", b"", "ISO-2022-JP", "設定", "東京"),
    ("utf-16-le", b"", "UTF-16LE", "café", "東京"),
]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"], ids=["lf", "crlf", "cr"])
def test_read_search_edit_patch_and_append_agree(project, agent, end):
    for codec, mark, charset, word, other in FORMS:
        given = {"charset": charset} if charset else {}
        name = f"{codec}-{len(mark)}"

        def saved(text, codec=codec, mark=mark):
            return mark + text.replace("\n", end).encode(codec)

        (project / name).write_bytes(saved(f"{word} first\nname=x\nlast {word}\n"))
        lines = agent.text("read_file", path=name, **given).split("\n")
        assert lines[:3] == [f"1\t{word} first", "2\tname=x", f"3\tlast {word}"], name
        page = agent.succeed("read_file", path=name, lineOffset=1, lineCount=1, **given)
        assert page["content"] == f"name=x{end}"
        found = agent.succeed(
            "search_files", pattern=f"^{word}|{word}$", regex=True, glob=name, context=1, **given
        )
        assert [(m["line"], m["text"], m["before"], m["after"]) for m in found["matches"]] == [
            (1, f"{word} first", [], ["name=x"]),
            (3, f"last {word}", ["name=x"], []),
        ], name

        agent.succeed("edit_file", path=name, search="x\nlast", replace=f"{other}\n\nend", **given)
        patch = f"--- {name}\n+++ {name}\n@@ -1 +1,2 @@\n-{word} first\n+{other}\n+second\n"
        agent.succeed("apply_patch", patch=patch, **given)
        agent.succeed("write_file", path=name, content=word, mode="append", **given)
        expected = f"{other}\nsecond\nname={other}\n\nend {word}\n{word}"
        assert (project / name).read_bytes() == saved(expected), name

        agent.succeed("write_file", path=name, content=other, **given)
        assert (project / name).read_bytes() == saved(other), name


def test_without_a_charset_only_ascii_is_edited(project, agent):
    before = "; 設定\nname=x".encode("cp932")
    (project / "a.ini").write_bytes(before)
    for operation, arguments in [
        ("edit_file", {"path": "a.ini", "search": "x", "replace": "東京"}),
        ("edit_file", {"path": "a.ini", "search": "設定", "replace": "y"}),
        ("write_file", {"path": "a.ini", "content": "東京", "mode": "append"}),
        ("apply_patch", {"patch": "--- a.ini\n+++ a.ini\n@@\n-name=x\n+name=東京\n"}),
    ]:
        assert "give its charset" in agent.fail(operation, **arguments)
    assert (project / "a.ini").read_bytes() == before
    agent.succeed("edit_file", path="a.ini", search="x", replace="y")
    assert (project / "a.ini").read_bytes() == before[:-1] + b"y"


@pytest.mark.parametrize(
    ("saved", "search"), [("ソ".encode("cp932"), "\\"), ("ab".encode("utf-16-le"), "a")]
)
def test_an_ascii_edit_cannot_split_a_character(project, agent, saved, search):
    (project / "a").write_bytes(saved)
    assert "charset" in agent.fail("edit_file", path="a", search=search, replace="//")
    assert (project / "a").read_bytes() == saved


def test_a_note_names_charset_where_text_may_be_missed(project, agent):
    (project / "old.txt").write_bytes("café au lait".encode("cp1252"))
    (project / "new.txt").write_text("café noir")
    (project / "wide.txt").write_bytes("café crème".encode("utf-16-le"))
    for text in [
        agent.text("read_file", path="old.txt"),
        agent.text("read_file", path="wide.txt"),
        agent.text("search_files", pattern="café"),
        agent.text("search_files", pattern="lait"),
        agent.text("search_files", pattern="caf. au", regex=True),
        agent.text("search_files", pattern="caf", path="wide.txt"),
    ]:
        assert "charset" in text
    assert "charset" not in agent.text("search_files", pattern="noir")
    both = agent.text("search_files", pattern="café", charset="windows-1252")
    assert both == "new.txt\n1:café noir\nold.txt\n1:café au lait"


def test_a_rewrite_cannot_spoil_or_silently_convert_a_file(project, agent):
    (project / "a").write_bytes(b"caf\xe9")
    garbled = agent.succeed("read_file", path="a")["content"]
    assert "charset" in agent.fail("write_file", path="a", content=garbled + "!")
    agent.succeed("read_file", path="a", charset="latin1")
    assert "as latin1" in agent.fail("write_file", path="a", content="café!")
    agent.succeed("write_file", path="a", content="café!", charset="utf-8")
    assert (project / "a").read_text() == "café!"


@pytest.mark.parametrize(
    ("saved", "charset", "replace", "problem"),
    [
        (b"x", "klingon", "y", 'no charset "klingon"'),
        (b"x", "ascii//TRANSLIT", "é", "no charset"),
        (b"x", "latin1", "a東", 'latin1 has no "東"'),
        (b"x\x81", "CP932", "y", "not valid CP932 at byte 1"),
        (b"x\xed\x40", "CP932", "y", "would change bytes outside the edit"),
        (b"\xff\xfex\0\0\xd8", None, "y", "not valid UTF-16LE at byte 4"),
    ],
)
def test_what_cannot_be_converted_is_refused(project, agent, saved, charset, replace, problem):
    (project / "a").write_bytes(saved)
    assert problem in agent.fail(
        "edit_file", path="a", search="x", replace=replace, charset=charset
    )
    assert (project / "a").read_bytes() == saved


def test_the_command_line_takes_a_charset(envhost, tmp_path):
    envhost("write", "--charset", "cp1252", "a", stdin="é".encode())
    envhost("edit", "--charset", "cp1252", "a", "é", "è")
    assert b"charset" in envhost("write", "--append", "a", "€", code=1).stderr
    envhost("write", "--append", "--charset", "cp1252", "a", "€")
    assert (tmp_path / "a").read_bytes() == "è€".encode("cp1252")
    assert envhost("read", "--charset", "cp1252", "a").stdout == "è€".encode()


def test_a_charset_never_mixes_encodings_or_substitutes_a_character(project, agent):
    (project / "a").write_text("café x\n")
    for operation, arguments in {
        "edit_file": {"path": "a", "search": "x", "replace": "é"},
        "write_file": {"path": "a", "content": "é", "mode": "append"},
        "apply_patch": {"patch": "--- a\n+++ a\n@@\n+é"},
    }.items():
        assert "is UTF-8" in agent.fail(operation, **arguments, charset="windows-1252")
    assert (project / "a").read_text() == "café x\n"
    assert 'has no "¥"' in agent.fail("write_file", path="b", content="東 ¥1", charset="CP932")
    agent.succeed("write_file", path="b", content="東\\~", charset="Shift_JIS")
    assert (project / "b").read_bytes() == b"\x93\x8c\\~"
