"""Stored bytes in, records out: each member that unpack/ yields goes through a parser of its own."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from jsondrop.config import KiB
from jsondrop.jsontext import SEARCHED_BYTES, wrapped_root
from jsondrop.model import BadFile, BadRecord, RecordBatch, Tick
from jsondrop.parser.collector import Collected, Collector
from jsondrop.parser.context import Context
from jsondrop.parser.file_context import FileFacts
from jsondrop.parser.foreign import Foreign, is_foreign
from jsondrop.parser.framer import Framer
from jsondrop.parser.joiner import Joiner
from jsondrop.parser.plan import ReadingPlan
from jsondrop.parser.tables.table import Item, Table, table_for
from jsondrop.parser.text.window import KEPT_BYTES, Window
from jsondrop.parser.whole import WHOLE_BYTES, read_whole
from jsondrop.unpack import Member, Piece, RewindBuffer, Unpacker

BLOCK_BYTES = 256 * KiB
"""What the fast parser takes at once: enough to spread its overhead, yet small enough for the cache."""

_OPENING = re.compile(rb"[\s\x1e]*+(.?)\s*+(.?)", re.DOTALL)
"""A header starts with a name, so a second bracket shows an array around the rows."""


class RecordReader:
    """Exhaust each iterator before the next call. Neither chunk sizes nor `block_bytes` change the result.

    Raises BadFile for a fault of the whole file, and Unavailable if the scratch file fails.
    """

    def __init__(
        self,
        plan: ReadingPlan,
        file: FileFacts,
        stash: Callable[[], RewindBuffer],
        block_bytes: int = BLOCK_BYTES,
    ) -> None:
        """`stash` gives a new buffer, for bytes that must wait."""
        self.read_to_end = True
        self.wrapped_root: str | None = None
        """After `finish`: the root to suggest, if the file's lone record only wraps an array of objects."""
        self._unpacker = Unpacker(plan.feed, stash)
        self._new_parser = partial(_Parser, plan, file, partial(Window, block_bytes, stash))
        self._parser: _Parser | Foreign | None = None
        self._plan = plan
        self._file = file
        self._table: Table | None = None
        self._bytes_made = 0
        self._count = 0
        self._only_record = b"", ""
        self._held = b""
        """The start of an archive's member, while that may prove small enough to be read in one call."""

    @property
    def bytes_read(self) -> int:
        """Decompressed, so far."""
        return self._unpacker.bytes_out

    @property
    def bytes_made(self) -> int:
        """Of the objects that `table` has made so far."""
        return self._bytes_made + (self._table.bytes_made if self._table else 0)

    @property
    def weight(self) -> int:
        """The size so far of a large record in hand. The latest item's counts until the next is asked for."""
        return self._parser.weight if self._parser else 0

    def feed(self, chunk: bytes) -> Iterator[Item]:
        return self._read(self._unpacker.feed(chunk))

    def finish(self) -> Iterator[Item]:
        yield from self._read(self._unpacker.finish())
        self._suggest_root()

    def at_once(self, data: bytes) -> list[Collected] | None:
        """In place of `feed` and `finish`, for all of a small file. If it gives None, use those."""
        if not (collector := read_whole(self._plan, self._file, data)):
            return None
        self._note_count(collector.count, items := collector.take())
        self._suggest_root()
        return items

    def close(self) -> None:
        """Gives back the scratch file early. `finish`, any error and dropping the reader do so too."""
        self._unpacker.close()
        self._end_member()

    def _note_count(self, count: int, latest: Sequence[Collected]) -> None:
        self._count = count
        if count == 1 and latest and isinstance(batch := latest[0], RecordBatch):
            self._only_record = bytes(memoryview(batch.records[0])[:SEARCHED_BYTES]), batch.path_of(0)

    def _suggest_root(self) -> None:
        start, path = self._only_record
        if self._count == 1 and (inner := wrapped_root(start)):
            self.wrapped_root = self._plan.hidden.unless_inside(path + inner[1:])

    def _end_member(self) -> None:
        if self._parser:
            self._parser.close()
        self._bytes_made = self.bytes_made
        self._parser = self._table = None

    def _read(self, pieces: Iterator[Piece]) -> Iterator[Item]:
        try:
            for piece in pieces:
                yield Tick()
                if piece.text or piece.last:
                    yield from (
                        self._parse(piece) if self._parser or not piece.member.name else self._begin(piece)
                    )
        except BaseException:
            self.close()
            raise

    def _begin(self, piece: Piece) -> Iterable[Item]:
        text = self._held = self._held + piece.text
        if not piece.last and len(text) <= WHOLE_BYTES:
            return ()
        self._held = b""
        if piece.last and (collector := read_whole(self._plan, self._file, text, piece.member, self._count)):
            self._note_count(collector.count, items := collector.take())
            return items
        return self._parse(piece._replace(text=text))

    def _parse(self, piece: Piece) -> Iterator[Item]:
        if not (parser := self._parser):
            new_parser = Foreign if is_foreign(piece.member, piece.text) else self._new_parser
            parser = self._parser = new_parser(piece.member, self._count)
            self._table = table_for(self._plan, self._count) if self._plan.feed.table else None
        for turn in parser.turns(piece.text, piece.last):
            if piece.open_ended and any(isinstance(b, BadRecord) and b.code == "truncated" for b in turn):
                cause = f"the {piece.open_ended} data is cut short: its last block ends inside a value"
                raise BadFile("compression", cause)
            if self._table:
                yield from self._table.convert(turn or (Tick(),))
                continue
            self._note_count(parser.count, turn)
            yield from turn or (Tick(),)
        if piece.last:
            if self._table:
                yield from self._table.finish()
                self._count = self._table.count
            self.read_to_end &= parser.read_to_end
            self._end_member()


