"""Turns what the parser finds in one member into the table's records, and numbers those anew."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import chain, groupby, islice
from operator import itemgetter

import msgspec
from msgspec import Raw

from jsondrop.config import KiB
from jsondrop.jsontext import MOST_VALUES, REFUSED, Budget, Fault, Lookup, Path, TooMuch, render
from jsondrop.model import BadRecord, ContextValues, Filtered, Origin, RecordBatch, Tick, counted
from jsondrop.parser.collector import NewTable
from jsondrop.parser.fast.splitter import split_array
from jsondrop.parser.plan import COLUMNS, ReadingPlan
from jsondrop.parser.tables.columns import read_columns
from jsondrop.parser.tables.header import Header, cells_of

Item = RecordBatch | BadRecord | Filtered | Tick

_BATCH_BYTES = 512 * KiB
_TOO_DEEP = Fault("too_deep", "the table is nested too deep to be read")
_HEADER_AGAIN = Fault("table", "the row repeats the header, as when two files have been joined")

_split_rows = msgspec.json.Decoder(list[list[Raw]]).decode


class Table:
    """`count` records precede it."""

    def __init__(self, plan: ReadingPlan, count: int) -> None:
        self.count = count
        self.bytes_made = 0
        """Of the objects, since a long header makes much of little."""
        self._plan = plan

    def convert(self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            if isinstance(item, RecordBatch):
                yield from self._batch(item)
            elif isinstance(item, BadRecord):
                yield self._broken(item)
            elif isinstance(item, NewTable):
                yield from self.finish()
            else:
                self.count += item.count if isinstance(item, Filtered) else 0
                yield item

    def finish(self) -> Iterator[Item]:
        """A table has ended."""
        return iter(())

    def _batch(self, batch: RecordBatch) -> Iterator[Item]:
        raise NotImplementedError

    def _broken(self, bad: BadRecord) -> BadRecord:
        self.count += 1
        return msgspec.structs.replace(bad, record=self.count)

    def _refuse(self, fault: Fault, origin: Origin) -> BadRecord:
        self.count += 1
        return BadRecord(fault.code, fault.message, self.count, *origin)

    def _records(
        self, objects: list[bytes], origin_of: Callable[[int], Origin], contexts: Sequence[ContextValues]
    ) -> RecordBatch:
        self.count += len(objects)
        self.bytes_made += sum(map(len, objects))
        return RecordBatch(self.count - len(objects) + 1, objects, origin_of, lambda _: "$", contexts)

    def _rows(self, batch: RecordBatch, span: range, header: Header | Fault) -> Iterator[Item]:
        """The batch's records at these indexes are arrays of cells."""
        if isinstance(header, Fault):
            yield from (self._refuse(header, batch.origin_of(index)) for index in span)
            return
        for start in span[:: header.rows_in_a_batch]:
            rows, lengths = _split(
                batch.records[start : min(span.stop, start + header.rows_in_a_batch)], header
            )
            for length, alike in groupby(lengths):
                count = len(list(alike))
                cells = list(chain.from_iterable(islice(rows, count)))
                if length == header.width:
                    origin_of = partial(_origin_from, batch.origin_of, start)
                    contexts = batch.contexts[start : start + count]
                    yield self._records(header.objects(cells, count), origin_of, contexts)
                else:
                    for index in range(start, start + count):
                        fault = _misfit(bytes(batch.records[index]), length, header.width)
                        yield self._refuse(fault, batch.origin_of(index))
                start += count


class FirstRow(Table):
    _header: Header | Fault | None = None
    _text = b""
    _unreported: tuple[Fault, Origin] | None = None
    """A header that is no good, while no row has been refused for it."""

    def finish(self) -> Iterator[Item]:
        if self._unreported:
            yield self._refuse(*self._unreported)
        self._header = self._unreported = None

    def _batch(self, batch: RecordBatch) -> Iterator[Item]:
        span = range(len(batch.records))
        if self._header is None:
            self._text = bytes(batch.records[0])
            span, self._header = span[1:], _or_fault(Header.of, self._text, "the first row")
            if isinstance(self._header, Fault):
                self._unreported = self._header, batch.origin_of(0)
        if span:
            self._unreported = None
        header, start = self._header, span.start
        if isinstance(header, Header) and header.width > 1 and self._text in b"".join(batch.records[start:]):
            for index in (index for index in span if bytes(batch.records[index]) == self._text):
                yield from self._rows(batch, range(start, index), header)
                yield self._refuse(_HEADER_AGAIN, batch.origin_of(index))
                start = index + 1
        yield from self._rows(batch, range(start, span.stop), header)

    def _broken(self, bad: BadRecord) -> BadRecord:
        if self._header is None:  # or the first row of data would give the names
            self._header = Fault("table", f"the first row, which names the columns, is bad (line {bad.line})")
        return super()._broken(bad)


