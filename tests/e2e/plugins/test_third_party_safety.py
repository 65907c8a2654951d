"""What holds for a plugin whose author thought of none of it."""

import base64
import json

import pytest
from raw_mcp import RawClient, wait_until
from server_fixtures import body_of, refusal

pytest_plugins = ["server_fixtures"]

SECRET = "sk-0123456789"
MASKED = 'pipeline = ["mask", "checkpoint", "local"]\nmask.word = "${WORD}"'


@pytest.fixture(autouse=True)
def test_plugins(envhost_program, private_folders, monkeypatch):
    built = envhost_program.parents[1] / "test-lib"
    monkeypatch.setenv("ENVHOST_PLUGIN_PATH", f"{built}/conformance:{built}/derive")
    monkeypatch.setenv("WORD", SECRET)


@pytest.fixture
def using(envhost, tmp_path_factory):
    def configured(settings):
        file = tmp_path_factory.mktemp("settings") / "envhost.toml"
        file.write_text(settings)
        return lambda *arguments, **more: envhost("-c", file, *arguments, **more)

    return configured


def test_a_backend_that_declares_nothing_has_one_set_of_files_and_is_never_forked(serve, tmp_path):
    server = serve(f'pipeline = ["checkpoint", "no_workspace"]\nno_workspace.home = "{tmp_path}"')
    source = server.create()
    server.sh(source, "echo old > file")
    server.call(source, "create_checkpoint", label="old")
    server.sh(source, "echo new > file")

    for how in [{}, {"checkpoint": "old"}]:
        assert refusal(server.post(source, "fork", **how)) == (400, "unsupported")
    assert (tmp_path / "file").read_text() == "new\n"
    assert refusal(server.http.post("/v1/environments")) == (429, "busy")
    wait_until(lambda: "does not declare ownFiles" in server.log())
    assert "are not confined" in server.log()


def test_conformance_fails_a_false_claim(using, tmp_path):
    run = using(f'pipeline = ["boastful"]\nboastful.home = "{tmp_path}"')
    rows = json.loads(run("--json", "conformance", "traits", code=1).stdout)["tests"]
    assert [row["result"] for row in rows] == ["failed", "failed"]
    assert list(tmp_path.iterdir()) == []


def test_a_client_learns_the_traits_through_middleware(serve):
    server = serve('pipeline = ["policy", "pdf", "local"]\npolicy.deny_paths = ["a"]')
    traits = body_of(server.http.get("/v1/environments/default/operations"))["traits"]
    assert (traits["isolated"], traits["ownFiles"], traits["addsDeniedPaths"]) == (
        False,
        True,
        True,
    )


@pytest.mark.parametrize("backend", ["local", "shell_only"])
def test_no_process_of_the_host_shows_its_secrets(using, monkeypatch, backend):
    for name in ["ENVHOST_TOKEN", "E2B_API_KEY", "ENVHOST_TOKEN_KIND"]:
        monkeypatch.setenv(name, "made-up")
    run = using(f'pipeline = ["mask", "{backend}"]\nmask.word = "${{WORD}}"')
    # The command's own variables, and the first ones of each envhost process above it.
    search = r"""
        env; pid=$$
        while pid=$(sed -n 's/^PPid:\s*//p' /proc/$pid/status) && grep -q '^envhost' /proc/$pid/comm
        do tr '\0' '\n' < /proc/$pid/environ; done
    """
    lines = run("exec", search).stdout.decode().splitlines()
    assert {line for line in lines if "made-up" in line} == {"ENVHOST_TOKEN_KIND=made-up"}
    assert "WORD=[masked]" not in lines


def test_the_env_setting_passes_a_secret_on_purpose(using, monkeypatch):
    monkeypatch.setenv("ENVHOST_TOKEN", "passed")
    run = using('local.env = { ENVHOST_TOKEN = "${ENVHOST_TOKEN}" }')
    assert run("exec", "echo $ENVHOST_TOKEN").stdout == b"passed\n"


def test_a_text_filter_sees_results_streams_and_errors(using, tmp_path):
    run = using(MASKED)
    (tmp_path / "key").write_text(f"a {SECRET}\nb {SECRET}")
    masked = b"a [masked]\nb [masked]"

    # One byte a write, so that the streams are cut inside the secret.
    done = run("exec", "dd bs=1 status=none < key; dd bs=1 status=none < key >&2")
    assert (done.stdout, done.stderr) == (masked, masked)
    assert run("read", "key").stdout == masked
    assert run("exec", f"grep --color=always -e {SECRET[2:5]} key").stdout == masked + b"\n"
    assert (
        json.loads(run("call", "read_file", '{"path": "key"}').stdout)["content"] == masked.decode()
    )
    encoded = run("call", "read_file", '{"path": "key", "encoding": "base64"}').stdout
    assert base64.b64decode(json.loads(encoded)["content"]) == masked
    assert b'"[masked]"' in run("read", SECRET, code=1).stderr


