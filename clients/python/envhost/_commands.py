"""Commands and background processes."""

from collections.abc import Mapping, Sequence

from . import results
from ._calls import Calls
from ._wire import LiveOutput, OnText, StrPath, fetch_json, milliseconds, post
from .results import parse

# httpx reads nothing until it has sent everything, and sockets hold this much meanwhile.
MOST_BYTES_BESIDE_LIVE_OUTPUT = 32 * 1024

ProcessId = str | results.Process


def _id_of(process: ProcessId) -> str:
    return process.process_id if isinstance(process, results.Process) else process


class Commands(Calls):
    async def execute(
        self,
        command: str | None = None,
        *,
        argv: Sequence[str] | None = None,
        cwd: StrPath | None = None,
        env: Mapping[str, str] | None = None,
        stdin: str | bytes | None = None,
        timeout: float | None = None,
        user: str | None = None,
        shell_id: str | None = None,
        max_output_bytes: int | None = None,
        on_stdout: OnText | None = None,
        on_stderr: OnText | None = None,
        execution_id: str | None = None,
    ) -> results.CommandResult:
        """Runs shell text or `argv` to its end, or for `timeout` seconds."""
        data = None if isinstance(stdin, str) else stdin
        path = f"{self._path}/execute_command"
        arguments = {
            "command": command,
            "argv": argv,
            "cwd": cwd,
            "env": None if env is None else dict(env),
            "stdin": stdin if data is None else None,
            "timeoutMs": milliseconds(timeout),
            "user": user,
            "shellId": shell_id,
            "maxOutputBytes": max_output_bytes,
            "executionId": execution_id,
        }
        out, err = (self._transport.adopt(on) if on else None for on in (on_stdout, on_stderr))
        if (out or err) and len(data or b"") <= MOST_BYTES_BESIDE_LIVE_OUTPUT:
            live = LiveOutput(out, err)
            await self._transport.send(post(path, arguments, data, "text/event-stream"), live.take)
            return parse(results.CommandResult, live.result())
        answer = await fetch_json(self._transport, post(path, arguments, data))
        for listener, text in ((out, answer["stdout"]), (err, answer["stderr"])):
            if listener and text:
                await listener(text)
        return parse(results.CommandResult, answer)

    async def start_process(
        self,
        command: str | None = None,
        *,
        argv: Sequence[str] | None = None,
        cwd: StrPath | None = None,
        env: Mapping[str, str] | None = None,
        pty: bool = False,
        shell_id: str | None = None,
        timeout: float | None = None,
        user: str | None = None,
        restart: bool = False,
        execution_id: str | None = None,
    ) -> results.Process:
        answer = await self.call(
            "start_process",
            command=command,
            argv=argv,
            cwd=cwd,
            env=None if env is None else dict(env),
            pty=pty,
            shellId=shell_id,
            timeoutMs=milliseconds(timeout),
            user=user,
            restart=restart or None,
            executionId=execution_id,
        )
        return parse(results.Process, answer)

    async def process_status(self, process_id: ProcessId) -> results.ProcessStatus:
        return parse(
            results.ProcessStatus, await self.call("process_status", processId=_id_of(process_id))
        )

    async def process_output(
        self,
        process_id: ProcessId,
        *,
        after: results.ProcessOutput | None = None,
        wait: float = 0,
        tail: int | None = None,
    ) -> results.ProcessOutput:
        """What came since the result `after`. If nothing did, it waits up to `wait` seconds."""
        answer = await self.call(
            "process_output",
            processId=_id_of(process_id),
            stdoutOffset=after and after.stdout_offset,
            stderrOffset=after and after.stderr_offset,
            waitMs=milliseconds(wait or None),
            tail=tail,
        )
        return parse(results.ProcessOutput, answer)

    async def write_to_process(
        self,
        process_id: ProcessId,
        text: str,
        *,
        press_enter: bool = False,
        close: bool = False,
        execution_id: str | None = None,
    ) -> None:
        await self.call(
            "write_to_process",
            processId=_id_of(process_id),
            input=text,
            pressEnter=press_enter,
            close=close,
            executionId=execution_id,
        )

    async def terminate_process(self, process_id: ProcessId, *, signal: str | None = None) -> int:
        """Returns its exit code."""
        answer = await self.call("terminate_process", processId=_id_of(process_id), signal=signal)
        return int(answer["exitCode"])

    async def list_processes(self) -> list[results.Process]:
        answer = await self.call("list_processes")
        return [parse(results.Process, each) for each in answer["processes"]]
