"""The `envhost` command of a wheel, which turns into the program.

It lies outside the package, so that a start does not pay for importing the client.
"""

import os
import signal
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "envhost", "_native", "bin", "envhost")
    # Python ignores these, which the program and its commands would inherit.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    # Not os.environ, to which Python may have added LC_CTYPE.
    with open("/proc/self/environ", "rb") as file:
        entries = [entry.partition(b"=") for entry in file.read().split(b"\0")]
    variables = {name: value for name, _, value in entries if name}
    os.execve(program, [program, *sys.argv[1:]], variables)
