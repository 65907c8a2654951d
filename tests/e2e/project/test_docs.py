"""The README's examples work as they are written, and the docs' links lead somewhere."""

import json
import os
import re
import subprocess
import sys

import pytest
from checkout import ROOT
from program_run import run
from raw_mcp import RawClient

pytest_plugins = ["confine_fixtures", "server_fixtures"]

PAGES = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/README.md")]
CODE = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def example(language, word):
    blocks = CODE.findall((ROOT / "README.md").read_text())
    (text,) = (text for kind, text in blocks if kind == language and word in text)
    return text


@pytest.fixture
def project(tmp_path, envhost_program, monkeypatch):
    monkeypatch.setenv("PATH", f"{envhost_program.parent}:{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(tmp_path))
    folder = tmp_path / "project"
    (folder / "src").mkdir(parents=True)
    (folder / "src/main.c").write_text("int retries = 3;\n")
    (folder / "Makefile").write_text("test:\n\t@echo all is well\n")
    return folder


def test_the_shell_example(project):
    script = example("sh", "envhost status")
    printed = subprocess.check_output(["sh", "-ec", script], cwd=project, text=True)
    assert "all is well" in printed
    assert "int retries = 5;" in printed
    assert (project / "src/main.c").read_text() == "int retries = 5;\n"


def test_the_mcp_example(project, envhost_program):
    text = example("json", "mcpServers").replace("/path/to/project", str(project))
    server = json.loads(text)["mcpServers"]["envhost"]
    assert server["command"].endswith("/build/bin/envhost")
    with RawClient([envhost_program, *server["args"]]) as client:
        assert client.succeed("read_file", path="src/main.c")["content"] == "int retries = 3;\n"


def test_the_server_example(bubblewrap, serve, tmp_path):
    """On a free port, and with a command that needs no network."""
    start, sign_in, create, execute, fork = example("sh", "envhost serve").splitlines()
    assert start.startswith("envhost serve &")
    server = serve(as_written=True, env={"ENVHOST_STATE_DIR": tmp_path / ".local/state/envhost"})

    def answer(line):
        script = f"{sign_in}\n{line}".replace("7464", str(server.port))
        return json.loads(run("sh", "-ec", script, env={"HOME": tmp_path}).stdout)

    route = f"/{answer(create)['id']}/"
    assert answer(execute.replace("/ID/", route).replace("npm ci", "touch a"))["exitCode"] == 0
    forks = answer(fork.replace("/ID/", route))["environments"]
    assert [server.sh(each["id"], "ls") for each in forks] == ["a\n"] * 8


def test_the_python_example(project, envhost_program):
    variables = {
        "PYTHONPATH": str(ROOT / "clients/python"),
        "ENVHOST_PROGRAM": str(envhost_program),
    }
    program = [sys.executable, "-c", example("python", "env.undo()")]
    subprocess.run(program, cwd=project.parent, env=os.environ | variables, check=True)
    assert (project / "src/main.c").is_file()
    assert b"rm -rf src" in subprocess.check_output(["envhost", "log"], cwd=project)


@pytest.mark.parametrize("backend", ["[local]", "[docker]"])
def test_the_settings_examples(project, envhost, backend):
    (project.parent / "envhost.toml").write_text(example("toml", backend))
    assert b"undo" in envhost("-c", "envhost.toml", "--workspace", project, "operations").stdout


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", CODE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    links = [
        (page, *link)
        for page in PAGES
        for link in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", CODE.sub("", page.read_text()))
    ]
    assert len(links) > len(PAGES)
    broken = []
    for page, path, anchor in links:
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
