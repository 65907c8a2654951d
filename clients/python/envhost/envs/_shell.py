"""PandaAGI's commands and sessions."""

import functools
import sys

from .._wire import Json
from ..errors import NotFoundError
from ..results import EnvironmentStatus, Process, ProcessOutput
from ._life import Life
from ._replies import Reply, replying


class Shell(Life):
    @functools.cached_property
    def _sessions(self) -> dict[str, tuple[Process, ProcessOutput | None]]:
        """Each with what was last read of it."""
        return {}

    def _process(self, session_id: str) -> Process:
        if session_id not in self._sessions or not self.is_running:
            raise NotFoundError(f"there is no session {session_id}")
        return self._sessions[session_id][0]

    def _note_start(self, status: EnvironmentStatus) -> None:
        self._sessions.clear()
        super()._note_start(status)

    async def exec_shell(
        self,
        command: str,
        timeout: float | None = None,
        capture_output: bool = True,
        blocking: bool = True,
    ) -> Json:
        folder = self.working_directory
        with replying(working_directory=str(folder)) as reply:
            environment = await self._started()
            if not blocking:
                process = await environment.start_process(command, cwd=folder)
                self._sessions[process.process_id] = (process, None)
                reply.update(
                    message="The process has started",
                    session_id=process.process_id,
                    pid=process.pid,
                )
                return reply
            done = await environment.execute(
                command,
                cwd=folder,
                timeout=timeout or None,
                on_stdout=None if capture_output else sys.stdout.write,
                on_stderr=None if capture_output else sys.stderr.write,
            )
            reply.update(
                status=done.status,
                stdout=done.stdout if capture_output else "",
                stderr=done.stderr if capture_output else "",
                return_code=done.exit_code,
                execution_time=done.duration_ms / 1000,
            )
            if done.status == "timeout":
                reply["message"] = f"Command timed out after {timeout} seconds"
        return reply

    def get_process_status(self, session_id: str) -> Reply:
        with replying(session_id=session_id) as reply:
            reply["pid"] = self._process(session_id).pid
            status = self.environment.process_status(session_id)
            reply["running"] = status.running
            if not status.running:
                reply["return_code"] = status.exit_code
        return reply

    def get_process_output(self, session_id: str, tail_lines: int | None = None) -> Reply:
        """What the process has printed since the last call, or the last lines of that."""
        with replying(session_id=session_id) as reply:
            process = self._process(session_id)
            output = self.environment.process_output(
                session_id, after=self._sessions[session_id][1]
            )
            self._sessions[session_id] = (process, output)
            reply["running"] = output.running
            for name, text in (("stdout", output.stdout), ("stderr", output.stderr)):
                reply[name] = "".join(text.splitlines(True)[-tail_lines:]) if tail_lines else text
        return reply

    def write_to_process(self, session_id: str, input_text: str, press_enter: bool = True) -> Reply:
        with replying(session_id=session_id, message="The input was written") as reply:
            self._process(session_id)
            self.environment.write_to_process(session_id, input_text, press_enter=press_enter)
        return reply

    def terminate_process(self, session_id: str) -> Reply:
        with replying(session_id=session_id, message="The process has ended") as reply:
            self._process(session_id)
            self.environment.terminate_process(session_id)
            del self._sessions[session_id]
        return reply
