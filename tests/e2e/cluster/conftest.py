"""Fixtures for the tests on the cluster of scripts/test-cluster."""

import contextlib
import subprocess

import pytest

pytest.register_assert_rewrite("cluster_lab")

from cluster_lab import SCRIPT, Cluster, Namespace  # noqa: E402


@pytest.fixture(scope="session")
def cluster():
    found = subprocess.run([SCRIPT, "env"], capture_output=True, text=True, check=False)
    # With CI set, it fails instead.
    if found.returncode == 77:
        pytest.skip(found.stderr.strip())
    assert found.returncode == 0, found.stderr
    made = Cluster(dict(line.split("=", 1) for line in found.stdout.splitlines()))
    with contextlib.closing(made.api):
        yield made


@contextlib.contextmanager
def new_namespace(cluster, tmp_path_factory):
    made = Namespace(cluster, tmp_path_factory.mktemp("namespace"))
    try:
        made.create()
        yield made
    finally:
        made.delete()


@pytest.fixture(scope="session")
def graveyard(cluster, tmp_path_factory):
    """A namespace with the pod "old", which has ended. It ages while the other tests run."""
    with new_namespace(cluster, tmp_path_factory) as made:
        made.add_ended_pod("old")
        made.add_ended_pod("foreign", labels={})
        yield made


@pytest.fixture
def namespace(cluster, graveyard, tmp_path_factory):
    """One of the test's own. Ask for it before `serve`, so that it outlasts the server."""
    with new_namespace(cluster, tmp_path_factory) as made:
        yield made


@pytest.fixture
def cli(namespace, envhost, tmp_path_factory):
    """cli(**settings) gives a function that runs envhost with that [kubernetes] table."""

    def configure(**settings):
        file = tmp_path_factory.mktemp("settings") / "envhost.toml"
        file.write_text(namespace.settings(**settings))
        return lambda *arguments, **more: envhost("-c", file, *arguments, **more)

    return configure
