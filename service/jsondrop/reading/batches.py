"""Cuts as many well-formed values as it can from the front of the window, the fast way."""

import io
import re
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from itertools import accumulate

from jsondrop.config.feed import Limits
from jsondrop.reading.charset import is_utf8
from jsondrop.reading.compact import deeper_than
from jsondrop.reading.places import Place
from jsondrop.reading.spans import REFUSED, Records, Splitter, split_array, split_values, validate, value_end
from jsondrop.reading.tokens import (
    CLOSE_ARRAY,
    CLOSER_OF,
    COMMA,
    GAP,
    MARKS,
    OPEN_ARRAY,
    OPEN_OBJECT,
    QUOTE,
    RECORD_SEPARATOR,
    SPACE,
    WHITE,
    Stretch,
)
from jsondrop.reading.window import Window

_MAX_STEPS = 4096
_MIN_REACH = 1024
_BETWEEN = Stretch(rb"[ \t\r\n,\x1e]*")
_PLAIN_GAP = Stretch(rb"[ \t\r\n\x1e]*")
_LINE_END = re.compile(rb"[\r\n]")
_ELEMENT_SEAMS = {
    OPEN_OBJECT: re.compile(rb"\}(?=\s*+,\s*+\{)"),
    OPEN_ARRAY: re.compile(rb"\](?=\s*+,\s*+\[)"),
}
_VALUE_SEAM = re.compile(rb"[]}](?=[\s\x1e]*+[\[{])")

Step = Callable[[int, int], tuple[int, int] | None]
"""From a value's start and a limit, to its end and the next one's start; None unless both are in order."""


class Batch:
    """Values that follow one another in `block`. Where each lies is worked out only if someone asks."""

    def __init__(
        self, block: bytes, place: Place, values: Records, splitter: Splitter, in_array: bool
    ) -> None:
        self.block = block
        self.place = self._counted = place
        self.values = values
        self.sizes = list(map(len, values))
        self.each_on_one_line = True
        self._splitter = splitter
        self._in_array = in_array

    @cached_property
    def first_bytes(self) -> bytes:
        return bytes(map(b"".join(self.values).__getitem__, accumulate(self.sizes[:-1], initial=0)))

    @cached_property
    def extents(self) -> list[tuple[int, int]]:
        text, split = (b"[%b]" % self.block, split_array) if self._in_array else (self.block, split_values)
        extents, end = [], 0
        for span in self._splitter.spans(text, split):
            start = _BETWEEN.end(self.block, end)
            end = start + len(span)
            extents.append((start, end))
        return extents

    def place_at(self, index_in_block: int) -> Place:
        counted = self._counted if self._counted.offset - self.place.offset <= index_in_block else self.place
        self._counted = counted.after(self.block[counted.offset - self.place.offset : index_in_block])
        return self._counted

    def suspects(self, limits: Limits) -> set[int]:
        """The indexes of the values that may break a limit, or hold bytes that don't decode."""
        found: set[int] = set()
        if not is_utf8(self.block):
            found.update(i for i, value in enumerate(self.values) if not is_utf8(bytes(value)))
        if len(self.block) > limits.max_record_bytes:
            found.update(i for i, (a, b) in enumerate(self.extents) if b - a > limits.max_record_bytes)
        if max(self.sizes) > 2 * limits.max_depth:
            large = (i for i, size in enumerate(self.sizes) if size > 2 * limits.max_depth)
            found.update(i for i in large if deeper_than(limits.max_depth, bytes(self.values[i])))
        return found


