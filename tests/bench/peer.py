"""Prints each figure of `scripts/bench peer` on a line: name, measure and reference."""

import base64
import contextlib
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "support/fixtures"))
sys.path.insert(0, str(Path(__file__).parents[2] / "clients/python"))

import envhost
from checkout import BUILD, program_under_test

CODEX = BUILD / "agents/codex/codex_cli_bin/bin/codex-exec-server"
TEXT = ('    total = add(total, "a line of source code");\n' * 100)[:4096]
STREAMED = 100_000_000
numbers = itertools.count()


class Lines:
    """Both programs speak JSON-RPC in lines on stdio, so one client serves for both."""

    def __init__(self, stack, *argv):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = stack.enter_context(subprocess.Popen(argv, **pipes))

    def send(self, method, **fields):
        message = {"jsonrpc": "2.0", "method": method} | fields
        self.process.stdin.write(json.dumps(message).encode() + b"\n")
        self.process.stdin.flush()

    def receive(self):
        return json.loads(self.process.stdout.readline())

    def ask(self, method, **params):
        self.send(method, id=next(numbers), params=params)
        return self.receive()["result"]


class Codex(Lines):
    def __init__(self, stack):
        super().__init__(stack, CODEX, "--listen", "stdio")
        self.ask("initialize", clientName="bench")
        self.send("initialized", params={})
        self.uri = Path.cwd().as_uri()
        self.launch = {"cwd": self.uri, "env": dict(os.environ), "tty": False}

    def run(self, command):
        """Returns the size of the output."""
        own = {"processId": str(next(numbers)), "argv": ["bash", "-c", command]}
        self.send("process/start", id=next(numbers), params=self.launch | own)
        size = 0
        while (message := self.receive()).get("method") != "process/closed":
            assert "error" not in message, message
            if message.get("method") == "process/output":
                size += len(base64.b64decode(message["params"]["chunk"]).decode())
        return size

    def read(self):
        result = self.ask("fs/readFile", path=f"{self.uri}/small")
        return base64.b64decode(result["dataBase64"]).decode()


class Envhost(Lines):
    def __init__(self, stack):
        super().__init__(stack, program_under_test(), "mcp")
        client = {"name": "bench", "version": "1"}
        self.ask("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
        self.send("notifications/initialized")
        # MCP carries only the end of live output, so streaming takes the Python package.
        self.environment = stack.enter_context(envhost.create_environment("local"))

    def call(self, name, **arguments):
        return self.ask("tools/call", name=name, arguments=arguments)["structuredContent"]

    def run(self, command):
        return len(self.call("execute_command", command=command)["stdout"])

    def read(self):
        return self.call("read_file", path="small")["content"]

    def stream(self, command):
        sizes = []
        self.environment.execute(command, on_stdout=lambda text: sizes.append(len(text)))
        return sum(sizes)


def compare(name, works, expected, rounds, runs):
    """The two take turns, so that changes in load reach both alike. Round 0 warms up."""
    times = [[], []]
    for round_, side, _ in itertools.product(range(rounds + 1), range(2), range(runs)):
        start = time.perf_counter()
        result = works[side]()
        if round_ > 0:
            times[side].append(1000 * (time.perf_counter() - start))
        assert result == expected, (name, side, result)
    print(name, *map(statistics.median, times))


with tempfile.TemporaryDirectory() as home, contextlib.ExitStack() as stack:
    os.environ |= {"ENVHOST_STATE_DIR": f"{home}/state", "XDG_CONFIG_HOME": home}
    os.environ |= {"CODEX_HOME": home, "ENVHOST_PROGRAM": str(program_under_test())}
    Path(home, "large").write_text((TEXT * (STREAMED // len(TEXT) + 1))[:STREAMED])
    os.chdir(tempfile.mkdtemp(dir=home))
    Path("small").write_text(TEXT)
    ours, theirs = Envhost(stack), Codex(stack)
    compare("command", [lambda: ours.run("true"), lambda: theirs.run("true")], 0, 50, 10)
    compare("read", [ours.read, theirs.read], TEXT, 200, 10)
    cat = f"cat {home}/large"
    compare("stream", [lambda: ours.stream(cat), lambda: theirs.run(cat)], STREAMED, 5, 1)
