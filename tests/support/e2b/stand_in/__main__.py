"""Serves until SIGTERM or SIGINT, after printing one line: URL KEY and, if asked for, SANDBOX."""

import argparse
import collections
import signal
import sys

from . import Cloud, Fault

parser = argparse.ArgumentParser(prog="python -m stand_in", description=__doc__)
parser.add_argument("--faults", type=float, default=0, help="the chance of each kind of fault")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--sandbox", action="store_true", help="start with one sandbox")
parser.add_argument("--verbose", action="store_true", help="print the request log at the end")
options = parser.parse_args()

endings = {signal.SIGTERM, signal.SIGINT}
signal.pthread_sigmask(signal.SIG_BLOCK, endings)
with Cloud() as cloud:
    cloud.faults.at_random(options.faults, options.seed)
    sandbox = [cloud.create("base", 3600).id] if options.sandbox else []
    print(cloud.url, cloud.api_key, *sandbox, flush=True)
    signal.sigwait(endings)

if options.verbose:
    print(*cloud.log, sep="\n", file=sys.stderr)
counts = collections.Counter(request.fault for request in cloud.log)
faults = ", ".join(f"{counts[fault]} {fault.name}" for fault in Fault)
print(f"stand-in: {len(cloud.log)} requests; faults: {faults}", file=sys.stderr)
