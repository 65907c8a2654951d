"""The page of `envhost serve`: environments, processes, ports and forks."""

import socket

from page_fixtures import confirm, row
from playwright.sync_api import expect
from program_run import run
from server_fixtures import body_of

pytest_plugins = ["confine_fixtures", "page_fixtures", "server_fixtures"]


def test_environments_processes_ports_and_a_merge(bubblewrap, serve, envhost_program, page):
    server = serve(as_written=True)
    created = server.http.post("/v1/environments", json={"labels": {"task": "seven"}})
    source = body_of(created, 201)["id"]
    other = server.create()
    server.sh(source, "echo served > index.html")
    forked = server.http.post(f"/v1/environments/{source}/fork", json={})
    fork = body_of(forked, 201)["environments"][0]["id"]
    server.sh(fork, "echo better > answer")
    script = "echo first; read line; echo $line; exec /usr/bin/python3 -m http.server 8000"
    process = server.call(source, "start_process", command=script)["processId"]

    page.goto(run(envhost_program, "--server", server.url, "ui", "--no-open").stdout.strip())
    expect(page.locator("tbody a")).to_have_text([source, fork, other])
    expect(page.locator("tbody tr").first).to_contain_text("task=seven")
    expect(page.locator("tbody tr").first).to_contain_text("1 process")
    page.get_by_label("Search the environments").fill("seven")
    expect(page.locator("tbody a")).to_have_text([source, fork])

    page.get_by_role("link", name=source).click()
    page.get_by_role("link", name="Processes").click()
    expect(page.get_by_role("log")).to_have_text("first\n")
    server.call(source, "write_to_process", processId=process, input="second\n")
    expect(page.get_by_role("log")).to_contain_text("second")
    with page.expect_popup() as popup:
        page.get_by_role("link", name="8000", exact=True).click()
    expect(popup.value.locator("body")).to_have_text("served")
    popup.value.close()

    page.get_by_role("link", name="Forks").click()
    expect(page.locator("td.code.added")).to_have_text(["better"])
    page.get_by_role("button", name="Merge").click()
    confirm(page, "Merge")
    assert server.sh(source, "cat answer") == "better\n"


def test_a_step_shows_the_hosts_that_it_contacted(bubblewrap, serve, page):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        server = serve(f"""pipeline = ["checkpoint", "network", "local"]
            local.confine = true
            network.allow = ["localhost:{port}"]""")
        environment = server.create()
        dial = f"import socket; socket.create_connection(('localhost', {port}))"
        result = server.call(
            environment,
            "execute_command",
            command=f'/usr/bin/python3 -c "{dial}"; getent hosts refused.test; touch a',
        )
    assert "connections" not in str(result.keys()).lower()
    page.goto(body_of(server.http.post("/v1/page-links"), 201)["url"] + f"&env={environment}")
    expect(row(page, "python3")).to_contain_text(f"localhost:{port}")
    expect(page.locator(".review")).to_contain_text("does not take back what was sent")


def test_a_pipeline_with_no_history_and_a_stopped_server_say_so(serve, page):
    server = serve('pipeline = ["local"]')
    page.goto(body_of(server.http.post("/v1/page-links"), 201)["url"])
    expect(page.get_by_text("No environments yet")).to_be_visible()
    page.get_by_role("link", name=server.create()).click()
    expect(page.get_by_role("alert")).to_contain_text("keeps no history")
    server.stop()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
