"""Answers that a real cluster gives only at bad moments, from a scripted API server on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

UID = "of-this-pod"
LAST_WORDS = "the script is over"


def pod(status):
    spec = {"containers": [{"name": "main"}]}
    return {"metadata": {"name": "web", "uid": UID}, "spec": spec, "status": status}


def waiting(reason, message):
    state = {"waiting": {"reason": reason, "message": message}}
    return pod({"containerStatuses": [{"name": "main", "image": "app", "state": state}]})


PENDING = pod({"phase": "Pending"})
ENDED = pod({"phase": "Failed", "reason": "Evicted", "message": LAST_WORDS})
THROTTLED = waiting("ErrImagePull", "pull QPS exceeded")


def failed_mount(uid):
    about = {"name": "web", "uid": uid}
    return {"involvedObject": about, "reason": "FailedMount", "message": "no volume", "count": 9}


def watch_of(*pods):
    return "".join(json.dumps({"type": "MODIFIED", "object": each}) + "\n" for each in pods)


class Api(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        query = parse_qs(url.query)
        if "watch" in query:
            body = self.server.watches.pop(0) if self.server.watches else watch_of(ENDED)
        elif url.path.endswith("/events"):
            key, value = query["fieldSelector"][0].removeprefix("involvedObject.").split("=")
            items = [each for each in self.server.events if each["involvedObject"][key] == value]
            body = json.dumps({"items": items})
        else:
            body = self.server.pod
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def failure(envhost, tmp_path):
    """Why a command fails in the pod "web", which ends once its watches are used up."""

    def run(watches=(), events=(), text=None):
        with ThreadingHTTPServer(("127.0.0.1", 0), Api) as api:
            api.watches, api.events = list(watches), events
            api.pod = json.dumps(PENDING) if text is None else text
            cluster = {"server": f"http://127.0.0.1:{api.server_port}"}
            config = {
                "current-context": "test",
                "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
                "clusters": [{"name": "test", "cluster": cluster}],
                "users": [{"name": "test", "user": {}}],
            }
            (tmp_path / "config").write_text(json.dumps(config))
            (tmp_path / "envhost.toml").write_text(
                'pipeline = ["kubernetes"]\nkubernetes = {pod = "web", kubeconfig = "config"}'
            )
            threading.Thread(target=api.serve_forever, args=[0.01]).start()
            try:
                return envhost("-c", "envhost.toml", "exec", "true", code=125).stderr.decode()
            finally:
                api.shutdown()

    return run


@pytest.mark.parametrize(("uid", "words"), [(UID, "no volume"), ("of-an-earlier-pod", LAST_WORDS)])
def test_only_its_own_events_fail_a_pods_start(failure, uid, words):
    assert words in failure([""], [failed_mount(uid)])


def test_a_watch_that_has_expired_is_begun_again(failure):
    gone = {"kind": "Status", "status": "Failure", "reason": "Expired", "code": 410}
    assert LAST_WORDS in failure([json.dumps({"type": "ERROR", "object": gone}) + "\n"])


def test_a_blank_line_does_not_end_a_watch(failure):
    assert "no such image" in failure(["\n" + watch_of(waiting("ErrImagePull", "no such image"))])


@pytest.mark.parametrize(
    ("after", "words"),
    [
        (waiting("ImagePullBackOff", 'Back-off pulling image "app"'), LAST_WORDS),
        (waiting("ErrImagePull", "no such image"), "cannot pull"),
        (waiting("ImagePullBackOff", "Back-off: ErrImagePull: no such image"), "cannot pull"),
    ],
    ids=["back-off", "failure", "back-off that quotes a failure"],
)
def test_a_throttled_pull_is_waited_for_until_it_fails_otherwise(failure, after, words):
    assert words in failure([watch_of(THROTTLED, after, ENDED)])


def test_an_empty_answer_is_not_taken_for_a_pod(failure):
    assert "does not answer as a Kubernetes API server does" in failure(text="")
