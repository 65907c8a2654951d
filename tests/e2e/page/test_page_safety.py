"""Who gets into the page, and that what users wrote stays text."""

import functools
import http.server
import json
import threading
from pathlib import Path

import httpx2
import pytest
from page_fixtures import row, ui_link
from playwright.sync_api import expect
from raw_mcp import wait_until
from server_fixtures import body_of, refusal

pytest_plugins = ["confine_fixtures", "hook_fixtures", "page_fixtures", "server_fixtures"]

DENIED = (401, "permission_denied")


def markup(field):
    return f"<img class=planted src=x onerror=alert(1)><b class=planted>{field}"


def assert_only_text(page, *fields):
    for field in fields:
        expect(page.locator("body")).to_contain_text(markup(field))
    assert page.locator(".planted").count() == 0


def test_markup_in_a_workspaces_history_shows_as_text(desk, claude, page, open_ui):
    desk.project = desk.project.rename(desk.home / markup("project"))
    desk.sh("git init -qb main; git commit -qm first --allow-empty")
    claude.prompt(markup("prompt"))
    end = claude.begin(markup("command"))
    (desk.project / markup("folder")).mkdir()
    (desk.project / markup("folder") / f"{markup('file')}.html").write_text(markup("content"))
    (desk.project / "picture.svg").write_text(
        '<svg xmlns="http://www.w3.org/2000/svg"><script>throw 1</script><g class="planted"/></svg>'
    )
    desk.sh("git branch '<b>branch'")
    end()
    desk.envhost("call", "create_checkpoint", json.dumps({"label": markup("label")}))
    desk.envhost("exec", "true # \u202edrowkcab")
    open_ui()
    row(page, "command").click()
    assert_only_text(page, "project", "prompt", "command", "folder", "file", "content", "label")
    expect(page.locator(".diffs")).to_contain_text("<b>branch")
    expect(page.locator("figure img")).to_have_count(1)
    expect(row(page, "drowkcab")).to_contain_text("<U+202e>")
    page.get_by_role("button", name="Undo step").click()
    expect(page.get_by_role("dialog")).to_contain_text(markup("file"))
    page.keyboard.press("Escape")
    page.evaluate("path => { location.hash = new URLSearchParams({path}) }", markup("address"))
    assert_only_text(page, "address")
    # The browser itself refuses, should the page's code ever try.
    refused = (
        "() => { try { document.body.innerHTML = '<b>' } catch (error) { return error.name } }"
    )
    assert page.context.new_page().goto(page.url).frame.evaluate(refused) == "TypeError"


def test_markup_in_a_servers_fields_shows_as_text(server, page):
    labels = {"key": markup("label")}
    environment = body_of(server.http.post("/v1/environments", json={"labels": labels}), 201)["id"]
    command = f'echo "$OUT"; echo "$ERR" >&2 # {markup("process")}'
    variables = {"OUT": markup("stdout"), "ERR": markup("stderr")}
    server.call(environment, "start_process", command=command, env=variables)
    page.goto(body_of(server.http.post("/v1/page-links"), 201)["url"])
    assert_only_text(page, "label")
    page.get_by_role("link", name=environment).click()
    page.get_by_role("link", name="Processes").click()
    assert_only_text(page, "process", "stdout", "stderr")
    page.evaluate("env => { location.hash = new URLSearchParams({env}) }", markup("id"))
    assert_only_text(page, "id")


@pytest.fixture
def neighbour(tmp_path_factory):
    """The URL of a page on another port of loopback, as an agent's own server would have."""
    folder = tmp_path_factory.mktemp("neighbour")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever).start()
        yield f"http://127.0.0.1:{site.server_port}/"
        site.shutdown()


ATTEMPTS = """async ([origin, token]) => {
  const undo = origin + "/v1/environments/default/undo";
  const tried = (url, options) => fetch(url, options).then((reply) => reply.type, () => "blocked");
  const frame = document.body.appendChild(document.createElement("iframe"));
  await new Promise((loaded) => Object.assign(frame, {onload: loaded, src: origin + "/ui/"}));
  return [
    await tried(undo, {method: "POST", body: "{}", mode: "no-cors", credentials: "include"}),
    await tried(undo, {method: "POST", body: "{}", headers: {Authorization: "Bearer " + token}}),
    await tried(origin + "/v1/environments", {credentials: "include"}),
    await tried(origin + "/ui/main.js", {mode: "no-cors"}),
    document.cookie + localStorage.length,
  ];
}"""


