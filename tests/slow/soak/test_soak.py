"""Mixed work from many clients while guests, containers, streams and the host are killed."""

import os

import pytest
from sites import SITES
from soak import Soak

pytest_plugins = ["docker_fixtures", "e2b_backend_fixtures"]

SECONDS = int(os.environ.get("ENVHOST_SOAK_SECONDS", "10"))
SEED = int(os.environ.get("ENVHOST_SOAK_SEED", "1"))
IS_BRIEF = "ENVHOST_SOAK_SECONDS" not in os.environ
TEAMS = len(SITES) if IS_BRIEF else 8
ON_REQUEST = pytest.mark.skipif(
    IS_BRIEF,
    reason="one backend runs alone only if ENVHOST_SOAK_SECONDS is set",
)
RUNS = [pytest.param([name], id=name, marks=ON_REQUEST) for name in SITES]
RUNS.append(pytest.param(list(SITES), id="together"))


@pytest.mark.timeout(SECONDS + 400)
@pytest.mark.parametrize("backends", RUNS)
def test_nothing_is_lost_repeated_stuck_or_leaked(open_site, backends):
    sites = [open_site(backend, SECONDS) for backend in backends]
    try:
        Soak(sites, SEED, SECONDS, TEAMS).run()
    finally:
        for site in sites:
            print(f"seed {SEED}, log in {site.folder / 'stderr'}, {site.findings}")
    for site in sites:
        assert site.findings.counts["acknowledged changes"] > 0
