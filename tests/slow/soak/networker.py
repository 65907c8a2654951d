"""A client whose confined environment has changing network rules and a forwarded port."""

import contextlib
import secrets
import socket
import socketserver
import threading

from findings import Broken, Invariant

PIPELINE = "routed"
# It listens on the environment's own loopback, and tells each caller its first argument.
GREETER = """
import socket, sys
server = socket.create_server(("127.0.0.1", 8000))
print("ready", flush=True)
while True:
    server.accept()[0].sendall(sys.argv[1].encode())
"""


class Echo(socketserver.StreamRequestHandler):
    def handle(self):
        with contextlib.suppress(OSError):
            line = self.rfile.readline()
            self.server.heard.add(line.decode().strip())
            self.wfile.write(line)


class Networker:
    """Of its two listeners on the host's loopback, the rules allow one at a time."""

    def __init__(self, site, caller, random):
        self.site, self.caller, self.random, self.findings = site, caller, random, site.findings
        self.goals = {
            "changes of network rules": self.change_rules,
            "allowed connections": self.connect,
            "refused connections": self.connect_in_vain,
            "answers through a forwarded port": self.use_port,
        }
        self.forbidden = set()

    @contextlib.contextmanager
    def opened(self):
        with contextlib.ExitStack() as stack:
            self.listeners = [self._listen(stack) for _ in range(2)]
            self.environment = self.caller.create(pipeline=PIPELINE)
            self.change_rules()
            yield
            self.caller.delete(self.environment)
            self.check()

    def _listen(self, stack):
        server = stack.enter_context(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Echo))
        server.heard, server.daemon_threads = set(), True
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        stack.callback(server.shutdown)
        return server

    def call(self, operation, **arguments):
        return self.caller.call(self.environment, operation, **arguments)

    def step(self):
        kinds = [self.connect, self.connect_in_vain] * 3 + [self.change_rules, self.use_port]
        self.random.choice(kinds)()

    def change_rules(self):
        self.listeners.reverse()
        rule = f"localhost:{self.listeners[0].server_address[1]}"
        self.caller.insist(self.call, "set_network_rules", allow=[rule])
        self.findings.count("changes of network rules")

    def _say(self, listener, mark):
        script = f"exec 3<>/dev/tcp/127.0.0.1/{listener.server_address[1]}; echo {mark} >&3; "
        return self.call("execute_command", argv=["bash", "-c", script + "head -1 <&3"])

    def connect(self):
        def attempt():
            mark = secrets.token_hex(8)
            return (self._say(self.listeners[0], mark) or {}).get("stdout") == f"{mark}\n" or None

        self.caller.insist(attempt)
        self.findings.count("allowed connections")

    def connect_in_vain(self):
        mark = secrets.token_hex(8)
        # A command whose answer was lost might run only after the rules have changed again.
        if self._say(self.listeners[1], mark):
            self.forbidden.add(mark)
            self.findings.count("refused connections")
        self.check()

    def check(self):
        if leaked := [mark for each in self.listeners for mark in self.forbidden & each.heard]:
            raise Broken(Invariant.NETWORK, f"{leaked} got out of {self.environment}")

    def use_port(self):
        self.caller.insist(self._hear_greeting)
        self.findings.count("answers through a forwarded port")

    def _hear_greeting(self):
        life = self.site.host.life
        argv = ["python3", "-S", "-c", GREETER, self.environment]
        if not (process := self.call("start_process", argv=argv)):
            return None
        which = {"processId": process["processId"]}
        self.call("process_output", waitMs=30_000, **which)
        forwarded, greeting = self.call("forward_port", port=8000), b""
        # The port of a server that has died may be someone else's by now.
        if forwarded and self.site.host.is_up.is_set() and self.site.host.life == life:
            address = "127.0.0.1", forwarded["hostPort"]
            with (
                contextlib.suppress(ConnectionError),
                socket.create_connection(address, self.caller.patience) as connection,
            ):
                greeting = connection.recv(100)
        self.call("terminate_process", **which)
        if greeting not in (b"", self.environment.encode()):
            raise Broken(Invariant.NETWORK, f"the port of {self.environment} says {greeting!r}")
        return greeting or None
