"""Many pods from one server: forks, and the warm pool."""

from cluster_lab import eventually, pod_of
from server_fixtures import body_of

pytest_plugins = ["server_fixtures"]


def pipeline(namespace, more=""):
    return f"""[pipelines.pods]
        pipeline = ["checkpoint", "kubernetes"]
        kubernetes = {namespace.table()}
        {more}"""


def test_a_local_workspace_fans_out_into_pods(namespace, serve):
    server = serve(pipeline(namespace))
    source = server.create()
    server.sh(source, "mkdir .git src; echo head > .git/HEAD; ln -s src/data link")
    server.sh(source, "head -c 5000000 /dev/urandom > src/data; chmod 750 src/data")
    survey = "cat .git/HEAD; md5sum link; stat -c %a src/data; readlink link"
    asked = {"pipeline": "pods", "count": 3}
    made = body_of(server.http.post(f"/v1/environments/{source}/fork", json=asked), 201)
    forks = [each["id"] for each in made["environments"]]
    assert len(namespace.pods()) == 3
    assert {pod_of(server, fork) for fork in forks} == namespace.pods()

    server.sh(forks[0], "rm -r src")
    for fork in forks[1:]:
        assert server.sh(fork, survey) == server.sh(source, survey)
    server.call(forks[0], "undo")
    assert server.sh(forks[0], survey) == server.sh(source, survey)


def test_the_warm_pool_hands_out_a_running_pod_and_replaces_those_that_go(namespace, serve):
    server = serve(pipeline(namespace, "warm = 1"))

    def waiting(taken):
        ready = 'envhost_warm_ready{pipeline="pods"} 1\n'
        (pod,) = eventually(lambda: namespace.pods() - taken)
        eventually(lambda: ready in server.http.get("/metrics").text)
        return pod

    lost = waiting(set())
    namespace.delete_pod(lost)
    first = waiting({lost})
    environment = server.create("pods")
    assert pod_of(server, environment) == first
    assert server.sh(environment, "ls -A") == ""
    waiting({first})
    server.stop()
    assert namespace.pods() == {first}
