"""One pass over one file: stored bytes in, messages and rejects out, and a tally of both."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from itertools import islice

import msgspec

from jsondrop.config import KiB, Limits, MiB
from jsondrop.encode import Encoder
from jsondrop.jsontext import encode_lines
from jsondrop.model import (
    FILE_ID_LENGTH,
    ID_HEADER,
    SOURCE_HEADER,
    BadFile,
    BadRecord,
    FileWarning,
    Filtered,
    MessageBatch,
    Problem,
    RecordBatch,
    Tick,
    counted,
)
from jsondrop.parser import FileFacts, Item, RecordReader
from jsondrop.pipeline.growth import Growth, Progress
from jsondrop.pipeline.snapshot import CompiledFeed
from jsondrop.pipeline.spool import SpillBuffer
from jsondrop.pipeline.verdict import LISTED_BAD_RECORDS, Tally
from jsondrop.transform import Transformer

EXPANSION_FREE_BYTES = 256 * MiB
STRIDE_BYTES = 256 * KiB
"""The reader always gets so many, so that its counts at a fatal problem depend on the file alone."""

# The receipt must fit one Kafka message, whatever names a file holds.
_LISTED_WARNINGS = 100
_WARNING_CHARACTERS = 500
_MEMBER_CHARACTERS = 500

_REJECTS_IN_A_RUN = 256
_CHARACTERS_IN_A_RUN = 128 * KiB


class Source(msgspec.Struct, frozen=True):
    uri: str
    """As the `jsondrop.source` header gives it."""
    path: str
    """The key below the inbox."""
    size: int | None
    """Stored bytes, if they are known beforehand."""
    uploaded_at: datetime | None = None
    grown_from: Progress | None = None
    """For a file that can be added to in place: how far it had been read before."""


class Reject(msgspec.Struct, array_like=True):
    """Bad records in a row. Each of those that the receipt lists comes alone."""

    lines: bytes
    """Of the rejects file, each with its line feed."""
    fault_at: int | None = None
    """The index of a syntax error in the first line's `text`."""


class _RejectLine(msgspec.Struct, gc=False):
    """A Problem, with its record's text."""

    code: str
    record: int
    line: int
    column: int
    member: str | msgspec.UnsetType
    message: str
    text: str


Output = MessageBatch | Reject | Tick


