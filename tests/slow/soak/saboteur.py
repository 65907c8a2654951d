"""Strikes one server with each of its faults in turn, in an order that the seed gives."""

import time

from caller import PATIENCE_S


class Saboteur:
    def __init__(self, site, random, seconds, has_failed):
        self.site, self.random, self.seconds, self.has_failed = site, random, seconds, has_failed

    def run(self):
        """However slow the machine is, every fault strikes at least once."""
        began = time.monotonic()
        parts = self.site.faults()
        fatal = [self.kill_host, self.kill_host_on_full_disk]
        pause = min(self.seconds / 50, 1)
        self.deal([*parts, *fatal], pause, lambda: False)
        # The last host lives long, since what a host leaks shows only if it is not killed.
        self.deal([*parts, self.fill_disk], pause, lambda: False)
        while (spent := time.monotonic() - began) < self.seconds and not self.has_failed():
            deck = [*parts * 4, self.fill_disk, *(fatal if spent < self.seconds * 0.6 else [])]
            self.deal(deck, pause, lambda: time.monotonic() - began > self.seconds)

    def deal(self, deck, pause, is_over):
        for fault in self.random.sample(deck, len(deck)):
            deadline = time.monotonic() + PATIENCE_S
            while time.monotonic() < deadline:
                if is_over() or self.has_failed():
                    return
                time.sleep(self.random.uniform(0, 2 * pause))
                assert self.site.host.server.process.poll() is None, "the server died by itself"
                if fault(self.random):
                    self.site.findings.fault(fault.__name__)
                    break
            else:
                raise AssertionError(f"{fault.__name__} finds nothing to strike")

    def kill_host(self, random):
        self.site.host.kill()
        self.site.host.start()
        return True

    def fill_disk(self, random, meanwhile=lambda random: None):
        self.site.is_short_of_room = True
        try:
            for turn in range(10):
                self.site.disk.fill()
                time.sleep(random.uniform(0, 0.1))
                if turn == 5:
                    meanwhile(random)
        finally:
            self.site.disk.free()
            self.site.is_short_of_room = False
        return True

    def kill_host_on_full_disk(self, random):
        def restart(random):
            self.site.host.kill()
            self.site.disk.fill()  # its nameless files have made room
            self.site.host.start()

        return self.fill_disk(random, restart)
