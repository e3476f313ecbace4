"""Numbers the records, gathers them into batches, and words what is wrong with the bad ones."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain, pairwise
from typing import Any, NamedTuple

from jsondrop.jsontext import WHITE, deeper_than, suggest_root
from jsondrop.model import BadRecord, ContextValues, Filtered, Origin, RecordBatch, Tick
from jsondrop.parser.fast.breaks import broken_lines
from jsondrop.parser.fast.locators import BlockLocator, Written, block_of, origins_at
from jsondrop.parser.fast.selector import Extent
from jsondrop.parser.fast.splitter import Records
from jsondrop.parser.faults import Due, Fault, cause_of
from jsondrop.parser.foreign import ADVICE
from jsondrop.parser.plan import ReadingPlan
from jsondrop.parser.text.places import Place
from jsondrop.parser.text.window import KEPT_BYTES, Window
from jsondrop.unpack import Member, is_utf8

Locator = Callable[[int], tuple[Place, bytes]]
"""Where the record with this index starts, and its text as written."""

_ITEMS_IN_A_TURN = 256
_RECORD = "the record"
_NOT_JSON = ("syntax", "truncated", "encoding", "root_not_found")


class Complaint(NamedTuple):
    code: str
    message: str


@cache
def _undecodable(charset: str) -> Complaint:
    advice = "if this is JSON in another encoding, set the feed's charset, such as windows-1252"
    return Complaint("encoding", f"bytes that are not valid {charset.upper()}; {advice}")


class NewTable(Tick):
    """The next record is a header."""


Collected = RecordBatch | BadRecord | Filtered | NewTable


class Collector:
    def __init__(self, plan: ReadingPlan, member: Member, count: int) -> None:
        self.count = count
        self.record_path = "$"
        """Leads to the latest record; a root that is suggested goes on from there."""
        self._plan = plan
        self._limits = plan.feed.limits
        self._transcoder = member.charset
        self.member = member.name or None
        self._first = count + 1
        self._ready: list[Collected] = []
        self._runs: list[Records] = []
        self._starts: list[int] = []
        self._parts: list[tuple[Locator, str]] = []
        self._contexts: list[ContextValues] = []

    @property
    def has_many_ready(self) -> bool:
        return len(self._ready) >= _ITEMS_IN_A_TURN

    def take(self) -> list[Collected]:
        self._end_batch()
        ready, self._ready = self._ready, []
        return ready

    def add(self, records: Records, locator: Locator, contexts: list[ContextValues]) -> None:
        self._starts.append(len(self._contexts))
        self._parts.append((locator, self.record_path))
        self._contexts += contexts
        self._runs.append(records)
        self.count += len(records)

    def begin_table(self) -> None:
        self._end_batch()
        self._ready.append(NewTable())

    def filter(self, count: int) -> None:
        self._end_batch()
        self._ready.append(Filtered(count))
        self.count += count

    def refuse(self, complaint: Complaint, place: Place, text: bytes, fault_at: int | None = None) -> None:
        self._end_batch()
        self.count += 1
        if len(text) > self._limits.max_record_bytes or complaint.code == "too_large":
            text = text[:KEPT_BYTES]
        show = self._transcoder.show
        caret = fault_at if fault_at is not None and 0 <= fault_at <= len(text) else None
        if caret and not text.isascii():
            caret = len(show(text[:caret]))
        code, message = complaint
        if self.member and self.count == self._first and code in _NOT_JSON:
            message += f"; {ADVICE}"
        bad = BadRecord(code, message, self.count, place.line, place.column, show(text), self.member, caret)
        self._ready.append(bad)

    def refuse_broken_lines(self, window: Window, after_good: bool = False) -> bool:
        """From a line's end. False unless the next is plainly broken."""
        if self.count < self._first:  # a member's first error has advice of its own
            return False
        if bad := broken_lines(window, self._plan, self.count, self.member, after_good):
            self._end_batch()
            self._ready += bad
            self.count += len(bad)
        return bool(bad)

    def refuse_broken(
        self, fault: Fault, start: Place, text: bytes, is_record: bool, top_level: bool
    ) -> None:
        """`text` begins at `start`. A limit that was passed before the fault is named instead of it."""
        size, text = fault.place.offset - start.offset, text.rstrip(WHITE)
        complaint = self.explain(fault, size, text, is_record, top_level)
        place = fault.place if complaint.code in ("syntax", "truncated") else start
        self.refuse(complaint, place, text, min(size, len(text)) if size < KEPT_BYTES else size)

    def explain(self, fault: Fault, size: int, text: bytes, is_record: bool, top_level: bool) -> Complaint:
        depth = len(fault.open_brackets) - (0 if is_record else self._plan.root_depth)
        if depth > self._limits.max_depth or fault.due is Due.LESS_DEPTH:
            return self._too_deep()
        if is_record and size > self._limits.max_record_bytes:
            return self._too_large(text)
        if not (fault.truncated or (text.isascii() and fault.ahead.isascii())):
            offender = fault.ahead.decode(errors="surrogateescape")[:1].encode(errors="surrogateescape")
            if not (is_utf8(offender) and (size > len(text) or is_utf8(text[:size]))):
                return self.undecodable()
        cause = cause_of(fault, text, size, top_level, quotes=not self._plan.hidden.paths)
        return Complaint("truncated" if fault.truncated else "syntax", cause)

    def judge(self, text: bytes, size: int, what: str = _RECORD) -> Complaint | None:
        """What is wrong with a well-formed value, if anything."""
        if size > self._limits.max_record_bytes:
            return self._too_large(text, what)
        if not is_utf8(text):
            return self.undecodable()
        return self._too_deep() if deeper_than(self._limits.max_depth, text) else None

    def _too_deep(self) -> Complaint:
        limit = f"{self._limits.max_depth} levels (limits.max_depth)"
        return Complaint("too_deep", f"the record is nested deeper than {limit}")

    def _too_large(self, text: bytes, what: str = _RECORD) -> Complaint:
        message = f"{what} is larger than {self._limits.max_record_bytes:,} bytes (limits.max_record_bytes)"
        if what == _RECORD and text.startswith(b"{") and (root := self._root_in(text, self.record_path)):
            message += f"; if it only wraps the records, set root: {root}"
        return Complaint("too_large", message)

    def undecodable(self) -> Complaint:
        return _undecodable(self._transcoder.name)

    def root_not_found(self, text: bytes) -> Complaint:
        roots = ", ".join(self._plan.feed.root)
        message = f"root {roots[:120]} finds nothing here, or only null"
        if root := self._root_in(text, "$") or (text.startswith(b"[") and "$"):
            message += f"; did you mean root: {root}?"
        return Complaint("root_not_found", message)

    def _root_in(self, text: bytes, path: str) -> str | None:
        return self._plan.hidden.unless_inside(suggest_root(text, path))

    def _end_batch(self) -> None:
        if self._runs:
            self._ready.append(self._batch())
            self._runs, self._starts, self._parts, self._contexts = [], [], [], []

    def _batch(self) -> RecordBatch:
        records = self._runs[0] if len(self._runs) == 1 else list(chain.from_iterable(self._runs))
        starts, parts, show = self._starts, self._parts, self._transcoder.show
        member = self.member

        def origin_of(index: int) -> Origin:
            part = bisect_right(starts, index) - 1
            place, text = parts[part][0](index - starts[part])
            return Origin(place.line, place.column, show(text), member)

        def path_of(index: int) -> str:
            return parts[bisect_right(starts, index) - 1][1]

        def origins_of(indexes: range) -> Iterable[Written] | None:
            low, high = bisect_right(starts, indexes.start) - 1, bisect_left(starts, indexes.stop)
            locators: list[Any] = [locator for locator, _ in parts[low:high]]
            one = parts[0][0] if high == 1 else None
            if isinstance(one, BlockLocator) and (lines := one.whole_lines(indexes, member)):
                return lines
            block, *others = set(map(block_of, locators))
            if others or not block:
                return None
            extents: list[Extent] = []
            for locator, (start, stop) in zip(
                locators, pairwise([*starts[low:high], indexes.stop]), strict=True
            ):
                extents += locator.extents(max(0, indexes.start - start), stop - start)
            return origins_at(block, extents, member)

        first = self.count - len(records) + 1
        return RecordBatch(first, records, origin_of, path_of, self._contexts, origins_of)
