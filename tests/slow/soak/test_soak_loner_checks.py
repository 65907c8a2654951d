"""The checks of the clients that work alone fail when their invariants are broken by hand."""

import contextlib
from random import Random

import pytest
from caller import Caller
from findings import Broken, Invariant
from hooked_agent import HookedAgent
from networker import Networker
from raw_mcp import wait_until
from reviser import Reviser


@pytest.fixture
def breaking(open_site):
    """Gives a client of that kind, on which the body must break that invariant."""

    @contextlib.contextmanager
    def start(kind, invariant):
        site = open_site("local")
        with Caller(site) as caller, pytest.raises(Broken) as raised:
            client = kind(site, caller, Random(1))
            with client.opened():
                yield client
        assert raised.value.invariant is invariant, raised.value

    return start


def test_an_undo_of_another_step_is_found(breaking):
    with breaking(Reviser, Invariant.UNDO) as reviser:
        assert reviser.change() and reviser.change()
        first, second = reviser.steps
        reviser.steps = [(second[0], *first[1:])]
        reviser.undo()


def test_a_merge_that_brings_nothing_is_found(breaking):
    with breaking(Reviser, Invariant.MERGE) as reviser:
        call = reviser.caller.call
        reviser.caller.call = lambda at, name, **more: (
            {} if name == "merge" else call(at, name, **more)
        )
        reviser.merge()


def test_a_persons_lost_work_is_found(breaking):
    with breaking(Reviser, Invariant.PERSON) as reviser:
        wait_until(lambda: reviser.findings.counts["saves by a person"])
        reviser.insist(reviser.environment, "delete_file", path="person")


def test_a_hooked_step_that_goes_with_another_is_found(breaking):
    with breaking(HookedAgent, Invariant.UNDO) as agent:
        agent.use_tool()
        agent.use_tool()
        assert agent.envhost("undo", agent.steps.pop()).returncode == 0
        agent.undo()


def test_a_connection_against_the_rules_is_found(breaking):
    with breaking(Networker, Invariant.NETWORK) as networker:
        networker.listeners.reverse()
        networker.connect_in_vain()
