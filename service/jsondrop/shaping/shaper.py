"""Runs of records in, messages out."""

from collections.abc import Iterator

from jsondrop.config.feed import Feed
from jsondrop.reading.records import BadRecord, Filtered, Run, Tick
from jsondrop.shaping.messages import Messages


class ShapingPlan:
    """A feed's shaping settings, compiled."""

    def __init__(self, feed: Feed, schema_text: str | None) -> None:
        self.feed = feed


class Shaper:
    """Shapes the records of one file."""

    def __init__(self, plan: ShapingPlan, max_message_bytes: int, header_bytes: int) -> None:
        self._room = max_message_bytes - header_bytes

    def shape(self, run: Run) -> Iterator[Messages | BadRecord | Filtered | Tick]:
        start = 0
        for index, record in enumerate(run.records):
            if memoryview(record)[0] != ord("{"):
                code, message = "not_object", "the record is not an object"
            elif len(record) + len(str(run.first + index)) > self._room:
                code, message = "too_large", "the message is larger than limits.max_message_bytes"
            else:
                continue
            yield from _messages(run, start, index)
            yield BadRecord(code, message, run.first + index, *run.origin_of(index))
            start = index + 1
        yield from _messages(run, start, len(run.records))

    def finish(self) -> None:
        """Raises BadFile."""


def _messages(run: Run, start: int, end: int) -> Iterator[Messages]:
    if start < end:
        lines = b"\n".join([*run.records[start:end], b""])
        yield Messages(lines, end - start, end - start, run.first + start)