@pytest.mark.parametrize("program", ["ui", "serve"])
def test_a_page_on_another_loopback_port_can_do_nothing(
    program, desk, serve, page, open_ui, neighbour
):
    if program == "ui":
        desk.envhost("exec", "touch kept")
        link = open_ui()
    else:
        server = serve(args=["--workspace", desk.project])
        server.sh("default", "touch kept")
        link = body_of(server.http.post("/v1/page-links"), 201)["url"] + "&env=default"
        page.goto(link)
    expect(row(page, "touch kept")).to_be_visible()
    origin, token = link.partition("/ui/")[0], page.evaluate("localStorage['envhost-session']")
    other = page.context.new_page()
    other.goto(neighbour)
    # It is even given the session, which it has no way to learn.
    assert other.evaluate(ATTEMPTS, [origin, token]) == ["opaque", *["blocked"] * 3, "0"]
    assert other.frames[1].locator(".top").count() == 0
    headers = {"Authorization": f"Bearer {token}", "Origin": neighbour.rstrip("/")}
    with httpx2.Client(base_url=origin, headers=headers, trust_env=False) as client:
        assert client.post("/v1/environments/default/undo", json={}).status_code == 403
        assert desk.sh("ls") == "kept\n"
        client.headers["Origin"] = origin
        assert client.post("/v1/environments/default/undo", json={}).status_code == 200
    assert desk.sh("ls") == ""


def test_a_link_signs_in_one_browser_and_the_page_loads_nothing_from_outside(
    desk, browser, page, open_ui
):
    desk.envhost("exec", "touch a")
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    link = open_ui()
    expect(row(page, "touch a")).to_be_visible()
    assert "code" not in page.url
    assert {url.split("/")[2] for url in asked} == {link.split("/")[2]}
    with browser.new_context() as stranger:
        second = stranger.new_page()
        second.goto(link)
        expect(second.locator("body")).to_contain_text("has been used already")
        assert "touch a" not in second.content()


def test_the_page_of_a_workspace_reaches_only_its_history(desk):
    with ui_link(desk.program, desk.project) as link:
        origin, _, code = link.partition("/ui/#code=")
        with httpx2.Client(base_url=origin, trust_env=False) as client:
            assert refusal(client.get("/v1/environments")) == DENIED
            token = body_of(client.post("/ui/session", content=code), 201)["token"]
            client.headers["Authorization"] = f"Bearer {token}"
            run = client.post("/v1/environments/default/execute_command", json={"command": "true"})
            assert refusal(run) == (403, "permission_denied")
            assert client.get("/v1/environments", headers={"Host": "a.example"}).status_code == 403
    refused = desk.envhost("ui", "--listen", "0.0.0.0:0", code=None)
    assert refused.returncode != 0
    assert "loopback" in refused.stderr


def test_a_session_has_the_rights_of_its_token_and_ends_with_it(bubblewrap, serve):
    server = serve(as_written=True)
    own, other = server.create(), server.create()
    issued = body_of(server.http.post("/v1/tokens", json={"environment": own}), 201)
    with server.client({"Authorization": f"Bearer {issued['token']}"}) as client:
        code = body_of(client.post("/v1/page-links"), 201)["url"].partition("#code=")[2]
        session = body_of(client.post("/ui/session", content=code), 201)["token"]
        client.headers["Authorization"] = f"Bearer {session}"
        assert [one["id"] for one in body_of(client.get("/v1/environments"))["environments"]] == [
            own
        ]
        assert client.post(f"/v1/environments/{other}/read_timeline", json={}).is_error
        assert refusal(client.post("/v1/page-links")) == (403, "permission_denied")
        server.http.delete(f"/v1/tokens/{issued['id']}")
        assert refusal(client.get("/v1/environments")) == DENIED
    assert code not in server.log()
    assert session not in server.log()


def test_policy_and_audit_hold_for_a_fork(desk, bubblewrap, page, open_ui):
    (desk.home / ".config/envhost").mkdir(parents=True)
    (desk.home / ".config/envhost/envhost.toml").write_text(f"""
        pipeline = ["audit", "policy", "checkpoint", "local"]
        audit.file = "{desk.home}/audit"
        policy.deny_paths = ["*.pem"]""")
    desk.envhost("fork", "a")
    desk.envhost("--fork", "a", "exec", "echo hush > key.p''em; echo shown > notes")
    open_ui()
    page.get_by_role("link", name="Forks").click()
    expect(page.locator("td.code.added")).to_have_text(["shown"])
    expect(page.locator(".card .name")).to_have_text(["notes"])
    lines = [json.loads(line) for line in (desk.home / "audit").read_text().splitlines()]
    assert [line["arguments"]["path"] for line in lines if line["operation"] == "compare_file"] == [
        "notes"
    ]


def test_a_policy_against_diffs_and_lists_covers_the_pages_operations(serve):
    server = serve("""pipeline = ["policy", "checkpoint", "local"]
        policy.deny_operations = ["diff_checkpoint", "list_checkpoints"]""")
    denied = (403, "permission_denied")
    assert refusal(server.post("default", "read_timeline")) == denied
    assert refusal(server.post("default", "compare_file", id="undo", path="a")) == denied


def test_the_browser_gets_the_link_in_a_private_file(desk, server, page, monkeypatch):
    browser = desk.home / "browser"
    browser.write_text('#!/bin/sh\necho "$@" > ~/draft; mv ~/draft ~/arguments\n')
    browser.chmod(0o755)
    monkeypatch.setenv("BROWSER", str(browser))
    desk.envhost("--server", server.url, "ui")
    wait_until((desk.home / "arguments").exists)
    file = Path((desk.home / "arguments").read_text().strip())
    assert file.stat().st_mode & 0o777 == 0o600
    page.goto(file.as_uri())
    expect(page.get_by_text("No environments yet")).to_be_visible()
