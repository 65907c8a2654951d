"""Runs teams, clients that work alone and a saboteur against each server, all at once."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from random import Random

from aftermath import Aftermath
from caller import PATIENCE_S, Caller
from findings import Broken, Invariant
from saboteur import Saboteur
from team import Team
from worker import Worker

CLIENTS_IN_A_TEAM = 4
# Then the team takes a new environment, which bounds the stores and the clients' memory.
MOST_STEPS = 120


class Soak:
    def __init__(self, sites, seed, seconds, teams):
        self.sites, self.seed, self.seconds, self.teams = sites, seed, seconds, teams
        self._failures = []
        for site in sites:
            site.findings.failures = self._failures
        self._is_over = threading.Event()

    def run(self):
        aftermaths = [Aftermath(site) for site in self.sites]
        loners = [(site, kind) for site in self.sites for kind in site.loners]
        with ThreadPoolExecutor(self.teams + len(loners) + len(self.sites)) as pool:
            for site, kind in loners:
                pool.submit(self._guarded, self._work_alone, site, kind)
            for number, site in zip(range(self.teams), itertools.cycle(self.sites)):
                pool.submit(self._guarded, self._work_as_team, site, number)
            try:
                for saboteur in [pool.submit(self._guarded, self._harm, s) for s in self.sites]:
                    saboteur.result()
            finally:
                self._is_over.set()
        if self._failures:
            raise self._failures[0]
        for aftermath in aftermaths:
            aftermath.check()

    def _random(self, *purpose):
        return Random(repr((self.seed, *purpose)))

    def _guarded(self, work, *arguments):
        try:
            work(*arguments)
        except BaseException as failure:  # pytest.fail raises no Exception
            self._failures.append(failure)
            self._is_over.set()

    def _harm(self, site):
        self._await(lambda: site.in_use)
        Saboteur(site, self._random(site.name), self.seconds, self._is_over.is_set).run()
        self._await(lambda: site.findings.counts["acknowledged changes"])

    def _await(self, condition):
        while not condition() and not self._is_over.wait(0.1):
            pass

    def _work_as_team(self, site, number):
        with Caller(site) as caller:
            for turn in itertools.count():
                team = Team(site, caller)
                steps = self._random(number, turn).randint(10, MOST_STEPS)
                with ThreadPoolExecutor(CLIENTS_IN_A_TEAM) as pool:
                    for seat in range(CLIENTS_IN_A_TEAM):
                        random = self._random(number, turn, seat)
                        pool.submit(self._guarded, self._work, team, f"c{seat}", random, steps)
                team.finish()
                if self._is_over.is_set():
                    return

    def _work_alone(self, site, kind):
        with Caller(site) as caller:
            for turn in itertools.count():
                random = self._random(site.name, kind.__name__, turn)
                client = kind(site, caller, random)
                with client.opened():
                    for _ in range(MOST_STEPS):
                        if self._is_over.wait(random.uniform(0, 0.08)):
                            break
                        client.step()
                    if self._is_over.is_set():
                        return self._reach_goals(client)

    def _reach_goals(self, client):
        """However slow the machine is, each kind of work succeeds at least once."""
        deadline = time.monotonic() + PATIENCE_S
        for goal, attempt in client.goals.items():
            while not client.findings.counts[goal] and not self._failures:
                if time.monotonic() > deadline:
                    raise Broken(Invariant.HANG, f"there were no {goal}")
                attempt()

    def _work(self, team, name, random, steps):
        with Caller(team.site) as caller:
            worker = Worker(team, caller, name, random)
            worker.begin()
            team.site.in_use.add(team.environment)
            for _ in range(steps):
                if self._is_over.is_set():
                    break
                worker.step()
                time.sleep(random.uniform(0, 0.08))
            worker.finish()
