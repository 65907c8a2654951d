"""Whole jobs, by the `harbor` command."""

import http.server
import json
import threading
import time

import pytest
from guide_blocks import block
from rollout_fixtures import write_files
from server_fixtures import body_of
from task_images import SETTINGS

pytest_plugins = ["rollout_fixtures"]


def verifier(condition):
    return f"#!/bin/sh\nif {condition}; then echo 1; else echo 0; fi > /logs/verifier/reward.txt\n"


BUILT = {
    "instruction.md": "Sort words into sorted.",
    "task.toml": """
        [agent]
        user = "nobody"
        [environment]
        memory_mb = 64
        cpus = 0.5
        env = { ORDER = "-r" }
    """,
    "environment/words": "a\nb\n",
    "environment/Dockerfile": """FROM envhost-test:python
WORKDIR /app
COPY words .
RUN chown nobody .
""",
    "solution/solve.sh": """#!/bin/bash
sort $ORDER words > sorted
id -un > /logs/artifacts/user
ln -s /etc/passwd /logs/artifacts/link
python3 -c 'b"x" * (200 << 20)'
echo $? > /logs/artifacts/hog
""",
    "tests/test.sh": verifier('[ "$(cat /app/sorted | tr -d "\\n")" = ba ]'),
}
NAMED = {
    "instruction.md": "Copy given to answer.",
    "task.toml": """
        [environment]
        docker_image = "envhost-test:busybox"
        workdir = "/task"
        memory_mb = 96
        cpus = 1
        network_mode = "no-network"
    """,
    "environment/given": "42\n",
    "solution/solve.sh": "#!/bin/sh\ncp given answer\n",
    "tests/test.sh": verifier('[ "$(cat /task/answer)" = 42 ]'),
}


@pytest.fixture
def harbor(launch, tmp_path):
    def start(agent, tasks, server=None):
        for name, files in tasks.items():
            write_files(tmp_path / "tasks" / name, files)
        return launch(
            *block("platforms", "harbor run").replace("oracle", agent).split(),
            *("-n", "2", "--job-name", "job"),
            *(("--ek", f"url={server.url}") if server else ()),
            token=server and server.token,
        )

    return start


def outcomes(folder):
    """Each task's reward, or why it has none."""
    trials = [json.loads(file.read_text()) for file in folder.glob("jobs/job/*/result.json")]
    return {
        trial["task_name"]: trial["exception_info"]["exception_message"]
        if trial["exception_info"]
        else trial["verifier_result"]["rewards"]["reward"]
        for trial in trials
    }


@pytest.fixture
def site():
    """The port of a web server on loopback."""

    class Answer(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Answer) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server.server_port
        server.shutdown()


def test_the_oracle_solves_two_tasks_at_once_within_their_limits(
    lab, serve, harbor, site, tmp_path
):
    settings = SETTINGS.replace('"docker"]', '"network", "docker"]')
    server = serve(f'{settings}[network]\nallow = ["localhost:{site}"]')
    hold = "touch /tmp/held; until [ -e /tmp/go ]; do sleep 0.1; done\n"
    tasks = {
        name: files | {"solution/solve.sh": files["solution/solve.sh"] + hold}
        for name, files in {"built": BUILT, "named": NAMED}.items()
    }
    job = harbor("oracle", tasks, server)

    def box_that_waits(task):
        while job.poll() is None:
            listed = server.http.get("/v1/environments", params={"label": f"harbor.task={task}"})
            for each in body_of(listed)["environments"]:
                if server.post(each["id"], "stat_file", path="/tmp/held").is_success:
                    return each["id"]
            time.sleep(0.2)
        pytest.fail(f"the job ended early: {outcomes(tmp_path)}")

    built, named = box_that_waits("built"), box_that_waits("named")
    usages = [server.call(box, "environment_usage") for box in (built, named)]
    assert [(each["memoryLimitBytes"] >> 20, each["cpus"]) for each in usages] == [
        (64, 0.5),
        (96, 1),
    ]
    url = f"http://localhost:{site}"
    fetch = f"import urllib.request as r; print(r.urlopen('{url}').status)"
    assert server.sh(built, f'python3 -c "{fetch}"') == "200\n"
    assert "reset" in server.sh(named, f"! wget -O- {url} 2>&1")
    for box in built, named:
        server.post(box, "write_file", path="/tmp/go", content="")

    assert job.wait() == 0
    assert outcomes(tmp_path) == {"built": 1, "named": 1}
    (hog,) = tmp_path.glob("jobs/job/built*/artifacts/**/hog")
    assert {file.name: file.read_text() for file in hog.parent.iterdir()} == {
        "hog": "137\n",
        "user": "nobody\n",
    }
    assert server.ids() == []


def test_an_agent_that_does_nothing_scores_0_and_refusals_say_why(tasks, harbor, tmp_path):
    greedy = NAMED | {"task.toml": NAMED["task.toml"].replace("96", "4096")}
    assert harbor("nop", {"built": BUILT, "named": NAMED, "greedy": greedy}, tasks).wait() == 0
    found = outcomes(tmp_path)
    assert "memory" in found.pop("greedy")
    assert found == {"built": 0, "named": 0}
    assert tasks.ids() == []


def test_with_no_url_a_private_host_runs_the_job(lab, harbor, tmp_path):
    solution = "#!/bin/sh\ncp given answer\nhostname > /logs/agent/container\n"
    assert harbor("oracle", {"named": NAMED | {"solution/solve.sh": solution}}).wait() == 0
    assert outcomes(tmp_path) == {"named": 1}
    (container,) = tmp_path.glob("jobs/job/*/agent/container")
    assert lab.docker("ps", "-aq", "--filter", f"id={container.read_text().strip()}") == ""
