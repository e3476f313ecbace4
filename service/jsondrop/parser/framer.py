"""A file as a sequence of top-level values, and how to go on by line or by separator after an error.

A broken line or RFC 7464 record publishes nothing. So each is checked before it is read.
"""

import sys

from jsondrop.config import MiB
from jsondrop.jsontext import CLOSER_OF, WHITE, Stretch, value_end
from jsondrop.model import BadFile
from jsondrop.parser.collector import Collector, Complaint
from jsondrop.parser.context import Context
from jsondrop.parser.exact.grammar import Grammar
from jsondrop.parser.exact.walker import Lost, Walker
from jsondrop.parser.fast.breaks import break_in
from jsondrop.parser.fast.lines import LineCutter
from jsondrop.parser.fast.splitter import Splitter
from jsondrop.parser.faults import Due, Fault
from jsondrop.parser.plan import ReadingPlan, is_record
from jsondrop.parser.text.tokens import (
    BLANK,
    END,
    GAP,
    INLINE_GAP,
    LINE_ENDS,
    NEWLINES,
    NUMBER_STARTS,
    RECORD_SEPARATOR,
    SEPARATOR,
)
from jsondrop.parser.text.window import KEPT_BYTES, MARGIN, Clip, Steps, Window

FIRST_LINE_BYTES = 8 * MiB
"""A longer first line is taken to be the only one, or every one-line file would have to be read twice."""
FIRST_RECORD_BYTES = 64 * MiB
"""The same, if that line starts with a single large record."""

_LINE_BREAKS = Stretch(rb"[\r\n]*+(?:[ \t\x1e]++[\r\n]++)*")
_LINE_PREFIX = Stretch(rb"(?:\x1e|\xef\xbb\xbf)*")
_CLOSED_EARLY = "records may be only parts of others, since a closing bracket or brace is one too many by"
_PIECE = Complaint(
    "syntax", "not a whole JSON record from column 1, so it may be a part of the broken one above"
)


