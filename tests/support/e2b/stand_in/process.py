"""A process as envd runs it: its output goes to whoever listens at that moment, or nowhere."""

import contextlib
import os
import signal
import threading
import time

from e2b.envd.process.process_pb import ProcessEvent
from protobuf import Oneof

from .sandbox import receive

CHUNK_SIZE = 32 * 1024


def end_event(status):
    if status < 0:
        text = f"signal: {signal.strsignal(-status).lower()}"
        return ProcessEvent.EndEvent(exit_code=-1, status=text, error=text)
    text = f"exit status {status}"
    return ProcessEvent.EndEvent(
        exit_code=status, exited=True, status=text, error=text if status else None
    )


class Process:
    def __init__(self, sandbox, user, request):
        self.sandbox, self.config, self.tag = sandbox, request.process, request.tag
        self.ended_at = self._end = None
        self._listeners = []
        self._sending, self._writing = threading.Lock(), threading.Lock()
        self._stdin = None
        if request.stdin or not request.has_field("stdin"):
            stdin, ours = os.pipe()
            self._stdin = open(ours, "wb")  # noqa: SIM115
        else:
            stdin = os.open(os.devnull, os.O_RDONLY)
        (out, stdout), (err, stderr) = os.pipe(), os.pipe()
        self._outputs = {"stdout": open(out, "rb", 0), "stderr": open(err, "rb", 0)}  # noqa: SIM115
        try:
            self._inside = sandbox.ask(
                "start",
                user,
                [stdin, stdout, stderr],
                command=[self.config.cmd, *self.config.args],
                cwd=self.config.cwd,
                env=sandbox.env | dict(self.config.envs),
            )
        finally:
            for theirs in [stdin, stdout, stderr]:
                os.close(theirs)
        self.pid = receive(self._inside)[0]["pid"]

    def run(self, timeout):
        """Begins to read the output. Listen first, or some of it is lost."""
        threading.Thread(target=self._run, args=[timeout], daemon=True).start()

    def listen(self, stream):
        with self._sending:
            stream.send(Oneof("start", ProcessEvent.StartEvent(pid=self.pid)))
            if self._end:
                stream.send(self._end)
                stream.finish()
            else:
                self._listeners = [*(old for old in self._listeners if old.is_open), stream]

    def write(self, data):
        with self._writing:
            if self._stdin is None:
                raise BrokenPipeError("stdin not enabled or closed")
            self._stdin.write(data)
            self._stdin.flush()

    def close_stdin(self):
        with self._writing, contextlib.suppress(OSError):
            stdin, self._stdin = self._stdin, None
            if stdin:
                stdin.close()

    def signal(self, number):
        with contextlib.suppress(OSError):
            self.sandbox.signal(self.pid, number)

    def _pump(self, name):
        with self._outputs[name] as pipe:
            while data := pipe.read(CHUNK_SIZE):
                event = Oneof("data", ProcessEvent.DataEvent(output=Oneof(name, data)))
                # A listener that stalls holds up the process and every other listener.
                with self._sending:
                    for stream in self._listeners:
                        stream.send(event)

    def _run(self, timeout):
        pumps = [threading.Thread(target=self._pump, args=[n], daemon=True) for n in self._outputs]
        for pump in pumps:
            pump.start()
        with self._inside, contextlib.suppress(ConnectionError):
            self._inside.settimeout(timeout)
            try:
                status = receive(self._inside)[0]["status"]
            except TimeoutError:
                self.signal(signal.SIGKILL)
                self._inside.settimeout(None)
                status = receive(self._inside)[0]["status"]
            for pump in pumps:
                pump.join()
            with self._sending:
                self._end, self.ended_at = Oneof("end", end_event(status)), time.monotonic()
                for stream in self._listeners:
                    stream.send(self._end)
                    stream.finish()
        self.close_stdin()
