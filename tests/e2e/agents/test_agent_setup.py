"""envhost setup changes its own part of an agent's settings, and no other byte."""

import json
import os
import tomllib

import pytest

pytest_plugins = ["hook_fixtures"]

THEIRS = {
    "env": {"KEY": 'secret \\ " } // é'},
    "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "x"}]}]},
    "size": 1.50,
}
SAVED = {
    "indented": json.dumps(THEIRS, indent=4) + "\n",
    "on one line": json.dumps(THEIRS, ensure_ascii=False),
    "by Notepad": "\ufeff" + json.dumps(THEIRS, indent="\t").replace("\n", "\r\n"),
    "with comments": '// top\n{\n  /* ] */ "a": [1, 2,], // first\n  "b": true // last\n}\n',
    "with a last comma": '{\n  "a": null,\n}',
}


def files_in(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("name", ["claude", "codex", "gemini", "cursor", "copilot", "opencode"])
@pytest.mark.parametrize("scope", [[], ["--project"]])
def test_it_can_run_twice_and_remove_leaves_nothing(desk, name, scope):
    before = files_in(desk.home)
    shown = desk.envhost("setup", name, "--mcp", *scope).stdout
    made = files_in(desk.home).keys() - before.keys()
    assert all(
        str(file) in shown and (desk.project in file.parents) == bool(scope) for file in made
    )
    assert f"hook {name}" in shown
    assert any(os.environ["PATH"] in file.read_text() for file in made)
    assert desk.envhost("setup", name, "--mcp", *scope).stdout == "nothing needed to change\n"
    desk.envhost("setup", name, "--remove", *scope)
    assert files_in(desk.home) == before


@pytest.mark.parametrize("how", SAVED)
def test_a_file_stays_as_the_user_saved_it(desk, how):
    real, link = desk.home / "dotfile", desk.home / ".claude/settings.json"
    real.write_bytes(SAVED[how].encode())
    real.chmod(0o640)
    link.parent.mkdir()
    link.symlink_to("../dotfile")
    assert "secret" not in desk.envhost("setup", "claude").stdout
    if not how.startswith("with"):
        now = json.loads(real.read_bytes())
        assert now["hooks"]["PreToolUse"][:-1] == THEIRS["hooks"]["PreToolUse"]
        assert now["env"] == THEIRS["env"]
    desk.envhost("--session", "other", "setup", "claude")
    assert real.read_text().count(" hook claude ") == real.read_text().count("'other'") == 5
    desk.envhost("setup", "claude", "--remove")
    assert (real.read_bytes().decode(), real.stat().st_mode & 0o777) == (SAVED[how], 0o640)


@pytest.mark.parametrize("text", [b"{", b"[]", b'{"hooks": []}', "{}".encode("utf-16")])
def test_a_file_that_cannot_be_edited_is_named_and_left(desk, text):
    file = desk.home / ".codex/hooks.json"
    file.parent.mkdir()
    file.write_bytes(text)
    assert "hooks.json" in desk.envhost("setup", "codex", "--mcp", code=1).stderr
    assert files_in(file.parent) == {file: text}


def test_codex_s_toml_keeps_what_stands_around_the_entry(desk):
    file = desk.home / ".codex/config.toml"
    file.parent.mkdir()
    first, later = '# mine\r\n[mcp_servers.a]\r\ncommand = "a"\r\n', '\n# later\n[b]\nc = "d"'
    file.write_bytes(first.encode())
    desk.envhost("setup", "codex", "--mcp")
    entry = tomllib.loads(file.read_text())["mcp_servers"]["envhost"]
    assert (entry["args"], entry["env"]["ENVHOST_STATE_DIR"]) == (["mcp"], str(desk.state))
    file.write_bytes(file.read_bytes() + later.encode())
    desk.envhost("setup", "codex", "--remove")
    assert file.read_bytes().decode() == first + later
    file.write_text('mcp_servers = {a = {command = "a"}}\n')
    assert "config.toml" in desk.envhost("setup", "codex", "--mcp", code=1).stderr
