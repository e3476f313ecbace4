"""Logs on standard error: JSON lines, or readable text on a terminal. Facts go in `extra`."""

import json
import logging
import os
import re
import sys
import time
import traceback
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

_BUILT_IN = {*logging.makeLogRecord({}).__dict__, "message", "asctime"}
_encode = json.JSONEncoder(default=str).encode

log = logging.getLogger(__name__)


def _message(record: logging.LogRecord) -> str:
    if record.name == "asyncio":
        # It goes on to print the task or callback, with its arguments and its exception's text.
        return re.split(r"[\n(<]", record.getMessage(), maxsplit=1)[0].strip()
    return record.getMessage()


def _facts(record: logging.LogRecord) -> dict[str, object]:
    facts = {name: value for name, value in record.__dict__.items() if name not in _BUILT_IN}
    if record.exc_info and (error := record.exc_info[1]):
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        # An exception's text may quote a record, so only its type and its place are told.
        frames = traceback.extract_tb(error.__traceback__)
        facts["exception"] = type(error).__name__
        facts["stack"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
    return facts


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return _json_line(record.created, record.levelname, _message(record), record.process, _facts(record))


def _json_line(at: float, level: str, message: str, pid: int | None, facts: dict[str, object]) -> str:
    when = f"{_second(int(at))}.{int(at % 1 * 1000):03}+00:00"
    return _encode({"time": when, "level": level.lower(), "message": message, "pid": pid, **facts})


@lru_cache(1)
def _second(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S")


class ReadableText(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        # repr() spells out control characters, so a key cannot drive the terminal.
        facts = [f"{name}={value!r}" for name, value in _facts(record).items() if value not in (None, [])]
        start = f"{self.formatTime(record, '%H:%M:%S')} {record.levelname:<7} {repr(_message(record))[1:-1]}"
        return "  ".join([start, *facts])


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(ReadableText() if sys.stderr.isatty() else JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("jsondrop").setLevel(logging.INFO)
    # No line shows these, and an outage writes many. The logging HOWTO gives all three switches.
    logging._srcfile, logging.logThreads, logging.logMultiprocessing = None, False, False
    logging.captureWarnings(True)
    sys.excepthook = lambda _kind, error, _trace: log_crash(error)


def log_often(logger: logging.Logger, level: int, message: str, facts: dict[str, object]) -> None:
    """For a line that each file writes. A record would cost four times as much as its JSON."""
    match logging.root.handlers:
        case [logging.StreamHandler(formatter=JsonLines(), lock=lock, stream=stream)] if lock:
            line = _json_line(time.time(), logging.getLevelName(level), message, os.getpid(), facts)
            with lock, suppress(OSError):  # a full disk fails no file
                stream.write(f"{line}\n")
                stream.flush()
        case _:
            logger.log(level, message, extra=facts)


def log_crash(error: BaseException) -> None:
    log.critical("crashed", exc_info=error)
