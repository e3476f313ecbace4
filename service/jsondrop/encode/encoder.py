"""Rows in; messages, bad records and counts of filtered ones out."""

from bisect import bisect_left
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from itertools import compress, count, repeat, takewhile
from typing import TypeAlias, cast

from jsondrop.config import KiB, MiB
from jsondrop.encode.bundler import Bundler
from jsondrop.encode.columns import LONGEST_ID, Columns, ColumnWriter
from jsondrop.encode.target import Target
from jsondrop.encode.value import PlainJson, ValueFormat
from jsondrop.jsontext import Fault, Hidden, as_lines, suggest_root, take
from jsondrop.model import BadRecord, FileWarning, Filtered, MessageBatch, RecordBatch, Tick, TopicLimits
from jsondrop.transform import RowBatch

Encoded: TypeAlias = MessageBatch | BadRecord | Filtered | Tick
_Message: TypeAlias = tuple[Columns, int, int]
"""With its size and its route."""

HELD_BYTES = 4 * MiB
"""A record's messages wait in memory up to this size. Past it they are checked, then made again."""

_BYTES_BESIDE_A_HELD_ROW = 512


class Encoder:
    """For one file."""

    def __init__(
        self,
        targets: Sequence[Target],
        limits: Mapping[str, TopicLimits],
        values: Sequence[ValueFormat | None],
        header_bytes: int,
    ) -> None:
        """`targets` and `values` have an item for the feed and for each route, and `limits` for each topic.

        `header_bytes` is what jsondrop's headers take, less the end of the id.
        """
        shared: dict[object, ColumnWriter] = {}
        plain = PlainJson() if any(values) else None
        self._writers: list[ColumnWriter] = []
        for target, value in zip(targets, values, strict=True):
            feed, own = target.settings, limits[target.topic]
            value = value or plain
            alike = repr((feed.key, feed.timestamp, feed.headers, feed.tombstone)) if targets[1:] else ""
            self._writers.append(
                shared.setdefault((alike, own, value), ColumnWriter(target, own, value, header_bytes))
            )
        self._distinct = list(shared.values())
        self._limits = limits
        self._topics = [target.topic for target in targets]
        self._exploded = [target.settings.explode is not None for target in targets]
        names = dict.fromkeys(name for writer in self._distinct for name in writer.names)
        self._is_plain = not (names or any(self._exploded))
        self._bundler = Bundler([*names, "routes"] if targets[1:] else names, self._exploded, self._topics)
        self._filtered = 0
        self._past_retention: dict[str, int] = {}

    def warnings(self) -> Iterator[FileWarning]:
        """At the end of the file."""
        if self._is_plain:
            return
        found = {path.text for writer in self._distinct for path, finds in writer.paths() if finds}
        for writer in self._distinct:
            yield from writer.warnings(found)
        for topic, oldest in self._past_retention.items():
            time = datetime.fromtimestamp(oldest // 1000, UTC)
            yield FileWarning(
                "past_retention",
                f"timestamp: {time:%Y-%m-%dT%H:%M:%SZ} is older than {topic} keeps (its retention.ms), "
                "so Kafka may delete such messages before they are read",
                next(w.target.time.path.text for w in self._writers_of(topic) if w.target.time),
            )

    def _writers_of(self, topic: str) -> Iterator[ColumnWriter]:
        return (writer for writer, name in zip(self._writers, self._topics, strict=True) if name == topic)

    def encode(self, batches: Iterable[RowBatch | Tick]) -> Iterator[Encoded]:
        """In record order, with little time between two results."""
        for rows in batches:
            if isinstance(rows, Tick):
                yield rows
            elif messages := self._as_they_are(rows):
                yield from self._drain()
                yield messages
            else:
                yield from self._post_batch(rows)
                yield from self._bundled() if self._bundler.full else [Tick()]
        yield from self._drain()

    def _as_they_are(self, rows: RowBatch) -> MessageBatch | None:
        """If each record has one row, with nothing beside it, and all surely fit."""
        if not self._is_plain or (count := len(rows.owners)) < len(rows.span):
            return None
        room = min(writer.room for writer in self._distinct)
        if _may_hold_a_longer_line(lines := as_lines(rows.texts), room - LONGEST_ID):
            return None
        topics = list(map(self._topics.__getitem__, rows.routes)) if rows.routes else None
        messages = MessageBatch(lines, count, count, rows.span.start, topics=topics)
        messages.texts = rows.texts
        return messages

    def _columns(self, rows: RowBatch) -> Columns:
        if not (rows.routes and rows.owners):
            return self._writers[0].of_rows(rows)
        routes = take(rows.routes, [owner - rows.span.start for owner in rows.owners])
        writers: list[ColumnWriter] = list(
            dict.fromkeys(self._writers[route] for route in sorted(set(routes)))
        )
        if len(writers) == 1:
            return writers[0].of_rows(rows) | {"routes": routes}
        order: list[int] = []
        merged: Columns = {name: [] for writer in writers for name in ("lines", *writer.names)}
        for writer in writers:
            takes = [each is writer for each in self._writers]
            part = replace(rows)  # it shares `doubtful`
            part.keep(indexes := list(compress(range(len(routes)), map(takes.__getitem__, routes))))
            columns = writer.of_rows(part)
            for name, column in merged.items():
                column.extend(columns.get(name) or repeat(None, len(indexes)))
            order += indexes
        places = sorted(range(len(order)), key=order.__getitem__)
        return {name: take(column, places) for name, column in merged.items()} | {"routes": routes}

    def _post_batch(self, rows: RowBatch) -> Iterator[Encoded]:
        columns = self._columns(rows)
        done = rows.span.start
        for doubtful in (*sorted(rows.doubtful), rows.span.stop):
            if doubtful < done:
                continue
            part = slice(bisect_left(rows.owners, done), bisect_left(rows.owners, doubtful))
            owners = rows.owners[part]
            good = len(set(owners)) if any(self._exploded) else len(owners)
            self._bundler.add_records(owners, columns, part, good)
            self._filtered += doubtful - done - good
            done = doubtful + 1
            if faults := _faults_from(doubtful, rows.doubtful):
                yield from self._refuse(rows.records, doubtful, faults)
                done = doubtful + len(faults)
            elif doubtful < rows.span.stop:
                yield from self._post_record(rows, doubtful)

    def _post_record(self, rows: RowBatch, number: int) -> Iterator[Encoded]:
        """No message goes out before all the record's are known to be good."""
        try:
            count, held = yield from self._check(rows, number)
        except Fault as fault:
            yield from self._refuse(rows.records, number, [fault])
            return
        self._filtered += not count
        done = 0
        for message in held if len(held) == count else self._messages(rows, number):
            if isinstance(message, Tick):
                yield message
            else:
                self._bundler.add_row(number, done := done + 1, *message[:2], is_last=done == count)
                if self._bundler.full:
                    yield from self._bundled()

    def _messages(self, rows: RowBatch, number: int) -> Iterator[_Message | Tick]:
        for row in rows.rows_of(number):
            if isinstance(row, Tick):
                yield row
            else:
                text, value, route = row
                columns, size = self._writers[route].of_row(text, value)
                columns["routes"] = route
                yield columns, size, route

    def _check(self, rows: RowBatch, number: int) -> Generator[Tick, None, tuple[int, list[_Message]]]:
        """Returns the count of the record's messages, and as many of them as may be held. Raises Fault."""
        held: list[_Message] = []
        count = size = 0
        for message in self._messages(rows, number):
            if isinstance(message, Tick):
                yield Tick(size)
                continue
            count += 1
            size += self._checked_size(message, number, count)
            if size + count * _BYTES_BESIDE_A_HELD_ROW <= HELD_BYTES or count == 1:
                held.append(message)
        return count, held

    def _checked_size(self, message: _Message, number: int, row_number: int) -> int:
        _, size, route = message
        writer = self._writers[route]
        if size + LONGEST_ID > writer.room:
            id_size = len(f"{number}.{row_number}" if self._exploded[route] else str(number))
            if (excess := size + id_size - writer.room) > 0:
                raise Fault(
                    "too_large",
                    f"the message takes {writer.limit + excess:,} bytes with its key and headers, and "
                    f"{writer.limit:,} are allowed (limits.max_message_bytes, or the topic's own limit)",
                )
        return size

    def _refuse(self, records: RecordBatch, first: int, faults: list[Fault]) -> Iterator[Encoded]:
        """Records in a row, from the one with that number."""
        yield from self._drain()
        indexes = range(first - records.first, first - records.first + len(faults))
        origins = (len(faults) > 1 and records.origins_of(indexes)) or map(records.origin_of, indexes)
        for index, fault, (line, column, text, member) in zip(indexes, faults, origins, strict=True):
            message = fault.message
            if fault.code == "too_large" and not any(self._exploded):
                found = suggest_root(bytes(records.records[index]), records.path_of(index))
                if found and (root := self._hidden.unless_inside(found)):
                    message += f"; if it only wraps the records, set root: {root}"
            yield BadRecord(fault.code, message, records.first + index, line, column, text, member)

    @cached_property
    def _hidden(self) -> Hidden:
        return Hidden(self._writers[0].target.settings.hidden_paths)

    def _bundled(self) -> Iterator[MessageBatch]:
        for messages in self._bundler.drain():
            for topic, (oldest, _) in messages.time_ranges(self._topics[0]).items():
                if oldest < self._past_retention.get(topic, self._limits[topic].kept_since):
                    self._past_retention[topic] = oldest
            yield messages

    def _drain(self) -> Iterator[MessageBatch | Filtered]:
        yield from self._bundled()
        if self._filtered:
            count, self._filtered = self._filtered, 0
            yield Filtered(count)


def _faults_from(number: int, doubtful: Mapping[int, Fault | None]) -> list[Fault]:
    """Of the records in a row that are known to be bad."""
    return cast(list[Fault], list(takewhile(bool, map(doubtful.get, count(number)))))


def _may_hold_a_longer_line(lines: bytes, size: int) -> bool:
    """Such a line would cover one of these stretches whole, and most hold a line feed near their start."""
    if size < 2 * KiB:
        return True
    step = size // 2
    return len(lines) > size and any(
        lines.find(b"\n", at, at + step) < 0 for at in range(0, len(lines), step)
    )