class _Parser:
    """Drives a framer over one member's text, which `count` records precede."""

    def __init__(
        self, plan: ReadingPlan, file: FileFacts, new_window: Callable[[], Window], member: Member, count: int
    ) -> None:
        self._window = new_window()
        self._collector = Collector(plan, member, count)
        context = Context(plan, file.context(plan.feed, member.name))
        self._new_framer = partial(Framer, context=context, window=self._window, collector=self._collector)
        self._framer = self._new_framer(plan)
        self._for_lines = plan.for_lines
        self._start = b""
        self.weight = 0
        self._steps = self._framer.read()
        self._rows: _Parser | None = _Parser(plan.rows, file, new_window, member, 0) if plan.rows else None
        self._joiner = None if plan.join_text is None else Joiner(plan.join_text)

    @property
    def count(self) -> int:
        return self._collector.count

    @property
    def read_to_end(self) -> bool:
        return self._framer.read_to_end

    def close(self) -> None:
        self._steps.close()
        if self._rows:
            self._rows.close()

    def turns(self, text: bytes, last: bool) -> Iterator[list[Collected]]:
        """What each short stretch of work gave, until more text is needed."""
        if self._rows and self._joiner:
            for rows in self._rows.turns(text, last):
                yield from self._turns(self._joiner.join(rows, final=False), last=False)
            text = self._joiner.join((), final=last)
        yield from self._turns(text, last)

    def _turns(self, text: bytes, last: bool) -> Iterator[list[Collected]]:
        if self._for_lines:
            text = self._start = self._start + text
            opening = _OPENING.match(text)
            assert opening
            if not opening[2] and not last and len(text) < KEPT_BYTES:
                return
            if opening[1] != b"[" or opening[2] not in b"[]":
                self._framer = self._new_framer(self._for_lines)
                self._steps = self._framer.read()
            self._for_lines, self._start = None, b""
        self._window.push(text, last)
        for _ in self._steps:
            self.weight = max(self._window.weigh(), self._rows.weight if self._rows else 0)
            if (ready := self._collector.take()) or not self._window.starved:  # which is a pause already
                yield ready
            if self._window.starved:
                return
        yield self._collector.take()