class Engine:
    """Exhaust each iterator before the next call. Little time passes between two outputs."""

    def __init__(self, feed: CompiledFeed, source: Source, stash: Callable[[], SpillBuffer]) -> None:
        """`stash` gives a new buffer, for records that precede their `context`."""
        header_bytes = len(f"{SOURCE_HEADER}{source.uri}{ID_HEADER}:".encode()) + FILE_ID_LENGTH
        self._settings = feed.settings
        self._source = source
        self._file = FileFacts(source.path, source.uploaded_at)
        self._reader = RecordReader(feed.reading, self._file, stash)
        self._transformer = Transformer(feed.shaping)
        self._encoder = Encoder(feed.targets, feed.limits, feed.value_formats, header_bytes)
        self._topic = feed.snapshot.topic
        has_control_file = feed.settings.control_file and not feed.settings.control_file.marker
        algorithms = ("sha256", "md5") if has_control_file else ("sha256",)
        self._hashes = {name: hashlib.new(name, usedforsecurity=name != "md5") for name in algorithms}
        self._unread = b""
        self._bytes_written = 0
        self.bytes_stored = 0
        self.tally = Tally()
        self.growth = Growth(source.grown_from) if source.grown_from else None

    @property
    def digests(self) -> dict[str, str]:
        """Of the stored bytes so far, in hex, by algorithm."""
        return {name: state.hexdigest() for name, state in self._hashes.items()}

    @property
    def doomed(self) -> bool:
        """No message of this file will be published, so none needs keeping."""
        return bool(self.tally.fatal or (self.tally.bad_by_code and not self._settings.partial_load))

    @property
    def weight(self) -> int:
        """The size of a large record in hand. Shaping it may take several times as much."""
        return 0 if self.tally.fatal else self._reader.weight

    def feed(self, chunk: bytes) -> Iterator[Output]:
        """After a fatal problem, chunks are only hashed."""
        self.bytes_stored += len(chunk)
        for state in self._hashes.values():
            state.update(chunk)
        data = self._unread + chunk
        whole = len(data) - len(data) % STRIDE_BYTES
        self._unread = data[whole:]
        for start in range(0, whole, STRIDE_BYTES):
            if not self.tally.fatal:
                yield from self._outputs(self._reader.feed(data[start : start + STRIDE_BYTES]))

    def run(self, chunks: Iterable[bytes]) -> Iterator[Output]:
        """The whole pass, for a caller that may block."""
        for chunk in chunks:
            yield from self.feed(chunk)
            # Only a control file has a use for the hash of the rest, and a pipe may never end.
            if self.tally.fatal and "md5" not in self._hashes:  # no control file to compare with
                break
        yield from self.finish()

    def finish(self) -> Iterator[Output]:
        if self.bytes_stored == len(self._unread) and (items := self._reader.at_once(self._unread)):
            yield from self._outputs(items)
        elif not self.tally.fatal:
            yield from self._outputs(self._reader.feed(self._unread))
            if not self.tally.fatal:
                yield from self._outputs(self._reader.finish())
        if self.tally.fatal:
            return
        self.tally.read_to_end = self._reader.read_to_end
        self.tally.warnings = list(map(_storable, islice(self._warnings(), _LISTED_WARNINGS)))
        try:
            self._transformer.finish()
        except BadFile as error:
            self.tally.fatal = _problem_of(error)

    def _outputs(self, items: Iterable[Item]) -> Iterator[Output]:
        try:
            for result in self._results(self.growth.only_new(items) if self.growth else items):
                if not isinstance(result, list):
                    output = self._count(result)
                    self._check_limits(output.pending_bytes if isinstance(output, Tick) else 0)
                    yield output
                    continue
                reject = self._reject(result)
                if self._bytes_written > self._most_bytes:  # a later output answers for what has been read
                    self._check_limits(0)
                yield reject
        except BadFile as error:
            self.tally.fatal = _problem_of(error)
            self.tally.read_to_end = False
            self._reader.close()

    def _results(self, items: Iterable[Item]) -> Iterator[MessageBatch | list[BadRecord] | Filtered | Tick]:
        """With bad records gathered into runs."""
        transform, encode = self._transformer.transform, self._encoder.encode
        run: list[BadRecord] = []
        room = most = 0
        try:
            for item in items:
                for result in encode(transform(item)) if isinstance(item, RecordBatch) else (item,):
                    if isinstance(result, BadRecord):
                        if not run:
                            room, most = _CHARACTERS_IN_A_RUN, self._longest_run()
                        run.append(result)
                        if (room := room - len(result.text)) > 0 and len(run) < most:
                            continue
                    if run:
                        yield run
                        run = []
                    if not isinstance(result, BadRecord):
                        yield result
        except BadFile:
            yield from [run] if run else []
            raise
        yield from [run] if run else []

    def _longest_run(self) -> int:
        """Near `max_expansion`, the file must stop at the very record that passes it."""
        is_listed = len(self.tally.first_bad) < LISTED_BAD_RECORDS
        return 1 if is_listed or self._bytes_written > self._most_bytes // 2 else _REJECTS_IN_A_RUN

    @property
    def _most_bytes(self) -> int:
        return _most_expanded(self._settings.limits, self._source.size or self.bytes_stored)

    def _count(self, result: MessageBatch | Filtered | Tick) -> Output:
        match result:
            case MessageBatch():
                self.tally.good += result.records
                self.tally.messages += result.count
                if result.topics:
                    self.tally.by_topic.update(result.topics)
                else:
                    self.tally.by_topic[self._topic] += result.count
                self._bytes_written += len(result.lines)
                return result
            case Filtered():
                self.tally.filtered += result.count
                return Tick()
            case Tick():
                return result

    def _reject(self, run: list[BadRecord]) -> Reject:
        tally, first = self.tally, run[0]
        tally.bad_by_code.update([bad.code for bad in run])
        if len(tally.first_bad) < LISTED_BAD_RECORDS:
            tally.first_bad.append(_problem_of(first, first.record, first.line, first.column))
        lines = encode_lines(
            [
                _RejectLine(
                    bad.code,
                    bad.record,
                    bad.line,
                    bad.column,
                    bad.member[-_MEMBER_CHARACTERS:] if bad.member else msgspec.UNSET,
                    bad.message if bad.message.isascii() else _encodable(bad.message),
                    bad.text,
                )
                for bad in run
            ]
        )
        self._bytes_written += len(lines)
        return Reject(lines, first.fault_at)

    def _check_limits(self, pending_bytes: int) -> None:
        stored = self._source.size or self.bytes_stored
        written = max(self._reader.bytes_made, self._bytes_written + pending_bytes)
        check_size(self._settings.limits, stored, self._reader.bytes_read, written)

    def _warnings(self) -> Iterator[FileWarning]:
        if not self.tally.read:
            yield FileWarning("empty", "the file is empty: it holds no records")
            return
        if (root := self._reader.wrapped_root) and not self._transformer.explodes_first_record:
            yield FileWarning(
                "wrapper", f"the only record wraps an array of objects; did you mean root: {root}?"
            )
        yield from self._file.warnings(self._settings)
        yield from dict.fromkeys([*self._transformer.warnings(), *self._encoder.warnings()])
        if self.tally.filtered > (self.growth.left_out if self.growth else 0) and not self.tally.messages:
            cause = " or ".join(name for name in ("where", "explode") if getattr(self._settings, name))
            left_out = f"{cause or 'the feed'} left out {counted(self.tally.filtered, 'record')}"
            yield FileWarning("all_filtered", f"the file gives no message: {left_out}")


def check_size(limits: Limits, stored: int, read: int, written: int = 0) -> None:
    """Takes a file's bytes so far. Raises BadFile."""
    if read > limits.max_file_bytes:
        limit = f"{limits.max_file_bytes:,} bytes (limits.max_file_bytes)"
        raise BadFile("too_large", f"the file holds more than {limit}")
    if max(read, written) > _most_expanded(limits, stored):
        limit = f"{limits.max_expansion:,} times its stored size (limits.max_expansion)"
        raise BadFile("too_large", f"the file expands to more than {limit}")


def _most_expanded(limits: Limits, stored: int) -> int:
    return max(EXPANSION_FREE_BYTES, limits.max_expansion * stored)


def _storable(warning: FileWarning) -> FileWarning:
    message, path = warning.message[:_WARNING_CHARACTERS], warning.path and warning.path[:_WARNING_CHARACTERS]
    return FileWarning(warning.code, _encodable(message), path and _encodable(path))


def _problem_of(
    error: BadFile | BadRecord, record: int | None = None, line: int | None = None, column: int | None = None
) -> Problem:
    member = error.member[-_MEMBER_CHARACTERS:] if error.member else msgspec.UNSET
    message = _encodable(error.message)
    return Problem(code=error.code, record=record, line=line, column=column, member=member, message=message)


def _encodable(text: str) -> str:
    """A file may hold half a surrogate pair, which UTF-8 cannot."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