class Framer:
    def __init__(self, plan: ReadingPlan, context: Context, window: Window, collector: Collector) -> None:
        self.read_to_end = True
        self._plan = plan
        self._window = window
        self._collector = collector
        self._splitter = Splitter(plan.feed.nan_as_null)
        self._walker = Walker(plan, context, window, self._splitter, collector)
        self._line_grammar = Grammar(window, self._splitter, within_line=True)
        self._cutter = LineCutter(window, self._splitter)
        self._clip = Clip(window)
        self._by_line = plan.feed.multiline is not True
        self._on_first_line = plan.feed.multiline is None
        self._cleared_line = 0

    def read(self) -> Steps[None]:
        window = self._window
        try:
            if (yield from window.skip(BLANK)) == SEPARATOR and (yield from window.skip(GAP)) != END:
                self._cutter.in_sequence = yield from self._more_follows(RECORD_SEPARATOR)
            while (yield from window.skip(GAP)) != END:
                yield from window.need(window.block_bytes // 2)
                if self._cutter.in_sequence:
                    yield from self._read_sequence()
                elif self._by_line and window.place().line != self._cleared_line:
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
            if self._plan.feed.partial_load and (fault := self._walker.closed_early):
                yield  # the bad record goes first
                where = f"line {fault.place.line}, column {fault.place.column}"
                raise BadFile("syntax", f"{_CLOSED_EARLY} {where}", self._collector.member) from None
        finally:
            window.close()

    def _read_values(self) -> Steps[None]:
        if block := self._cutter.values(this_line_only=self._by_line):
            yield from self._walker.block(block, self._plan.root)
        else:
            yield from self._read_value()

    def _read_value(self) -> Steps[None]:
        yield from self._window.skip(GAP)
        line = self._window.place().line
        yield from self._walker.value()
        self._note_values(each_on_one_line=self._walker.last_line == line)

    def _read_sequence(self) -> Steps[None]:
        """RFC 7464: a separator can be no part of a value, so the next record surely starts there."""
        self._on_first_line = False
        if block := self._cutter.lines():
            yield from self._walker.block(block, self._plan.root)
            self._note_values(block.each_on_one_line)
            return
        fault, values = yield from self._look_ahead(self._walker.grammar)
        if fault is None:
            for _ in range(values):
                yield from self._read_value()
        elif fault.truncated or (yield from self._separator_follows()):
            yield from self._refuse_up_to(RECORD_SEPARATOR, fault)
        else:
            self._cutter.in_sequence = False  # other shapes may have been joined on

    def _read_lines(self) -> Steps[None]:
        window = self._window
        if not self._on_first_line and window.text.find(b"\n", window.pos) < 0:
            yield from window.need(2 * window.block_bytes)  # a long line is read far sooner in one piece
        if block := self._cutter.lines():
            yield from self._walker.block(block, self._plan.root)
            self._note_values(block.each_on_one_line)
            was_cut_short = len(block.text) < window.block_bytes // 4
            if (
                was_cut_short
                and self._by_line
                and self._collector.refuse_broken_lines(window, after_good=True)
            ):
                yield from self._refuse_more_lines()
        elif fault := (yield from self._line_fault()):
            yield from self._refuse_up_to(NEWLINES, fault)
            yield from self._refuse_more_lines()
        else:
            self._cleared_line = window.place().line
        self._on_first_line = False

    def _note_values(self, each_on_one_line: bool) -> None:
        if not each_on_one_line and self._plan.feed.multiline is None:
            self._by_line = False

    def _line_fault(self) -> Steps[Fault | None]:
        """What breaks the line ahead, if something does and the file is to go on by line."""
        if self._on_first_line and not (yield from self._more_follows(NEWLINES)):
            return None
        line = self._window.place().line
        fault, values = yield from self._check_line()
        if fault is None:
            return None
        if self._on_first_line and not values:
            if fault.at_line_end:
                own_line = yield from self._next_line_is_alike()
            else:
                own_line = fault.place.line == line and fault.ahead[:1] != b""
            return fault if own_line and (yield from self._next_two_are_whole()) else None
        if fault.at_line_end and not (yield from self._look_ahead(self._walker.grammar))[0]:
            return None  # sound after all: it goes on over several lines
        return fault

    def _refuse_more_lines(self) -> Steps[None]:
        """After a broken line, each until a whole one."""
        while True:
            while self._collector.refuse_broken_lines(self._window):
                yield
            whole, fault = yield from self._judge_next_line()
            if whole:
                break
            yield from self._refuse_up_to(NEWLINES, fault)
        self._cleared_line = 0
        self._cutter.stop_guessing()  # broken lines seldom come alone, and a guess that meets one is wasted

    def _check_line(self) -> Steps[tuple[Fault | None, int]]:
        """As `_look_ahead`, but at once if the line is in view and msgspec tells its fault."""
        window, feed, start = self._window, self._plan.feed, self._window.pos
        end = window.text.find(b"\n", start, max(0, min(len(window.text) - MARGIN, start + KEPT_BYTES)))
        line = window.text[start:end].removesuffix(b"\r") if end > start else b""
        if b"!" <= line < b"\x7f" and b"\r" not in line and (broken := break_in(line, feed.nan_as_null)):
            at, due, bracket = broken
            if not at > feed.limits.max_depth < line.count(b"{") + line.count(b"["):
                window.hold()
                window.move_to(window.place().along(line[:at]))
                fault = Fault(window, due, bracket)
                window.rewind()
                return fault, 0
        return (yield from self._look_ahead(self._line_grammar))

    def _refuse_up_to(self, ends: bytes, fault: Fault | None) -> Steps[None]:
        """With no `fault`, the text is sound but may be a part of something."""
        self._collector.record_path = "$"
        window, clip = self._window, self._clip
        first_byte, start = (yield from window.skip(GAP)), window.place()
        clip.restart(max(KEPT_BYTES, self._plan.feed.limits.max_record_bytes))
        yield from self._move_to(ends)
        text, whole = clip.text(), clip.size == clip.passed
        clip.stop()
        if fault is None:
            self._collector.refuse(_PIECE, start, text)
        else:
            # A fault that showed only after the text belongs at its end.
            if fault.place.line != start.line and fault.place.offset >= window.offset:
                fault.place = start.after(text.rstrip(WHITE)) if whole else window.place()
            self._collector.refuse_broken(fault, start, text, is_record(self._plan.root, first_byte), True)
        if window.tired():
            yield

    def _judge_next_line(self) -> Steps[tuple[bool, Fault | None]]:
        """Moves to the next line that is not blank. The file's end passes for a whole line."""
        window = self._window
        while True:
            separated = (yield from window.skip(_LINE_BREAKS)) == SEPARATOR
            indented = window.place().column > 1
            opens = (yield from window.skip(_LINE_PREFIX)) in CLOSER_OF
            if (byte := (yield from window.skip(INLINE_GAP))) == END:
                return True, None
            if opens and separated:
                self._cutter.in_sequence = True  # one that has lost its start
                return True, None
            if opens and not indented and self._cutter.is_one_value():
                return True, None
            if byte not in LINE_ENDS:
                fault, values = yield from self._check_line()
                return opens and not indented and not fault and values == 1, fault

    def _look_ahead(self, grammar: Grammar) -> Steps[tuple[Fault | None, int]]:
        """Checks the values that start on this line, and comes back: any fault, and how many precede it."""
        window, values, fault, in_sequence = self._window, 0, None, self._cutter.in_sequence
        window.hold()
        line, byte = window.place().line, (yield from window.skip(GAP))
        try:
            while byte != END and (not values or window.place().line == line):
                yield from grammar.value()
                # RFC 7464, section 2.4: only white space after a number shows that it was not cut.
                if (
                    in_sequence
                    and byte in NUMBER_STARTS
                    and window.text[window.pos : window.pos + 1] in RECORD_SEPARATOR
                ):
                    raise Fault(window, Due.DIGIT)
                separated = (yield from grammar.check_top_level_end()) == SEPARATOR
                values += 1
                byte = END if separated and in_sequence else (yield from window.skip(GAP))
        except Fault as error:
            fault = error.with_traceback(None)
        window.rewind()
        return fault, values

    def _more_follows(self, ends: bytes) -> Steps[bool]:
        """Whether the first line or record ends at one of `ends`, soon enough, and is not the only one."""
        window = self._window
        yield from window.need(window.block_bytes // 2)
        text = window.text
        large = is_record(self._plan.root, text[window.pos]) and not value_end(text, window.pos, len(text))
        window.hold()
        follows = yield from self._move_to(ends, FIRST_RECORD_BYTES if large else FIRST_LINE_BYTES)
        follows = follows and (yield from window.skip(GAP)) != END
        window.rewind()
        return follows

    def _separator_follows(self) -> Steps[bool]:
        self._window.hold()
        yield from self._move_to(RECORD_SEPARATOR)
        follows = self._window.pos < len(self._window.text)
        self._window.rewind()
        return follows

    def _next_line_is_alike(self) -> Steps[bool]:
        """As in JSON Lines: it starts with this line's bracket, and is not the bulk of a document."""
        window = self._window
        opener = yield from window.skip(GAP)
        window.hold()
        yield from self._move_to(NEWLINES)
        yield from window.skip(_LINE_BREAKS)
        alike = (yield from window.skip(_LINE_PREFIX)) == opener
        alike = alike and (yield from self._move_to(NEWLINES, FIRST_LINE_BYTES))
        window.rewind()
        return alike

    def _next_two_are_whole(self) -> Steps[bool]:
        self._window.hold()
        whole = True
        for _ in range(2):
            if whole and not self._cutter.in_sequence:
                yield from self._move_to(NEWLINES)
                whole = (yield from self._judge_next_line())[0]
        self._window.rewind()
        return whole

    def _move_to(self, ends: bytes, reach: int = sys.maxsize) -> Steps[bool]:
        """To the first of these bytes, or the file's end. False if it gives up, past `reach` bytes."""
        window, start = self._window, self._window.offset
        while True:
            window.pos = window.find(ends, len(window.text))
            if window.pos < len(window.text) or window.complete or window.offset - start > reach:
                return window.offset - start <= reach
            yield from window.need(1)
