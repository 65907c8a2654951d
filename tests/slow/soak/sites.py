"""A server on each backend: its settings, how its parts are killed, and what it can leave."""

import collections
import contextlib
import subprocess

from caller import Caller
from docker_lab import PYTHON, toml
from findings import Findings
from hooked_agent import HookedAgent
from networker import PIPELINE, Networker
from raw_mcp import PATIENCE_S
from reviser import Reviser
from small_disk import SmallDisk

from host import Host, text_of

# Runs in a container. The guest is the parent of a keeper that is no keeper itself.
KILL_GUEST = r"""
mode() { local words; mapfile -d '' words </proc/$1/cmdline; echo "${words[1]}"; }
cd /proc
for pid in [0-9]*; do
  [[ $(mode $pid) == keeper ]] && read -r _ _ _ parent _ <$pid/stat &&
    [[ $(mode $parent) == @(attach|relay) ]] && kill -9 $parent && exit
done
exit 1
"""


def docker(*arguments):
    """None if it fails, as it does when the server has just removed that container."""
    with contextlib.suppress(subprocess.SubprocessError):
        argv = ["docker", *arguments]
        return subprocess.check_output(argv, stderr=subprocess.PIPE, text=True, timeout=PATIENCE_S)
    return None


class Site:
    """Each fault takes a source of chance, and returns whether it found something to strike."""

    # Whether the commands of a host that was killed end as soon as it has.
    ends_orphans_at_once = True
    covers_machine = False
    # The kinds of client that work alone, beside the teams.
    loners = (Reviser,)

    def __init__(self, folder, seconds):
        self.folder = folder
        self.cleanup = contextlib.ExitStack()
        # Each Idempotency-Key takes a page for a day.
        self.disk = SmallDisk(folder / "disk", 256 + seconds)
        self.cleanup.callback(self.disk.close)
        self.state = self.disk.path / "state"
        # Commands note that they ran here, where no restore and no full disk reaches.
        self.ledger = folder / "ledger"
        self.ledger.mkdir()
        self.findings = Findings(self.name)
        self.in_use = set()
        self.is_short_of_room = False

    def start(self, program, fixture):
        self.program = program
        tables = {"pipeline": ["checkpoint", self.name]} | self.settings(fixture)
        settings = "".join(f"{key} = {toml(value)}\n" for key, value in tables.items())
        self.host = Host(program, self.folder, settings, self.state, self.disk)
        self.cleanup.callback(self.host.close)
        self.host.start()

    def close(self):
        self.cleanup.close()

    def folder_of(self, environment):
        return self.state / "server" / "environments" / environment

    def workspace_of(self, environment):
        """Where a person reaches it, or None."""
        return self.disk.from_outside(self.folder_of(environment) / "workspace")

    def ledgers(self):
        return [self.ledger / "runs"]

    def containers(self):
        return []


class Local(Site):
    name = "local"
    loners = (Reviser, HookedAgent, Networker)

    def settings(self, fixture):
        routed = {"pipeline": ["checkpoint", "network", "local"], "local": {"confine": True}}
        return {"local": {"env": {"RUNS": self.ledger / "runs"}}, "pipelines": {PIPELINE: routed}}

    def faults(self):
        return [self.kill_guest, self.cut_stream]

    def kill_guest(self, random):
        guests = [pid for pid in self.host.children() if " stdio" in text_of(pid, "cmdline")]
        return bool(guests) and self.host.kill_process(random.choice(guests))

    def cut_stream(self, random):
        return self.host.cut_stream(random, lambda own, peer: not own and not peer)


class Docker(Site):
    name = "docker"
    covers_machine = True

    def settings(self, fixture):
        # The engine cannot mount what lies in another namespace, so only the stores can fill.
        self.state = self.folder / "state"
        host = fixture("engine_host")
        self.cleanup.callback(lambda: [docker("rm", "-fv", each) for each in self.containers()])
        keys = {"image": PYTHON, "host": host, "network": "none", "expose_common_ports": False}
        keys |= {"volumes": {self.ledger: "/ledger"}, "env": {"RUNS": "/ledger/runs"}}
        return {"docker": keys, "checkpoint": {"store": self.disk.path / "store"}}

    def faults(self):
        return [self.kill_guest, self.cut_stream, self.kill_container, self.remove_container]

    def containers(self):
        columns = '{{.ID}} {{.Label "envhost.workspace"}}'
        listed = docker("ps", "-a", "--filter=label=envhost.workspace", f"--format={columns}")
        rows = (line.split(" ", 1) for line in listed.splitlines())
        return [container for container, path in rows if path.startswith(f"{self.state}/")]

    def strike(self, random, verb, *more):
        containers = self.containers()
        return bool(containers) and docker(*verb, random.choice(containers), *more) is not None

    def kill_guest(self, random):
        return self.strike(random, ["exec"], "bash", "-c", KILL_GUEST)

    def kill_container(self, random):
        return self.strike(random, ["kill"])

    def remove_container(self, random):
        return self.strike(random, ["rm", "-fv"])

    def cut_stream(self, random):
        # The direct socket, and not a connection to the engine.
        return self.host.cut_stream(random, lambda own, _: str(own).startswith("/proc/self/fd/"))


class E2b(Site):
    name = "e2b"
    # A relay takes five minutes of silence for its host's death.
    ends_orphans_at_once = False

    def settings(self, fixture):
        self.cloud = fixture("cloud")
        self.cloud.faults.at_random(0.002)
        self.cloud.log = collections.deque(maxlen=0)  # it would grow for the whole soak
        self._saved_after = {}
        keys = {"api_url": self.cloud.url, "sandbox_url": self.cloud.url, "user": "root"}
        return {"e2b": keys | {"env": {"RUNS": "/stand-in/runs"}}}

    def faults(self):
        return [self.kill_guest, self.cut_stream, self.kill_sandbox]

    def workspace_of(self, environment):
        return None

    def ledgers(self):
        """The folder that the stand-in shares with a sandbox outlasts that."""
        return [f"{sandbox._folder.name}/runs" for sandbox in self.cloud._made]

    def containers(self):
        """A host that is killed or cancelled during a create never learns the sandbox's id."""
        left = list(self.cloud.sandboxes.values())
        unknown = sum(not sandbox.processes for sandbox in left)
        self.findings.counts["sandboxes never used, and left to their timeout"] = unknown
        return [sandbox.id for sandbox in left if sandbox.processes]

    def kill_guest(self, random):
        names = [f"e2b-stand-in-{sandbox}" for sandbox in list(self.cloud.sandboxes)]
        argv = ["bash", "-c", KILL_GUEST]
        return bool(names) and docker("exec", random.choice(names), *argv) is not None

    def cut_stream(self, random):
        sandboxes = list(self.cloud.sandboxes)
        return bool(sandboxes) and self.cloud.drop_streams(random.choice(sandboxes)) > 0

    def kill_sandbox(self, random):
        """Not a fork's, whose files are in no checkpoint until its first change."""
        if not (environments := sorted(self.in_use.copy())):
            return False
        environment = random.choice(environments)
        with Caller(self) as caller:
            # What was written while the host's disk was full is in the sandbox alone.
            if self._saved_after.get(environment, 0) != self.disk.fills:
                if caller.call(environment, "create_checkpoint") is None:
                    return False
                self._saved_after[environment] = self.disk.fills
            sandbox = (caller.call(environment, "environment_status") or {}).get("sandboxId")
        is_there = sandbox in self.cloud.sandboxes
        self.cloud.kill(sandbox)
        return is_there


SITES = {site.name: site for site in [Local, Docker, E2b]}
