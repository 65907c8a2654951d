"""Serves until SIGTERM or SIGINT, after printing its URL and key: STAND_IN_KEY or a new one."""

import argparse
import collections
import os
import signal
import sys

from . import Cloud, Fault

parser = argparse.ArgumentParser(prog="python -m stand_in", description=__doc__)
parser.add_argument("--faults", type=float, default=0, help="the chance of each kind of fault")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--verbose", action="store_true", help="print the request log at the end")
options = parser.parse_args()

endings = {signal.SIGTERM, signal.SIGINT}
signal.pthread_sigmask(signal.SIG_BLOCK, endings)
with Cloud() as cloud:
    cloud.faults.at_random(options.faults, options.seed)
    if key := os.environ.get("STAND_IN_KEY"):
        cloud.api_key = key
    print(cloud.url, cloud.api_key, flush=True)
    signal.sigwait(endings)

if options.verbose:
    print(*cloud.log, sep="\n", file=sys.stderr)
counts = collections.Counter(request.fault for request in cloud.log)
faults = ", ".join(f"{counts[fault]} {fault.name}" for fault in Fault)
print(f"stand-in: {len(cloud.log)} requests; faults: {faults}", file=sys.stderr)
