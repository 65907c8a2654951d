"""The process of a host that only this program uses."""

import json
import logging
import os
import shutil
import subprocess
import threading
import weakref
from collections.abc import Iterable, Mapping
from pathlib import Path

from ._settings import Config, settings_file
from ._transport import Address
from ._wire import StrPath
from .errors import NotFoundError, UnavailableError, error_from

LEVELS = {
    "debug": logging.DEBUG,
    "info": logging.INFO,
    "warning": logging.WARNING,
    "error": logging.ERROR,
}


def find_program() -> str:
    """The envhost program: the package's own, else $ENVHOST_PROGRAM, else the one on PATH."""
    packaged = Path(__file__).parent / "_native" / "bin" / "envhost"
    if packaged.is_file():
        return str(packaged)
    if program := os.environ.get("ENVHOST_PROGRAM") or shutil.which("envhost"):
        return program
    raise NotFoundError("the envhost program is not on PATH; install it, or set ENVHOST_PROGRAM")


def _forward_log(lines: Iterable[bytes], logger: logging.Logger) -> None:
    for line in lines:
        try:
            record = json.loads(line)
            level, message = LEVELS[record.pop("level")], record.pop("message")
            record.pop("time", None)
        except (ValueError, KeyError, TypeError, AttributeError):
            logger.warning("%s", line.decode(errors="replace").rstrip())
        else:
            level = logging.DEBUG if message == "request" else level  # httpx logs each already
            logger.log(level, "%s", f"{message} {json.dumps(record)}" if record else message)


def _end(process: subprocess.Popen[bytes], owner: int) -> None:
    # A forked child exits too, and the host is not its to end.
    if os.getpid() == owner and process.stdin:
        process.terminate()
        process.stdin.close()
        process.wait()


class PrivateHost:
    """It ends with its input, so also when this program is killed."""

    def __init__(
        self,
        config: Config | None,
        logger: logging.Logger | None,
        flags: Mapping[str, StrPath | None],
    ) -> None:
        logger = logger or logging.getLogger("envhost")
        level = next((name for name, each in LEVELS.items() if logger.isEnabledFor(each)), "off")
        with settings_file(config) as (file, secrets):
            given = {**flags, "config": file}.items()
            argv = [find_program(), "--json"]
            argv += [f"--{name}={os.fspath(value)}" for name, value in given if value is not None]
            variables = {"ENVHOST_LOG": level, **os.environ, **secrets}
            self._start([*argv, "serve", "--private"], variables, logger)

    def _start(self, argv: list[str], variables: dict[str, str], logger: logging.Logger) -> None:
        try:
            process = subprocess.Popen(
                argv,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=variables,
                start_new_session=True,  # Ctrl-C is for this program to handle
            )
        except OSError as problem:
            raise UnavailableError(f"cannot run {argv[0]}: {problem.strerror}") from None
        self.pid = process.pid
        self._finalize = weakref.finalize(self, _end, process, os.getpid())
        output, log = process.stdout, process.stderr
        assert output is not None and log is not None

        def read_log() -> None:
            with log:
                _forward_log(log, logger)

        threading.Thread(target=read_log, name="envhost-log", daemon=True).start()
        try:
            with output:
                self.address = self._address_in(output.readline(), argv[0])
        except BaseException:
            self.end()
            raise

    @staticmethod
    def _address_in(line: bytes, program: str) -> Address:
        try:
            greeting = json.loads(line)
            if "error" in greeting:
                raise error_from(greeting["error"])
            return Address(greeting["url"], greeting["token"])
        except (ValueError, KeyError, TypeError):
            raise UnavailableError(f"{program} did not start; the log may say why") from None

    def end(self) -> None:
        """Returns once its environments are gone."""
        self._finalize()