class NamedColumns(Table):
    """The parser brings the names as one more context value."""

    _known: tuple[bytes, Header | Fault] | None = None

    def _batch(self, batch: RecordBatch) -> Iterator[Item]:
        start, contexts = 0, list[ContextValues]()
        for _, same in groupby(batch.contexts, id):
            context, *others = same
            own = {name: text for name, text in context.items() if name != COLUMNS}
            contexts += [own] * (1 + len(others))
        stripped = replace(batch, contexts=contexts)
        for found, alike in groupby(map(itemgetter(COLUMNS), batch.contexts)):
            if not self._known or self._known[0] != found:
                self._known = found, _or_fault(self._header_in, found, f"columns ({self._columns.text})")
            stop = start + len(list(alike))
            yield from self._rows(stripped, range(start, stop), self._known[1])
            start = stop

    @property
    def _columns(self) -> Path:
        assert self._plan.columns
        return self._plan.columns

    def _header_in(self, found: bytes, what: str) -> Header:
        """`found` lies where the stream had to leave the path."""
        if found == b"null":
            raise Fault("table", f"{what} finds no column names around this row")
        if (rest := self._columns.split_for_stream()[1]).segments:
            values = [render(value) for _, value in rest.select(Lookup(Raw(found), Budget(MOST_VALUES)))]
            is_array = len(values) == 1 and values[0].startswith(b"[")
            found = values[0] if is_array else b"[%b]" % b",".join(values)
        return Header.of(found, what, take_numbers=True)


class ByColumn(Table):
    def _batch(self, batch: RecordBatch) -> Iterator[Item]:
        for index, table in enumerate(batch.records):
            try:
                header, rows, height = yield from read_columns(bytes(table))
            except (Fault, RecursionError) as fault:
                yield self._refuse(fault if isinstance(fault, Fault) else _TOO_DEEP, batch.origin_of(index))
                continue
            place = cache(partial(_without_text, batch.origin_of, index))
            step = max(1, min(header.rows_in_a_batch, _BATCH_BYTES * height // len(table)))
            while objects := header.objects_of_lines(islice(rows, step)):
                origin_of = partial(_row_origin, place, objects)
                yield self._records(objects, origin_of, [batch.contexts[index]] * len(objects))


def table_for(plan: ReadingPlan, count: int) -> Table:
    kind = NamedColumns if plan.columns else FirstRow if plan.feed.table == "first_row" else ByColumn
    return kind(plan, count)


def _split(texts: Sequence[bytes | Raw], header: Header) -> tuple[Iterator[Sequence[bytes | Raw]], list[int]]:
    """Each row's cells, and their numbers: -1 for what is no array. A row far too long is not split whole."""
    rows: list[Sequence[bytes | Raw]] = []
    if len(joined := b"[%b]" % b",".join(texts)) <= 2 * _BATCH_BYTES:
        with suppress(*REFUSED):
            split = _split_rows(joined)
            return iter(split), list(map(len, split))
    lengths = []
    for text in map(bytes, texts):
        rows.append(_cells(text, header.width + 1) if text.startswith(b"[") else ())
        lengths.append(len(rows[-1]) if text.startswith(b"[") else -1)
    return iter(rows), lengths


def _cells(row: bytes, most: int) -> Sequence[bytes | Raw]:
    with suppress(*REFUSED):
        if len(row) <= _BATCH_BYTES:
            return split_array(row)
    try:
        return cells_of(row, most)
    except RecursionError:
        return ()


def _misfit(row: bytes, length: int, width: int) -> Fault:
    if length < 0:
        kind = "an object" if row.startswith(b"{") else "a single value; is root one level too deep?"
        return Fault("table", f"a row must be an array, but this is {kind}")
    if length > width:
        return Fault("table", f"the row has more cells than the header's {counted(width, 'column')}")
    return Fault("table", f"the row has {counted(length, 'cell')}, but the header has {width:,}")


def _or_fault(read: Callable[[bytes, str], Header], text: bytes, what: str) -> Header | Fault:
    try:
        return read(text, what)
    except Fault as fault:
        return fault.with_traceback(None)
    except TooMuch:
        return Fault("table", f"{what} has too many values to search")
    except RecursionError:
        return _TOO_DEEP


def _origin_from(origin_of: Callable[[int], Origin], start: int, index: int) -> Origin:
    return origin_of(start + index)


def _without_text(origin_of: Callable[[int], Origin], index: int) -> Origin:
    return origin_of(index)._replace(text="")


def _row_origin(place: Callable[[], Origin], objects: list[bytes], index: int) -> Origin:
    """A row is spread over the whole table, so its text is the object that was made of it."""
    return place()._replace(text=objects[index].decode())
