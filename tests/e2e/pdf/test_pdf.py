"""The pdf plugin over the local backend, with the real pdftotext."""

import base64
import contextlib
import json
import subprocess

import pytest
from raw_mcp import RawClient, has_ended, pid_in, wait_until
from sample_pdf import pdf_of

SHORT = pdf_of([["Café menu"], ["Second page"]])
SHORT_TEXT = "Café menu\n\n\fSecond page\n\n\f"
PAGES = [[f"page {page} line {line} of a long text" for line in range(50)] for page in range(40)]
LONG = pdf_of(PAGES)


@pytest.fixture
def serve(envhost_program, tmp_path, tmp_path_factory):
    (tmp_path / "short.pdf").write_bytes(SHORT)
    (tmp_path / "long.pdf").write_bytes(LONG)
    with contextlib.ExitStack() as clients:

        def start(**settings):
            file = tmp_path_factory.mktemp("settings") / "envhost.toml"
            keys = "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
            file.write_text(f'pipeline = ["pdf", "local"]\n[pdf]\n{keys}')
            argv = [envhost_program, "-c", file, "--workspace", tmp_path, "mcp"]
            return clients.enter_context(RawClient(argv))

        yield start


@pytest.fixture
def stuck_program(tmp_path):
    """Stands in for a pdftotext that some document has sent into a loop."""
    program = tmp_path / "stuck"
    program.write_text(f"#!/bin/sh\necho $$ > '{tmp_path}/pid'\nexec sleep 600\n")
    program.chmod(0o755)
    return str(program)


@pytest.mark.parametrize("name", ["a.pdf", "A.PDF", "download", "-q $(x) 'a\".pdf"])
def test_a_pdf_is_read_as_its_text(serve, tmp_path, name):
    (tmp_path / name).write_bytes(SHORT)
    result = serve().succeed("read_file", path=name)
    assert result["content"] == SHORT_TEXT
    assert result["extractedTextLength"] == len(SHORT_TEXT)
    assert (result["path"], result["size"], result["hasMore"]) == (name, len(SHORT), False)


@pytest.mark.parametrize("name", ["a.pdf", "download"])
@pytest.mark.parametrize("unit", ["Line", "Byte"])
def test_pages_add_up_to_the_whole_text(serve, tmp_path, name, unit):
    (tmp_path / name).write_bytes(LONG)
    client = serve()
    pages = [client.succeed("read_file", path=name)]
    while pages[-1]["hasMore"]:
        offset = {f"{unit.lower()}Offset": pages[-1][f"next{unit}Offset"]}
        pages.append(client.succeed("read_file", path=name, **offset))
    text = "".join(page["content"] for page in pages)
    assert len(pages) > 1
    assert [page.strip().split("\n") for page in text.split("\f")[:-1]] == PAGES
    assert pages[0]["extractedTextLength"] == len(text)


def test_a_later_page_of_an_unnamed_pdf_may_come_first(serve, tmp_path):
    subprocess.run(["qpdf", tmp_path / "long.pdf", tmp_path / "packed"], check=True)
    assert (
        serve().succeed("read_file", path="packed", lineOffset=1)["content"].startswith(PAGES[0][1])
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.pdf", "text\n"), ("a.pdf", ""), ("a.pdf", "text\n" * 5000), ("notes", "see %PDF-1.4")],
    ids=["misnamed", "empty", "misnamed_long", "mention"],
)
def test_other_files_are_left_alone(serve, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    result = serve().succeed("read_file", path=name)
    assert result["content"] == text
    assert "extractedTextLength" not in result


def test_base64_gives_the_documents_bytes(serve):
    result = serve().succeed("read_file", path="short.pdf", encoding="base64")
    assert base64.b64decode(result["content"]) == SHORT


def test_the_tool_says_that_it_reads_pdfs(serve):
    assert "A PDF comes back as its text" in serve().tools()["read_file"]["description"]


def test_each_unreadable_document_says_why(serve, tmp_path):
    encrypt = ["qpdf", "--encrypt", "user", "owner", "256", "--", "short.pdf", "locked.pdf"]
    subprocess.run(encrypt, cwd=tmp_path, check=True)
    (tmp_path / "scan.pdf").write_bytes(pdf_of([[], []]))
    (tmp_path / "cut.pdf").write_bytes(SHORT[:100])
    client = serve()
    for path, start in [
        ("locked.pdf", 'permission_denied: the PDF "locked.pdf" is encrypted'),
        ("scan.pdf", 'unsupported: the PDF "scan.pdf" has no text'),
        ("cut.pdf", 'invalid_argument: the PDF "cut.pdf" is broken'),
        ("none.pdf", "not_found: "),
    ]:
        assert client.fail("read_file", path=path).startswith(start)
    assert client.succeed("read_file", path="short.pdf")["content"] == SHORT_TEXT


@pytest.mark.parametrize(
    ("key", "value"),
    [("max_file_size", len(LONG) - 1), ("max_text_size", 5000), ("max_memory", 4 * 2**20)],
)
def test_each_cap_names_its_setting(serve, key, value):
    message = serve(**{key: value}).fail("read_file", path="long.pdf")
    assert message.startswith("too_large: ")
    assert message.endswith(f"[pdf] {key}")


def test_a_missing_pdftotext_names_its_package(serve):
    message = serve(program="no-such-pdftotext").fail("read_file", path="short.pdf")
    assert message.startswith("unavailable: ")
    assert "poppler-utils" in message


def test_a_slow_document_is_given_up(serve, stuck_program):
    message = serve(program=stuck_program, timeout_ms=50).fail("read_file", path="short.pdf")
    assert "took longer than 50 ms" in message


def test_cancelling_kills_the_child_and_frees_its_turn(serve, stuck_program, tmp_path):
    client = serve(program=stuck_program, concurrency=1, timeout_ms=600_000)
    for _ in range(2):
        call = client.start("read_file", path="short.pdf")
        pid = pid_in(tmp_path / "pid")
        (tmp_path / "pid").unlink()
        client.notify("notifications/cancelled", requestId=call)
        wait_until(lambda pid=pid: has_ended(pid))
