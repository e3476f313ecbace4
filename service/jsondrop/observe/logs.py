"""Logs on standard error: JSON lines, or readable text on a terminal. Facts go in `extra`."""

import json
import logging
import sys
import traceback
from datetime import UTC, datetime

_BUILT_IN = {*logging.makeLogRecord({}).__dict__, "message", "asctime"}


def _facts(record: logging.LogRecord) -> dict[str, object]:
    facts = {name: value for name, value in record.__dict__.items() if name not in _BUILT_IN}
    if record.exc_info and record.exc_info[0]:
        # An exception's text may quote a record, so only its type and its place are told.
        frames = traceback.extract_tb(record.exc_info[2])
        facts["exception"] = record.exc_info[0].__name__
        facts["stack"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
    return facts


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": time, "level": record.levelname.lower(), "message": record.getMessage()}
        return json.dumps(line | {"pid": record.process} | _facts(record), default=str)


class ReadableText(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        # repr() spells out control characters, so a key cannot drive the terminal.
        facts = " ".join(f"{name}={value!r}" for name, value in _facts(record).items())
        return f"{self.formatTime(record, '%H:%M:%S')} {record.levelname:<7} {record.getMessage()}  {facts}"


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(ReadableText() if sys.stderr.isatty() else JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("jsondrop").setLevel(logging.INFO)
    logging.captureWarnings(True)
