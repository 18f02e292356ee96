"""Log lines on standard error: readable on a terminal, JSON otherwise."""

import logging
import os
import sys
import time
from contextlib import suppress
from typing import Any

import structlog
from structlog.typing import EventDict, Processor

log: structlog.stdlib.BoundLogger = structlog.get_logger()

_QUIET_SECONDS = 10
_STDERR = 2


def configure(level: str) -> None:
    on_terminal = sys.stderr.isatty()
    processors: list[Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="%H:%M:%S" if on_terminal else "iso", utc=True),
        _describe_exception,
        structlog.dev.ConsoleRenderer() if on_terminal else structlog.processors.JSONRenderer(),
    ]
    structlog.configure(
        processors=processors,
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=_Writer,
    )
    logging.basicConfig(handlers=[_LibraryHandler()], level=logging.WARNING, force=True)


class _Writer:
    """Loses a line that cannot be written: a full disk or a closed pipe must stop nothing else."""

    def _write(self, line: str) -> None:
        rest = f"{line}\n".encode(errors="backslashreplace")
        with suppress(OSError):
            while rest:
                rest = rest[os.write(_STDERR, rest) :]

    debug = info = warning = error = _write


def _describe_exception(_: Any, __: str, entry: EventDict) -> EventDict:
    """An exception's type and where it was raised. Its message may quote a payload or a URL."""
    if error := entry.pop("exc_info", None):
        if not isinstance(error, BaseException):
            error = (error if isinstance(error, tuple) else sys.exc_info())[1]
        frames, trace = [], error.__traceback__ if error else None
        while trace:
            frames.append(f"{trace.tb_frame.f_globals.get('__name__')}:{trace.tb_lineno}")
            trace = trace.tb_next
        entry.update(exception=type(error).__name__, trace=frames[-8:])
    return entry


class Throttle:
    """Lets each kind of line through once in ten seconds, so that a flood cannot fill the log."""

    def __init__(self) -> None:
        self._kinds: dict[str, tuple[float, int]] = {}

    def warn(self, kind: str, message: str, **fields: Any) -> None:
        quiet_until, skipped = self._kinds.get(kind, (0.0, 0))
        if (now := time.monotonic()) < quiet_until:
            self._kinds[kind] = quiet_until, skipped + 1
        else:
            self._kinds[kind] = now + _QUIET_SECONDS, 0
            log.warning(message, **fields, **({"skipped": skipped} if skipped else {}))


class _LibraryHandler(logging.Handler):
    """Passes on what libraries log, without their arguments, which may quote a request."""

    def __init__(self) -> None:
        super().__init__()
        self._throttle = Throttle()

    def emit(self, record: logging.LogRecord) -> None:
        message = str(record.msg).partition("\n")[0]
        self._throttle.warn(record.name, message, library=record.name, exc_info=record.exc_info)