def test_a_text_filter_lets_no_part_of_a_secret_through_a_cut(envhost_program, tmp_path):
    (tmp_path / "envhost.toml").write_text(MASKED)
    line = f"key {SECRET} end\n"
    (tmp_path / "many").write_text(line * 20)
    (tmp_path / "long").write_text(f"{'a' * 200}{SECRET}{'b' * 95}NEEDLE{'c' * 500}")
    argv = [envhost_program, "-c", tmp_path / "envhost.toml", "--workspace", tmp_path, "mcp"]
    with RawClient(argv) as client:
        for limit in range(100, 100 + 2 * len(line)):
            cut = {"command": "cat many", "maxOutputBytes": limit}
            text = client.succeed("execute_command", **cut)["stdout"]
            assert {x for x in text.splitlines() if x and "left out" not in x} == {
                "key [masked] end"
            }
            encoded = client.succeed("execute_command", **cut, encoding="base64")["stdout"]
            assert set(base64.b64decode(encoded).splitlines()) == {b"key [masked] end"}

        (match,) = client.succeed("search_files", pattern="NEEDLE", glob="long")["matches"]
        assert match["text"] == "[... a long line, left out ...]"

        pause = "head -c 9 many; until [ -e go ]; do sleep 0.01; done; tail -c +10 many"
        place = {"processId": client.succeed("start_process", command=pause)["processId"]}
        pages = []
        while not pages or pages[-1]["running"] or pages[-1]["hasMore"]:
            pages.append(client.succeed("process_output", **place, waitMs=5000, maxBytes=30))
            place["stdoutOffset"] = pages[-1]["stdoutOffset"]
            (tmp_path / "go").touch()
        assert pages[0]["stdout"] == "key "
        assert "".join(page["stdout"] for page in pages) == "key [masked] end\n" * 20


def test_a_text_filter_hides_progress_from_an_mcp_client(envhost_program, tmp_path):
    (tmp_path / "envhost.toml").write_text(MASKED)
    (tmp_path / "key").write_text(f"{SECRET}\n")
    argv = [envhost_program, "-c", tmp_path / "envhost.toml", "--workspace", tmp_path, "mcp"]
    command = {"command": "cat key; while [ ! -e seen ]; do sleep 0.01; done"}
    with RawClient(argv) as client:
        meta = {"progressToken": 1}
        client.send(
            client.message("tools/call", name="execute_command", arguments=command, _meta=meta)
        )
        while "[masked]" not in (message := json.dumps(client.receive())):
            assert SECRET not in message
        assert "notifications/progress" in message
        (tmp_path / "seen").touch()


def test_a_text_filter_changes_no_file_that_undo_brings_back(using, tmp_path):
    run = using(MASKED.replace('"mask", "checkpoint"', '"checkpoint", "mask"'))
    (tmp_path / "key").write_text(SECRET)
    run("exec", "rm key")
    run("undo")
    assert (tmp_path / "key").read_text() == SECRET


def test_a_nested_read_is_not_cut_at_the_callers_output_limit(envhost_program, tmp_path):
    (tmp_path / "envhost.toml").write_text(MASKED)
    (tmp_path / "long").write_text("0123456789\n" * 100_000)
    argv = [envhost_program, "-c", tmp_path / "envhost.toml", "--workspace", tmp_path, "mcp"]
    with RawClient(argv) as client:
        assert client.succeed("read_file", path="long")["hasMore"]
        assert client.succeed("measure", path="long") == {"bytes": 1_100_000}


def test_a_lost_answer_says_so_in_its_details_through_a_server(serve, envhost, monkeypatch):
    server = serve('pipeline = ["audit", "checkpoint", "local"]')
    monkeypatch.setenv("ENVHOST_TOKEN", server.token)
    kill_the_guest = "kill -9 $(sed -n 's/^PPid:\\s*//p' /proc/$PPID/status); sleep 600"
    arguments = json.dumps({"command": kill_the_guest})
    done = envhost("--server", server.url, "call", "execute_command", arguments, code=1)
    error = json.loads(done.stdout)["error"]
    assert error["details"]["mayHaveRun"] is True
    assert error["message"].startswith(error["details"]["cause"] + "; this call may have run")


def test_a_secret_of_another_pipeline_is_hidden_too(using):
    run = using('pipelines.other = { pipeline = ["mask", "local"], mask.word = "${WORD}" }')
    assert run("exec", "echo ${WORD-unset}").stdout == b"unset\n"


def test_no_fork_overwrites_one_set_of_files_behind_another_server(serve, tmp_path):
    (tmp_path / "fixed").mkdir()
    (tmp_path / "fixed/file").write_text("precious")
    fixed = f'pipeline = ["no_workspace"]\nno_workspace.home = "{tmp_path}/fixed"'
    far = serve(fixed, env={"ENVHOST_STATE_DIR": tmp_path / "state"})
    remote = f'pipeline = ["remote"]\nremote = {{ url = "{far.url}", token = "{far.token}" }}'
    server = serve(f"[pipelines.far]\n{remote}")
    source = server.create()
    server.sh(source, "echo fork > file")
    assert refusal(server.post(source, "fork", pipeline="far")) == (400, "unsupported")
    assert (tmp_path / "fixed/file").read_text() == "precious"


@pytest.mark.parametrize(
    ("volume", "is_own"), [({"emptyDir": {}}, True), ({"hostPath": {"path": "/srv"}}, False)]
)
def test_pods_that_share_a_volume_have_no_files_of_their_own(serve, tmp_path, volume, is_own):
    container = {"name": "main", "image": "a", "volumeMounts": [{"name": "v", "mountPath": "/w"}]}
    pod = {"kind": "Pod", "spec": {"containers": [container], "volumes": [{"name": "v", **volume}]}}
    (tmp_path / "pod").write_text(json.dumps(pod))
    config = {
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": "http://127.0.0.1:1"}}],
    }
    (tmp_path / "config").write_text(json.dumps(config))
    keys = f'kubeconfig = "{tmp_path}/config"\npod_template = "{tmp_path}/pod"\nworkspace = "/w/a"'
    server = serve(f'pipeline = ["kubernetes"]\n[kubernetes]\n{keys}')
    described = body_of(server.http.get("/v1/environments/default/operations"))
    assert described["traits"]["ownFiles"] is is_own
