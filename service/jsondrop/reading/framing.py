"""A file as a sequence of top-level values, and the rule for going on by line after a syntax error.

A broken line publishes nothing. So wherever that rule may apply, a line is checked before it is read.
"""

from typing import NamedTuple

from jsondrop.config.units import MiB
from jsondrop.reading.collector import Collector, Complaint
from jsondrop.reading.faults import Due, Fault
from jsondrop.reading.grammar import Grammar
from jsondrop.reading.lines import LineCutter
from jsondrop.reading.plan import ReadingPlan
from jsondrop.reading.spans import Splitter, value_end
from jsondrop.reading.tokens import CLOSER_OF, END, GAP, INLINE_GAP, LINE_ENDS, MARKS, Stretch
from jsondrop.reading.walker import Lost, Walker, is_record
from jsondrop.reading.window import KEPT_BYTES, Clip, Steps, Window

FIRST_LINE_BYTES = 8 * MiB
"""A longer first line is taken to be the only one, or every one-line file would have to be read twice."""
FIRST_RECORD_BYTES = 64 * MiB
"""The same, if that line starts with a single large record."""

_LINE_BREAKS = Stretch(rb"[\r\n]*+(?:[ \t\x1e]++[\r\n]++)*")
_LINE_PREFIX = Stretch(rb"(?:\x1e|\xef\xbb\xbf)*")
_PIECE = Complaint(
    "syntax", "not a whole JSON record from column 1, so it may be a part of the broken one above"
)


class Finding(NamedTuple):
    fault: Fault | None
    values: int
    """How many came before the fault, not counting one that a mark breaks."""


class Framer:
    def __init__(self, plan: ReadingPlan, path: str, window: Window, collector: Collector) -> None:
        self.read_to_end = True
        self._plan = plan
        self._window = window
        self._collector = collector
        self._splitter = Splitter(plan.feed.nan_as_null)
        self._walker = Walker(plan, path, window, self._splitter, collector)
        self._line_grammar = Grammar(window, self._splitter, within_line=True)
        self._cutter = LineCutter(window, self._splitter)
        self._clip = Clip(window)
        self._by_line = plan.feed.multiline is not True
        self._on_first_line = plan.feed.multiline is None
        self._cleared_line = 0

    def read(self) -> Steps[None]:
        window = self._window
        try:
            while (yield from window.skip(GAP)) != END:
                yield from window.need(window.block_bytes // 2)
                if self._by_line and window.place().line != self._cleared_line:
                    yield from self._read_lines()
                else:
                    yield from self._read_values()
                if window.tired():
                    yield
        except Lost:
            self.read_to_end = False
            # The rest must still be taken in: its compression may be damaged.
            while not window.complete:
                window.pos = len(window.text)
                yield from window.need(1)
        finally:
            window.close()

    def _read_values(self) -> Steps[None]:
        if batch := self._cutter.values(this_line_only=self._by_line):
            yield from self._walker.batch(batch, self._plan.root)
        else:
            line = self._window.place().line
            yield from self._walker.value()
            self._note_values(each_on_one_line=self._walker.last_line == line)

    def _read_lines(self) -> Steps[None]:
        if batch := self._cutter.lines():
            yield from self._walker.batch(batch, self._plan.root)
            self._note_values(batch.each_on_one_line)
        elif fault := (yield from self._line_fault()):
            yield from self._refuse_lines(fault)
        else:
            self._cleared_line = self._window.place().line
        self._on_first_line = False

    def _note_values(self, each_on_one_line: bool) -> None:
        if not each_on_one_line and self._plan.feed.multiline is None:
            self._by_line = False

    def _line_fault(self) -> Steps[Fault | None]:
        """What breaks the line ahead, if something does and the file is to go on by line."""
        if self._on_first_line and not (yield from self._second_line_follows()):
            return None
        line = self._window.place().line
        fault, values = yield from self._look_ahead(self._line_grammar)
        if fault is None:
            return None
        if self._on_first_line and not values:
            own_line = not fault.at_line_end and fault.place.line == line and fault.ahead[:1] != b""
            return fault if own_line and (yield from self._next_two_are_whole()) else None
        if fault.at_line_end and not (yield from self._look_ahead(self._walker.grammar)).fault:
            return None  # sound after all: it goes on over several lines
        return fault

    def _refuse_lines(self, fault: Fault | None) -> Steps[None]:
        """The broken line, and each after it until a whole one."""
        self._collector.record_path = "$"
        window, limit = self._window, max(KEPT_BYTES, self._plan.feed.limits.max_record_bytes)
        while True:
            first_byte, start = (yield from window.skip(GAP)), window.place()
            self._clip.restart(limit)
            yield from self._to_line_end()
            text = self._clip.text()
            self._clip.stop()
            if fault is None:
                self._collector.refuse(_PIECE, start, text)
            else:
                if fault.place.line != start.line:
                    fault.place = window.place()
                self._collector.refuse_broken(
                    fault, start, text, is_record(self._plan.root, first_byte), True
                )
            if window.tired():
                yield
            whole, fault = yield from self._judge_next_line()
            if whole:
                self._cleared_line = 0
                return

    def _judge_next_line(self) -> Steps[tuple[bool, Fault | None]]:
        """Moves to the next line that is not blank. The file's end passes for a whole line."""
        window = self._window
        while True:
            yield from window.skip(_LINE_BREAKS)
            indented = window.place().column > 1
            opens = (yield from window.skip(_LINE_PREFIX)) in CLOSER_OF
            if (byte := (yield from window.skip(INLINE_GAP))) == END:
                return True, None
            if opens and not indented and self._cutter.is_one_value():
                return True, None
            if byte not in LINE_ENDS:
                fault, values = yield from self._look_ahead(self._line_grammar)
                return opens and not indented and not fault and values == 1, fault

    def _look_ahead(self, grammar: Grammar) -> Steps[Finding]:
        """Checks the values that start on this line, and comes back."""
        window, values, fault = self._window, 0, None
        window.hold()
        line = window.place().line
        try:
            while fault is None:
                yield from grammar.value()
                is_last = (yield from window.skip(INLINE_GAP)) in LINE_ENDS
                is_last = is_last or (grammar is not self._line_grammar and window.place().line != line)
                if (yield from window.skip(GAP)) in MARKS:
                    raise Fault(window, Due.NO_MARK)
                values += 1
                if is_last:
                    break
        except Fault as error:
            fault = error.with_traceback(None)
        window.rewind()
        return Finding(fault, values)

    def _second_line_follows(self) -> Steps[bool]:
        window, text = self._window, self._window.text
        large = is_record(self._plan.root, text[window.pos]) and not value_end(text, window.pos, len(text))
        limit = window.offset + (FIRST_RECORD_BYTES if large else FIRST_LINE_BYTES)
        window.hold()
        yield from self._to_line_end(limit)
        follows = window.offset <= limit and (yield from window.skip(GAP)) != END
        window.rewind()
        return follows

    def _next_two_are_whole(self) -> Steps[bool]:
        self._window.hold()
        whole = True
        for _ in range(2):
            yield from self._to_line_end()
            whole = whole and (yield from self._judge_next_line())[0]
        self._window.rewind()
        return whole

    def _to_line_end(self, limit: int | None = None) -> Steps[None]:
        """Gives up somewhere past the offset `limit`."""
        window = self._window
        while True:
            end = len(window.text)
            for line_end in b"\n\r":
                end = found if (found := window.text.find(line_end, window.pos, end)) >= 0 else end
            window.pos = end
            if end < len(window.text) or window.complete or (limit and window.offset > limit):
                return
            yield from window.need(1)