class Cutter:
    """Each method starts at a value, and leaves the window where it is."""

    def __init__(self, window: Window, splitter: Splitter) -> None:
        self._window = window
        self._splitter = splitter
        self._no_guess_before = 0

    def elements(self) -> Batch | None:
        """Elements of an array, each followed by a comma or by the array's end."""
        start, stop = self._reach()
        seam = _ELEMENT_SEAMS.get(self._window.text[start]) if start < stop else None
        if seam and self._may_guess() and (cut := self._guess(start, stop, seam, self._element_step)):
            if batch := self._elements_to(cut):
                return batch
            self._stop_guessing()
        return self._elements_to(self._walk(start, stop, self._element_step))

    def values(self, this_line_only: bool) -> Batch | None:
        """Top-level values, none of them followed by a mark."""
        start, stop = self._reach()
        for line_end in b"\n\r" if this_line_only else ():
            stop = found if (found := self._window.text.find(line_end, start, stop)) >= 0 else stop
        if self._may_guess() and (cut := self._guess(start, stop, _VALUE_SEAM, self._value_step)):
            if batch := self._guessed_values_to(cut):
                return batch
            self._stop_guessing()
        return self._values_to(self._walk(start, stop, self._value_step))

    def lines(self) -> Batch | None:
        """The same, up to a line's end: no value is taken from a line that breaks later on."""
        text = self._window.text
        start, stop = self._reach()
        if self._may_guess():
            at_end = self._window.complete and stop == len(text)
            opening = (
                RECORD_SEPARATOR if text[start - 1 : start] == RECORD_SEPARATOR else text[start : start + 1]
            )
            cut = stop if at_end else text.rfind(b"\n" + opening, start, stop)
            if cut > start:
                if batch := self._guessed_values_to(cut):
                    return batch
                self._stop_guessing()
        return self._values_to(self._sound_lines(start, stop) or self._walk_lines(start, stop))

    def _reach(self) -> tuple[int, int]:
        window = self._window
        return window.pos, min(len(window.text), window.pos + window.block_bytes)

    def _may_guess(self) -> bool:
        return self._window.offset >= self._no_guess_before

    def _stop_guessing(self) -> None:
        """A failed guess costs up to a block, so one a block keeps the time linear."""
        self._no_guess_before = self._window.offset + self._window.block_bytes

    def _guess(self, start: int, stop: int, seam: re.Pattern[bytes], step: Step) -> int | None:
        """A seam near `stop` from which values run on to there. From one within a value, they run into its end."""
        if not (first := step(start, stop)):
            return None
        text, reach = self._window.text, _MIN_REACH + 3 * (first[1] - start)
        pos = stop - reach
        if pos < start + reach:
            return None
        for _ in range(_MAX_STEPS // 16):
            if not (found := seam.search(text, pos, stop)):
                break
            pos = _BETWEEN.end(text, found.end())
            end = self._walk(pos, stop, step) or found.end()
            pos = _BETWEEN.end(text, end)
            if end > found.end() and pos < len(text) and text[pos] in CLOSER_OF:
                return end
        return None

    def _walk(self, start: int, stop: int, step: Step) -> int | None:
        end = None
        for _ in range(_MAX_STEPS):
            if not (stepped := step(start, stop)):
                break
            end, start = stepped
        return end

    def _element_step(self, start: int, stop: int) -> tuple[int, int] | None:
        text = self._window.text
        if not (end := value_end(self._splitter.view(text), start, stop)):
            return None
        after = SPACE.end(text, end)
        if after < len(text) and text[after] in (COMMA, CLOSE_ARRAY):
            return end, SPACE.end(text, after + 1) if text[after] == COMMA else stop
        return None

    def _value_step(self, start: int, stop: int) -> tuple[int, int] | None:
        text = self._window.text
        end = value_end(self._splitter.view(text), start, stop)
        return (end, _PLAIN_GAP.end(text, end)) if end and self._no_mark_after(end) else None

    def _no_mark_after(self, end: int) -> bool:
        text = self._window.text
        after = GAP.end(text, end)
        if after + len("\ufeff".encode()) > len(text) and not self._window.complete:
            return False
        return after == len(text) or text[after] not in MARKS

    def _sound_lines(self, start: int, stop: int) -> int | None:
        """The end of the lines that are one value each."""
        text = self._window.text
        lines = io.BytesIO(self._splitter.view(text))
        lines.seek(start)
        with suppress(*REFUSED):
            deque(map(validate, lines), maxlen=0)
        # The line that was read last is the broken one, or may go on beyond the window.
        end = text.rfind(b"\n", start, min(stop, lines.tell() - 1))
        if end > start and not self._no_mark_after(end):
            end = text.rfind(b"\n", start, end)
        return end if end > start else None

    def _walk_lines(self, start: int, stop: int) -> int | None:
        text, last = self._window.text, None
        for _ in range(_MAX_STEPS):
            if not (stepped := self._value_step(start, stop)):
                break
            end, start = stepped
            last = end if start == len(text) or _LINE_END.search(text, end, start) else last
        return last

    def _elements_to(self, cut: int | None) -> Batch | None:
        window = self._window
        block = window.text[window.pos : cut or window.pos]
        values = self._splitter.elements(block) if block else None
        return Batch(block, window.place(), values, self._splitter, in_array=True) if values else None

    def _values_to(self, cut: int | None) -> Batch | None:
        window = self._window
        block = window.text[window.pos : cut or window.pos].rstrip(WHITE)
        if not (block and (found := self._splitter.values(block))):
            return None
        batch = Batch(block, window.place(), found[0], self._splitter, in_array=False)
        batch.each_on_one_line = found[1]
        return batch

    def _guessed_values_to(self, cut: int) -> Batch | None:
        """msgspec would take `2024-10-11` for three numbers, so a guess holds only for values with edges."""
        batch = self._values_to(cut) if self._no_mark_after(cut) else None
        edges = bytes((OPEN_OBJECT, OPEN_ARRAY, QUOTE))
        return batch if batch and not batch.first_bytes.translate(None, edges) else None
