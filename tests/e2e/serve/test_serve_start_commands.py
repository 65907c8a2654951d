"""The commands of [server.start_commands], and their mistakes."""

import pytest
from program_run import run

pytest_plugins = ["server_fixtures"]

BOX = "[pipelines.box]\npipeline = ['local']\n[server.start_commands]\n"


@pytest.mark.parametrize("command", [["check"], ["serve", "--listen", "127.0.0.1:0"]])
def test_a_name_that_is_no_pipeline_s_is_refused(envhost_program, tmp_path, command):
    (tmp_path / "envhost.toml").write_text(f"pipeline = ['local']\n{BOX}boxx = 'true'")
    done = run(envhost_program, "-c", "envhost.toml", *command, cwd=tmp_path, code=1)
    assert '[server.start_commands]: there is no pipeline "boxx"' in done.stderr
    assert '"box"' in done.stderr


def test_a_failure_names_the_setting_and_the_end_of_the_output(serve):
    server = serve(BOX + "box = 'seq 5000; echo the cause; exit 3'")
    answer = server.http.post("/v1/environments", json={"pipeline": "box"})
    message = answer.json()["message"]
    assert answer.status_code == 409
    assert 'fix "box" in the server\'s [server.start_commands]' in message
    assert "exit code 3" in message
    assert message.endswith("5000\nthe cause\n")
    assert server.ids() == []


def test_default_means_the_pipeline_that_the_server_was_given(serve):
    server = serve(BOX + "default = 'touch prepared'", args=["--pipeline", "box"])
    assert server.sh(server.create(), "ls") == "prepared\n"
